import json
import sys
import threading

import pytest

from feedmill.connectors.job_engines import ENGINES, JobOutcome
from feedmill.control.runs.state.record import get_run
from feedmill.control.storage import now
from feedmill.control.worker import outside_jobs, tasks
from tests.api.site import ok, refusal
from tests.engines import TARGETS, Engines
from tests.remote_servers import SESSION, moto, plain_aws, until, web  # noqa: F401

JOB = "/batches/own/jobs/own"
PARAMS = {"jobType": "ERP_SYNC", "note": "two --words"}
every_engine = pytest.mark.parametrize("kind", TARGETS)


@pytest.fixture
def kind():
    return "STEP_FUNCTION"


@pytest.fixture
def engines(api, rig, kind, plain_aws, monkeypatch):  # noqa: F811
    monkeypatch.setattr(outside_jobs, "LONGEST_WAIT_SECONDS", 0.2)
    made = Engines()
    with web(made) as server:
        extra = {"targets": [TARGETS[kind]], "endpoint_url": server.url}
        rig.grant("engine", "http" if kind == "SPRING_BATCH" else "aws", extra, host=server.url)
        batch = {"executionType": kind, "executionCluster": "engine", "jobEndpoint": TARGETS[kind]}
        ok(api.post("/batches", json={"batchId": "own", "name": "Own", "maxRuntime": 610} | batch), 201)
        ok(api.post("/batches/own/jobs", json={"jobId": "own", "name": "Own", "jobParams": PARAMS}), 201)
        yield made
        for job in made.jobs:
            job.ended.set()
    outside_jobs.LAUNCHES().delete_many({})


def execute(api, rig):
    started = ok(api.post(f"{JOB}/execute"), 202)
    return get_run(rig.actor.tenant, started["runRequestId"])


def running(api, rig, engines):
    run, thread = execute(api, rig), rig.background()
    until(lambda: engines.jobs and rig.read(run).external_id)
    return run, thread


def call_back(anyone, job, what, **body):
    headers = {"Authorization": f"Bearer {job.message['callbackToken']}"}
    return anyone.post(f"{job.message['callbackUrl'].partition('/v1')[2]}/{what}", json=body, headers=headers)


def stop_abandoned():
    outside_jobs.LAUNCHES().update_many({"checkAt": {"$ne": None}}, {"$set": {"checkAt": now(-1)}})
    outside_jobs.stop_abandoned()


def assert_no_token(rig, run, job):
    kept = rig.read(run).model_dump_json() + "".join(event.model_dump_json() for event in rig.events())
    assert job.message["callbackToken"] not in kept


@every_engine
def test_a_job_gets_its_configuration_reports_progress_and_completes(api, anyone, rig, engines, tenant):
    run, thread = running(api, rig, engines)
    [job] = engines.jobs
    assert job.message["jobConfig"].items() >= (PARAMS | {"instanceId": tenant}).items()
    assert job.message["runRequestId"] == run.run_request_id
    assert ok(call_back(anyone, job, "progress", totalChunks=4, processedChunks=1))["progress"] == 25
    job.end("done")
    thread.join()
    assert (rig.read(run).status, len(engines.jobs)) == ("COMPLETED", 1)
    assert rig.story(run) == ["initiated", "started", "completed"]
    assert rig.airflow.failures == {run.dag_run_id: None}
    assert_no_token(rig, run, job)


@every_engine
def test_a_job_that_fails_fails_its_run_and_can_be_retried(api, rig, engines, kind):
    engines.ends = "failed"
    run = rig.finish(execute(api, rig))
    assert (run.status, run.error_code, run.attempt_number) == ("FAILED", "BATCH_EXECUTION_FAILED", 1)
    assert ("ended as FAILED" if kind == "SPRING_BATCH" else "Broke") in run.error_message
    assert_no_token(rig, run, engines.jobs[0])
    engines.ends = "done"
    assert api.post(f"{JOB}/history/{run.run_request_id}/retry").is_success
    assert rig.finish(run).status == "COMPLETED"
    assert [int(job.message["attemptNumber"]) for job in engines.jobs] == [1, 2]


