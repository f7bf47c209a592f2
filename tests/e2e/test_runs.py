"""Runs on the real scheduler: what only Airflow can show of the lifecycle."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from feedmill.control.runs.state import slices
from feedmill.control.runs.state.record import ACTIVE, HISTORY
from feedmill.stores.files import files
from feedmill.stores.mongo.connection import database
from tests.api.site import CATALOG, ok, upload

DAG_RUNS = "/api/v2/dags/pim_catalog_import/dagRuns"
# Enough slices that a run is still writing when a test acts on it.
MANY = 60_000


@pytest.fixture
def api(stack, tenant):
    with stack.client(tenant) as client:
        yield client


@pytest.fixture(scope="module")
def operator(stack):
    with stack.login() as client:
        yield client


def until(look, seconds=180):
    limit = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < limit, "It did not happen in time"
        time.sleep(0.1)
    return found


def products(api, count):
    return upload(api, ("productId,name\n" + "".join(f"P{n},Name {n}\n" for n in range(count))).encode())[
        "fileUrl"
    ]


def execute(api, count, **parameters):
    return ok(
        api.post(f"{CATALOG}/execute", json={"parameters": {"fileUrl": products(api, count)} | parameters}),
        202,
    )


def reaches(api, run, wanted=lambda run: run["status"] not in ACTIVE):
    return until(lambda: wanted(found := ok(api.get(f"/runs/{run['runRequestId']}"))) and found)


def writing(api, run):
    return reaches(api, run, lambda run: run["processedChunks"])


def act(api, run, action):
    return ok(api.post(f"{CATALOG}/history/{run['runRequestId']}/{action}"))


def dag_run_end(operator, dag_run_id, path=DAG_RUNS):
    def state():
        return ok(operator.get(f"{path}/{dag_run_id}"))["state"]

    return until(lambda: (found := state()) in ("success", "failed") and found)


def stored(tenant):
    return database("pim")["products"].count_documents({"instanceId": tenant})


def test_twenty_executes_start_one_run_and_a_hold_and_its_approval_are_two_dag_runs(api, operator):
    body = {"parameters": {"fileUrl": products(api, 5000), "approval": "always"}}
    # Paused, so that the first run cannot end before the last request has come.
    ok(operator.patch("/api/v2/dags/pim_catalog_import", json={"is_paused": True}))
    try:
        with ThreadPoolExecutor(20) as pool:
            replies = list(pool.map(lambda _: api.post(f"{CATALOG}/execute", json=body), range(20)))
    finally:
        ok(operator.patch("/api/v2/dags/pim_catalog_import", json={"is_paused": False}))
    assert sorted(reply.status_code for reply in replies) == [202] + [409] * 19
    held = reaches(api, next(reply.json() for reply in replies if reply.is_success))
    assert held["status"] == "AWAITING_APPROVAL"
    run = reaches(api, act(api, held, "approve"))
    assert (run["status"], run["totalChunks"], run["result"]["created"]) == ("COMPLETED", 50, 5000)
    assert run["dagRunId"] != held["dagRunId"]
    assert [dag_run_end(operator, each["dagRunId"]) for each in (held, run)] == ["success", "success"]


def test_a_stop_from_v1_or_airflow_says_what_was_applied_and_a_killed_lane_is_no_attempt(
    api, operator, stack, stack_stores, tenant
):
    run = act(api, writing(api, execute(api, MANY, mapMaxConcurrency=1)), "stop")
    run = reaches(api, run)
    assert (run["status"], dag_run_end(operator, run["dagRunId"])) == ("STOPPED", "failed")
    assert 0 < run["result"]["created"] == stored(tenant) < MANY

    before = run["processedChunks"]
    run = reaches(api, act(api, run, "retry"), lambda run: run["processedChunks"] > before)
    ok(operator.patch(f"{DAG_RUNS}/{run['dagRunId']}", json={"state": "failed"}))
    run = reaches(api, run)
    assert (run["status"], run["stoppedBy"]) == ("STOPPED", "airflow")
    assert run["result"]["created"] == stored(tenant) < MANY

    before = run["processedChunks"]
    run = reaches(api, act(api, run, "retry"), lambda run: run["processedChunks"] > before)
    lane = ok(operator.get(f"{DAG_RUNS}/{run['dagRunId']}/taskInstances/apply/0"))
    scheduler = psutil.Process(stack.json("status")["pids"]["airflow-scheduler"])
    next(child for child in scheduler.children(recursive=True) if child.pid == lane["pid"]).kill()
    run = reaches(api, run)
    assert (run["status"], run["attemptNumber"], run["result"]["created"]) == ("COMPLETED", 3, MANY)
    assert (stored(tenant), dag_run_end(operator, run["dagRunId"])) == (MANY, "success")


def test_a_run_from_airflows_form_has_history_and_housekeeping_follows_its_expiry(
    api, operator, stack_stores, tenant
):
    conf = {"instanceId": tenant, "fileUrl": products(api, 3), "chunkSize": 2, "mode": None}
    dag_run_id = ok(operator.post(DAG_RUNS, json={"logical_date": None, "conf": conf}))["dag_run_id"]
    assert dag_run_end(operator, dag_run_id) == "success"
    [run] = ok(api.get("/runs"))["items"]
    assert (run["dagRunId"], run["triggeredBy"], run["totalChunks"]) == (dag_run_id, "admin", 2)

    def events():
        return ok(operator.get("/api/v2/eventLogs", params={"run_id": dag_run_id}))["total_entries"]

    assert events()
    [result] = HISTORY().find_one_and_delete({"instanceId": tenant})["outputs"]
    sweeps = "/api/v2/dags/feedmill_housekeeping/dagRuns"
    sweep = ok(operator.post(sweeps, json={"logical_date": None}))
    assert dag_run_end(operator, sweep["dag_run_id"], sweeps) == "success"
    assert (files().size(result), slices.every(run["runRequestId"])) == (None, [])
    until(lambda: operator.get(f"{DAG_RUNS}/{dag_run_id}").status_code == 404)
    until(lambda: not events())


def test_an_email_in_a_triggers_raw_conf_does_not_stay_in_airflow(operator, stack, tenant):
    def kept():
        paths = (
            "dags/gdpr_export/dagRuns?order_by=-id",
            "eventLogs?dag_id=gdpr_export&order_by=-event_log_id",
        )
        return [f"{tenant}@example.com" in json.dumps(ok(operator.get(f"/api/v2/{path}"))) for path in paths]

    conf = {"instanceId": tenant, "email": f"{tenant}@example.com"}
    refused = operator.post("/api/v2/dags/gdpr_export/dagRuns", json={"logical_date": None, "conf": conf})
    assert ("Give a userId" in ok(refused, 400)["detail"], kept()) == (True, [False, False])

    stack.cli("airflow", "dags", "trigger", "gdpr_export", "-r", tenant, "-c", json.dumps(conf), check=True)
    assert dag_run_end(operator, tenant, "/api/v2/dags/gdpr_export/dagRuns") == "failed"
    until(lambda: not any(kept()))
