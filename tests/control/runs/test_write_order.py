"""Runs write one at a time, a plan that has waited is checked again, and old data never replaces new."""

import os
from dataclasses import dataclass, replace
from datetime import timedelta

import pytest

from feedmill.control.actor import Actor
from feedmill.control.definitions.batches import BATCHES, JOBS
from feedmill.control.runs.commands import actions, rejection, start
from feedmill.control.runs.queries.journal import change_feed
from feedmill.control.runs.queries.responses import shown
from feedmill.control.runs.state import slices, transitions, turns
from feedmill.control.runs.state.record import HISTORY, Ending, find
from feedmill.control.storage import now
from feedmill.control.worker import fetching, tasks
from feedmill.engine.feed import Report
from feedmill.engine.importing import ImportFeed
from feedmill.engine.plan.plan import Plan
from feedmill.engine.result import RunResult
from feedmill.model.errors import Conflict, Forbidden, Refused
from feedmill.stores.documents import Documents
from tests.control.importer import CATALOG, CATEGORIES, PRICES, STOCK, Importer
from tests.remote_servers import LOOPBACK

SKUS = [f"S{n}" for n in range(6)]


@dataclass
class Quantities:
    """One number for each of six SKUs, all 10 at first: a price in MongoDB, or stock in MySQL."""

    importer: Importer
    job: str

    def file(self, value, skus=SKUS):
        header, where = ("currency,amount", "EUR") if self.job == PRICES else ("locationCode,onHand", "W")
        return f"skuId,{header}\n" + "".join(f"{sku},{where},{value}\n" for sku in skus)

    def send(self, value, skus=SKUS, **parameters):
        return self.importer.send(self.job, self.file(value, skus), **parameters)

    def stored(self):
        if self.job == PRICES:
            found = {key: each["amount"] for key, each in self.importer.catalog.stored("prices").items()}
        else:
            positions = self.importer.inventory.stored("inventoryPositions")
            found = {key: each["onHand"] for key, each in positions.items()}
        return [int(found[key]) for key in sorted(found)]


def stocked(importer, job):
    if job == PRICES:
        skus = "skuId,productId\n" + "".join(f"{sku},P\n" for sku in SKUS)
        importer.catalog.send(sheets={"products": "productId,name\nP,Shirt", "skus": skus})
    else:
        importer.inventory.send(
            sheets={"locations": "locationCode,name\nW,Depot", "skus": "\n".join(["skuId", *SKUS])}
        )
    made = Quantities(importer, job)
    (importer.catalog if job == PRICES else importer.inventory).send(made.file(10))
    return made


@pytest.fixture(params=[PRICES, STOCK], ids=["mongodb", "mysql"])
def both(request, importer):
    return stocked(importer, request.param)


@pytest.fixture
def prices(importer):
    return stocked(importer, PRICES)


def counts(state):
    names = ("created", "updated", "deleted", "conflicts")
    return {name: state.result[name] for name in names if state.result[name]}


def reasons(state):
    assert state.status == "AWAITING_APPROVAL"
    return [hold["reason"] for hold in state.holds]


def set_job(importer, job, **parameters):
    JOBS.get(importer.tenant, job, job)
    JOBS.table().update_one(
        JOBS.where(importer.tenant, (job, job)),
        {"$set": {f"jobParams.{n}": v for n, v in parameters.items()}},
    )


# Turns


def test_a_second_writer_waits_without_a_worker_and_says_for_what(importer, rig):
    importer.catalog.send("categoryCode,name\nA,A\nB,B")
    first = importer.start(CATALOG, {"categories": "categoryCode,parentCode\nA,B"})
    second = importer.start(CATEGORIES, "categoryCode,parentCode\nB,A")
    assert second.dag_run_id not in rig.airflow.states
    wait = shown(rig.actor, rig.read(second), "").waiting_for
    assert (wait.run_request_id, wait.job_id) == (first.run_request_id, CATALOG)

    assert "cycle" in importer.finish(second).result["errorCauses"][0]["example"]
    assert importer.catalog.stored("categories")["A"]["path"] == "B > A"


