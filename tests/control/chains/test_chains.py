"""Chains of real imports from a real SFTP server, with the API server's periodic work done by hand."""

import itertools
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import pytest

from feedmill.control import registry
from feedmill.control.chains import assets, sales, starting
from feedmill.control.definitions import batches
from feedmill.control.operations import event_relay
from feedmill.control.operations.reconciler import reconcile
from feedmill.control.runs.commands.start import draft, start
from feedmill.control.runs.state.chain_starts import CHAIN_STARTS
from feedmill.control.storage import now
from tests.api.site import bearer, ok, refusal
from tests.control.importer import CATALOG
from tests.remote_servers import LOOPBACK

JOBS = "/batches/nightly/jobs"


class Nightly:
    def __init__(self, api, rig):
        self.api, self.rig, self.seen = api, rig, set()
        ok(api.post("/batches", json={"batchId": "nightly", "name": "Nightly"}), 201)

    def add(self, job, after=None, **parameters):
        parameters = {"jobType": "COUNTING", "after": after and f"nightly/{after}"} | parameters
        return self.api.post(JOBS, json={"jobId": job, "name": job, "jobParams": parameters})

    def change(self, job, **fields):
        return self.api.patch(f"{JOBS}/{job}", json=fields)

    def execute(self, job, **parameters):
        return ok(self.api.post(f"{JOBS}/{job}/execute", json={"parameters": parameters}), 202)

    def act(self, verb, run):
        self.api.post(f"{JOBS}/{run['jobId']}/history/{run['runRequestId']}/{verb}").raise_for_status()

    def read(self, run):
        return ok(self.api.get(f"/runs/{run['runRequestId']}"))

    def pass_on(self):
        event_relay.relay(self.rig.actor.tenant)
        event_relay.deliver(registry.CHAINS)
        CHAIN_STARTS().update_many({"status": "WAITING"}, {"$set": {"nextTryAt": now(-1)}})
        starting.start_due(self.rig.airflow)

    def settle(self):
        """Let all that can run do so. Returns the runs that are new, oldest first."""
        while True:
            reconcile(self.rig.airflow)
            self.pass_on()
            if not self.rig.airflow.queue:
                break
            self.rig.airflow.drain()
        runs = ok(self.api.get("/runs", params={"pageSize": 100}))["items"][::-1]
        new = [run for run in runs if run["runRequestId"] not in self.seen]
        self.seen |= {run["runRequestId"] for run in new}
        return new

    def run(self, job, **parameters):
        self.execute(job, **parameters)
        return self.settle()


@pytest.fixture
def nightly(api, rig):
    yield Nightly(api, rig)
    CHAIN_STARTS().delete_many({"instanceId": rig.actor.tenant})


def story(runs):
    """Each run's job, with `-` if it found no file, or its status if it has not completed."""

    def mark(run):
        return f" {run['status']}" if run["status"] != "COMPLETED" else "-" * ("noNewFile" in run["result"])

    return [run["jobId"] + mark(run) for run in runs]


