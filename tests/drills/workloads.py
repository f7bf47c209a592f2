"""The runs that faults hit. Each kind makes its input, and reads its outcome straight from the stores."""

import io
import random
import uuid
import zipfile
from abc import ABC, abstractmethod
from collections import Counter
from functools import cache

from feedmill.domains.privacy.receipts import RECEIPTS
from feedmill.stores.mongo.connection import database
from feedmill.stores.sql.connection import connected
from tests import customers
from tests.merchant import Merchant

SKUS, MOVEMENTS, PRODUCTS, PEOPLE = 1000, 45_000, 3000, 200


def zipped(**sheets):
    """A zip of CSV files, from each one's header and then its lines."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, lines in sheets.items():
            archive.writestr(f"{name}.csv", "\n".join(lines))
    return buffer.getvalue()


@cache
def catalog_file(count):
    return zipped(
        products=["productId,name", *(f"P{n},Product {n}" for n in range(count))],
        skus=["skuId,productId", *(f"S{n},P{n}" for n in range(0, count, 3))],
    )


@cache
def movements(count, skus):
    chance = random.Random(count)
    return [(f"T{n}", f"S{n % skus}", chance.randint(1, 99)) for n in range(count)]


@cache
def stock_file(count, skus):
    header = "transactionId,skuId,quantity,locationCode"
    return zipped(
        locations=["locationCode,name", "W1,North"],
        skus=["skuId", *(f"S{n}" for n in range(skus))],
        transactions=[header, *("{},{},{},W1".format(*each) for each in movements(count, skus))],
    )


def new_merchant(stack):
    return Merchant(stack, f"t-{uuid.uuid4().hex[:10]}")


def rows(tenant, columns, table, where="TRUE"):
    with connected() as connection:
        query = f"SELECT {columns} FROM {table} WHERE instance_id = %s AND {where}"
        return sorted(map(tuple, connection.exec_driver_sql(query, (tenant,))))


def count(tenant, table, where="TRUE"):
    return rows(tenant, "COUNT(*)", table, where)[0][0]


class Workload(ABC):
    """One run of one tenant."""

    batch: str
    # The field of the run's result that `applied` counts.
    counted = "created"

    def __init__(self, merchant):
        self.merchant, self.tenant = merchant, merchant.tenant
        self.parameters, self.path = {}, None

    def __str__(self):
        return type(self).__name__

    def start(self, **parameters):
        self.path = self.merchant.start(batch=self.batch, **self.parameters, **parameters)

    @abstractmethod
    def outcome(self, run):
        """All that a completed run leaves, but for tenant ids, times and random values."""

    @abstractmethod
    def applied(self):
        """How many of its records the store holds now."""


class CatalogImport(Workload):
    batch = "pim-catalog-import"

    def __init__(self, merchant, products=PRODUCTS):
        super().__init__(merchant)
        self.parameters = {"fileUrl": merchant.upload(catalog_file(products))}
        self.mine = {"_id": {"$gt": f"{self.tenant}:", "$lt": f"{self.tenant};"}}

    def outcome(self, run):
        plain = {"_id": 0, "instanceId": 0, "updatedAt": 0}
        return [
            list(database("pim")[name].find(self.mine, plain, sort=["_id"])) for name in ("products", "skus")
        ]

    def applied(self):
        return sum(database("pim")[name].count_documents(self.mine) for name in ("products", "skus"))


class StockImport(Workload):
    batch = "inventory-import"

    def __init__(self, merchant, moves=MOVEMENTS, skus=SKUS):
        super().__init__(merchant)
        self.size = moves, skus
        self.parameters = {"fileUrl": merchant.upload(stock_file(*self.size))}

    def outcome(self, run):
        wanted = Counter()
        for _, sku, quantity in movements(*self.size):
            wanted[sku] += quantity
        on_hand = dict(rows(self.tenant, "sku_id, on_hand", "inventory_positions"))
        assert on_hand == wanted, f"{sum(on_hand.values())} on hand, {wanted.total()} moved"
        return _stock(self.tenant)

    def applied(self):
        return _stock_records(self.tenant)


def _stock_records(tenant):
    standing = count(tenant, "inventory_transactions", "NOT reversed")
    return standing + count(tenant, "skus") + count(tenant, "locations")


def _stock(tenant):
    movement = "SUBSTRING_INDEX(transaction_id, '~', 1), sku_id, quantity, effect, type, reversed"
    return [
        rows(tenant, f"COUNT(*), SUM(CRC32(CONCAT_WS('|', {movement})))", "inventory_transactions"),
        rows(tenant, "sku_id, location_code, on_hand", "inventory_positions"),
        rows(tenant, "sku_id", "skus"),
        rows(tenant, "location_code, name", "locations"),
    ]


class StockUndo(Workload):
    counted = "deleted"

    def __init__(self, done):
        super().__init__(done.merchant)
        self.done, self.records = done, self._left()

    def start(self, **parameters):
        """It has the retry policy of the run that it undoes."""
        run_id = self.merchant.post(f"{self.done.path}/undo")["runRequestId"]
        self.path = f"{self.done.path.rpartition('/')[0]}/{run_id}"

    def outcome(self, run):
        assert not self._left(), "The undo left records"
        return _stock(self.tenant)

    def applied(self):
        return self.records - self._left()

    def _left(self):
        return _stock_records(self.tenant) + count(self.tenant, "inventory_positions")


class Export(Workload):
    counted = "successRecords"

    def __init__(self, done):
        super().__init__(done.merchant)
        self.batch, self.parameters = done.batch.replace("import", "export"), {"format": "csv"}

    def __str__(self):
        return "StockExport" if self.batch == "inventory-export" else "CatalogExport"

    def outcome(self, run):
        with zipfile.ZipFile(io.BytesIO(self.merchant.download(run, "downloadUrl"))) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    def applied(self):
        return None


class Erasure(Workload):
    batch = "gdpr-delete"
    counted = "successRecords"

    def __init__(self, merchant, people=PEOPLE):
        super().__init__(merchant)
        self.parameters = {"retentionDays": 30, "chunkSize": 50}
        for name, records in _customer().items():
            customers.collection(name).insert_many(
                _copy(record, self.tenant, number) for number in range(people) for record in records
            )

    def outcome(self, run):
        left = customers.stored(self.tenant)
        assert "zq" not in repr(left).lower(), "A personal value is left"
        for records in left.values():
            for record in records:
                del record["_id"], record["instanceId"]
        for user in left["users"]:
            assert user.pop("erasedAt") and user.pop("email").endswith("erased.invalid")
        return left, self.applied()

    def applied(self):
        return database()[RECEIPTS].count_documents({"instanceId": self.tenant, "status": "ERASED"})


@cache
def _customer():
    return customers.stored(customers.Customer(f"t-{uuid.uuid4().hex[:10]}", deleted=90).tenant)


def _copy(record, tenant, number):
    own = {"userId": f"u{number}", "email": f"{number}{record.get('email')}"}
    copy = record | {name: value for name, value in own.items() if name in record} | {"instanceId": tenant}
    del copy["_id"]
    return copy