def test_dry_runs_exports_other_catalogs_the_inventory_and_other_tenants_do_not_wait(importer, rig):
    file = "categoryCode,name\nA,A"
    importer.start(CATALOG, file)
    other = Importer(rig)
    other.tenant = f"{importer.tenant}-other"
    neighbour = replace(rig.actor, tenant=other.tenant)
    runs = [
        importer.start(CATEGORIES, file, dryRun=True),
        importer.start(PRICES, file, catalogId="outlet"),
        importer.start(STOCK, "skuId\nS"),
        start.execute(rig.airflow, neighbour, CATALOG, CATALOG, {"fileUrl": other.upload(file)}),
    ]
    assert [run.dag_run_id in rig.airflow.states for run in runs] == [True] * 4
    rig.airflow.drain()
    importer.start(CATALOG, file)
    assert importer.start("pim-catalog-export").dag_run_id in rig.airflow.states


def test_waiting_runs_write_in_the_order_in_which_they_came(importer, rig):
    first = importer.start(CATEGORIES, "categoryCode,name\nA,First")
    importer.start(CATALOG, "categoryCode,name\nA,Second")
    rig.finish(first)
    # The turn is free, but another run is ahead.
    third = importer.start(CATEGORIES, "categoryCode,name\nA,Third")
    assert third.waiting == "turn"
    importer.finish(third)
    assert importer.catalog.stored("categories")["A"]["name"] == "Third"


def test_a_run_that_keeps_losing_its_worker_gives_up_the_turn(importer, rig):
    dead = importer.start(CATALOG, "categoryCode,name\nA,Dead")
    waiting = importer.start(CATEGORIES, "categoryCode,name\nA,Alive")
    for _ in range(tasks.MAX_RECOVERIES + 1):
        rig.airflow.queue.clear()
        rig.airflow.states[rig.read(dead).dag_run_id] = "lost"
        dead = rig.wake(dead)
    assert dead.error_code == "BATCH_WORKER_LOST"
    assert importer.finish(waiting).status == "COMPLETED"


def test_a_run_triggered_in_airflow_waits_for_its_turn_too(importer, rig):
    first = importer.start(CATALOG, "categoryCode,name\nA,First")
    conf = {"instanceId": importer.tenant, "fileUrl": importer.upload("categoryCode,name\nA,Second")}
    feed = start.draft(rig.actor, CATEGORIES, CATEGORIES, conf).feed
    tasks.adopt(feed, name := f"manual-{importer.tenant}", conf, "admin")
    run_id = start.run_id_of(start.dag_id(feed), name)
    assert (tasks.plan(run_id, name), tasks.finalize(run_id, name)) == (0, None)
    assert importer.catalog.stored("categories") == {}
    importer.finish(first.model_copy(update={"run_request_id": run_id}))
    assert importer.catalog.stored("categories")["A"]["name"] == "Second"


def test_the_same_movements_at_once_are_created_by_one_run(importer):
    stock = stocked(importer, STOCK)
    BATCHES.get(importer.tenant, STOCK)
    BATCHES.table().update_one(
        BATCHES.where(importer.tenant, (STOCK,)), {"$set": {"allowParallelExecution": True}}
    )
    runs = [importer.start(STOCK, "transactionId,skuId,locationCode,quantity\nT,S0,W,5") for _ in range(2)]
    assert [counts(importer.finish(run)) for run in runs] == [{"created": 1}, {}]
    assert stock.stored()[0] == 15


# Plans that have waited


def test_a_retry_and_its_undo_leave_what_a_later_run_wrote(both, importer):
    with importer.interrupted(after=1):
        stopped = both.send(11)
    assert (stopped.status, counts(stopped)) == ("STOPPED", {"updated": 2})
    both.send(12, SKUS[-2:])
    retried = importer.retry(stopped)
    assert both.stored() == [11, 11, 11, 11, 12, 12]
    assert (counts(retried), retried.processed_chunks) == ({"updated": 4, "conflicts": 2}, 4)
    importer.undo(retried)
    assert both.stored() == [10, 10, 10, 10, 12, 12]


