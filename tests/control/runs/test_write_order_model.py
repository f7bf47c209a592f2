"""Imports, syncs, stops, crashes, retries, approvals and undos at once leave what one at a time would.

The journal knows it all: the change feed rebuilds each store, and a rollback returns to an earlier export.
"""

import copy
import csv
import io
import random
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pyarrow as pa
import pytest

from feedmill.control.definitions.batches import BATCHES
from feedmill.control.operations.reconciler import reconcile
from feedmill.control.runs.commands import actions
from feedmill.control.runs.commands.queue import dispatch_waiting
from feedmill.control.runs.queries.journal import change_feed
from feedmill.control.runs.state.record import ACTIVE, HISTORY
from feedmill.control.runs.state.slices import SLICES
from feedmill.control.storage import now
from feedmill.control.worker import tasks
from feedmill.engine.importing import ImportFeed
from feedmill.model.errors import Conflict, Transient
from feedmill.stores.documents import Documents
from feedmill.stores.sql.ledger import LedgerStore
from tests.control.importer import CATALOG, CATEGORIES, PRICES, STOCK
from tests.control.rig import Killed
from tests.shop import Shop

CODES, SKUS = ("A", "B", "C"), ("S1", "S2", "S3", "S4")
WINDOWS = ("2030-01-01,2030-01-20", "2030-01-10,2030-01-30", ",")
EXPORTS = {"pim-catalog-rollback": "PIM_CATALOG_EXPORT", "inventory-rollback": "INVENTORY_EXPORT"}
DERIVED = ("path", "moved", "_ownership")
RETRY_AT_ONCE = {"retryPolicy": {"retryDelay": 0, "maxRetries": 1}, "errorThreshold": 100, "holdMinimum": 2}


def table(header, rows):
    return "\n".join([header, *rows])


def random_import(chance):
    """A job, its file, and its mode. The files are made to clash with each other."""
    skus, pick = chance.sample(SKUS, chance.randint(1, 4)), chance.choice
    code, parent = chance.sample(CODES, 2)
    products = table("productId,name", [f"P{sku},{pick('ab')}" for sku in skus])
    return pick(
        [
            (CATEGORIES, f"categoryCode,name,parentCode\n{code},{code},{parent}", "upsert"),
            (CATALOG, {"categories": f"categoryCode,name,parentCode\n{code},{code},{parent}"}, "upsert"),
            (
                CATALOG,
                {"products": products, "skus": table("skuId,productId", [f"{sku},P{sku}" for sku in skus])},
                pick(["upsert", "sync"]),
            ),
            (CATALOG, {"skus": table("skuId", skus[:1]), "products": f"productId\nP{skus[0]}"}, "delete"),
            *[
                (
                    job,
                    table(
                        "skuId,currency,amount,startDate,endDate",
                        [f"{sku},EUR,{pick([10, 11, 12])},{pick(WINDOWS)}" for sku in skus],
                    ),
                    pick(["upsert", "sync"]),
                )
                for job in (CATALOG, PRICES)
            ],
            *[
                (
                    STOCK,
                    table("skuId,locationCode,onHand", [f"{sku},W,{pick([10, 20, 30])}" for sku in skus]),
                    mode,
                )
                for mode in ("upsert", "sync")
            ],
            (
                STOCK,
                table(
                    "transactionId,skuId,locationCode,quantity",
                    [f"T{sku}{pick('12')},{sku},W,1" for sku in skus],
                ),
                "upsert",
            ),
        ]
    )


class Serial:
    """Follows one store as plain dicts, and notes whatever no one-at-a-time order of runs could explain."""

    def __init__(self, shop, faults):
        self.shop, self.faults, self.lock = shop, faults, threading.Lock()
        self.records, self.writer, self.planned, self.writes = shop.everything(), None, 0, 0

    def plans(self, run):
        self.writer = run.id
        self.planned += 1

    def write(self, run, changes, write):
        """A write must come from the run that planned last, and find each record as its plan says."""
        with self.lock:
            if run.id != self.writer:
                self.faults.append(f"{run.id} wrote in the turn of {self.writer}")
            write()
            self.writes += 1
            stored = self.records.setdefault(changes.entity.name, {})
            sides = (
                pa.table({"key": changes.keys} | side).to_pylist() for side in (changes.before, changes.after)
            )
            for before, after in zip(*sides, strict=True):
                key = before.pop("key").replace("\x1f", "/")
                del after["key"]
                found = copy.copy(stored.get(key))
                if changes.action == "delete" and not run.file and found == {"onHand": "0"}:
                    # An undo deletes a position once it has reversed the movements that opened it.
                    before = {}
                if (found is None) != (changes.action == "create") or any(
                    found.get(name) != value for name, value in before.items() if name not in DERIVED
                ):
                    self.faults.append(f"{run.id} planned {changes.action} of {key} as {before}, not {found}")
                if changes.action == "delete":
                    stored.pop(key, None)
                else:
                    stored[key] = {name: value for name, value in ((found or {}) | after).items() if value}
                if changes.entity.append_only:
                    self._move(after or before, 1 if changes.action == "create" else -1)

    def _move(self, movement, sign):
        positions = self.records.setdefault("inventoryPositions", {})
        key, effect = f"{movement['skuId']}/W/", sign * int(movement["effect"])
        if effect and (sign > 0 or key in positions):
            position = positions.setdefault(key, {"onHand": "0"})
            position["onHand"] = str(int(position["onHand"]) + effect)


