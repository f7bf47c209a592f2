import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from feedmill.control.metrics.overview import tenants_in_use
from feedmill.control.runs.state.record import HISTORY
from feedmill.control.worker import tasks
from feedmill.control.worker.callbacks import callback_token
from feedmill.domains import feeds
from feedmill.model.errors import BadInput
from tests.api.site import CATALOG, JOB, bearer, ok, refusal, upload


@pytest.fixture
def follow(api, rig):
    """The path and the record of a run that a reply has started, once it has settled."""

    def follow(reply):
        assert reply.is_success, reply.text
        rig.airflow.drain()
        run = ok(api.get(f"/runs/{reply.json()['runRequestId']}"))
        return f"{CATALOG}/history/{run['runRequestId']}", run

    return follow


def catalog(api, text, **parameters):
    parameters["fileUrl"] = upload(api, text.encode())["fileUrl"]
    return api.post(f"{CATALOG}/execute", json={"parameters": parameters})


def test_twenty_executes_at_once_start_one_run(api):
    with ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(lambda _: api.post(f"{JOB}/execute"), range(20)))
    assert sorted(reply.status_code for reply in replies) == [202] + [409] * 19
    assert {refusal(reply) for reply in replies if reply.is_error} == {(409, "BATCH_JOB_ALREADY_RUNNING")}


def test_a_dry_run_in_the_wrong_place_is_not_ignored(api):
    assert api.post(f"{JOB}/execute", json={"dryRun": True}).status_code == 422
    assert api.post(f"{JOB}/execute", content='{"parameters": {"dryRun": true}}').status_code != 202
    assert api.post(f"{JOB}/schedules", json={"status": "ONDEMAND", "dryRun": True}).status_code == 422
    export = f"{CATALOG.replace('import', 'export')}/execute"
    assert "has no dry run" in ok(api.post(export, json={"parameters": {"dryRun": True}}), 422)["message"]
    ok(api.post(export, json={"parameters": {"dryRun": False}}), 202)


def test_a_file_is_previewed_approved_traced_and_undone(api, anyone, follow):
    follow(catalog(api, "productId,name\nP1,Old\n"))
    path, dry = follow(catalog(api, "productId,name\nP1,New\nP2,\n", dryRun=True, errorThreshold=50))
    assert (
        ok(api.get(f"{path}/changes?action=update"))["total"] == ok(api.get(f"{path}/errors"))["total"] == 1
    )
    assert "Old" in api.get(f"{path}/changes?format=csv").text
    assert "name: Required field is missing" in anyone.get(dry["result"]["errorFileUrl"]).text
    assert anyone.get(dry["result"]["outputFiles"][0]).json()["failedRecords"] == 1
    path, applied = follow(api.post(f"{path}/approve"))
    assert (applied["status"], applied["result"]["updated"], applied["approvedBy"]) == ("COMPLETED", 1, "ann")
    assert follow(api.post(f"{path}/undo", json={"dryRun": True}))[1]["dryRun"]
    _, undone = follow(api.post(f"{path}/undo"))
    trace = ok(api.get("/trace?entity=products&productId=P1"))["items"]
    assert [(each["fileName"], each["triggeredBy"]) for each in trace[1:]] == [("catalog.csv", "ann")] * 2
    assert [each["runRequestId"] for each in trace[:2]] == [undone["runRequestId"], applied["runRequestId"]]
    assert ok(api.get("/trace?entity=products&productId=P1&catalogId=other"))["total"] == 0
    assert "token=" not in api.get("/events?pageSize=100").text


