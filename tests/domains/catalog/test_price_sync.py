"""`sync` deletes only the kind of price that the file is about."""

import pytest

STORED = """skuId,currency,priceListId,minQuantity,startDate,endDate,amount
S1,EUR,,,,,10
S2,EUR,,,,,10
S1,GBP,,,,,9
S2,GBP,,,,,9
S1,EUR,,10,,,8
S2,EUR,,,2090-01-06,2090-01-07,7
S2,EUR,B2B,,,,6
"""
BASE, TIER, SALE = "S2/EUR//1/", "S1/EUR//10/", "S2/EUR//1/2090-01-06T00:00:00Z"
WOO = "Type,SKU,Sale price,Regular price"


@pytest.fixture
def deleted_by(stocked):
    stocked.send(STORED)
    before = set(stocked.stored("prices"))

    def deleted_by(text=None, feed="PRICE_IMPORT", **params):
        done = stocked.send(text, mode="sync", feed=feed, **params)
        assert done.errors == []
        deleted = before - set(stocked.stored("prices"))
        stocked.undo(done)
        return deleted

    return deleted_by


def test_our_own_columns_say_which_prices_the_file_is_about(deleted_by):
    assert deleted_by("skuId,currency,amount\nS1,EUR,10") == {BASE}
    assert deleted_by("skuId,currency,endDate,amount\nS1,EUR,,10") == {BASE, SALE}
    assert deleted_by("skuId,currency,minQuantity,amount\nS1,EUR,,10") == {BASE, TIER}
    assert deleted_by("skuId,currency,startDate,amount\nS1,EUR,2090-02-01,5") == {SALE}
    assert deleted_by("skuId,currency,minQuantity,amount\nS2,EUR,5,9") == {TIER}
    two_lists = "skuId,currency,priceListId,amount\nS1,EUR,,10\nS1,GBP,B2B,5"
    assert deleted_by(two_lists) == {BASE}
    named = {"priceListId": ["B2B"]}
    assert deleted_by("skuId,currency,amount\nS1,EUR,10", syncScope=named) == {"S2/EUR/B2B/1/"}
    assert len(deleted_by("skuId,currency,amount\nS1,EUR,10", syncScope="all")) == 6


def test_a_shops_columns_say_so_too(deleted_by):
    assert deleted_by("Variant SKU,Variant Price\nS1,10", currency="EUR") == {BASE}
    woo = {"profile": "woocommerce", "currency": "EUR"}
    assert deleted_by(f"{WOO}\nsimple,S1,,10", **woo) == {BASE}
    dates = "Date sale price starts,Date sale price ends"
    assert deleted_by(f"{WOO},{dates}\nsimple,S1,,10,,", **woo) == {BASE, SALE}


def test_a_sku_that_the_file_drops_takes_every_price_of_the_list_along(stocked, deleted_by):
    sheets = {"skus": "skuId,productId\nS2,P1\nS3,P2", "prices": "skuId,currency,amount\nS2,EUR,10"}
    assert deleted_by(sheets=sheets, feed=None) == {"S1/EUR//1/", "S1/GBP//1/", TIER}