class Mirror:
    """A copy of both stores that only the change feed keeps up to date."""

    def __init__(self, actor, shops):
        self.actor, self.cursor = actor, None
        self.records = {store: declared(shop) for store, shop in shops.items()}

    def follow(self):
        while (page := change_feed(self.actor, self.cursor, 3)).items:
            for item in page.items:
                records = self.records[item["store"]]
                key = item["entity"], "/".join(part or "" for part in item["key"].values())
                assert (key in records) == (item["action"] != "create"), item
                fields = records.pop(key, {}) | {field["name"]: field["after"] for field in item["fields"]}
                if item["action"] != "delete":
                    records[key] = {name: value for name, value in fields.items() if value is not None}
            self.cursor = page.next


def declared(shop):
    return {
        (entity, key): {name: value for name, value in record.items() if shop.feed.schema[entity].has(name)}
        for (entity, key), record in comparable(shop.everything()).items()
    }


def exported(tenant, job_type):
    """An export's rows, without the undone movements that the ledger keeps."""
    archive = zipfile.ZipFile(io.BytesIO(Shop(tenant, job_type).send(format="csv").file("downloadUrl")))
    return sorted(
        (name, sorted((header, cell) for header, cell in row.items() if cell))
        for name in archive.namelist()
        for row in csv.DictReader(archive.read(name).decode("utf-8-sig").splitlines())
        if "~undone" not in row.get("transactionId", "")
    )


def watch(monkeypatch, serials, chance):
    """Have every plan and write pass the model, with some delay and some outages and crashes."""
    current, down, written = threading.local(), set(), set()

    def planning(original):
        def plan(feed, run, *more):
            if not run.params.dry_run:
                serials[feed.store_name(run)].plans(run)
            return original(feed, run, *more)

        return plan

    def applying(feed, run, part, failed, apply=ImportFeed.apply):
        current.run, place = run, (run.id, part.step, part.start)
        time.sleep(chance.random() / 50)
        if place in down or chance.random() < 0.06:
            down.add(place)
            raise Transient("The store is not available")
        current.again = place in written
        written.add(place)
        counts = apply(feed, run, part, failed)
        if chance.random() < 0.08:
            # The lane dies before it can confirm its write, and its lease runs out.
            its_slice = {"run": run.id, "parts.step": part.step, "parts.start": part.start}
            SLICES().update_one(its_slice, {"$set": {"lease": None}})
            raise Killed
        return counts

    def writing(original):
        def write(store, changes):
            if current.again:
                return original(store, changes)
            return serials[store.name].write(current.run, changes, lambda: original(store, changes))

        return write

    for name in ("plan", "confirm", "resume", "undo"):
        monkeypatch.setattr(ImportFeed, name, planning(getattr(ImportFeed, name)))
    monkeypatch.setattr(ImportFeed, "apply", applying)
    for store in (Documents, LedgerStore):
        monkeypatch.setattr(store, "write", writing(store.write))


def run_dags(rig, done):
    """As Airflow and the reconciler do: every DAG run at once."""

    def task(work, *arguments):
        with suppress(Killed):
            return work(*arguments)

    def dag_run(ids):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda lane: task(tasks.apply, *ids, lane), range(task(tasks.plan, *ids) or 0)))
        tasks.finalize(*ids)
        rig.airflow.states[ids[1]] = "lost"

    started = []
    with ThreadPoolExecutor(8) as pool:
        while not done.wait(0.03):
            reconcile(rig.airflow)
            dispatch_waiting(rig.airflow)
            while rig.airflow.queue:
                started.append(pool.submit(dag_run, rig.airflow.queue.pop(0)))
    return [each.result() for each in started]


