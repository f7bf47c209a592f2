"""Customers whose every personal value holds a marker, and a search for it in all that is stored."""

import io
import uuid
import zipfile
from datetime import UTC, datetime, timedelta

import bson
from bson import Decimal128

from feedmill.domains.privacy.declarations import DEFAULT_MAP
from feedmill.stores.mongo.connection import database

HOLDERS = {holder.name: holder for holder in DEFAULT_MAP.holders}
CARD = "4111111111111111"


def collection(name):
    return HOLDERS[name].collection


def ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def stored(tenant, **where):
    return {
        name: list(collection(name).find({"instanceId": tenant} | where, sort=["_id"])) for name in HOLDERS
    }


class Customer:
    """A user with one of everything and a guest order. Values that must never be shown hold `secret`."""

    def __init__(self, tenant, user_id=None, *, deleted=None, guest=False, **user):
        self.tenant, self.id = tenant, None if guest else user_id or f"u-{uuid.uuid4().hex[:8]}"
        self.marker, self.secret = (f"zq{uuid.uuid4().hex[:12]}" for _ in "ab")
        mark, secret = self.marker, self.secret
        self.email = user.pop("email", f"{mark}@example.com")
        self.guest_order = self.order(email=self.email.upper())
        if guest:
            return
        state = {"status": "ACTIVE"} if deleted is None else {"status": "DELETED", "deletedAt": ago(deleted)}
        self.add(
            "users",
            **{
                name: f"{name}-{mark}" for name in ("firstName", "lastName", "phone", "gender", "dateOfBirth")
            },
            email=self.email,
            customProperties={"shoe": f"shoe-{mark}", "crm": [{"accessToken": secret}]},
            marketingPreferences={"topic": f"topic-{mark}"},
            passwordHash=secret,
            createdAt=ago(900),
            **state | user,
        )
        self.add("addresses", _id=f"id-{mark}", line1=f"line1-{mark}", doorCode=f"door-{mark}")
        self.add("paymentCards", brand="VISA", expiry="04/31", number=CARD, holder=secret, token=secret)
        self.add("lists", name=f"list-{mark}", items=[{"note": f"note-{mark}"}])
        self.add("consents", purpose=f"purpose-{mark}", granted=True)
        self.own_order = self.order(userId=self.id, email=self.email)

    def add(self, into, /, **fields):
        collection(into).insert_one({"instanceId": self.tenant, "userId": self.id} | fields)

    def order(self, **fields):
        mark = self.marker
        item = {"skuId": "0017", "name": "=Mug", "quantity": 2, "unitPrice": Decimal128("9.95")}
        order = {
            "instanceId": self.tenant,
            "orderId": f"o-{uuid.uuid4().hex[:8]}",
            "orderDate": datetime(2025, 3, 4, 5, 6, tzinfo=UTC),
            "status": "DELIVERED",
            "currency": "EUR",
            "items": [item, item | {"skuId": "0018", "shippingMethod": "POST", "status": "SHIPPED"}],
            "shippingCharges": 4.9,
            "taxes": "7.14",
            "discounts": 0,
            "total": Decimal128("44.70"),
            "phone": f"orderPhone-{mark}",
            "shippingAddress": {"line1": f"shipTo-{mark}"},
            "billingAddress": {"line1": f"billTo-{mark}"},
            "ipAddress": f"ip-{mark}",
            "updatedAt": "2025-03-05T00:00:00Z",
        }
        return collection("orders").insert_one(order | fields).inserted_id

    def change(self, **fields):
        collection("users").update_one({"instanceId": self.tenant, "userId": self.id}, {"$set": fields})

    @property
    def user(self):
        return collection("users").find_one({"instanceId": self.tenant, "userId": self.id})


def unpacked(content):
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def traces(marker, folder, services=("user", "oms", "foundation")):
    """The collections, and the files below a folder, that hold a marker in any case."""
    wanted = marker.lower().encode()
    found = {
        name
        for service in services
        for name in database(service).list_collection_names()
        if any(wanted in bson.encode(record).lower() for record in database(service)[name].find())
    }
    paths = (path for path in folder.rglob("*") if path.is_file())
    return found | {path.name for path in paths if wanted in unpacked(path.read_bytes()).lower()}