def test_a_record_names_the_runs_that_applied_and_undid_it_and_a_second_undo_spares_a_later_run(api, follow):
    def links():
        runs = ok(api.get("/runs"))["items"]
        return [(run["appliedIn"], run["undoneIn"]) for run in runs[::-1]]

    dry_path, _ = follow(catalog(api, "productId,name\nP1,Mug\n", dryRun=True))
    path, applied = follow(api.post(f"{dry_path}/approve"))
    assert refusal(api.post(f"{dry_path}/approve")) == (409, "BATCH_ALREADY_APPROVED")
    preview_path, _ = follow(api.post(f"{path}/undo", json={"dryRun": True}))
    assert ok(api.get(path))["undoneIn"] is None
    undo_path, undo = follow(api.post(f"{preview_path}/approve"))
    first, second = applied["runRequestId"], undo["runRequestId"]
    assert (undo["result"]["deleted"], ok(api.get(path))["undoneIn"]) == (1, second)
    assert links() == [(first, None), (None, second), (second, None), (None, None)]

    later_path, _ = follow(catalog(api, "productId,name\nP1,Mug\n"))
    again = api.post(f"{path}/undo")
    assert (refusal(again), again.json()["details"]) == (
        (409, "BATCH_ALREADY_UNDONE"),
        {"runRequestId": second},
    )
    assert follow(api.post(f"{later_path}/undo"))[1]["result"]["deleted"] == 1
    _, redo = follow(api.post(f"{undo_path}/undo"))
    assert [undone for _, undone in links()[:4]] == [None, None, None, redo["runRequestId"]]


def test_a_held_run_applies_what_was_shown_though_its_upload_has_changed(api, follow):
    made = upload(api, b"productId,name\nP1,Shown\n")
    parameters = {"fileUrl": made["fileUrl"], "approval": "always"}
    path, held = follow(api.post(f"{CATALOG}/execute", json={"parameters": parameters}))
    assert (held["status"], held["result"]["created"]) == ("AWAITING_APPROVAL", 0)
    api.put(made["presignedUrl"], content=b"productId,name\nP1,Other\n").raise_for_status()
    assert follow(api.post(f"{path}/approve"))[1]["result"]["created"] == 1
    assert follow(catalog(api, "productId,name\nP1,Shown\n"))[1]["result"]["unchanged"] == 1


def test_a_file_over_the_batchs_limit_fails_its_run(api, follow):
    ok(api.patch("/batches/pim-catalog-import", json={"maxFileSize": 10}))
    _, run = follow(catalog(api, "productId,name\nP1,Old\n"))
    assert (run["status"], run["attemptNumber"]) == ("FAILED", 1)
    assert "over the size limit of 10 bytes" in run["errorMessage"]


def test_history_is_filtered_and_measured(api, tenant):
    runs = [
        (1, "COMPLETED", 2),
        (1, "FAILED", 1),
        (2, "COMPLETED", 8),
        (2, "COMPLETED", 10),
        (3, "RUNNING", None),
    ]
    HISTORY().insert_many(
        {"runRequestId": str(uuid.uuid4()), "instanceId": tenant, "batchId": "counting", "jobId": "counting"}
        | {"startTime": datetime(2026, 8, day, 12, tzinfo=UTC), "status": status, "duration": seconds}
        | {"result": {"totalRecords": 100}}
        for day, status, seconds in runs
    )
    totals = {"": 5, "status=COMPLETED": 3, "to=2026-08-02": 4, "from=2026-08-02T13:30:00+02:00": 3}
    assert {query: ok(api.get(f"{JOB}/history?{query}"))["total"] for query in totals} == totals
    assert refusal(api.get("/batches/counting/jobs/none/history")) == (404, "BATCH_JOB_NOT_FOUND")
    metrics = ok(api.get(f"{JOB}/metrics"))
    names = ("totalRuns", "successRate", "failureCount", "averageDuration", "p95Duration", "rowsPerSecond")
    assert [metrics[name] for name in names] == [5, 75, 1, 5.25, 10, 15]
    assert [day["successRate"] for day in metrics["byDay"]] == [50, 100, None]
    assert ok(api.get(f"{JOB}/metrics?from=2030-01-01"))["totalRuns"] == 0


def test_callbacks_need_the_attempts_token_and_never_revive_a_run(anyone, rig):
    def report(run, route, token, **body):
        headers = {"Authorization": f"Bearer {token}"}
        return anyone.post(f"{JOB}/history/{run.run_request_id}/{route}", json=body, headers=headers)

    earlier, run = rig.run(stages=[]), rig.execute()
    first = callback_token(run)
    assert report(run, "status", callback_token(earlier), status="FAILED").status_code == 403
    assert ok(report(run, "status", first, status="RUNNING"))["status"] == "RUNNING"
    report(run, "progress", first, totalChunks=10, processedChunks=4)
    assert ok(report(run, "progress", first, processedChunks=3))["progress"] == 40
    assert ok(report(run, "status", first, status="FAILED", retryable=True))["attemptNumber"] == 2
    assert report(run, "status", first, status="COMPLETED").status_code == 409
    second = callback_token(rig.read(run))
    assert ok(report(run, "status", second, status="COMPLETED", result={"sent": 3}))["result"] == {"sent": 3}
    assert report(run, "status", second, status="RUNNING").status_code == 409


