import threading

import pytest
from prometheus_client.parser import text_string_to_metric_families

from feedmill.control.operations import health
from feedmill.control.runs.state.record import HISTORY
from feedmill.control.storage import now
from feedmill.local.home import free_port
from feedmill.settings import settings
from tests.api.site import bearer, refusal


def samples(reply, tenant):
    assert reply.status_code == 200, reply.text
    return {
        (
            sample.name.removeprefix("feedmill_"),
            sample.labels["status"],
            sample.labels.get("outcome"),
        ): sample.value
        for family in text_string_to_metric_families(reply.text)
        for sample in family.samples
        if sample.labels["instance_id"] == tenant
    }


def test_metrics_count_unfinished_runs_and_those_of_the_last_day(api, rig, tenant):
    rig.job()
    old = rig.run(stages=[7])
    HISTORY().update_one({"runRequestId": old.run_request_id}, {"$set": {"endTime": now(-90_000)}})
    ended = [rig.run(stages=[rows]) for rows in (3, 4)]
    rig.execute()
    found = samples(api.get("/metrics"), tenant)
    assert found["recent_runs", "COMPLETED", None] == 2
    assert found["recent_rows", "COMPLETED", "success"] == 7
    assert found["recent_run_seconds", "COMPLETED", None] == pytest.approx(sum(run.duration for run in ended))
    assert found["last_run_timestamp_seconds", "COMPLETED", None] == pytest.approx(
        ended[1].end_time.timestamp(), abs=0.01
    )
    assert found["unfinished_runs", "PENDING", None] == 1


def test_the_scrapers_token_opens_every_tenants_metrics_and_nothing_else(anyone, rig, tenant, monkeypatch):
    rig.execute()
    scraper = {"Authorization": "Bearer scrape"}
    assert anyone.get("/metrics", headers=scraper).status_code == 401
    monkeypatch.setenv("FEEDMILL_METRICS_TOKEN", "scrape")
    assert samples(anyone.get("/metrics", headers=scraper), tenant)
    assert anyone.get("/runs", params={"instanceId": tenant}, headers=scraper).status_code == 401
    for tenants in ([], ["other"]):
        assert not samples(anyone.get("/metrics", headers=bearer(tenants)), tenant)


@pytest.mark.parametrize(
    ("store", "setting", "value"),
    [
        ("mongodb", "MONGODB_URI", "mongodb://ann:hidden@127.0.0.1:{}/"),
        ("mysql", "FEEDMILL_MYSQL_URL", "mysql+pymysql://ann:hidden@127.0.0.1:{}/"),
        ("files", "FEEDMILL_FILES", f"{__file__}/hidden"),
    ],
)
def test_a_server_whose_store_is_down_is_alive_but_not_ready(anyone, monkeypatch, store, setting, value):
    monkeypatch.setattr(health, "_asked", {})
    with free_port(22000) as closed, monkeypatch.context() as outage:
        outage.setenv(setting, value.format(closed))
        settings.cache_clear()
        reply = anyone.get("/ready")
    settings.cache_clear()
    assert (refusal(reply)[0], reply.json()["details"][store]) == (503, "down")
    assert "hidden" not in reply.text
    assert anyone.get("/health").status_code == 200


def test_a_store_that_hangs_is_asked_once_and_not_waited_for(monkeypatch):
    released, asked = threading.Event(), []
    monkeypatch.setattr(health, "_asked", {})
    monkeypatch.setattr(health, "PROBES", {"slow": lambda: asked.append(released.wait(60))})
    assert [health.faults(0.01) for _ in range(3)] == [{"slow": "No answer in 0.01 seconds"}] * 3
    hung = health._asked["slow"]
    released.set()
    assert (hung.result(60), asked) == (None, [True])


def test_an_outside_jobs_own_counts_break_no_figures(api, rig):
    run = rig.run(stages=[])
    HISTORY().update_one({"runRequestId": run.run_request_id}, {"$set": {"result.totalRecords": 1.5}})
    assert api.get("/overview").json()["rows"] == 1
