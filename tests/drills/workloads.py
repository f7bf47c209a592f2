"""The runs that faults hit. Each kind makes its input, and reads its outcome straight from the stores."""

import io
import uuid
import zipfile
from abc import ABC, abstractmethod
from collections import Counter
from datetime import UTC, datetime
from functools import cache

from feedmill.control.runs.state.record import get_run
from feedmill.domains.privacy.receipts import RECEIPTS
from feedmill.engine.plan.plan import Plan
from feedmill.stores.mongo.connection import database
from tests import customers
from tests.drills.change_feed import Replica
from tests.drills.stored import count, documents, names, on_hand, rows
from tests.merchant import ENDED, Merchant

# Just enough for two slices, and so two lanes: of movements, of new products with their SKUs, of updates.
MOVEMENTS, PRODUCTS, UPDATES = 21_000, 2100, 1100
# RENAMED is for workloads of several runs, since updates are what costs most.
RENAMED, SKUS, PEOPLE = 400, 300, 90


def zipped(**sheets):
    """A zip of CSV files, from each one's header and then its lines."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, lines in sheets.items():
            archive.writestr(f"{name}.csv", "\n".join(lines))
    return buffer.getvalue()


def named(count, edition=0):
    """The products' names in one edition of a merchant's file."""
    return {f"P{n}": f"Product {n} v{edition}" for n in range(count)}


@cache
def catalog_file(count):
    return zipped(
        products=["productId,name", *map(",".join, named(count).items())],
        skus=["skuId,productId", *(f"S{n},P{n}" for n in range(0, count, 3))],
    )


def names_file(count, edition, partitioned=False):
    """Descriptions make it long enough for a drilled stack to plan it in partitions."""
    header, filler = (",description", "," + "Soft cotton. " * 25) if partitioned else ("", "")
    lines = (f"{key},{name}{filler}" for key, name in named(count, edition).items())
    return "\n".join([f"productId,name{header}", *lines])


def movements(numbers, skus):
    return [(f"T{n}", f"S{n % skus}", n * 7919 % 97 + 1) for n in numbers]


@cache
def stock_file(numbers, skus=SKUS):
    header = "transactionId,skuId,quantity,locationCode"
    return zipped(
        locations=["locationCode,name", "W1,North"],
        skus=["skuId", *(f"S{n}" for n in range(skus))],
        transactions=[header, *("{},{},{},W1".format(*each) for each in movements(numbers, skus))],
    )


def check_names(tenant, wanted):
    found = names(tenant)
    wrong = [
        (key, found.get(key), wanted.get(key)) for key in found | wanted if found.get(key) != wanted.get(key)
    ]
    assert not wrong, f"{len(wrong)} names are wrong, such as (key, stored, right) {wrong[0]}"


def check_stock(tenant, numbers, skus=SKUS, sold=()):
    """Each position is the sum of these movements, less one for each time that its SKU is in `sold`."""
    wanted = Counter()
    for _, sku, quantity in movements(numbers, skus):
        wanted[sku] += quantity
    wanted.subtract(sold)
    found = on_hand(tenant)
    assert found == dict(wanted), f"{sum(found.values())} on hand, {wanted.total()} moved"


def check_partitioned(run):
    plan = Plan.load(get_run(run["instanceId"], run["runRequestId"]).run)
    assert len(plan.partitions) > 1, "It was not planned in partitions"


class DrilledMerchant(Merchant):
    """A new tenant, who keeps a copy of their stores from the change feed."""

    def __init__(self, stack):
        super().__init__(stack, f"t-{uuid.uuid4().hex[:10]}")
        self.replica = Replica(self.api, self.tenant)

    def read(self, path):
        return self.api.get(path).raise_for_status().json()

    def begin(self, route, **body):
        """Post to a route that starts a run, and give that run's path."""
        run = self.read(f"/runs/{self.post(route, **body)['runRequestId']}")
        return "/batches/{batchId}/jobs/{jobId}/history/{runRequestId}".format(**run)

    def complete(self, path):
        run = self.wait(path)
        assert run["status"] == "COMPLETED", f"It is {run['status']}: {run['errorMessage'] or run['holds']}"
        return run

    def allow_parallel(self, batch):
        self.api.patch(f"/batches/{batch}", json={"allowParallelExecution": True}).raise_for_status()