def test_files_go_down_a_chain_whichever_of_them_is_new(nightly, rig, sftp, tenant):
    rig.grant("drop", "sftp", sftp.extra, host=LOOPBACK, port=sftp.port, login="shop")
    clock = itertools.count(int(time.time()) - 100)

    def put(name, text):
        (sftp.folder / name).write_text(text)
        os.utime(sftp.folder / name, (moment := next(clock), moment))

    def fetching(pattern):
        return {"connection": "drop", "pattern": pattern, "settleSeconds": 0}

    ok(nightly.add("catalog", jobType="CATALOG_IMPORT", fetchFrom=fetching("catalog*")), 201)
    ok(nightly.add("prices", "catalog", jobType="PRICE_IMPORT", fetchFrom=fetching("prices*")), 201)
    ok(nightly.add("feed", "prices", jobType="PIM_CATALOG_EXPORT", format="csv"), 201)
    assert story(nightly.run("catalog")) == ["catalog-", "prices-"]

    # The prices name a SKU of the second file, so they wait for it.
    put("catalog-1.csv", "productId,name\nP1,Tee\n")
    put("catalog-2.csv", "skuId,productId\nS1,P1\n")
    put("prices.csv", "skuId,currency,amount\nS1,EUR,10\n")
    assert story(nightly.run("catalog", dryRun=True)) == ["catalog"]
    first, second, prices, feed = runs = nightly.run("catalog")
    assert story(runs) == ["catalog", "catalog", "prices", "feed"]
    assert (prices["result"]["created"], prices["result"]["warnings"], prices["triggeredBy"]) == (
        1,
        [],
        "chain",
    )
    assert prices["startedBy"] == {"reason": "work"} | {
        name: second[name] for name in ("runRequestId", "batchId", "jobId")
    }
    assert [one["runRequestId"] for one in first["nextRuns"] + prices["nextRuns"]] == [feed["runRequestId"]]

    put("prices.csv", "skuId,currency,amount\nS1,EUR,11\n")
    _, prices, _ = runs = nightly.run("catalog")
    assert story(runs) == ["catalog-", "prices", "feed"]

    rig.airflow.asset_events.clear()
    assets.send_updates(rig.airflow)
    assert {uri for uri, run in rig.airflow.asset_events if run == prices["runRequestId"]} == {
        f"feedmill://{tenant}/jobs/nightly/prices",
        f"feedmill://{tenant}/catalog/master",
    }

    put("catalog-3.csv", "productId,name\nP1,Shirt\n")
    renamed, *_ = runs = nightly.run("catalog")
    assert story(runs) == ["catalog", "prices-", "feed"]
    nightly.act("undo", renamed)
    assert story(nightly.settle()) == ["catalog", "feed"]

    # While a run is held, not even a look for new prices gets past it.
    put("catalog-4.csv", "productId,name\nP2,Cap\n")
    [held] = nightly.run("catalog", approval="always")
    assert story([held, *nightly.run("catalog")]) == ["catalog AWAITING_APPROVAL", "catalog-"]
    nightly.act("approve", held)
    assert story(nightly.settle()) == ["prices-", "feed"]

    # Work that a failure has kept back goes on with the next look, although that finds nothing.
    put("catalog-5.csv", "productId,name\nP3,Bag\n")
    put("prices.csv", "not,a\nprice,file\n")
    assert story(nightly.run("catalog")) == ["catalog", "prices FAILED"]
    (sftp.folder / "prices.csv").unlink()
    assert story(nightly.run("catalog")) == ["catalog-", "prices-", "feed"]
    assert story(nightly.run("catalog")) == ["catalog-", "prices-"]

    put("catalog-6.csv", "productId,name\nP4,Hat\n")
    rig.grant("gone", "sftp", sftp.extra, host=LOOPBACK, port=sftp.port, login="shop")
    ok(nightly.change("prices", jobParams={"fetchFrom": fetching("prices*") | {"connection": "gone"}}))
    del rig.connections["gone"]
    _, refused = runs = nightly.run("catalog")
    assert story(runs) == ["catalog", "prices FAILED"] and "gone" in refused["errorMessage"]


def test_a_start_is_neither_lost_nor_repeated(nightly, rig, monkeypatch):
    ok(nightly.add("a", stages=[]), 201)
    nightly.execute("a")
    rig.airflow.drain()
    ok(nightly.add("b", "a", stages=[]), 201)
    assert story(nightly.settle()) == ["a"], "It had ended before the link was made"

    # The server dies between starting the run and noting that, and the event comes again.
    with monkeypatch.context() as patch:
        patch.setattr(starting, "_close", lambda *_: None)
        assert story(nightly.run("a")) == ["a", "b"]
    registry.CHAINS.take([one for one in rig.events() if one.type == registry.CHAINS.only][1:])
    assert nightly.settle() == []

    # `b` is still running when `a` ends.
    nightly.execute("b")
    busy, early = rig.airflow.queue.pop(), nightly.run("a")[-1]
    assert "still busy" in early["nextRuns"][0]["waitingFor"]
    rig.airflow.queue.append(busy)
    assert story(nightly.settle()) == ["b"]

    ok(nightly.change("b", status="INACTIVE"))
    while_off = nightly.run("a") + nightly.run("a") + nightly.run("a")
    assert story(while_off) == ["a"] * 3 and "switched off" in while_off[0]["nextRuns"][0]["waitingFor"]
    ok(nightly.change("b", status="ACTIVE"))
    [once] = nightly.settle()
    assert {nightly.read(run)["nextRuns"][0]["runRequestId"] for run in while_off} == {once["runRequestId"]}

    rig.script.on_plan = lambda: 1 / 0
    [failed] = nightly.run("a")
    rig.script.on_plan = lambda: None
    nightly.act("retry", failed)
    assert story(nightly.settle()) == ["b"]

    # A newer run of the chain takes the place of one that waits for approval.
    ok(nightly.change("b", jobParams={"hold": True}))
    older, newer = nightly.run("a")[1], nightly.run("a")[1]
    assert (nightly.read(older)["approval"]["decision"], newer["status"]) == (
        "SUPERSEDED",
        "AWAITING_APPROVAL",
    )

    ok(nightly.change("b", status="INACTIVE"))
    [last] = nightly.run("a")
    ok(nightly.api.delete(f"{JOBS}/b"))
    ok(nightly.add("b", "a"), 201)
    assert (nightly.settle(), nightly.read(last)["nextRuns"]) == ([], [])