@every_engine
@pytest.mark.parametrize("how", ["stop", "timeout"])
def test_a_run_that_ends_early_stops_its_job(api, anyone, rig, engines, kind, how):
    run, thread = running(api, rig, engines)
    stop_abandoned()
    assert engines.jobs[0].state == "running"
    if how == "stop":
        assert ok(api.post(f"{JOB}/history/{run.run_request_id}/stop"))["status"] == "STOPPED"
    else:
        assert rig.wake(run, deadline=now(-1)).error_code == "BATCH_EXECUTION_TIMEOUT"
    thread.join()
    stop_abandoned()
    [job] = engines.jobs
    assert job.state == ("running" if kind == "LAMBDA" else "stopped")
    assert call_back(anyone, job, "status", status="COMPLETED").status_code == 409
    assert rig.story(run)[-1] == ("stopped" if how == "stop" else "failed")


@every_engine
def test_a_busy_engine_is_tried_again_by_the_retry_policy(api, rig, engines):
    engines.busy, engines.ends = 1, "done"
    run = rig.finish(execute(api, rig))
    assert (run.status, run.attempt_number, run.error_code) == ("PENDING", 2, "SERVICE_UNAVAILABLE")
    assert rig.finish(rig.wake(run)).status == "COMPLETED"
    assert len(engines.jobs) == 1


@pytest.mark.parametrize("kind", ["LAMBDA"])
def test_a_function_that_is_not_ready_yet_is_tried_again(api, rig, engines):
    engines.busy, engines.lambda_refusal = 1, (409, "SnapStartNotReadyException")
    run = rig.finish(execute(api, rig))
    assert (run.status, run.attempt_number) == ("PENDING", 2)


@pytest.mark.parametrize("kind", ["LAMBDA"])
def test_skip_lambda_invocation_calls_nothing_and_says_so(api, rig, engines, monkeypatch):
    monkeypatch.setenv("SKIP_LAMBDA_INVOCATION", "true")
    engines.ends = "done"
    run = rig.finish(execute(api, rig))
    assert (run.status, run.result["skipped"], engines.jobs) == ("COMPLETED", True, [])


def test_an_execution_that_cannot_be_seen_yet_is_waited_for(api, rig, engines):
    engines.unseen, engines.ends = 2, "done"
    run = rig.finish(execute(api, rig))
    assert (run.status, run.attempt_number, len(engines.jobs)) == ("COMPLETED", 1, 1)


@pytest.mark.parametrize("kind", ["GLUE"])
def test_glue_is_not_given_the_token_as_an_argument(api, rig, engines):
    engines.ends = "done"
    rig.finish(execute(api, rig))
    [job] = engines.jobs
    assert job.message["callbackToken"] not in json.dumps(job.raw)


@every_engine
def test_a_task_that_runs_twice_starts_one_job(api, rig, engines):
    run = execute(api, rig)
    both = [threading.Thread(target=tasks.plan, args=rig.airflow.queue[0]) for _ in range(2)]
    for task in both:
        task.start()
    until(lambda: engines.jobs)[0].end("done")
    for task in both:
        task.join()
    assert (rig.finish(run).status, len(engines.jobs)) == ("COMPLETED", 1)


@pytest.mark.parametrize("kind", sorted(TARGETS.keys() - {"LAMBDA"}))
def test_a_job_is_found_when_the_reply_to_its_start_is_lost(api, rig, engines):
    engines.lose_reply, engines.ends = True, "done"
    assert (rig.finish(execute(api, rig)).status, len(engines.jobs)) == ("COMPLETED", 1)