def test_a_run_that_waits_for_a_store_gives_up_its_turn_and_is_checked_again(prices, importer, rig):
    with importer.interrupted(after=1, how="unconfirmed"):
        waiting = prices.send(11)
    assert (
        importer.send(CATALOG, "skuId,currency\nS5,EUR", mode="delete", entity="prices").result["deleted"]
        == 1
    )
    ended = importer.finish(rig.wake(waiting))
    # The write that was never confirmed counts as this run's, so its undo takes it back.
    assert (counts(ended), prices.stored()) == ({"updated": 5, "conflicts": 1}, [11] * 5)
    importer.undo(ended)
    assert prices.stored() == [10] * 5


def test_a_retry_writes_no_price_for_a_sku_that_was_deleted_meanwhile(prices, importer, rig):
    importer.catalog.send("skuId,productId\nNEW,P")
    with importer.interrupted(after=0, how="outage"):
        waiting = prices.send(1, ["NEW"])
    importer.send(CATALOG, "skuId\nNEW", mode="delete")
    assert (counts(importer.finish(rig.wake(waiting))), prices.stored()) == ({"conflicts": 1}, [10] * 6)


def test_a_retry_leaves_a_later_count_that_found_the_same_stock(importer):
    stock = stocked(importer, STOCK)
    with importer.interrupted(after=1):
        stopped = stock.send(11)
    importer.send(STOCK, "skuId,locationCode,onHand,countedAt\nS5,W,10,2026-05-01")
    assert (counts(importer.retry(stopped)), stock.stored()) == (
        {"updated": 5, "conflicts": 1},
        [11] * 5 + [10],
    )


def test_a_retry_finishes_the_paths_below_a_category_that_had_moved(importer):
    importer.catalog.send("categoryCode,name,parentCode\nA,A,\nB,B,\nC,C,B")
    with importer.interrupted(after=1):
        stopped = importer.send(CATEGORIES, "categoryCode,parentCode\nB,A")
    assert importer.catalog.stored("categories")["C"]["path"] == "B > C"
    importer.retry(stopped)
    assert importer.catalog.stored("categories")["C"]["path"] == "A > B > C"


def test_a_retried_undo_keeps_a_position_that_has_been_filled_again(importer):
    stock, movement = stocked(importer, STOCK), "transactionId,skuId,locationCode,quantity\n{},NEW,W,5"
    importer.inventory.send("skuId\nNEW")
    first = importer.send(STOCK, movement.format("T1"))
    with importer.interrupted(after=1):
        stopped = importer.undo(first)
    importer.send(STOCK, movement.format("T2"))
    assert (importer.retry(stopped).status, stock.stored()) == ("COMPLETED", [5] + [10] * 6)


def test_an_outage_is_no_part_of_max_runtime_and_has_the_plan_checked_again(prices, importer, rig):
    run = importer.start(PRICES, prices.file(11))
    ids = rig.airflow.queue.pop()
    assert tasks.plan(*ids) == 1
    # Another application writes while the whole stack is down for two hours.
    importer.catalog.send(prices.file(12, ["S5"]))
    long_ago = {"wakeAt": now(-7200), "deadline": now(-5400)}
    HISTORY().update_one({"runRequestId": run.run_request_id}, {"$set": long_ago})
    tasks.apply(*ids, 0)
    assert prices.stored() == [10] * 5 + [12]
    rig.wake(rig.wake(run, **long_ago), wakeAt=now(-7200), deadline=now(-5400))
    ended = importer.finish(rig.wake(run))
    assert (ended.status, ended.attempt_number, prices.stored()) == ("COMPLETED", 1, [11] * 5 + [12])


def test_a_crash_while_a_plan_is_checked_again_loses_no_count(prices, importer, monkeypatch):
    with importer.interrupted(after=1):
        stopped = prices.send(11)
    with monkeypatch.context() as patch:
        patch.setattr(slices.SLICES(journal=False).__class__, "insert_many", None)
        with pytest.raises(TypeError):
            importer.retry(stopped)
    tasks.recover(importer.rig.read(stopped))
    ended = importer.finish(importer.rig.wake(stopped))
    assert (counts(ended), prices.stored()) == ({"updated": 6}, [11] * 6)


