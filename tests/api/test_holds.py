"""Holds over the course of days, through /v1 and the whole run lifecycle."""

import random

import pytest
from typer.testing import CliRunner

from feedmill.cli.main import application
from feedmill.client import Client
from feedmill.control.runs.state.record import HISTORY
from feedmill.control.storage import now
from feedmill.domains import feeds
from feedmill.stores.sql.migrations import migrate
from tests.api.site import CATALOG, bearer, ok, refusal, upload
from tests.shop import workbook

HELD = "AWAITING_APPROVAL"


class Days:
    def __init__(self, api, rig):
        self.api, self.rig = api, rig

    def settled(self, reply):
        assert reply.is_success, reply.text
        self.rig.airflow.drain()
        return ok(self.api.get(f"/runs/{reply.json()['runRequestId']}"))

    def send(self, content, job="pim-catalog-import", **parameters):
        file = (content.encode(), "day.csv") if isinstance(content, str) else (content, "day.xlsx")
        parameters["fileUrl"] = upload(self.api, *file)["fileUrl"]
        return self.settled(
            self.api.post(f"/batches/{job}/jobs/{job}/execute", json={"parameters": parameters})
        )

    def sync(self, count):
        return self.send(lines("productId,name", (f"P{n},Hat" for n in range(count))), mode="sync")

    def act(self, run, verb):
        return self.settled(self.api.post(f"{CATALOG}/history/{run['runRequestId']}/{verb}"))


def lines(header, rows):
    return "\n".join([header, *rows]) + "\n"


@pytest.fixture
def days(api, rig):
    return Days(api, rig)


def test_deletes_add_up_until_someone_approves_them(days):
    assert [days.sync(count)["status"] for count in (200, 162)] == ["COMPLETED"] * 2
    held = days.sync(132)
    [hold] = held["holds"]
    assert (held["status"], hold["reason"]) == (HELD, "deletes")
    assert "products lost within 7 days to 68 of 200" in hold["message"]
    assert days.act(held, "approve")["result"]["deleted"] == 30
    assert [days.sync(count)["status"] for count in (120, 108, 96)] == ["COMPLETED", "COMPLETED", HELD]


def test_deletes_that_were_undone_or_are_a_week_old_do_not_add_up(days):
    days.sync(200)
    days.act(days.sync(162), "undo")
    old = days.sync(170)
    assert old["status"] == "COMPLETED"
    HISTORY().update_one({"runRequestId": old["runRequestId"]}, {"$set": {"endTime": now(-8 * 86400)}})
    assert days.sync(140)["status"] == "COMPLETED"


def test_records_that_take_the_place_of_others_are_no_loss(days):
    for first in range(0, 60, 15):
        text = lines("productId,name", (f"P{n},Hat" for n in range(first, first + 100)))
        assert days.send(text, mode="sync")["status"] == "COMPLETED"


def test_only_an_approver_may_loosen_a_limit(api, tenant):
    runner = bearer([tenant], ["executeBatch"])
    file = {"fileUrl": upload(api, b"productId,name\nP1,Hat\n")["fileUrl"]}
    for name in ("holdPriceFactor", "holdStockPercent", "holdDeactivatePercent"):
        reply = api.post(f"{CATALOG}/execute", json={"parameters": file | {name: 50}}, headers=runner)
        assert refusal(reply) == (403, "FORBIDDEN") and name in reply.json()["message"]
    ok(
        api.post(f"{CATALOG}/execute", json={"parameters": file | {"holdPriceFactor": 2}}, headers=runner),
        202,
    )


