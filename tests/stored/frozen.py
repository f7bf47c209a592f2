"""All that a release stored for one small shop, and what its API answered, as files to keep for good."""

import csv
import io
import json
import shutil
import zipfile
from importlib.resources import files as resources

import pytest
from bson import json_util

from feedmill.connectors.connections import Connection
from feedmill.control import registry
from feedmill.control.chains import starting
from feedmill.control.operations import event_relay
from feedmill.control.runs.state.chain_starts import CHAIN_STARTS
from feedmill.control.runs.state.record import HISTORY
from feedmill.control.storage import now
from feedmill.settings import settings
from feedmill.stores.mongo.connection import database
from feedmill.stores.sql.connection import address, connected
from tests.api.site import CATALOG, ok, upload
from tests.customers import Customer
from tests.drills.workloads import zipped
from tests.services import TYPES, Faulty, many

TENANT = "frozen"
SERVICES = ("foundation", "pim")
STOCK = {
    "locations": ["locationCode,name,country", "W1,Nörth,SE", "W2,South,"],
    "skus": ["skuId,name", "0017,Mug"],
    "lots": ["skuId,lotCode,expiryDate", "0017,L1,2031-05-01"],
    "locationChannelPolicy": ["locationCode,channel,enabled,priority", "W1,web,true,1"],
    "replenishmentPolicy": ["skuId,locationCode,reorderPoint,reorderQuantity", "0017,W1,2,20"],
    "reservations": [
        "reservationId,skuId,locationCode,quantity,expiresAt",
        "R1,0017,W1,1,2031-01-02T03:04:05Z",
    ],
    "inventoryPositions": ["skuId,locationCode,lotCode,onHand", "0017,W1,L1,10.5"],
    "inventoryTransactions": [
        "transactionId,skuId,locationCode,quantity",
        "T1,0017,W2,4",
        "T2,0017,W2,-1.25",
    ],
    "transfers": ["transferId,skuId,fromLocationCode,toLocationCode,quantity", "X1,0017,W1,W2,3"],
}
TRACES = (
    "/trace?entity=products&productId=TEE",
    "/trace?entity=inventoryTransactions&transactionId=T2",
)


def path_of(run):
    return f"/batches/{run['batchId']}/jobs/{run['jobId']}/history/{run['runRequestId']}"


class Site:
    def __init__(self, api):
        self.api = api

    def get(self, path):
        return ok(self.api.get(path))

    def act(self, path, **body):
        """Start a run or act on one, and give it once it has settled."""
        reply = self.api.post(path, json=body)
        assert reply.is_success, reply.text
        self.api.app.state.orchestrator.drain()
        return self.get(f"/runs/{reply.json()['runRequestId']}")

    def run(self, batch, content=None, name="shop.zip", **parameters):
        if content:
            parameters["fileUrl"] = upload(self.api, content, name)["fileUrl"]
        return self.act(f"/batches/{batch}/jobs/{batch}/execute", parameters=parameters)

    def follow_chains(self):
        """Do what the API server does in the background, and give the newest run."""
        event_relay.relay(TENANT)
        event_relay.deliver(registry.CHAINS)
        starting.start_due(self.api.app.state.orchestrator)
        self.api.app.state.orchestrator.drain()
        return self.get("/runs")["items"][0]

    def sheets(self, link):
        with zipfile.ZipFile(io.BytesIO(self.api.get(link).content)) as archive:
            return {
                name: list(csv.DictReader(io.StringIO(archive.read(name).decode("utf-8-sig"))))
                for name in archive.namelist()
            }

    def exports(self):
        runs = {batch: self.run(batch, format="csv") for batch in ("pim-catalog-export", "inventory-export")}
        return {batch: self.sheets(run["result"]["downloadUrl"]) for batch, run in runs.items()}


def _trade(site):
    """Leave something of every kind."""
    samples = (resources("feedmill") / "samples/catalog").iterdir()
    sample = zipped(**{path.name.removesuffix(".csv"): [path.read_text()] for path in samples})
    catalog, stock = "pim-catalog-import", "inventory-import"
    rule = {"entity": "products", "fields": {"productId": "No", "name": "Title"}}
    ok(site.api.post("/profiles", json={"profileId": "own", "records": [rule]}), 201)
    nightly = {"scheduleId": "nightly", "name": "Nightly", "repeatInterval": "cron(0 2 1 1 ? 2099)"}
    ok(site.api.post(f"{CATALOG.replace('import', 'export')}/schedules", json=nightly), 201)
    changes = b"No,Title\nTEE,Renamed\nCAP,Cap\nHAT,\n"
    runs = [
        site.run(catalog, sample),
        site.run(catalog, changes, "own.csv", profile="own", errorThreshold=50),
        site.run(catalog, b"productId\nCAP\n", "products.csv", mode="delete"),
        site.run(stock, zipped(**STOCK)),
        site.run(stock, zipped(transactions=[STOCK["inventoryTransactions"][0], "T3,0017,W2,7"])),
    ]
    runs.append(site.act(f"{path_of(runs[-1])}/undo"))
    person = Customer(TENANT)
    runs += [site.run(batch, userId=person.id) for batch in ("gdpr-export", "gdpr-delete")]
    runs.append(_objects(site))
    assert {run["status"] for run in runs} == {"COMPLETED"}, runs
    site.run(catalog, b"productId,name\nBAG,Bag\n", "products.csv", approval="always")