def test_an_approval_leaves_a_record_that_was_changed_and_changed_back(prices, importer):
    held = importer.send(CATALOG, prices.file(11), approval="always")
    prices.send(12, ["S0"])
    prices.send(10, ["S0"])
    assert (counts(importer.approve(held)), prices.stored()) == (
        {"updated": 5, "conflicts": 1},
        [10] + [11] * 5,
    )


def test_a_repeated_undo_leaves_a_later_runs_equal_value(both, importer):
    first = both.send(11)
    both.send(12, ["S0"])
    importer.undo(first)
    both.send(11, ["S1"])
    again = importer.undo(first)
    assert both.stored() == [12, 11, 10, 10, 10, 10]
    assert counts(again) == {"conflicts": 2}


def test_runs_are_undone_one_after_another_from_the_newest(prices, importer):
    runs = [prices.send(value) for value in (11, 12)]
    assert [counts(importer.undo(run)) for run in reversed(runs)] == [{"updated": 6}] * 2
    assert prices.stored() == [10] * 6


def test_a_run_whose_undo_changed_nothing_is_not_undone(prices, importer, rig):
    first = prices.send(11)
    later = prices.send(12)
    importer.undo(first)
    assert shown(rig.actor, rig.read(first), "").undone_in is None
    importer.undo(later)
    assert importer.undo(first).run_request_id == shown(rig.actor, rig.read(first), "").undone_in


# Time


def test_a_sync_that_was_stopped_before_it_wrote_is_stale_after_a_newer_file(both, importer, rig):
    old = actions.stop(rig.airflow, rig.actor, importer.start(both.job, both.file(11, SKUS[:5]), mode="sync"))
    both.send(12)
    assert (reasons(importer.retry(old)), both.stored()) == (["stale"], [12] * 6)


def test_an_approval_does_not_cover_a_newer_file_that_it_was_not_shown(both, importer):
    cut = both.send(10, SKUS[:1], mode="sync", holdMinimum=2)
    assert reasons(cut) == ["deletes"]
    # The whole file changes nothing, but it lists what the cut one would delete.
    both.send(10, mode="sync")
    assert (reasons(importer.approve(cut)), both.stored()) == (["stale"], [10] * 6)
    both.send(10, mode="sync")
    assert reasons(importer.approve(cut)) == ["stale"]
    assert (importer.approve(cut).status, both.stored()) == ("COMPLETED", [10])


def test_a_half_applied_run_can_be_held_as_stale_and_then_rejected_and_undone(prices, importer, rig):
    with importer.interrupted(after=1):
        stopped = prices.send(11)
    prices.send(10, ["S5"])
    held = importer.retry(stopped)
    assert (reasons(held), counts(held), held.result["skippedRecords"]) == (["stale"], {"updated": 2}, 4)
    assert "the rest was not written" in actions.reject(rig.actor, held).error_message
    importer.undo(held)
    assert prices.stored() == [10] * 6


def test_a_check_that_a_newer_file_has_overtaken_is_held_when_applied(prices, importer):
    check = prices.send(11, dryRun=True)
    prices.send(10)
    held = importer.approve(check)
    assert (reasons(held), held.as_of) == (["stale"], check.as_of)
    assert (importer.approve(held).status, prices.stored()) == ("COMPLETED", [11] * 6)


def test_a_backfill_is_stale_whatever_its_approval_but_its_movements_run_through(importer, rig):
    stock = stocked(importer, STOCK)
    stock.send(12)

    def backfill(content):
        given = {"fileUrl": importer.upload(content), "approval": "never"}
        draft = start.draft(rig.actor, STOCK, STOCK, given, logical_date=now() - timedelta(days=3))
        return importer.finish(start.dispatch(rig.airflow, start.start(draft)))

    assert reasons(backfill(stock.file(11))) == ["stale"]
    assert counts(backfill("transactionId,skuId,locationCode,quantity\nT,S0,W,5")) == {"created": 1}


