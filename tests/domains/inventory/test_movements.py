from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import sqlalchemy as sa

from feedmill.model.errors import BadInput, Refused, Transient
from feedmill.stores.sql import connection
from tests.shop import Shop

MOVES = "transactionId,skuId,locationCode,quantity\n"
STOCK = "skuId,locationCode,onHand\n"


def on_hand(depot):
    return {key: each["onHand"] for key, each in depot.stored("inventoryPositions").items()}


def many_moves(count=1000):
    return MOVES + "".join(f"T{n},S{n % 2 + 1},W1,1.5\n" for n in range(count))


def test_a_movement_posts_once_and_a_missing_position_starts_at_zero(depot):
    text = MOVES + "T1,S1,W1,-3\nT2,S1,W1,0.5\nT3,S2,W2,4\nT3,S2,W2,4"
    assert depot.send(text).counts == {"created": 3}
    assert depot.send(text).counts == {"unchanged": 3}
    assert on_hand(depot) == {"S1/W1/": "7.5", "S2/W2/": "4"}


def test_a_posted_movement_is_never_changed_or_deleted(depot):
    depot.send(MOVES + "T1,S1,W1,1\nT2,S1,W1,1")
    assert "already posted with other values" in depot.send(MOVES + "T1,S1,W1,2").errors[0][1]
    assert "cannot be deleted" in depot.send(MOVES + "T1,S1,W1,1", mode="delete").errors[0][1]
    assert depot.send(MOVES + "T1,S1,W1,1", mode="sync").counts == {"unchanged": 1}
    assert on_hand(depot) == {"S1/W1/": "12"}


def test_two_runs_at_once_move_stock_once(depot):
    plans = [depot.plan(many_moves()) for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda planned: depot.apply(*planned), plans))
    assert on_hand(depot) == {"S1/W1/": "760", "S2/W1/": "750"}


def test_a_run_that_loses_a_race_for_an_id_does_not_post_it(depot):
    late = depot.plan(MOVES + "T1,S1,W1,2")
    depot.send(MOVES + "T1,S1,W1,1")
    with pytest.raises(Refused, match="'T1' has just been posted"):
        depot.apply(*late)
    assert on_hand(depot) == {"S1/W1/": "11"}


def test_a_lane_that_dies_between_ledger_and_position_leaves_neither(depot):
    feed, run, work = depot.plan(many_moves())
    feed.apply(run, replace(work.slices[0], stop=300), [])

    def hang_up(conn, cursor, statement, *_):
        if "INSERT INTO inventory_positions" in statement:
            cursor.connection.close()

    sa.event.listen(sa.Engine, "before_cursor_execute", hang_up)
    try:
        with pytest.raises(Transient):
            depot.apply(feed, run, work)
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", hang_up)
    assert len(depot.stored("inventoryTransactions")) == 300
    depot.apply(feed, run, work)
    assert on_hand(depot) == {"S1/W1/": "760", "S2/W1/": "750"}


def test_a_stated_balance_already_includes_the_files_movements(depot):
    done = depot.send(
        sheets={"transactions": MOVES + "T1,S1,W1,5\nT2,S2,W1,2", "positions": STOCK + "S1,W1,15"}
    )
    assert on_hand(depot) == {"S1/W1/": "15", "S2/W1/": "2"}
    depot.undo(done)
    assert on_hand(depot) == {"S1/W1/": "10"}


@pytest.mark.parametrize("bad", ["T2,S1,W1,lots", "T1,S1,W1,3"])
def test_a_bad_movement_rejects_the_balance_and_its_error_file_completes_it(depot, bad):
    done = depot.send(sheets={"transactions": MOVES + f"T1,S1,W1,5\n{bad}", "positions": STOCK + "S1,W1,18"})
    assert done.errors[1] == (
        2,
        "onHand: The movement in row 3 of transactions was rejected, and this balance includes it",
    )
    assert on_hand(depot) == {"S1/W1/": "15"}
    depot.send(sheets={"transactions": MOVES + "T2,S1,W1,3", "positions": STOCK + "S1,W1,18"})
    assert on_hand(depot) == {"S1/W1/": "18"}


def test_undo_posts_a_counter_entry_and_frees_the_id(depot):
    first = depot.send(MOVES + "T1,S1,W1,5")
    depot.send(MOVES + "T2,S1,W1,-1")
    depot.undo(first)
    ledger = depot.stored("inventoryTransactions")
    assert (on_hand(depot), sorted(each["quantity"] for each in ledger.values())) == (
        {"S1/W1/": "9"},
        ["-1", "-5", "5"],
    )
    assert depot.undo(first).counts == {"unchanged": 1}
    assert depot.send(MOVES + "T1,S1,W1,7").counts == {"created": 1}
    assert on_hand(depot) == {"S1/W1/": "16"}


def test_undo_takes_back_a_new_sku_with_the_position_that_its_movement_opened(depot):
    done = depot.send(sheets={"skus": "skuId\nS9", "transactions": MOVES + "T1,S9,W1,5\nT2,S9,W1,1"})
    for _ in range(2):
        undone = depot.undo(done)
        assert (undone["conflicts"], on_hand(depot), "S9" in depot.stored("skus")) == (
            0,
            {"S1/W1/": "10"},
            False,
        )
        done = depot.undo(undone)
        assert on_hand(depot) == {"S1/W1/": "10", "S9/W1/": "6"}