def _objects(site):
    with Faulty() as service, pytest.MonkeyPatch.context() as patch:
        own = Connection(
            "shop_service", "http", "127.0.0.1", service.server_port, extra={"instances": [TENANT]}
        )
        patch.setattr("feedmill.connectors.connections.lookup", lambda: {own.id: own}.get)
        for name, body in TYPES.items():
            ok(site.api.put(f"/object-types/{name}", json=body))
        return site.run("object-import", many(2).encode(), "objects.csv")


def _publish(site):
    """Leave a feed that a chain has published, and an API key."""
    feed = {"channel": "custom", "fields": {"id": "[skuId]", "title": "[name]"}}
    after = {"after": "inventory-export/inventory-export"}
    job = {"jobId": "search", "name": "Search", "jobParams": feed | after}
    ok(site.api.post("/batches/channel-export/jobs", json=job), 201)
    site.run("inventory-export")
    address = site.follow_chains()["result"]["feedUrl"]
    key = ok(site.api.post("/keys", json={"name": "erp", "privileges": ["viewBatch"]}), 201)
    return {"feedUrl": address, "feed": site.api.get(address).text, "key": key["token"]}


def _answers(site):
    runs = site.get("/runs")["items"]
    paths = [
        "/runs",
        "/batches",
        "/batch-uploads",
        "/profiles",
        "/channels",
        "/gdpr/receipts",
        "/events?pageSize=1000",
        *TRACES,
    ]
    paths += [f"{CATALOG}", f"{CATALOG.replace('import', 'export')}/schedules"]
    paths += [f"{path_of(run)}/{view}" for run in runs for view in ("changes", "errors")]
    [objects] = [run for run in runs if run["batchId"] == "object-import"]
    paths += [f"{path_of(objects)}/{view}" for view in ("records", "objects", "links")]
    return {path: _without_links(site.get(path)) for path in paths}


def _without_links(value):
    """They are signed afresh at each read."""
    if isinstance(value, dict):
        return {
            name: _without_links(each) for name, each in value.items() if name not in ("ttl", "presignedUrl")
        }
    if isinstance(value, list):
        return list(map(_without_links, value))
    return None if isinstance(value, str) and value.startswith("http://testserver") else value


def freeze(site, path):
    _trade(site)
    kept = {"exports": site.exports(), "published": _publish(site), "answers": _answers(site)}
    documents = {
        service: {
            name: list(database(service)[name].find()) for name in database(service).list_collection_names()
        }
        for service in SERVICES
    }
    with connected() as connection:
        statements, ask = [], connection.exec_driver_sql
        for table in ask("SHOW TABLES").scalars().all():
            statements.append(ask(f"SHOW CREATE TABLE {table}").one()[1])
            escape = connection.connection.driver_connection.escape
            statements += [
                f"INSERT INTO {table} VALUES {escape(tuple(row))}" for row in ask(f"SELECT * FROM {table}")
            ]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("expected.json", json.dumps(kept, indent=1))
        archive.writestr(
            "documents.json", json_util.dumps(documents, json_options=json_util.CANONICAL_JSON_OPTIONS)
        )
        archive.writestr("inventory.sql", ";\n".join(statements))
        for file in filter(lambda each: each.is_file(), settings().files.rglob("*")):
            archive.write(file, f"files/{file.relative_to(settings().files)}")


def thaw(path, folder):
    """Put a frozen set into empty stores, and give what is expected of it."""
    shutil.unpack_archive(path, folder)
    assert settings().files == folder / "files"
    for service, collections in json_util.loads((folder / "documents.json").read_text()).items():
        for name, documents in collections.items():
            if documents:
                database(service)[name].insert_many(documents)
    # Or MongoDB would remove them for their age.
    for expiring in (HISTORY, CHAIN_STARTS):
        expiring().update_many({"ttl": {"$ne": None}}, {"$set": {"ttl": now(86400)}})
    with connected(address()._replace(database=None)) as server:
        server.exec_driver_sql(f"CREATE DATABASE {address().database} CHARACTER SET utf8mb4")
    with connected() as connection:
        exact = ["utf8mb4_nopad_bin", "utf8mb4_0900_bin"]
        script = (folder / "inventory.sql").read_text()
        for statement in script.replace(*exact[:: -1 if connection.dialect.is_mariadb else 1]).split(";\n"):
            connection.exec_driver_sql(statement)
        connection.commit()
    return json.loads((folder / "expected.json").read_text())