@pytest.mark.parametrize("job_type", ["OBJECT_IMPORT", "GDPR_DELETE"])
def test_only_an_approver_may_skip_the_approval_of_any_feed(api, tenant, job_type):
    job = "/batches/{0}/jobs/{0}".format(feeds()[job_type].batch_id)
    ok(api.patch(job, json={"jobParams": {"approval": "always"}}))
    given = {"userId": "u1"} if job_type == "GDPR_DELETE" else {"fileUrl": upload(api, b"a\n1\n")["fileUrl"]}
    runner = bearer([tenant], ["executeBatch", "gdprDelete"])
    reply = api.post(f"{job}/execute", json={"parameters": given | {"approval": "auto"}}, headers=runner)
    assert refusal(reply) == (403, "FORBIDDEN") and "approveBatch" in reply.json()["message"]
    ok(api.post(f"{job}/execute", json={"parameters": given}, headers=runner), 202)


def test_a_dry_runs_holds_are_shown_before_it_is_offered_or_applied(days, api, monkeypatch):
    days.sync(20)
    dry = days.send("productId,name\nP0,Hat\n", mode="sync", dryRun=True)
    [hold] = dry["holds"]

    def client(instance):
        made = Client(instance, "http://testserver", api.headers["Authorization"].removeprefix("Bearer "))
        made._http = api
        return made

    monkeypatch.setattr("feedmill.cli.runs.connect", client)
    shown = CliRunner().invoke(application(), ["runs", "show", dry["runRequestId"]]).output
    assert shown.index(hold["message"]) < shown.index("feedmill runs approve")

    monkeypatch.setattr("feedmill.cli.output._at_terminal", lambda: True)
    approve = ["runs", "approve", dry["runRequestId"], "--no-wait"]
    for answer, applied in (("n", False), ("y", True)):
        assert hold["message"] in CliRunner().invoke(application(), approve, input=answer).output
        assert bool(ok(api.get(f"/runs/{dry['runRequestId']}"))["appliedIn"]) == applied


def test_thirty_days_of_ordinary_files_meet_no_hold(days):
    """Among them: half-price sales, a restock, new and dropped products, and missing last line ends."""
    migrate()
    chance, prices, stock = random.Random(30), {}, {}
    days.send("locationCode,name\nW1,North\nW2,South\n", "inventory-import")

    def send(text, job):
        run = days.send(text.rstrip("\n") if day % 7 == 3 else text, job, mode="sync")
        assert (run["status"], run["holds"], run["result"]["failedRecords"]) == ("COMPLETED", [], 0), day
        return run["result"]

    for day in range(30):
        if day % 10 == 0:
            new = [f"S{day}-{n}" for n in range(15 if day else 80)]
            dropped = chance.sample(sorted(prices), 10 if day else 0)
            prices = {sku: price for sku, price in prices.items() if sku not in dropped}
            prices |= {sku: 2 * chance.randint(5, 50) for sku in new}
            stock = {key: count for key, count in stock.items() if key[0] in prices}
            stock |= {(sku, place): chance.randint(1, 60) for sku in new for place in ("W1", "W2")}
            products = lines("productId,name,status", (f"{sku},Hat,ACTIVE" for sku in new))
            skus = lines("skuId,productId", (f"{sku},{sku}" for sku in new))
            assert days.send(workbook(products=products, skus=skus))["result"]["created"] == 2 * len(new)
            days.send(lines("skuId", new), "inventory-import", entity="skus")

        prices[chance.choice(sorted(prices))] += 2
        rows = [f"{sku},EUR,{price // 2 if 5 <= day < 8 else price},," for sku, price in prices.items()]
        if 22 <= day < 25:
            rows += [f"{sku},EUR,{price // 2},2020-01-01,2090-01-01" for sku, price in prices.items()]
        done = send(lines("skuId,currency,amount,startDate,endDate", rows), "pim-price-import")
        for change, on in (("updated", (5, 8)), ("created", (0, 22)), ("deleted", (25,))):
            assert (done[change] == len(prices)) == (day in on)

        for key, count in stock.items():
            stock[key] = 200 if day == 15 and count < 20 else max(count - chance.randint(0, 3), 0)
        rows = [f"{sku},{place},{count},2026-05-{day + 1:02}" for (sku, place), count in stock.items()]
        send(lines("skuId,locationCode,onHand,countedAt", rows), "inventory-import")
