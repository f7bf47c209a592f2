"""A large file through the whole lifecycle, with its partitions planned by lanes."""

import pytest

from feedmill.control.paging import Paging
from feedmill.control.runs.queries.journal import trace
from feedmill.control.runs.state import slices
from feedmill.control.runs.state.record import Ending, find
from feedmill.control.runs.state.transitions import halt
from feedmill.control.storage import now
from feedmill.control.worker import tasks
from feedmill.engine.importing import ImportFeed
from feedmill.engine.plan.plan import Plan
from feedmill.model.errors import Refused
from feedmill.stores.files import files
from feedmill.stores.sql.ledger import LedgerStore
from tests.control.importer import STOCK
from tests.engine.partitions.tiny import tiny_partitions

SKUS = [f"S{number:02}" for number in range(60)]


def stock(on_hand):
    return "skuId,locationCode,onHand\n" + "".join(f"{sku},W1,{on_hand}\n" for sku in reversed(SKUS))


@pytest.fixture
def large(importer, monkeypatch):
    monkeypatch.setattr(LedgerStore, "round_trip", lambda *_: 100)
    sheets = {"locations": "locationCode,name\nW1,North\n", "skus": "\n".join(["skuId", *SKUS, ""])}
    assert importer.send(STOCK, sheets).status == "COMPLETED"
    with tiny_partitions(size=400):
        yield importer


def on_hand(importer):
    return [each["onHand"] for each in importer.inventory.stored("inventoryPositions").values()]


def test_lanes_plan_a_large_file_which_is_then_held_approved_resumed_and_undone(large):
    state = large.start(STOCK, stock(5), mapMaxConcurrency=3)
    ids = state.run_request_id, state.dag_run_id
    assert tasks.plan(*ids) == tasks.plan(*ids) == 3
    assert not large.rig.read(state).planned
    # A lane has died with a partition in hand.
    taken = slices.ahead(slices.partition_queue(state.run_request_id))[1]
    assert slices.claim(taken, "dead")
    slices.SLICES().update_one({"_id": taken.id}, {"$set": {"lease.until": now(0.5)}})
    first = large.finish(state)
    assert (first.status, first.result["created"]) == ("COMPLETED", 60)
    assert len(Plan.load(first.run).partitions) > 2

    stale = large.send(STOCK, stock(7), asOf=now(-3600).isoformat())
    assert stale.holds[0]["message"].startswith("The run would change 60 inventoryPositions")

    held = large.send(STOCK, stock(0))
    assert held.status == "AWAITING_APPROVAL"
    assert "zero in 60 of 60" in held.holds[0]["message"] and held.holds[0]["examples"][0].startswith("S59")
    assert large.send(STOCK, "skuId,locationCode,onHand,bin\nS30,W1,5,B1\n").status == "COMPLETED"
    with large.interrupted(after=2):
        stopped = large.approve(held)
    assert (stopped.status, 0 < stopped.result["updated"] < 59) == ("STOPPED", True)
    approved = large.retry(stopped)
    assert (approved.result["updated"], approved.result["conflicts"]) == (59, 1)

    assert large.undo(approved).result["updated"] == 59
    assert on_hand(large) == ["5"] * 60
    traced = trace(large.rig.actor, "inventoryPositions", {"skuId": "S07"}, Paging(1, 10), {}).items
    assert [each["fields"][0]["after"] for each in traced] == ["5", "0", "5"]


def test_a_large_run_survives_a_stop_while_planning_and_a_refused_chunk(large, monkeypatch):
    nowhere = stock(5).replace(",locationCode", "").replace(",W1", "")
    plan_rows, write = ImportFeed._plan_rows, LedgerStore.write

    def stop(feed, run, *others, **options):
        halt(find({"runRequestId": run.id}), Ending(status="STOPPED", code="BATCH_STOPPED"))
        return plan_rows(feed, run, *others, **options)

    def refuse(store, changes):
        if "S41\x1fW1\x1f" in changes.keys.to_pylist():
            raise Refused("No room")
        write(store, changes)

    with monkeypatch.context() as patch:
        patch.setattr(ImportFeed, "_plan_rows", stop)
        stopped = large.send(STOCK, nowhere, locationCode="W1")
    assert (stopped.status, stopped.planned, on_hand(large)) == ("STOPPED", False, [])

    monkeypatch.setattr(LedgerStore, "write", refuse)
    done = large.retry(stopped)
    assert (done.status, done.result["created"], done.result["failedRecords"]) == ("COMPLETED", 59, 1)
    assert files().read(done.links["errorFileUrl"]).decode().splitlines()[1:] == ['S41,5,W1,"store: No room"']

    # Each partition would create a location that is new, so such a file is planned in one piece.
    whole = large.send(STOCK, nowhere, locationCode="W2", dryRun=True)
    assert (whole.result["created"], Plan.load(whole.run).partitions) == (61, [])