def test_a_worker_that_dies_before_the_start_costs_an_attempt(api, rig, engines, kind, monkeypatch):
    run = execute(api, rig)
    with monkeypatch.context() as dying, pytest.raises(SystemExit):
        dying.setattr(ENGINES[kind], "start", lambda *_: sys.exit())
        tasks.plan(*rig.airflow.queue[0])
    monkeypatch.setattr(ENGINES[kind], "doubt_seconds", 0)
    assert (rig.finish(run).attempt_number, engines.jobs) == (2, [])


def test_an_attempt_stops_the_job_of_the_last_before_it_starts_its_own(api, anyone, rig, engines):
    run, thread = running(api, rig, engines)
    ok(call_back(anyone, engines.jobs[0], "status", status="FAILED", retryable=True))
    thread.join()
    engines.ends = "done"
    assert rig.finish(rig.wake(run)).status == "COMPLETED"
    assert [job.state for job in engines.jobs] == ["stopped", "done"]


def test_only_what_was_granted_is_run(api, rig, engines, kind):
    def refused(**parameters):
        return refusal(api.post(f"{JOB}/execute", json={"parameters": parameters}))[0]

    assert refused(fileUrl="s3://feedmill/imports/other/1/a.csv") == 403
    assert refused(dryRun=True) == 422
    run = execute(api, rig)
    rig.connections["engine"].extra["instances"] = ["other"]
    assert (rig.finish(run).error_code, refused()) == ("FORBIDDEN", 403)
    rig.connections["engine"].extra["instances"] = [rig.actor.tenant]
    ok(api.patch("/batches/own", json={"jobEndpoint": TARGETS[kind] + "2"}))
    assert (refused(), engines.jobs) == (403, [])
    assert "feedmill-outside" not in api.get("/batches?pageSize=100").text + api.get("/feeds").text


@pytest.mark.parametrize(
    ("output", "status", "result"),
    [
        ({"rows": 1}, "COMPLETED", {"rows": 1}),
        ([1], "COMPLETED", {"output": [1]}),
        ({"status": "fine"}, "COMPLETED", {"status": "fine"}),
        ({"status": "failed", "result": {"rows": 1}}, "FAILED", {"rows": 1}),
        ({"status": "RUNNING", "result": {}}, "RUNNING", {}),
        ({"rows": "x" * 70_000}, "COMPLETED", {"truncated": True}),
        ({"status": "FAILED", "rows": "x" * 70_000}, "FAILED", {"truncated": True}),
        ({"status": "FAILED", "errorCode": "not an id", "result": 2**70}, "FAILED", {"truncated": True}),
    ],
)
def test_what_a_job_returns_is_its_result_or_its_status(output, status, result):
    said = outside_jobs._report(JobOutcome("COMPLETED", output=json.dumps(output)))
    assert (said.status, said.result) == (status, result)


def test_a_function_that_returns_plain_text_has_completed():
    said = outside_jobs._report(JobOutcome("COMPLETED", output=b"All done"))
    assert (said.status, said.result) == ("COMPLETED", {"output": "All done"})


def test_step_functions_on_moto_start_and_stop(api, rig, engines, kind, moto):  # noqa: F811
    rig.connections["engine"].extra["endpoint_url"] = moto
    states = SESSION.client("stepfunctions", "us-east-1", endpoint_url=moto)
    definition = json.dumps({"StartAt": "A", "States": {"A": {"Type": "Pass", "End": True}}})
    states.create_state_machine(
        name="sync", definition=definition, roleArn="arn:aws:iam::123456789012:role/r"
    )
    run, thread = execute(api, rig), rig.background()
    arn = until(lambda: rig.read(run).external_id)
    assert outside_jobs.Launch.model_validate(outside_jobs.LAUNCHES().find_one()).engine().find() == arn
    ok(api.post(f"{JOB}/history/{run.run_request_id}/stop"))
    thread.join()
    stop_abandoned()
    assert states.describe_execution(executionArn=arn)["status"] == "ABORTED"