def act(importer, chance, runs):
    rig = importer.rig
    by_status = {}
    for run in map(rig.read, runs[-12:]):
        by_status.setdefault(
            "CHECKED" if run.dry_run and run.status == "COMPLETED" else run.status, []
        ).append(run)
    commands_by_status = {
        "RUNNING": actions.stop,
        "STOPPED": actions.retry,
        "FAILED": actions.retry,
        "AWAITING_APPROVAL": actions.approve,
        "CHECKED": actions.approve,
        "COMPLETED": lambda *given: actions.undo(*given, {}),
    }
    status = chance.choice(list(commands_by_status))
    with suppress(Conflict):
        if status in by_status and chance.random() < 0.8:
            run = commands_by_status[status](rig.airflow, rig.actor, chance.choice(by_status[status]))
        else:
            job, content, mode = random_import(chance)
            waits = chance.choice([{}] * 4 + [{"approval": "always"}, {"dryRun": True}])
            run = importer.start(job, content, mode=mode, mapMaxConcurrency=3, **RETRY_AT_ONCE, **waits)
        if run.run_request_id not in [each.run_request_id for each in runs]:
            runs.append(run)


def settle(tenant, most):
    limit = time.monotonic() + 120
    while HISTORY().count_documents({"instanceId": tenant, "status": {"$in": ACTIVE}}) > most:
        assert time.monotonic() < limit, "Runs are stuck"
        time.sleep(0.03)


def comparable(records):
    """Without derived values, and the undone movements that the ledger keeps beside their reversals."""
    return {
        (entity, key): {name: value for name, value in record.items() if name not in DERIVED}
        for entity, each in records.items()
        for key, record in each.items()
        if "~undone" not in key
    }


def imports_back(shop, export):
    file = Shop(shop.tenant, export).send(format="csv").file("downloadUrl")
    twin = Shop(f"{shop.tenant}-twin", shop.feed.job_type)
    assert twin.send(file, name="export.zip").errors == []
    return twin


@pytest.mark.parametrize("seed", range(2))
def test_runs_at_once_leave_what_one_at_a_time_would(importer, rig, tenant, seed):
    chance, faults, runs, done = random.Random(seed), [], [], threading.Event()
    importer.catalog.send(table("categoryCode,name", [f"{code},{code}" for code in CODES]))
    skus = table("skuId,productId", [f"{sku},P{sku}" for sku in SKUS])
    importer.catalog.send(
        sheets={"products": table("productId,name", [f"P{sku},a" for sku in SKUS]), "skus": skus}
    )
    importer.inventory.send(sheets={"locations": "locationCode,name\nW,Depot", "skus": table("skuId", SKUS)})
    for job in (CATALOG, CATEGORIES, PRICES, STOCK):
        BATCHES.get(tenant, job)
        BATCHES.table().update_one(BATCHES.where(tenant, (job,)), {"$set": {"allowParallelExecution": True}})
    serials = {
        "pim/master": Serial(importer.catalog, faults),
        "inventory": Serial(importer.inventory, faults),
    }
    shops = {"catalog": importer.catalog, "inventory": importer.inventory}
    mirror, moments = Mirror(rig.actor, shops), []

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as airflow:
        watch(patch, serials, random.Random(seed))
        dags = airflow.submit(run_dags, rig, done)
        try:
            for turn in range(50):
                if turn in (12, 30):
                    settle(tenant, most=0)
                    moments.append(
                        (now(), {job: exported(tenant, export) for job, export in EXPORTS.items()})
                    )
                mirror.follow()
                act(importer, chance, runs)
                settle(tenant, most=3)
            settle(tenant, most=0)
        finally:
            done.set()
        dags.result()

    assert faults == []
    assert [
        run.error_message for run in map(rig.read, runs) if run.error_code == "BATCH_EXECUTION_FAILED"
    ] == []
    for serial in serials.values():
        assert serial.writes
        assert comparable(serial.shop.everything()) == comparable(serial.records)

    # A run that stopped partway may have left paths to finish, which the twin works out for itself.
    twin = imports_back(importer.catalog, "PIM_CATALOG_EXPORT")
    for name in ("products", "skus", "prices"):
        assert twin.stored(name) == importer.catalog.stored(name)
    twin = imports_back(importer.inventory, "INVENTORY_EXPORT")
    positions = [comparable({"": shop.stored("inventoryPositions")}) for shop in (twin, importer.inventory)]
    assert positions[0] == positions[1]

    mirror.follow()
    assert mirror.records == {store: declared(shop) for store, shop in shops.items()}
    # The second rollback goes forward again, by taking back the first as well.
    for moment, exports in moments:
        for job, rows in exports.items():
            run = importer.send(job, to=moment.isoformat(), holdDeletePercent=100)
            assert (run.status, run.result["conflicts"]) == ("COMPLETED", 0)
            assert exported(tenant, EXPORTS[job]) == rows
    mirror.follow()
    assert mirror.records == {store: declared(shop) for store, shop in shops.items()}
