"""Drills in which nothing breaks: files and retries come late, and another application writes too."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial

from feedmill.control.runs.state import slices
from feedmill.control.runs.state.record import find
from feedmill.stores.mongo.connection import database
from feedmill.stores.sql.connection import connected
from tests.drills import stored
from tests.drills.faults import TooLate
from tests.drills.publishing import ChannelJob, feed_lines
from tests.drills.workloads import (
    RENAMED,
    SKUS,
    UPDATES,
    catalog_file,
    check_names,
    check_partitioned,
    check_stock,
    named,
    names_file,
    stock_file,
)
from tests.merchant import ENDED
from tests.remote_servers import until

CATALOG, INVENTORY = "pim-catalog-import", "inventory-import"


def _imported(merchant, file, batch=CATALOG, **parameters):
    return merchant.complete(merchant.start(file, batch, **parameters))


def _hours_ago(hours):
    return (datetime.now(UTC) - timedelta(hours=hours)).isoformat()


def _check_stale(run):
    reasons = [hold["reason"] for hold in run["holds"] or ()]
    assert run["status"] == "AWAITING_APPROVAL" and "stale" in reasons, f"It is {run['status']}: {reasons}"


def _stopped_halfway(merchant, file, batch=CATALOG):
    """Start an import in one lane, and stop it with some of its main records written."""
    path = merchant.start(file, batch, mapMaxConcurrency=1)
    run_id = path.rpartition("/")[2]

    def in_last_stage():
        """The slices that are left, once a lane holds one of the last stage."""
        ahead = slices.ahead(run_id)
        if not ahead and find({"runRequestId": run_id}).status in ENDED:
            raise TooLate
        return ahead and ahead[0].holder and ahead[0].stage == ahead[-1].stage and ahead

    left = until(in_last_stage, seconds=120, pause=0.02)
    # A lane that has claimed a slice looks once more whether it is to stop.
    time.sleep(0.05)
    merchant.api.post(f"{path}/stop")
    if merchant.wait(path)["status"] != "STOPPED" or not 0 < len(slices.ahead(run_id)) < len(left):
        raise TooLate
    return path


def _again(merchant, path, action="retry"):
    merchant.post(f"{path}/{action}")
    return merchant.wait(path)


def late_file(merchant, chance, partitioned=False):
    """Yesterday's file arrives while today's is being written."""
    merchant.allow_parallel(CATALOG)
    today, yesterday = (merchant.upload(names_file(RENAMED, edition, partitioned)) for edition in (2, 1))
    newer, older = merchant.start(fileUrl=today), merchant.start(fileUrl=yesterday, asOf=_hours_ago(24))
    run = merchant.complete(newer)
    if partitioned:
        check_partitioned(run)
    _check_stale(merchant.wait(older))
    check_names(merchant.tenant, named(RENAMED, 2))
    merchant.replica.check()


def late_stock(merchant, chance):
    """After a count come an older count, and movements that it already includes."""

    def counts(quantity, hours_ago):
        rows = (f"S{n},W1,{quantity},{_hours_ago(hours_ago)}" for n in range(SKUS))
        return "\n".join(["skuId,locationCode,onHand,countedAt", *rows])

    _imported(merchant, stock_file(range(SKUS)), INVENTORY)
    _imported(merchant, counts(70, 1), INVENTORY)
    assert _imported(merchant, counts(50, 5), INVENTORY)["result"]["conflicts"] == SKUS
    moved = [f"L{n}-{hours},S{n},W1,{hours},{_hours_ago(hours)}" for n in range(SKUS) for hours in (3, 0.5)]
    _imported(
        merchant, "\n".join(["transactionId,skuId,locationCode,quantity,occurredAt", *moved]), INVENTORY
    )
    found = stored.on_hand(merchant.tenant)
    assert found == {f"S{n}": 70.5 for n in range(SKUS)}, f"The stock is {set(found.values())}, and not 70.5"
    merchant.replica.check()


def late_approval(merchant, chance):
    """An import and a feed are approved after newer ones have gone through."""
    _imported(merchant, catalog_file(RENAMED))
    with closing(ChannelJob(merchant)) as job:
        held_import = merchant.start(names_file(RENAMED, 1), approval="always")
        held_feed = job.start(approval="always")
        assert {merchant.wait(path)["status"] for path in (held_import, held_feed)} == {"AWAITING_APPROVAL"}
        _imported(merchant, names_file(RENAMED, 2))
        merchant.complete(job.start())
        _again(merchant, held_import, "approve")
        assert _again(merchant, held_feed, "approve")["errorCode"] == "CHANNEL_SUPERSEDED"
        job.check([feed_lines(RENAMED, edition) for edition in (0, 2)])
    check_names(merchant.tenant, named(RENAMED, 2))
    merchant.replica.check()


def late_retry(merchant, chance, partitioned=False):
    """A stopped import is retried after a newer one, which puts back the very values that it found."""
    _imported(merchant, names_file(UPDATES, 0, partitioned))
    older = _stopped_halfway(merchant, names_file(UPDATES, 1, partitioned))
    _imported(merchant, names_file(UPDATES, 0, partitioned))
    assert (run := _again(merchant, older))["status"] != "FAILED", run["errorMessage"]
    check_names(merchant.tenant, named(UPDATES, 0))
    merchant.replica.check()


def late_retries_of_both(merchant, chance):
    """An older and a newer import have both stopped halfway, and the older is retried first."""
    _imported(merchant, names_file(UPDATES, 0))
    paths = [_stopped_halfway(merchant, names_file(UPDATES, edition)) for edition in (1, 2)]
    for path in paths:
        _again(merchant, path)
    check_names(merchant.tenant, named(UPDATES, 2))
    merchant.replica.check()


def late_retry_of_movements(merchant, chance):
    """A newer file has posted some of the movements that a stopped import had left."""
    older = _stopped_halfway(merchant, stock_file(range(21_000)), INVENTORY)
    _imported(merchant, stock_file(range(19_000, 22_000)), INVENTORY)
    assert _again(merchant, older)["status"] == "COMPLETED"
    check_stock(merchant.tenant, range(22_000))
    merchant.replica.check()


def publishing_beside_imports(merchant, chance):
    """A feed is asked for while each of two imports is under way, and never shows half of one."""
    _imported(merchant, catalog_file(RENAMED))
    merchant.allow_parallel(CATALOG)
    with closing(ChannelJob(merchant)) as job:
        for edition in (1, 2):
            importing = merchant.start(names_file(RENAMED, edition))
            time.sleep(chance.uniform(0, 0.5))
            merchant.complete(job.start())
            merchant.complete(importing)
        job.check([feed_lines(RENAMED, edition) for edition in range(3)])
    merchant.replica.check()


@contextmanager
def _repeatedly(write):
    """Gives a list of what each call has returned."""
    done, written = threading.Event(), []

    def repeat():
        while not done.wait(0.02):
            written.append(write())

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(repeat)
        try:
            yield written
        finally:
            done.set()
    writing.result()
    assert written, "The other application wrote nothing"


def other_application_in_catalog(merchant, chance, rollback=False):
    """It writes other fields during an import and its undo or rollback, and renames products in between."""

    def update(key, change):
        found = database("pim").products.update_one({"_id": f"{merchant.tenant}:master:{key}"}, change)
        assert found.matched_count
        return key

    def view():
        return update(f"P{chance.randrange(RENAMED)}", {"$inc": {"views": 1}, "$set": {"brand": "Theirs"}})

    _imported(merchant, catalog_file(RENAMED))
    before = _hours_ago(0)
    theirs = {f"P{n}": "Renamed by hand" for n in range(0, RENAMED, 100)}
    with _repeatedly(view) as viewed:
        merchant.complete(path := merchant.start(names_file(RENAMED, 1)))
        check_names(merchant.tenant, named(RENAMED, 1))
        for key, name in theirs.items():
            update(key, {"$set": {"name": name}})
        back = merchant.begin("/rollbacks", to=before) if rollback else merchant.begin(f"{path}/undo")
        assert merchant.complete(back)["result"]["conflicts"] == len(theirs)
    check_names(merchant.tenant, named(RENAMED, 0) | theirs)
    products = stored.documents(merchant.tenant, "products")
    assert sum(product.get("views", 0) for product in products) == len(viewed), "A write of theirs is lost"
    assert {product["productId"] for product in products if product.get("brand")} == set(viewed)


def other_application_in_stock(merchant, chance):
    """It sells half of the SKUs while movements are posted, and while they are undone.

    An undo cannot tell such a write from a count, so it leaves those SKUs' movements, as conflicts.
    """

    def sell():
        sku = f"S{chance.randrange(SKUS // 2)}"
        with connected() as connection:
            sale = (
                "UPDATE inventory_positions SET on_hand = on_hand - 1 WHERE instance_id = %s AND sku_id = %s"
            )
            assert connection.exec_driver_sql(sale, (merchant.tenant, sku)).rowcount
            connection.commit()
        return sku

    _imported(merchant, stock_file(range(3000)), INVENTORY)
    with _repeatedly(sell) as sold:
        merchant.complete(path := merchant.start(stock_file(range(3000, 24_000)), INVENTORY))
    check_stock(merchant.tenant, range(24_000), sold=sold)
    with _repeatedly(sell) as sold_later:
        result = merchant.complete(merchant.begin(f"{path}/undo"))["result"]
    sold += sold_later
    standing = stored.rows(merchant.tenant, "transaction_id", "inventory_transactions", "NOT reversed")
    numbers = [int(name.removeprefix("T")) for (name,) in standing]
    check_stock(merchant.tenant, numbers, sold=sold)
    left = [number for number in numbers if number >= 3000]
    assert (len(numbers) - len(left), len(left)) == (3000, result["conflicts"]), result
    assert {f"S{number % SKUS}" for number in left} <= set(sold), "It left stock that nobody had changed"


ORDINARY = {
    "late_file": late_file,
    "late_file_in_partitions": partial(late_file, partitioned=True),
    "late_stock": late_stock,
    "late_approval": late_approval,
    "late_retry": late_retry,
    "late_retry_in_partitions": partial(late_retry, partitioned=True),
    "late_retries_of_both": late_retries_of_both,
    "late_retry_of_movements": late_retry_of_movements,
    "publishing_beside_imports": publishing_beside_imports,
    "other_application_and_undo": other_application_in_catalog,
    "other_application_and_rollback": partial(other_application_in_catalog, rollback=True),
    "other_application_in_stock": other_application_in_stock,
}
