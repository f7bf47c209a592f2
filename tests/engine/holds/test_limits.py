"""Each file here is judged by itself. tests/api/test_holds.py has what takes a history."""

import pytest

from feedmill.stores.sql.migrations import migrate
from tests.shop import Shop

SIZE = 40
PRICES = "skuId,currency,priceListId,minQuantity,startDate,endDate,amount"
BASES = "skuId,currency,priceListId,amount"
STOCK = "skuId,locationCode,onHand"
MOVES = "transactionId,skuId,locationCode,quantity"
RUNNING, COMING, OVER = "2020-01-01,2090-01-01", "2090-02-01,2090-02-03", "2019-01-01,2019-01-02"


def table(header, *rows, count=SIZE):
    """Each row once for every number, which `{0}` stands for."""
    return "\n".join([header, *(row.format(n) for row in rows for n in range(count))]) + "\n"


def held(shop, text, **params):
    """The holds that a file would meet."""
    return shop.send(text, approval="auto", dryRun=True, **params).report.result.holds


def reasons(shop, text, **params):
    return [hold["reason"] for hold in held(shop, text, **params)]


@pytest.fixture
def priced(shop):
    """Every SKU costs 20 in five lists, and in a second currency."""
    prices = table(BASES, *(f"S{{0}},EUR,{name},20" for name in ("", "A", "B", "C", "D")), "S{0},GBP,,20")
    products = table("productId,name,status", "P{0},Hat,ACTIVE")
    shop.send(sheets={"products": products, "skus": table("skuId,productId", "S{0},P{0}"), "prices": prices})
    return shop


def test_a_sweeping_file_is_held_with_nothing_to_write(priced):
    done = priced.send(table(BASES, "S{0},EUR,,2000"), approval="auto")
    [hold] = done.work.holds
    assert (hold["reason"], hold["examples"][0]) == ("prices", "S0, EUR, 1: 20 → 2000")
    assert (done.slices, done.counts) == ([], {})


def test_a_price_is_held_from_a_move_of_the_factor(priced):
    for amount, expected in (("0", 1), ("3", 1), ("60", 1), ("80", 1), ("10", 0), ("59.99", 0)):
        assert reasons(priced, table(BASES, f"S{{0}},EUR,,{amount}")) == ["prices"] * expected, amount
    assert reasons(priced, table(BASES, "S{0},EUR,,80"), holdPriceFactor=10) == []
    assert reasons(priced, table(BASES, "S{0},EUR,,0", count=9)) == []


def test_prices_at_zero_or_a_hundredfold_are_held_whatever_their_share(priced):
    def text(amount, count):
        return table(BASES, "S{0},EUR,,20").replace(",20", f",{amount}", count)

    for amount, expected in (("0", 1), ("2000", 1), ("0.2", 1), ("1999", 0), ("10", 0)):
        assert reasons(priced, text(amount, 4), holdMinimum=4) == ["prices"] * expected, amount
    [hold] = held(priced, text(0, 4), holdMinimum=4)
    assert hold["message"].endswith("4 of 40 SKUs in the file by a factor of 100 or more, or to zero (EUR)")
    assert reasons(priced, text(0, 3), holdMinimum=4) == []
    assert reasons(priced, text(0, 4), holdMinimum=4, holdPricePercent=30) == []
    assert reasons(priced, text(2000, 4), holdMinimum=4, holdPriceFactor=500) == []


def test_each_price_list_and_currency_is_judged_by_itself(priced):
    others = [f"S{{0}},EUR,{name},20" for name in ("", "A", "B", "C")]
    for row, place in (("S{0},EUR,D,0", "(EUR in price list 'D')"), ("S{0},GBP,,0", "(GBP)")):
        [hold] = held(priced, table(BASES, *others, row))
        assert "40 of 40" in hold["message"] and place in hold["message"]
    [hold] = held(priced, table(BASES, *others) + "S0,EUR,D,20", mode="sync")
    assert "delete 39 of 40 stored prices (EUR in price list 'D')" in hold["message"]