class Workload(ABC):
    """One run of one tenant, or a few that belong together."""

    batch: str
    # The store that it writes to or reads.
    store = "mongodb"
    # The field of the run's result that `applied` counts.
    counted = "created"
    # The kind of completed workload that it is made from, and whether it leaves that one's data as it is.
    follows, only_reads = None, False

    def __init__(self, merchant):
        self.merchant, self.tenant = merchant, merchant.tenant
        self.parameters, self.path = {}, None

    def __str__(self):
        return type(self).__name__

    def start(self, **parameters):
        self.path = self.merchant.start(batch=self.batch, **self.parameters, **parameters)

    def paths(self):
        """Its runs, in order. Each is asked for once the one before has been seen to its end."""
        return [self.path]

    def unfinished(self):
        return any(self.merchant.read(path)["status"] not in ENDED for path in self.paths())

    def may_be_held(self, run):
        return False

    def counts(self, run):
        """A chunk that was half written counts as two once its plan is checked again."""
        result = dict(run["result"])
        result["unfinishedChunks"] = result.pop("totalChunks") - result.pop("processedChunks")
        return {
            name: value for name, value in result.items() if not name.endswith(("Url", "Files", "Before"))
        }

    @abstractmethod
    def outcome(self, run):
        """Check all that it has left, and give that without tenant ids, times and random values."""

    def applied(self):
        """How many of its records the store holds now, if that can be told."""
        return

    def audit(self):  # noqa: B027
        """Check what could still go wrong after its runs have ended. It is called after the last drill."""

    def close(self):  # noqa: B027
        """Stop what it does in the background."""


class CatalogImport(Workload):
    batch = "pim-catalog-import"

    def __init__(self, merchant, products=PRODUCTS):
        super().__init__(merchant)
        self.products = products
        self.parameters = {"fileUrl": merchant.upload(self.file())}

    def file(self):
        return catalog_file(self.products)

    def outcome(self, run):
        check_names(self.tenant, named(self.products))
        return _catalog(self.tenant)

    def applied(self):
        return sum(map(len, _catalog(self.tenant)))


def _catalog(tenant):
    return [documents(tenant, name) for name in ("products", "skus")]


class PartitionedImport(CatalogImport):
    def __init__(self, merchant):
        super().__init__(merchant, 2 * RENAMED)

    def file(self):
        return names_file(self.products, 0, partitioned=True)

    def outcome(self, run):
        check_partitioned(run)
        return super().outcome(run)


class CatalogEdit(Workload):
    """It adds to the names from P1000 on, so a record that is edited twice shows."""

    follows, counted = CatalogImport, "updated"

    def __init__(self, done):
        super().__init__(done.merchant)
        self.before = datetime.now(UTC)

    def start(self, **parameters):
        edit = {"entity": "products", "where": "LEN([productId]) = 5", "set": {"name": '[name] & "!"'}}
        self.path = self.merchant.begin("/edits", **edit, parameters=parameters)

    def outcome(self, run):
        check_names(self.tenant, {key: name + "!" * (len(key) == 5) for key, name in named(PRODUCTS).items()})
        return _catalog(self.tenant)

    def applied(self):
        return sum(name.endswith("!") for name in names(self.tenant).values())


def _roll_back(merchant, batch, parameters, **rollback):
    if parameters:
        merchant.api.patch(f"/batches/{batch}/jobs/{batch}", json=parameters).raise_for_status()
    return merchant.begin("/rollbacks", **rollback)