def test_an_old_file_passes_where_no_newer_file_that_stands_has_listed_its_records(prices, importer):
    prices.send(12, ["S0"])
    importer.undo(prices.send(12, ["S1"]))
    prices.send(12, ["S2"], dryRun=True)
    old = prices.send(11, SKUS[1:], asOf="2020-01-01T09:00", timezone="Europe/Paris")
    assert (old.status, f"{old.as_of:%F %R}") == ("COMPLETED", "2020-01-01 08:00")
    assert prices.send(13, asOf="2999-01-01").as_of <= now()


@pytest.fixture
def drop(rig, sftp):
    rig.grant("drop", "sftp", sftp.extra, host=LOOPBACK, port=sftp.port, login="shop")

    def put(name, text, days_old):
        (sftp.folder / name).write_text(text)
        os.utime(sftp.folder / name, (moment := (now() - timedelta(days=days_old)).timestamp(), moment))

    return put


FETCH = {"connection": "drop", "pattern": "*.csv", "settleSeconds": 0}


def test_a_remote_file_that_arrives_late_is_stale_and_holds_up_no_newer_one(prices, importer, drop):
    drop("b.csv", prices.file(12), days_old=1)
    importer.send(PRICES, fetchFrom=FETCH)
    drop("a.csv", prices.file(11), days_old=8)
    assert (reasons(importer.send(PRICES, fetchFrom=FETCH)), prices.stored()) == (["stale"], [12] * 6)
    drop("c.csv", prices.file(13), days_old=0)
    importer.send(PRICES, fetchFrom=FETCH)
    assert prices.stored() == [13] * 6


def test_a_retry_of_a_run_that_wrote_nothing_takes_the_present_job_and_file(prices, importer, drop):
    drop("a.csv", prices.file("ten"), days_old=2)
    set_job(importer, PRICES, fetchFrom=FETCH, mode="create")
    failed = importer.send(PRICES)
    assert failed.status == "FAILED"
    drop("a.csv", prices.file(11), days_old=1)
    set_job(importer, PRICES, mode="upsert")
    retried = importer.retry(failed)
    assert (retried.status, retried.job_config["chunkSize"], prices.stored()) == ("COMPLETED", 1, [11] * 6)


# Approval


def test_a_rejected_file_cannot_be_applied_from_its_earlier_check(prices, importer, rig):
    check, other = prices.send(11, dryRun=True), prices.send(12, dryRun=True)
    actions.reject(Actor("bob", importer.tenant), prices.send(11, approval="always"), "Too dear")
    assert (rig.read(check).rejected_by, rig.read(check).approval.comment) == ("bob", "Too dear")
    with pytest.raises(Conflict, match="rejected by bob"):
        importer.approve(check)
    actions.reject(rig.actor, other)
    with pytest.raises(Conflict, match="rejected by ann"):
        importer.approve(other)
    assert prices.stored() == [10] * 6


def test_a_check_that_was_still_running_when_its_file_was_rejected_cannot_be_applied(prices, importer, rig):
    text = "skuId,currency,amount\nS1,EUR,11"
    held = importer.send(PRICES, text, approval="always")
    running = importer.start(PRICES, text, dryRun=True)
    actions.reject(Actor("bob", importer.tenant), held)
    with pytest.raises(Conflict, match="rejected by bob"):
        importer.approve(importer.finish(running))
    assert importer.approve(importer.send(PRICES, text, dryRun=True)).status == "COMPLETED"


def test_a_rejection_reads_each_file_once_and_holds_if_its_server_dies(prices, importer, monkeypatch):
    checks = [prices.send(value, dryRun=True) for value in (11, 12, 13)]
    bob, digest, read = Actor("bob", importer.tenant), rejection._digest, []
    monkeypatch.setattr(rejection, "_digest", lambda key: read.append(key) or digest(key))
    held = actions.reject(bob, prices.send(11, approval="always"))
    assert sorted(read) == sorted(run.file for run in (held, *checks))

    monkeypatch.setattr(actions, "reject_dry_runs_of", lambda *_: None)
    actions.reject(bob, prices.send(12, approval="always"))
    with pytest.raises(Conflict, match="rejected by bob"):
        importer.approve(checks[1])
    assert importer.approve(checks[2]).status == "COMPLETED"