def test_the_price_that_a_shopper_would_pay_is_judged_whichever_record_causes_it(priced):
    [hold] = held(priced, table(PRICES, f"S{{0}},EUR,,,{COMING},0"))
    assert hold["examples"][0] == "S0, EUR, 1: 20 → 0 from 2090-02-01T00:00:00Z"
    for row in (f",,{RUNNING},1000", ",,,2090-01-01,0", ",2,,,0", "NEW,,,,2000"):
        assert reasons(priced, table(PRICES, "S{0},EUR," + row)) == ["prices"], row
    for row in (f",,{RUNNING},10", f",,{OVER},0", ",10,,,15", "NEW,,,,12"):
        assert reasons(priced, table(PRICES, "S{0},EUR," + row)) == [], row


def test_a_deleted_or_prolonged_sale_is_judged_by_the_price_that_follows(priced):
    sales = (f"S{{0}},EUR,,,{RUNNING},10", f"S{{0}},GBP,,,{RUNNING},2", f"S{{0}},EUR,A,,{OVER},2")
    priced.send(table(PRICES, *sales))
    found = [reasons(priced, table(PRICES, sale), mode="delete") for sale in sales]
    assert found == [[], ["prices"], []]
    assert reasons(priced, table(PRICES, "S{0},EUR,A,,2019-01-01,2090-01-01,2")) == ["prices"]


def test_a_dated_price_is_missed_where_it_is_the_only_one(priced):
    priced.send(table(PRICES, f"S{{0}},USD,,,{RUNNING},10"))
    assert reasons(priced, table(PRICES, f"S{{0}},USD,,,{RUNNING},10", count=5), mode="sync") == ["deletes"]
    assert reasons(priced, table(PRICES, "S{0},USD,,,2021-01-01,2090-01-01,11"), mode="sync") == []


def test_deletes_have_a_limit_of_the_jobs_own(priced):
    text = table(BASES, "S{0},EUR,,20", count=30)
    assert reasons(priced, text, mode="sync") == ["deletes"]
    assert reasons(priced, text, mode="sync", holdDeletePercent=25) == []


def test_mass_deactivation_is_held(priced):
    priced.send(table("productId,name", "DRAFT{0},Hat", count=200))
    for header, row in (
        ("productId", "P{0},INACTIVE"),
        ("productId", "P{0},DRAFT"),
        ("skuId", "S{0},INACTIVE"),
    ):
        assert reasons(priced, table(f"{header},status", row)) == ["deactivates"]
    assert reasons(priced, table("productId,status", "DRAFT{0},INACTIVE", count=200)) == ["deactivates"]
    assert reasons(priced, table("productId,status", "DRAFT{0},ACTIVE", count=200)) == []


@pytest.fixture
def depot(stores, tenant):
    """Five of every SKU in each of five warehouses."""
    migrate()
    depot = Shop(tenant, "INVENTORY_MULTI_SHEET_IMPORT")
    sheets = {
        "locations": table("locationCode,name", "W{0},Depot", count=5),
        "skus": table("skuId", "S{0}", count=100),
        "positions": table(STOCK, *(f"S{{0}},W{n},5" for n in range(5)), count=100),
    }
    depot.send(sheets=sheets)
    return depot


def test_each_location_is_judged_by_itself(depot):
    [hold] = held(depot, table(STOCK, "S{0},W1,0", "S{0},W2,4", count=100))
    assert "100 of 100 stored positions that have stock at location 'W1'" in hold["message"]
    [hold] = held(depot, f"{STOCK}\nS0,W1,5", mode="sync")
    assert "99 of 100 stored inventoryPositions with locationCode 'W1'" in hold["message"]
    assert reasons(depot, table(STOCK, "S{0},W1,0", count=20)) == []


def test_zeroes_are_measured_against_the_positions_that_have_stock(depot):
    depot.send(table(STOCK, *(f"S{{0}},W{n},0" for n in range(5)), count=93))
    [hold] = held(depot, table(STOCK, *(f"S{{0}},W{n},0" for n in range(5)), count=100))
    assert (hold["reason"], "35 of 35" in hold["message"]) == ("zeroes", True)


def test_absurd_stock_is_held_whether_counts_or_movements_cause_it(depot):
    for on_hand, expected in ((0, ["zeroes"]), (5000, ["stock"]), (-5, ["stock"]), (500, []), (1, [])):
        assert reasons(depot, table(STOCK, f"S{{0}},W1,{on_hand}")) == expected
        moves = table(MOVES, "A{0},S{0},W1,1", f"B{{0}},S{{0}},W1,{on_hand - 6}")
        assert reasons(depot, moves) == expected
