import pytest


def prices(amount, count=100):
    return "skuId,currency,amount\n" + "".join(f"S{n},EUR,{amount(n)}\n" for n in range(count))


@pytest.fixture
def priced(shop):
    skus = "skuId,productId\n" + "".join(f"S{n},P1\n" for n in range(100))
    shop.send(sheets={"products": "productId,name\nP1,a", "skus": skus, "prices": prices(lambda n: "19.99")})
    return shop


@pytest.mark.parametrize(
    ("text", "params", "reason", "example"),
    [
        (prices(lambda n: "19.99", 10), {"mode": "sync"}, "deletes", "S10, EUR, 1"),
        (prices(lambda n: 1999), {}, "prices", "S0, EUR, 1: 19.99 → 1999"),
        (prices(lambda n: "199.90" if n < 21 else 20), {}, "prices", "S0, EUR, 1: 19.99 → 199.9"),
        (prices(lambda n: 0, 10), {}, "prices", "S0, EUR, 1: 19.99 → 0"),
        (prices(lambda n: "19.99", 90), {"mode": "sync", "holdDeletePercent": 5}, "deletes", "S90, EUR, 1"),
    ],
    ids=["cut", "cents", "tenfold", "zero", "own limit"],
)
def test_a_sweeping_file_is_held_with_nothing_to_write(priced, text, params, reason, example):
    held = priced.send(text, approval="auto", **params)
    [hold] = held.work.holds
    assert (hold["reason"], hold["examples"][0], held.slices, held.counts) == (reason, example, [], {})


def test_ordinary_files_are_not_held(priced):
    for text, mode in (
        (prices(lambda n: 0 if n < 16 else 25, 80), "sync"),
        (prices(lambda n: 0, 25), "upsert"),
    ):
        assert priced.send(text, approval="auto", mode=mode, dryRun=mode == "upsert")["updated"] > 0
    assert priced.send("skuId,currency,amount\nS79,EUR,2500", approval="auto").counts == {"updated": 1}