def test_a_check_that_found_no_file_cannot_be_applied(importer, rig, monkeypatch):
    def nothing(state):
        raise fetching.NothingNew("No file matches")

    rig.grant("drop", "sftp", {"folder": "/drop"})
    monkeypatch.setattr(fetching, "fetch", nothing)
    check = importer.send(PRICES, fetchFrom={"connection": "drop", "pattern": "*.csv"}, dryRun=True)
    with pytest.raises(Conflict, match="no new file"):
        importer.approve(check)


def test_a_job_can_require_a_second_person(prices, importer):
    check = prices.send(11, dryRun=True)
    set_job(importer, PRICES, approval="second")
    with pytest.raises(Forbidden, match="second person"):
        prices.send(11, approval="never")
    held = importer.approve(check)
    assert reasons(held) == ["always"]
    with pytest.raises(Forbidden, match="second person"):
        importer.approve(held)
    assert importer.approve(held, Actor("bob", importer.tenant)).approved_by == "bob"
    assert prices.stored() == [11] * 6


@pytest.mark.parametrize("act", ["stop", "reject"])
def test_only_someone_who_may_erase_can_turn_an_erasure_down(importer, rig, act):
    erasure = start.draft(rig.actor, "gdpr-delete", "gdpr-delete", {"userId": "u1", "approval": "always"})
    manager = Actor("bob", importer.tenant, frozenset({"executeBatch", "approveBatch"}))
    with pytest.raises(Forbidden, match="gdprDelete"):
        actions.stop(rig.airflow, manager, erasure) if act == "stop" else actions.reject(manager, erasure)


# Counts and endings


def test_a_slice_that_ends_while_the_slices_are_read_is_still_read(rig, monkeypatch):
    rig.job()
    run = rig.execute()
    tasks.plan(*rig.airflow.queue.pop())
    find = type(slices.SLICES()).find

    def one_at_a_time(collection, where, **options):
        cursor = find(collection, where, batch_size=2, **options | {"sort": None})
        yield next(cursor)
        collection.update_many({"run": run.run_request_id}, {"$set": {"open": False}})
        yield from cursor

    monkeypatch.setattr(type(slices.SLICES()), "find", one_at_a_time)
    assert len(slices.every(run.run_request_id)) == 3


def test_a_failed_chunk_does_not_make_each_later_slice_read_the_whole_plan(prices, importer, monkeypatch):
    write, read, whole_reads = Documents.write, Plan.read, []

    def refuse_first(store, changes):
        if changes.keys[0].as_py().startswith("S0"):
            raise Refused("No")
        write(store, changes)

    def counting(plan, name, start=0, stop=None, columns=None):
        whole_reads.append(name == "prices.update" and stop is None and not columns)
        return read(plan, name, start, stop, columns)

    monkeypatch.setattr(Documents, "write", refuse_first)
    monkeypatch.setattr(Plan, "read", counting)
    monkeypatch.setattr(ImportFeed, "report", lambda *_: Report(RunResult()))
    prices.send(11, errorThreshold=50)
    # Once for all the slices, and once for the journal.
    assert (prices.stored(), sum(whole_reads)) == ([10] + [11] * 5, 2)


def test_running_out_of_memory_is_named(rig):
    rig.job()

    def exhaust():
        raise MemoryError

    rig.script.on_plan = exhaust
    failed = rig.run()
    assert (failed.error_code, "ran out of memory" in failed.error_message) == ("BATCH_OUT_OF_MEMORY", True)


# Late plans, other routes to a plan, and crashes between two changes to a run


def test_a_server_that_dies_as_it_gives_a_run_its_turn_blocks_no_store(importer, rig):
    early = actions.stop(rig.airflow, rig.actor, importer.start(CATALOG, "categoryCode,name\nA,Early"))
    first = importer.start(PRICES, "skuId,currency,amount\nS,EUR,1")
    late = importer.start(CATEGORIES, "categoryCode,name\nB,Late")
    rig.finish(first)
    assert turns.take(rig.read(late)).turn
    assert actions.retry(rig.airflow, rig.actor, early).waiting == "turn"
    assert importer.finish(early).status == rig.read(late).status == "COMPLETED"


