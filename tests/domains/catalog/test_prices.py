import random
from itertools import pairwise

import pytest

DATED = "skuId,currency,amount,startDate,endDate\n"


def test_a_price_file_changes_prices_and_nothing_else(stocked):
    before = stocked.everything()
    stocked.send("skuId,currency,amount\nS1,eur,19.90\nS2,JPY,1200", feed="PRICE_IMPORT")
    assert stocked.everything() == before | {
        "prices": {"S1/EUR//1/": {"amount": "19.9"}, "S2/JPY//1/": {"amount": "1200"}}
    }


def test_keys_are_normalised(stocked):
    stocked.send("skuId,currency,amount,startDate\nS1,EUR,23,2026-04-30")
    again = stocked.send(
        "skuId,currency,priceListId,minQuantity,amount,startDate\nS1,eur,,1.0,23.000000,30.04.2026"
    )
    assert again.counts == {"unchanged": 1}


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("S1,EUR,1.005,,", "amount: '1.005' has too many decimal places"),
        ("S1,JPY,10.5,,", "amount: '10.5' has too many decimal places"),
        ("S1,EUR,-1,,", "amount: '-1'"),
        ("S1,EUR,$5,,", "amount: '$5' is in $"),
        ("S1,EURO,1,,", "currency: 'EURO'"),
        ("S1,EUR,1,2026-05-02,2026-05-01", "endDate: '2026-05-01T23:59:59Z' is not after startDate"),
        ("S1,EUR,1,soon,", "startDate: 'soon'"),
    ],
)
def test_a_bad_price_is_rejected(stocked, row, reason):
    [(_, message)] = stocked.send(DATED + row).errors
    assert (message[: len(reason)], stocked.stored("prices")) == (reason, {})


def test_windows_may_not_overlap_in_the_file_or_against_the_store(stocked):
    rows = "S1,EUR,9,,\nS1,EUR,8,2026-05-01,2026-05-31\nS1,EUR,7,2026-06-01,\n"
    rows += "S1,USD,7,2026-05-15,\nS1,EUR,6,2026-04-20,2026-05-02"
    done = stocked.send(DATED + rows)
    assert done.errors == [
        (6, "startDate: Overlaps the price from 2026-05-01T00:00:00Z until 2026-05-31T23:59:59Z")
    ]
    assert "with no end" in stocked.send(DATED + "S1,EUR,5,2027-01-01,2027-01-02").errors[0][1]
    assert stocked.send(DATED + "S1,EUR,5,2027-01-01,\nS1,EUR,,2026-06-01,2026-12-31").counts == {
        "created": 1,
        "updated": 1,
    }


def test_sync_may_replace_a_window_with_one_that_overlaps_it(stocked):
    stocked.send(DATED + "S1,EUR,8,2026-05-01,2026-05-31")
    assert stocked.send(DATED + "S1,EUR,8,2026-05-02,2026-05-31", mode="sync").counts == {
        "created": 1,
        "deleted": 1,
    }


def test_no_random_files_leave_an_overlap_in_the_store(stocked):
    chance = random.Random(4)
    for _ in range(8):
        starts = [chance.randint(1, 24) for _ in range(12)]
        rows = [
            f"S{chance.randint(1, 3)},EUR,1,2026-05-{day:02},2026-05-{day + chance.randint(0, 6):02}"
            for day in starts
        ]
        stocked.send(DATED + "\n".join(rows))
        windows = sorted(
            (key[:2], key[-20:], each["endDate"]) for key, each in stocked.stored("prices").items()
        )
        assert all(a[0] != b[0] or a[2] <= b[1] for a, b in pairwise(windows))
    assert len(windows) > 10


def test_a_window_stands_if_it_overlaps_only_a_rejected_one(stocked):
    rows = (f"S1,EUR,1,2026-01-{start},2026-01-{end}" for start, end in (("01", 10), ("05", 15), (12, 20)))
    assert [row for row, _ in stocked.send(DATED + "\n".join(rows)).errors] == [3]