def test_an_inbound_event_starts_its_run_once(api, rig, tenant):
    data = {
        "batchId": "counting",
        "jobId": "counting",
        "runRequestId": str(uuid.uuid4()),
        "instanceId": tenant,
    }
    envelope = {"detail-type": "batch.job.initiated", "detail": {"data": data | {"jobConfig": {"lanes": 0}}}}
    for _ in range(2):
        assert ok(api.post("/events", json=envelope), 202)["runRequestId"] == data["runRequestId"]
        rig.airflow.drain()
    assert ([run["status"] for run in ok(api.get("/runs"))["items"]], rig.script.planned) == (
        ["COMPLETED"],
        ["plan"],
    )


def test_app_events_switch_the_jobs_of_their_connector(api):
    ok(api.patch(JOB, json={"jobParams": {"connectorId": "erp"}}))
    for type, status in (("app.disabled", "INACTIVE"), ("app.enabled", "ACTIVE")):
        assert ok(api.post("/events", json={"type": type, "data": {"connectorId": "erp"}}), 202)["jobs"] == 1
        assert (ok(api.get(JOB))["status"], ok(api.get(CATALOG))["status"]) == (status, "ACTIVE")


def test_only_an_approver_may_loosen_the_holds_of_a_job_for_one_run(api, rig, tenant):
    runner = bearer([tenant], ["executeBatch"])
    file = {"fileUrl": upload(api, b"productId,name\nP1,Mug\n")["fileUrl"]}

    def execute(**parameters):
        reply = api.post(f"{CATALOG}/execute", json={"parameters": file | parameters}, headers=runner)
        rig.airflow.drain()
        return reply.status_code

    assert (execute(approval="never"), execute(holdDeletePercent=100)) == (403, 403)
    assert (execute(approval="Auto"), execute(approval="always"), execute(holdMinimum=1)) == (202, 202, 202)
    ok(api.patch(CATALOG, json={"jobParams": {"approval": "always", "holdMinimum": 50}}))
    assert (execute(approval="auto"), execute(holdMinimum=50)) == (403, 202)
    data = {"batchId": "pim-catalog-import", "jobId": "pim-catalog-import", "runRequestId": str(uuid.uuid4())}
    event = {"type": "batch.job.initiated", "data": data | {"jobConfig": file | {"approval": "never"}}}
    assert refusal(api.post("/events", json=event, headers=runner)) == (403, "FORBIDDEN")
    ok(api.post("/events", json=event), 202)


def test_the_examples_of_a_hold_stay_out_of_events(api, follow):
    rows = "".join(f"Secret{n},Mug\n" for n in range(12))
    follow(catalog(api, f"productId,name\n{rows}"))
    _, dry = follow(catalog(api, "productId,name\nP1,Mug\n", mode="sync", dryRun=True))
    assert "Secret" in str(dry["result"]["holds"])
    events = api.get("/events").text
    assert ("Secret" in events, dry["result"]["holds"][0]["message"] in events) == (False, True)


def test_runs_are_found_by_kind_and_decision_and_say_when_their_job_is_gone(api, rig):
    rig.job()
    check, held = rig.run(dryRun=True), rig.run(hold=True)
    ok(api.post(f"{JOB}/history/{held.run_request_id}/reject"))

    def found(**query):
        return [
            (run["runRequestId"], run["jobDeleted"]) for run in ok(api.get("/runs", params=query))["items"]
        ]

    assert found(dryRun=True) == [(check.run_request_id, False)]
    assert found(dryRun=False) == found(decision="REJECTED") == [(held.run_request_id, False)]
    ok(api.delete(JOB))
    assert found(dryRun=True) == [(check.run_request_id, True)]


def test_a_trigger_in_airflow_cannot_make_up_a_tenant(rig, tenant):
    with pytest.raises(BadInput, match="There is no tenant"):
        tasks.adopt(feeds()["COUNTING"], "manual", {"instanceId": tenant}, "admin")
    assert tenant not in tenants_in_use()
