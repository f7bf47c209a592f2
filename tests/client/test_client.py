"""The client against the real API, over HTTP."""

from decimal import Decimal

import pandas as pd
import pytest

from feedmill.cli.connection import show_transfer
from feedmill.client import FeedmillError, RunFailed, RunHeld, UsageError


def test_frames_go_in_and_come_back_unchanged(served, monkeypatch):
    monkeypatch.setattr("feedmill.client.client.PAGE_SIZE", 2)
    client = served.client()
    # One row is one JSON object, which must still be read as a record.
    product = pd.DataFrame({"name": ["'=Hat\n#1"], "tags": [["a, b", "c|d"]], "brand": None}, index=["007"])
    client.import_frame("catalog", product.rename_axis("productId"))
    [stored] = client.iter_records("products", {"brand": None})
    assert (stored["productId"], stored["name"], stored["tags"]) == ("007", "'=Hat\n#1", r"a, b|c\|d")

    skus = pd.DataFrame({"skuId": [1, None, 2, 3, 4], "productId": "007", "weight": [1.234, 1, None, 2, -1]})
    skus.loc[1] = None
    run = client.import_frame("catalog", skus, parameters={"locale": "de-DE", "errorThreshold": 50})
    assert client.errors(run)[["row", "column"]].to_numpy().tolist() == [[5, "weight"]]
    weights = client.records("skus").set_index("skuId")["weight"].to_dict()
    assert weights == {"1": Decimal("1.234"), "2": None, "3": 2}

    start = pd.Timestamp("2037-07-03 10:00:00.5", tz="Europe/Paris")
    sale = {"skuId": ["1"], "currency": "EUR", "amount": 5, "startDate": start}
    client.import_frame("prices", pd.DataFrame(sale | {"endDate": pd.Timestamp("2037-07-04")}))
    [price] = client.iter_records("prices")
    assert (price["startDate"], price["endDate"]) == ("2037-07-03T08:00:00Z", "2037-07-04T23:59:59Z")

    for entity, count in (("products", 1), ("skus", 3), ("prices", 1)):
        again = client.import_frame("catalog", client.records(entity), dry_run=True)
        assert (again.counts["unchanged"], len(client.preview(again))) == (count, 0)
    assert "onHand" in client.records("inventoryPositions").columns

    pages = list(client.changes())
    assert [len(page.items) for page in pages] == [2, 2, 1]
    following = client.changes(pages[-1].cursor, poll_interval=0)
    client.edit("products", "TRUE", {"brand": '"Acme"'})
    assert next(following).frame()[["productId", "field", "after"]].to_numpy().tolist() == [
        ["007", "brand", "Acme"]
    ]


def test_holds_are_shown_before_a_plan_is_applied_and_failures_raise(served):
    client = served.client()
    products = pd.DataFrame({"productId": [f"P{n}" for n in range(20)], "name": "Hat"})
    client.import_frame("catalog", products)
    with pytest.raises(RunHeld, match="19 of 20") as held:
        client.import_frame("catalog", products[:1], parameters={"mode": "sync"})
    assert client.reject(held.value.run.id).status == "STOPPED"

    check = client.import_frame("catalog", products[:1], parameters={"mode": "sync"}, dry_run=True)
    with pytest.raises(RunHeld, match="19 of 20"):
        client.approve(check)
    assert len(client.records("products")) == 20
    assert client.approve(check, accept_holds=True).counts["deleted"] == 19

    with pytest.raises(RunFailed) as failed:
        client.import_frame("catalog", products.assign(status="odd"))
    assert (failed.value.code, len(client.errors(failed.value.run))) == ("BATCH_ERROR_THRESHOLD_EXCEEDED", 20)
    assert "http" not in repr(failed.value.run)
    with pytest.raises(UsageError, match="'price' is not one of catalog"):
        client.import_frame("price", products)

    served.working = False
    with pytest.raises(TimeoutError):
        client.wait(client.import_frame("catalog", products, wait=False), timeout=0)


def test_lost_replies_and_repeated_calls_start_one_run(served, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("feedmill.client.api.BLOCK_SIZE", 16)
    client = served.client(progress=show_transfer)
    (file := tmp_path / "hats.csv").write_text("productId,name\nP1,Hat\n")
    served.lose = ["/hats.csv", "/execute"]
    assert client.import_file("catalog", file).counts["created"] == 1
    assert (served.lose, len(client.items("/runs"))) == ([], 1)
    # Each of the two uploads draws its bar at 16 of 22 bytes, and erases it.
    assert capsys.readouterr().err == f"\x1b[Khats.csv {'━' * 14}{'·' * 6} 0 of 0 MB\r\x1b[K\r" * 2

    frame = pd.DataFrame({"productId": ["P2"], "name": "Cap"})
    assert len({client.import_frame("catalog", frame, key="día 1").id for _ in range(2)}) == 1
    for other, options in ((frame.assign(name="Fez"), {}), (frame, {"dry_run": True})):
        with pytest.raises(FeedmillError, match="other parameters or another file"):
            client.import_frame("catalog", other, key="día 1", **options)
    assert len(client.items("/runs")) == 2
