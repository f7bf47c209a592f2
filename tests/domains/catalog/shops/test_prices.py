"""A shop's next export leaves the sale that the shop has."""

import pytest

HEADERS = {
    "woocommerce": "SKU,Name,Regular price,Sale price,Date sale price starts,Date sale price ends",
    "magento": "sku,name,price,special_price,special_price_from_date,special_price_to_date",
}
JANUARY = "8,2090-01-01,2090-01-31"
OTHER = "skuId,currency,amount,compareAtAmount,startDate,endDate\nA,USD,7,10,2090-11-25,2090-11-30"


@pytest.fixture(params=HEADERS)
def send(request, shop):
    """Sends a sale to a shop that has A at 10, and at 8 in January."""

    def send(sale, skus="A", columns=6, **options):
        lines = [HEADERS[request.param], *(f"{sku},Hat,10,{sale}" for sku in skus)]
        text = "\n".join(",".join(line.split(",")[:columns]) for line in lines)
        return shop.send(text, **{"currency": "USD", "profile": request.param} | options)

    send(JANUARY)
    return send


def prices(shop):
    """Each price as `amount start end`."""
    return sorted(
        f"{each['amount']} {key.split('/')[-1][:10]} {each.get('endDate', '')[:10]}".strip()
        for key, each in shop.stored("prices").items()
    )


def test_a_sale_follows_the_shop_and_leaves_other_dated_prices(shop, send):
    shop.send(OTHER)
    for sale, expected in [
        ("8,2090-01-05,2090-02-05", ["10", "8 2090-01-05 2090-02-05"]),
        ("8,,2090-03-31", ["10", "8 1970-01-01 2090-03-31"]),
        ("8,2091-01-01,2091-01-31", ["10", "8 2091-01-01 2091-01-31"]),
        ("8,2091-01-01,", ["10", "8 2091-01-01"]),
        ("9,,", ["9"]),
        (JANUARY, ["10", "8 2090-01-01 2090-01-31"]),
        (",2090-01-01,", ["10"]),
    ]:
        assert send(sale).errors == []
        assert prices(shop) == sorted([*expected, "7 2090-11-25 2090-11-30"]), sale
    assert set(send(",,").counts) == {"unchanged"}


@pytest.mark.parametrize("sale", ["8,soon,", "8,2090-03-01,2090-02-01", "8,2090-11-01,2090-12-01", "x,,"])
def test_a_rejected_sale_leaves_the_earlier_one(shop, send, sale):
    shop.send(OTHER)
    before = prices(shop)
    assert (send(sale)["failedRecords"], prices(shop)) == (1, before)


def test_a_file_without_the_columns_leaves_the_sale_or_its_dates(shop, send):
    send("", columns=3)
    assert prices(shop) == ["10", "8 2090-01-01 2090-01-31"]
    send("6", columns=4)
    assert prices(shop) == ["10", "6 2090-01-01 2090-01-31"]
    send("6,2001-01-01,2001-01-31")
    send("5", columns=4)
    assert prices(shop) == ["5"]


def test_a_sale_in_another_currency_stays(shop, send):
    send(",,", currency="EUR", feed="PRICE_IMPORT")
    assert prices(shop) == ["10", "10", "8 2090-01-01 2090-01-31"]


def test_sync_leaves_no_other_dated_price(shop, send):
    shop.send(OTHER)
    assert (send(",,", mode="sync").errors, prices(shop)) == ([], ["10"])


def test_the_end_of_a_sale_on_everything_is_not_held_and_can_be_undone(shop, send):
    send(JANUARY, "ABCDEFGHIJKL")
    before = shop.stored("prices")
    done = send(",,", "ABCDEFGHIJKL", approval="auto")
    assert prices(shop) == ["10"] * 12
    assert (shop.undo(done).errors, shop.stored("prices")) == ([], before)
    assert shop.approve(send("8,2090-01-05,", dryRun=True)).counts["deleted"] == 1


def test_sale_dates_are_in_the_shops_timezone_and_ask_for_it(shop, send):
    def asks(done):
        return any("timezone parameter" in each for each in done["warnings"])

    assert asks(send(JANUARY))
    assert not asks(send(JANUARY, timezone="America/New_York"))
    assert {key: each.get("endDate") for key, each in shop.stored("prices").items()} == {
        "A/USD//1/": None,
        "A/USD//1/2090-01-01T05:00:00Z": "2090-02-01T04:59:59Z",
    }
    assert set(send(JANUARY, timezone="America/New_York").counts) == {"unchanged"}
    assert not asks(send("8,2090-01-01T00:00:00Z,2090-01-31 00:00 +01:00"))