def test_a_run_that_wrote_nothing_twice_is_in_the_journal_once_it_writes(prices, importer, rig, monkeypatch):
    with importer.interrupted(after=0, how="outage"):
        run = prices.send(11)
    resume = ImportFeed.resume

    def stopped_meanwhile(feed, run, parts):
        transitions.halt(find({"runRequestId": run.id}), Ending(status="STOPPED", code="BATCH_STOPPED"))
        return resume(feed, run, parts)

    with monkeypatch.context() as patch:
        patch.setattr(ImportFeed, "resume", stopped_meanwhile)
        assert importer.finish(rig.wake(run)).status == "STOPPED"
    importer.retry(run)
    assert prices.stored() == [11] * 6
    assert len(change_feed(rig.actor, None, 100).items) == 6


def test_deletes_add_up_unless_their_approver_was_shown_a_hold_on_them(importer):
    def check(count):
        file = "productId,name\n" + "".join(f"P{n},Hat\n" for n in range(count))
        return importer.send(CATALOG, file, mode="sync", dryRun=True, holdMinimum=2, chunkSize=100)

    importer.catalog.send("productId,name\n" + "".join(f"P{n},Hat\n" for n in range(20)))
    importer.approve(check(17))
    second = check(14)
    assert [hold["reason"] for hold in second.holds] == ["deletes"]
    importer.approve(second)
    assert check(12).holds == []


def test_checks_that_are_applied_one_after_another_add_up_their_deletes(importer):
    importer.catalog.send("productId,name\n" + "".join(f"P{n},Hat\n" for n in range(20)))
    files = ("productId\nP0\nP1\nP2", "productId\nP3\nP4\nP5")
    first, second = (
        importer.send(CATALOG, file, mode="delete", dryRun=True, holdMinimum=2) for file in files
    )
    assert importer.approve(first).status == "COMPLETED"
    held = importer.approve(second)
    assert (reasons(held), len(importer.catalog.stored("products"))) == (["deletes"], 17)
    assert (importer.approve(held).status, len(importer.catalog.stored("products"))) == ("COMPLETED", 14)


def test_a_count_that_agrees_with_the_stock_still_absorbs_a_movement(importer):
    stock = stocked(importer, STOCK)
    receipts = importer.send(STOCK, "transactionId,skuId,locationCode,quantity\nT0,S0,W,50\nT1,S1,W,50")
    stock.send(60, ["S0"])
    importer.send(STOCK, "skuId,locationCode,bin\nS1,W,A1")
    assert (counts(importer.undo(receipts)), stock.stored()[:2]) == ({"deleted": 1, "conflicts": 1}, [60, 10])


def test_a_rejected_edit_cannot_be_applied_from_its_earlier_preview(prices, importer, rig):
    def edit(amount, **parameters):
        return importer.send(
            "pim-catalog-edit", entity="prices", where="TRUE", set={"amount": amount}, **parameters
        )

    preview, other = edit("11", dryRun=True), edit("12", dryRun=True)
    actions.reject(rig.actor, edit("11", approval="always"))
    with pytest.raises(Conflict, match="rejected by ann"):
        importer.approve(preview)
    assert (importer.approve(other).status, prices.stored()) == ("COMPLETED", [12] * 6)


@pytest.mark.parametrize("how", ["backfill", "asOf"])
def test_every_file_of_a_backfill_is_as_old_as_the_first(prices, importer, rig, drop, how):
    prices.send(12, ["S1"], asOf=(now() - timedelta(days=2)).isoformat())
    drop("a.csv", prices.file(11, ["S0"]), days_old=1)
    drop("b.csv", prices.file(11, ["S1"]), days_old=0)
    day = now() - timedelta(days=3)
    given = {"fetchFrom": FETCH | {"pick": "oldest"}} | ({"asOf": day.isoformat()} if how == "asOf" else {})
    first = start.draft(rig.actor, PRICES, PRICES, given, logical_date=day if how == "backfill" else None)
    first.backfilled = how == "backfill"
    importer.finish(start.dispatch(rig.airflow, start.start(first)))
    following = find({"runRequestId": start.run_id_of("next file", first.run_request_id)})
    assert reasons(importer.finish(rig.wake(following))) == ["stale"]
    assert prices.stored()[:2] == [11, 12]