class CatalogRollback(Workload):
    """To the moment between an import and an edit."""

    batch, follows, counted = "pim-catalog-rollback", CatalogEdit, "updated"

    def __init__(self, done):
        super().__init__(done.merchant)
        self.done = done

    def start(self, **parameters):
        self.path = _roll_back(self.merchant, self.batch, parameters, to=self.done.before.isoformat())

    def outcome(self, run):
        check_names(self.tenant, named(PRODUCTS))
        return _catalog(self.tenant)

    def applied(self):
        return UPDATES - self.done.applied()


class StockImport(Workload):
    batch, store = "inventory-import", "mysql"

    def __init__(self, merchant, moves=MOVEMENTS, skus=SKUS):
        super().__init__(merchant)
        self.size, self.before = (range(moves), skus), datetime.now(UTC)
        self.parameters = {"fileUrl": merchant.upload(stock_file(*self.size))}

    def outcome(self, run):
        check_stock(self.tenant, *self.size)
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
    store, follows, counted = "mysql", StockImport, "deleted"

    def __init__(self, done):
        super().__init__(done.merchant)
        self.done, self.records = done, self._left()

    def start(self, **parameters):
        """It has the retry policy of the run that it undoes."""
        self.path = self.merchant.begin(f"{self.done.path}/undo")

    def outcome(self, run):
        assert not self._left(), "It left records"
        return _stock(self.tenant)

    def applied(self):
        return self.records - self._left()

    def _left(self):
        return _stock_records(self.tenant) + count(self.tenant, "inventory_positions")


class StockRollback(StockUndo):
    """To the moment before the import. It empties the inventory, which its job must allow."""

    batch = "inventory-rollback"

    def start(self, **parameters):
        parameters["jobParams"] = parameters.get("jobParams", {}) | {"holdDeletePercent": 100}
        to = self.done.before.isoformat()
        self.path = _roll_back(self.merchant, self.batch, parameters, to=to, store="inventory")


class CatalogExport(Workload):
    follows, only_reads, counted = CatalogImport, True, "successRecords"

    def __init__(self, done):
        super().__init__(done.merchant)
        self.batch, self.parameters = done.batch.replace("import", "export"), {"format": "csv"}

    def outcome(self, run):
        with zipfile.ZipFile(io.BytesIO(self.merchant.download(run, "downloadUrl"))) as archive:
            return {name: archive.read(name) for name in archive.namelist()}


class StockExport(CatalogExport):
    store, follows = "mysql", StockImport


class CatalogTurns(Workload):
    """Three files for the same products at once, one of them in partitions. The newest must stand."""

    batch = "pim-catalog-import"

    def __init__(self, merchant):
        super().__init__(merchant)
        merchant.allow_parallel(self.batch)
        self.uploads = [merchant.upload(file) for file in self.files()]

    def files(self):
        return [names_file(RENAMED, edition, partitioned=edition == 2) for edition in (1, 2, 3)]

    def start(self, **parameters):
        self.started = [
            self.merchant.start(batch=self.batch, fileUrl=url, **parameters) for url in self.uploads
        ]
        self.path = self.started[0]

    def paths(self):
        return self.started

    def may_be_held(self, run):
        """An older file whose retry comes after a newer one."""
        newest = self.started[-1].endswith(run["runRequestId"])
        return not newest and {hold["reason"] for hold in run["holds"]} == {"stale"}

    def counts(self, run):
        """Which run writes a record depends on the order of their retries."""

    def outcome(self, run):
        check_names(self.tenant, named(RENAMED, 3))


class StockTurns(CatalogTurns):
    """Two files at once, which share half of their movements."""

    batch, store = "inventory-import", "mysql"

    def files(self):
        return [stock_file(range(3000)), stock_file(range(1500, 4500))]

    def may_be_held(self, run):
        return False

    def outcome(self, run):
        check_stock(self.tenant, range(4500))
        return _stock(self.tenant)


class Erasure(Workload):
    batch = "gdpr-delete"
    counted = "successRecords"

    def __init__(self, merchant, people=PEOPLE):
        super().__init__(merchant)
        self.parameters = {"retentionDays": 30, "chunkSize": 30}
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
