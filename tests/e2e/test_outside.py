"""What only Airflow can show of outside hosts: its connections and its Amazon provider."""

import json
import zipfile
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from standardwebhooks import Webhook

from tests.api.site import CATALOG, ok
from tests.engines import TARGETS, Engines
from tests.remote_servers import LOOPBACK, sftp, until, web  # noqa: F401

SECRET = "whsec_bm90IGEgcmVhbCBzZWNyZXQ="


@pytest.fixture
def api(stack, tenant):
    with stack.client(tenant) as client:
        yield client


@pytest.fixture
def grant(stack, tenant):
    def add(kind, extra, **fields):
        name = f"{tenant}-{kind}"
        body = {
            "connection_id": name,
            "conn_type": kind,
            "extra": json.dumps(extra | {"instances": [tenant]}),
        }
        with stack.login() as operator:
            ok(operator.post("/api/v2/connections", json=body | fields), 201)
        return name

    return add


def ended(api, count):
    def look():
        runs = ok(api.get("/runs"))["items"]
        return len(runs) == count and all(run["endTime"] for run in runs) and runs

    return until(look, 240, pause=0.5)


def test_an_outside_job_calls_back_is_stopped_and_is_announced(api, grant, stack):
    engines, target, job = Engines(), TARGETS["STEP_FUNCTION"], "/batches/own/jobs/own"
    with web(engines) as aws, web(lambda _: (200, b"")) as hook:
        cluster = grant(
            "aws", {"targets": [target], "endpoint_url": aws.url}, login="testing", password="testing"
        )
        webhook = {"connection": grant("http", {"secret": SECRET}, host=hook.url), "events": ["stopped"]}
        ok(api.post("/webhooks", json={"webhookId": "ops"} | webhook), 201)
        batch = {"executionType": "STEP_FUNCTION", "executionCluster": cluster, "jobEndpoint": target}
        ok(api.post("/batches", json={"batchId": "own", "name": "Own"} | batch), 201)
        ok(api.post("/batches/own/jobs", json={"jobId": "own", "name": "Own"}), 201)
        run = ok(api.post(f"{job}/execute"), 202)["runRequestId"]
        message = until(lambda: engines.jobs, 180)[0].message
        token = {"Authorization": f"Bearer {message['callbackToken']}"}
        reply = httpx.post(
            f"{message['callbackUrl']}/progress", json={"progress": 40}, headers=token, timeout=60
        )
        assert ok(reply)["progress"] == 40
        ok(api.post(f"{job}/history/{run}/stop"))
        until(lambda: engines.jobs[0].state == "stopped" and hook.requests, 120)
        assert (
            Webhook(SECRET).verify(hook.requests[0].body, hook.requests[0].headers)["data"]["runRequestId"]
            == run
        )
        engines.ends = "done"
        ok(api.post(f"{job}/execute"), 202)
        assert (ended(api, 2)[0]["status"], len(engines.jobs)) == ("COMPLETED", 2)
    kept = [
        one
        for one in stack.home.path.rglob("*")
        if one.is_file() and (".log" in one.name or ".db" in one.name)
    ]
    assert any(run.encode() in one.read_bytes() for one in kept)
    assert not [one for one in kept if message["callbackToken"].encode() in one.read_bytes()]


def test_a_schedule_fetches_and_an_export_delivers(api, grant, sftp):  # noqa: F811
    drop = grant("sftp", sftp.extra, host=LOOPBACK, port=sftp.port, login="shop")
    (sftp.folder / "a.csv").write_text("productId,name\nP1,Hat\n")
    source = {"fetchFrom": {"connection": drop, "pattern": "*.csv", "settleSeconds": 1}}
    soon = f"at({datetime.now(UTC) + timedelta(seconds=5):%Y-%m-%dT%H:%M:%S})"
    ok(api.post(f"{CATALOG}/schedules", json={"repeatInterval": soon, "parameters": source}), 201)
    [imported] = ended(api, 1)
    assert (imported["errorMessage"], imported["result"]["created"]) == (None, 1)
    asked = {"parameters": {"format": "csv", "deliverTo": {"connection": drop, "path": "out.zip"}}}
    ok(api.post("/batches/pim-catalog-export/jobs/pim-catalog-export/execute", json=asked), 202)
    assert ended(api, 2)[0]["errorMessage"] is None
    assert b"Hat" in zipfile.ZipFile(sftp.folder / "out.zip").read("products.csv")