def test_text_in_a_stock_cell_is_never_zero(depot):
    assert depot.send(STOCK + "S1,W1,many").errors == [(2, "onHand: 'many' is not a number")]
    assert on_hand(depot) == {"S1/W1/": "10"}


def test_sync_stays_within_the_locations_that_the_file_names(depot):
    depot.send(STOCK + "S2,W1,1\nS1,W2,2")
    depot.send(STOCK + "S2,W1,1", mode="sync")
    assert on_hand(depot) == {"S2/W1/": "1", "S1/W2/": "2"}


def test_a_file_that_empties_the_stock_is_held(depot):
    skus = [f"N{n}" for n in range(20)]
    depot.send(
        sheets={
            "skus": "skuId\n" + "\n".join(skus),
            "positions": STOCK + "".join(f"{s},W1,5\n" for s in skus),
        }
    )
    held = depot.send(STOCK + "".join(f"{sku},W1,0\n" for sku in skus), approval="auto")
    assert "20 of 21 stored positions" in held.work.holds[0]["message"]


def test_either_kind_of_policy_may_be_on_a_sheet_called_policies(depot):
    depot.send(sheets={"policies": "locationCode,channel,enabled\nW1,web,yes", "skus": "skuId\nS1"})
    depot.send(
        sheets={"policies": "skuId,locationCode,reorderPoint,reorderQuantity\nS1,W1,1,2", "skus": "skuId\nS1"}
    )
    assert depot.stored("locationChannelPolicy") == {"W1/web": {"enabled": "true"}}
    assert depot.stored("replenishmentPolicy") == {"S1/W1": {"reorderPoint": "1", "reorderQuantity": "2"}}


def test_statements_do_not_grow_with_rows(depot, monkeypatch):
    monkeypatch.setattr(connection, "BULK_ROWS", 1)
    statements = []

    def count(size):
        statements.clear()
        skus = [f"N{size}-{n}" for n in range(size)]
        stock = STOCK + "".join(f"{sku},W1,1\n" for sku in skus)
        depot.send(sheets={"skus": "skuId\n" + "\n".join(skus), "positions": stock})
        assert depot.send(stock.replace(",1\n", ",2\n")).counts == {"updated": size}
        return len(statements)

    def note(conn, cursor, statement, *_):
        statements.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        assert 0 < count(1500) == count(5)
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)


def test_sync_keeps_a_position_that_the_file_moves(depot):
    done = depot.send(
        sheets={"positions": STOCK + "S2,W1,1", "transactions": MOVES + "T1,S1,W1,5"}, mode="sync"
    )
    assert on_hand(depot) == {"S1/W1/": "15", "S2/W1/": "1"}
    depot.undo(done)
    assert on_hand(depot) == {"S1/W1/": "10"}


def test_a_movement_keeps_its_effect_through_undo_and_redo(depot):
    undone = depot.undo(depot.send(MOVES + "T1,S2,W1,5"))
    depot.send(MOVES + "T2,S2,W1,3")
    redone = depot.undo(undone)
    assert on_hand(depot)["S2/W1/"] == "8"
    depot.undo(redone)
    assert on_hand(depot)["S2/W1/"] == "3"


def test_approval_does_not_use_up_a_movement_whose_balance_is_a_conflict(depot):
    shown = depot.send(
        sheets={"positions": STOCK + "S1,W1,15", "transactions": MOVES + "T1,S1,W1,5"}, dryRun=True
    )
    depot.send(MOVES + "T2,S1,W1,-2")
    assert (depot.approve(shown).counts, set(depot.stored("inventoryTransactions"))) == (
        {"conflicts": 2},
        {"T2"},
    )


def test_a_movement_without_a_location_rejects_the_balances_of_its_sku(depot):
    depot.send(sheets={"positions": STOCK + "S1,W1,15\nS2,W1,1", "transactions": MOVES + "T1,S1,,5"})
    assert on_hand(depot) == {"S1/W1/": "10", "S2/W1/": "1"}


def test_a_stock_file_with_another_name_for_on_hand_is_told_so(depot):
    with pytest.raises(BadInput, match=r"Only key columns.*'quantity'"):
        depot.send("skuId,locationCode,quantity\nS1,W1,3")


def test_an_undo_leaves_a_movement_that_another_run_posted(depot):
    text = MOVES + "T1,S1,W1,5"
    plans = [depot.plan(text) for _ in range(2)]
    winner, loser = (depot.apply(*planned) for planned in plans)
    assert depot.undo(loser).errors == [
        (None, "transactionId: Transaction 'T1' was posted by another run, so it stays")
    ]
    undone = depot.undo(winner)
    depot.send(text)
    depot.apply(undone.feed, undone.run, undone.work)
    assert (depot.undo(winner).counts, on_hand(depot)) == ({"conflicts": 1}, {"S1/W1/": "15"})


def test_an_export_does_not_bring_a_deleted_position_back_in_another_tenant(depot):
    depot.send(MOVES + "T1,S1,W1,1\nT2,S2,W1,5")
    depot.send("skuId,locationCode\nS2,W1", mode="delete", entity="positions")
    depot.undo(depot.send(MOVES + "T3,S2,W2,7"))
    content = depot.send(feed="INVENTORY_EXPORT").file("downloadUrl")
    other = Shop(f"{depot.tenant}-other", depot.feed.job_type)
    assert (other.send(content).counts, depot.send(content).counts) == ({"created": 9}, {"unchanged": 9})
    assert on_hand(other) == on_hand(depot) == {"S1/W1/": "11"}
