"""Old counts never replace new ones, and a movement that a count includes moves no stock again."""

import pytest

from feedmill.stores.sql.connection import connected
from feedmill.stores.sql.migrations import migrate
from tests.shop import Shop

STOCK = "skuId,locationCode,onHand,countedAt\n"
MOVES = "transactionId,skuId,locationCode,quantity,occurredAt\n"


def at(hour):
    return f"2026-05-04T{hour:02}:00:00Z" if hour else ""


def count(on_hand, hour=None):
    return f"{STOCK}S1,W1,{on_hand},{at(hour)}\n"


def move(id, quantity, hour=None):
    return f"{MOVES}{id},S1,W1,{quantity},{at(hour)}\n"


def on_hand(depot):
    return int(depot.stored("inventoryPositions")["S1/W1/"]["onHand"])


@pytest.fixture
def depot(stores, tenant):
    migrate()
    depot = Shop(tenant, "INVENTORY_MULTI_SHEET_IMPORT")
    depot.send(sheets={"locations": "locationCode,name\nW1,a", "skus": "skuId\nS1\nS2", "stock": count(10)})
    return depot


def test_an_older_count_is_a_conflict_and_no_bad_row(depot):
    depot.send(count(20, 11))
    done = depot.send(count(30, 9) + f"S2,W1,1,{at(9)}", strict=True, mode="sync")
    assert (done.counts, done["failedRecords"], done["warnings"]) == ({"created": 1, "conflicts": 1}, 0, [])
    why = f"in row 2 is of {at(9)}, and the stored one of {at(11)}, so the stored stock stays"
    assert (on_hand(depot), done.errors) == (20, [(None, f"countedAt: The count of 'S1, W1' {why}")])
    for text in (count(21, 11), count(22), count(23, 12)):
        assert depot.send(text).counts == {"updated": 1}


def test_the_stored_count_sent_again_does_not_take_back_later_movements(depot):
    depot.send(move("T0", 3, 8))
    depot.send(count(95, 9))
    depot.send(move("T1", -60, 10))
    assert (depot.send(count(95, 9)).counts, on_hand(depot)) == ({"conflicts": 1}, 35)
    depot.send(sheets={"positions": count(95, 9), "transactions": move("T2", 60, 11)})
    assert on_hand(depot) == 95
    assert depot.send(count(90, 9)).counts == {"updated": 1}


def test_a_count_that_waited_gives_way_to_a_newer_one(depot):
    shown = depot.send(count(30, 9), dryRun=True)
    feed, run, stopped = depot.plan(count(30, 9))
    depot.send(count(10, 11))
    assert (depot.approve(shown).counts, on_hand(depot)) == ({"conflicts": 1}, 10)
    retried = depot.apply(feed, run, feed.resume(run, stopped.slices))
    assert (retried.counts, on_hand(depot)) == ({"conflicts": 1}, 10)


def test_an_undo_returns_an_older_count_unless_a_newer_one_agrees_with_it(depot):
    depot.send(count(20, 9))
    assert (depot.undo(depot.send(count(30, 10))).counts, on_hand(depot)) == ({"updated": 1}, 20)
    done = depot.send(count(30, 10))
    depot.send(count(30, 11))
    assert (depot.undo(done)["conflicts"], on_hand(depot)) == (1, 30)


@pytest.mark.parametrize("day_2", ["sale", "sale and balance", "count"])
def test_a_balance_that_comes_again_with_its_movement_is_old(depot, day_2):
    day_1 = {"positions": count(95), "transactions": move("T1", 85)}
    depot.send(sheets=day_1)
    sheets = {"transactions": move("T2", -60)} if "sale" in day_2 else {}
    depot.send(sheets=sheets | ({"positions": count(35)} if day_2 != "sale" else {"skus": "skuId\nS1"}))
    assert (depot.send(sheets=day_1).counts, on_hand(depot)) == ({"unchanged": 1, "conflicts": 1}, 35)
    depot.send(sheets=day_1 | {"positions": count(90)})
    assert on_hand(depot) == 90


def test_a_new_balance_may_equal_that_of_an_earlier_movement_in_the_file(depot):
    depot.send(sheets={"positions": count(95), "transactions": move("T1", 85)})
    depot.send(move("T2", -60))
    depot.send(sheets={"positions": count(95), "transactions": move("T1", 85) + "T2,S1,W1,-60,"})
    assert on_hand(depot) == 95


@pytest.mark.parametrize(("later", "stock"), [(count(20), 20), (count(20, 11), 20), (count(60, 11), 60)])
def test_a_movement_that_a_count_absorbed_is_neither_undone_nor_posted_again(depot, later, stock):
    receipt = depot.send(move("T1", 50))
    counted = depot.send(later)
    assert (depot.undo(receipt).counts, on_hand(depot)) == ({"conflicts": 1}, stock)
    assert (depot.send(move("T1", 50)).counts, on_hand(depot)) == ({"unchanged": 1}, stock)
    depot.undo(counted)
    assert (depot.undo(receipt).counts, on_hand(depot)) == ({"deleted": 1}, 10)


def test_a_movement_without_a_baseline_is_absorbed_by_its_time(depot):
    receipt = depot.send(move("T1", 50, 9))
    with connected() as sql:
        wipe = "UPDATE inventory_transactions SET baseline = NULL WHERE instance_id = %s"
        sql.exec_driver_sql(wipe, (depot.tenant,))
        sql.commit()
    depot.send(count(20, 11))
    assert (depot.undo(receipt).counts, on_hand(depot)) == ({"conflicts": 1}, 20)


def test_a_movement_stays_with_a_balance_that_an_undo_leaves(depot):
    done = depot.send(sheets={"positions": count(95), "transactions": move("T1", 85)})
    depot.send(move("T2", -60))
    assert depot.undo(done)["deleted"] == 0
    assert (depot.send(move("T1", 85)).counts, on_hand(depot)) == ({"unchanged": 1}, 35)


def test_a_backfill_records_every_movement_and_adds_those_since_the_count(depot):
    depot.send(count(20, 11))
    for number, (hour, stock) in enumerate([(12, 19), (9, 19), (11, 18), (None, 17)]):
        done = depot.send(move(f"T{number}", -1, hour), blankCells="clear")
        assert (done.counts, on_hand(depot), len(done["warnings"])) == ({"created": 1}, stock, hour == 9)


def test_a_movement_that_waited_is_absorbed_by_a_count_that_came_meanwhile(depot):
    shown = depot.send(move("T1", 50, 9), dryRun=True)
    depot.send(count(60, 11))
    assert (depot.approve(shown).counts, on_hand(depot)) == ({"created": 1}, 60)


def test_the_movements_of_an_older_balance_move_no_stock(depot):
    depot.send(count(20, 11))
    done = depot.send(sheets={"positions": count(95, 9), "transactions": move("T1", 85)})
    assert (done.counts, on_hand(depot)) == ({"created": 1, "conflicts": 1}, 20)
