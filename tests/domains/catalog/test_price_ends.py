"""A price that has an end but no start."""

import pytest

ENDING = "skuId,currency,amount,endDate\nS1,EUR,8,2030-01-31\n"
BASE = {"S1/EUR//1/": {"amount": "10"}}


@pytest.fixture
def priced(stocked):
    stocked.send("skuId,currency,amount\nS1,EUR,10")
    return stocked


@pytest.mark.parametrize(
    "text", [ENDING, "skuId,currency,amount,startDate,endDate\nS1,EUR,10,,\nS1,EUR,8, ,31.01.2030"]
)
def test_it_is_a_dated_price_beside_the_base_price(priced, text):
    done = priced.send(text)
    assert (done.errors, len(done["warnings"])) == ([], 1)
    window = {"S1/EUR//1/1970-01-01T00:00:00Z": {"amount": "8", "endDate": "2030-01-31T23:59:59Z"}}
    assert priced.stored("prices") == BASE | window
    assert set(priced.send(text).counts) == {"unchanged"}


def test_deleting_it_leaves_the_base_price(priced):
    priced.send(ENDING)
    assert priced.send(ENDING, mode="delete").counts == {"deleted": 1}
    assert priced.stored("prices") == BASE


@pytest.mark.parametrize("mode", ["upsert", "sync", "delete"])
def test_an_unreadable_end_costs_neither_price(priced, mode):
    priced.send(ENDING)
    before = priced.stored("prices")
    assert priced.send(ENDING.replace("2030-01-31", "soon"), mode=mode)["failedRecords"] == 1
    assert priced.stored("prices") == before