def test_a_backfill_gives_its_day_to_imports_but_not_to_exports(nightly, rig):
    ok(nightly.add("a", stages=[]), 201)
    ok(nightly.add("b", "a", stages=[], note="{date}"), 201)
    ok(nightly.add("feed", "b", jobType="PIM_CATALOG_EXPORT", note="{date}"), 201)
    ok(nightly.change("b", status="INACTIVE"))
    days = [now() - timedelta(days=back) for back in (9, 8)]
    for day in days:
        start(draft(rig.actor, "nightly", "a", {}, logical_date=day).model_copy(update={"backfilled": True}))
        nightly.settle()
    ok(nightly.change("b", status="ACTIVE"))
    runs = nightly.settle()
    assert [(run["jobConfig"]["note"], run["asOf"][:10]) for run in runs if run["jobId"] == "b"] == [
        (str(day.date()),) * 2 for day in days
    ]
    exports = [run for run in runs if run["jobId"] == "feed"]
    assert exports and all(run["jobConfig"]["note"] == run["startTime"][:10] for run in exports)


def test_a_channel_job_runs_once_when_a_sale_starts_and_once_when_it_ends(nightly, importer, monkeypatch):
    def at(hours):
        monkeypatch.setattr(sales, "now", lambda: now(hours * 3600))
        sales.watch_sales()
        return [(run["jobId"], run["startedBy"]["reason"]) for run in nightly.settle() if run["startedBy"]]

    def hour(ahead):
        return f"{now(ahead * 3600):%FT%TZ}"

    channel = {"channel": "custom", "fields": {"id": "[skuId]"}, "onSaleChange": True}
    ok(nightly.add("feed", jobType="CHANNEL_EXPORT", **channel), 201)
    assert at(0) == []
    prices = f"S1,EUR,10,,\nS1,EUR,9,{hour(-9)},{hour(-8)}\nS1,EUR,8,{hour(2)},{hour(4)}\n"
    files = {"products": "productId,name\nP1,Tee\n", "skus": "skuId,productId\nS1,P1\n"}
    importer.send(CATALOG, files | {"prices": "skuId,currency,amount,startDate,endDate\n" + prices})
    rerun = [("feed", "sale")]
    assert [at(hours) for hours in (1, 3, 3, 5, 6)] == [[], rerun, [], rerun, []]
    # A sale from today on has started before it is written.
    sale = importer.send("pim-price-import", f"skuId,currency,amount,startDate\nS1,EUR,7,{hour(5)}\n")
    assert [at(7), at(7)] == [rerun, []]
    importer.undo(sale)
    assert at(8) == rerun
    ok(nightly.api.delete(f"{JOBS}/feed"))


def test_a_link_that_cannot_or_may_not_run_is_refused(nightly, tenant, monkeypatch):
    def why(reply, status=422):
        assert refusal(reply)[0] == status
        return reply.json()["message"]

    for job, after in (("a", None), ("b", "a"), ("x", None), ("y", None)):
        ok(nightly.add(job, after), 201)
    assert "nightly/a after nightly/b after nightly/a" in why(
        nightly.change("a", jobParams={"after": "nightly/b"})
    )
    assert "cycle" in why(nightly.add("own", "own"))
    assert "Job 'none' does not exist" in why(nightly.add("c", "none"))
    assert "batchId/jobId" in why(nightly.change("b", jobParams={"after": "a"}))
    assert "no file" in why(nightly.add("c", "a", jobType="PRICE_IMPORT"))
    assert "gdprDelete" in why(nightly.add("c", "a", jobType="GDPR_DELETE", retentionDays=30))
    assert "CHANNEL_EXPORT" in why(nightly.add("c", onSaleChange=True))
    assert "job's own" in why(
        nightly.api.post(f"{JOBS}/x/execute", json={"parameters": {"after": "nightly/a"}})
    )
    editor = bearer([tenant], ["updateBatch"])
    linked = {"jobParams": {"after": "nightly/a"}}
    assert "executeBatch" in why(nightly.api.patch(f"{JOBS}/x", json=linked, headers=editor), 403)
    assert "'nightly/b' runs after" in why(nightly.api.delete(f"{JOBS}/a"), 409)

    # Each of two saves waits, after its check, for the other to have made its own.
    both, check = threading.Barrier(2), batches._check_after

    def check_and_wait(*arguments):
        check(*arguments)
        with suppress(threading.BrokenBarrierError):
            both.wait(0.5)

    monkeypatch.setattr(batches, "_check_after", check_and_wait)
    with ThreadPoolExecutor(2) as pool:
        saves = pool.map(
            lambda ids: nightly.change(ids[0], jobParams={"after": f"nightly/{ids[1]}"}), ["xy", "yx"]
        )
    assert sorted(reply.status_code for reply in saves) == [200, 422]
    ok(nightly.api.delete("/batches/nightly"))
