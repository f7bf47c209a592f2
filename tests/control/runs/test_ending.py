import threading

import pytest

from feedmill.control.definitions.policy import RetryPolicy
from feedmill.control.runs.commands import actions
from feedmill.control.runs.state.record import HISTORY
from feedmill.control.storage import now
from feedmill.control.worker import tasks
from feedmill.model.errors import BadInput, Conflict, Transient
from tests.control.rig import Killed


def raising(error):
    def fail(*_):
        raise error

    return fail


def down_from(start):
    return lambda part, _: raising(Transient("MySQL is not available"))() if part.start >= start else None


@pytest.mark.parametrize(
    ("strategy", "delays"),
    [("exponential", [60, 120, 240]), ("fixed", [60] * 3), ("circuitBreaker", [60] * 3)],
)
def test_each_strategy_has_its_delays(strategy, delays):
    assert [RetryPolicy(retry_strategy=strategy).delay(attempt) for attempt in (1, 2, 3)] == delays


def test_an_outage_waits_with_the_lock_held_and_then_applies_only_what_is_left(rig):
    rig.script.on_apply = down_from(100)
    run = rig.run()
    assert (run.status, run.attempt_number, run.processed_chunks) == ("PENDING", 2, 1)
    assert 50 < (run.next_retry_at - now()).total_seconds() <= 60
    with pytest.raises(Conflict, match="still busy with another run"):
        rig.execute()
    rig.script.on_apply = lambda *_: None
    run = rig.finish(rig.wake(run))
    assert (run.status, run.error_message) == ("COMPLETED", None)
    assert [start for _, start, _ in rig.script.applied] == [0, 100, 200]
    assert rig.story(run) == ["initiated", "started", "retry_requested", "retry_started", "completed"]


def test_retries_run_out_and_the_counts_say_what_was_applied(rig):
    rig.job(retryPolicy={"maxRetries": 1}, jobParams={"retryPolicy": {"maxRetries": 5}})
    rig.script.on_apply = down_from(200)
    run = rig.finish(rig.wake(rig.run()))
    assert (run.status, run.attempt_number, run.result["successRecords"]) == ("FAILED", 2, 200)
    assert rig.story(run)[-3:] == ["retry_failed", "max_retries_exhausted", "failed"]


def test_an_open_circuit_ends_the_retries_and_refuses_new_runs(rig):
    rig.job(retryPolicy={"retryStrategy": "circuitBreaker", "maxRetries": 9, "failureThreshold": 2})
    rig.script.on_plan = raising(ConnectionRefusedError())
    run = rig.finish(rig.wake(rig.run()))
    assert (run.status, run.attempt_number) == ("FAILED", 2)
    with pytest.raises(Conflict, match="2 times in a row"):
        rig.execute()


def test_a_bad_file_fails_at_once_and_frees_the_job(rig):
    rig.script.on_plan = raising(BadInput("The file is empty"))
    run = rig.run()
    assert (run.status, run.error_code, run.error_message) == (
        "FAILED",
        "BATCH_VALIDATION_FAILED",
        "The file is empty",
    )
    assert rig.execute().status == "INITIATED"


def test_a_run_with_no_retry_left_waits_for_a_store_to_say_what_it_applied(rig):
    rig.job(retryPolicy={"maxRetries": 0})
    rig.script.on_report = raising(Transient("MongoDB is not available"))
    run = rig.run()
    assert rig.wake(run).status == "RUNNING"
    rig.script.on_report = lambda: None
    run = rig.wake(run)
    assert (run.status, run.error_code, run.result["successRecords"]) == (
        "FAILED",
        "SERVICE_UNAVAILABLE",
        300,
    )


def test_a_run_ends_even_if_its_report_cannot_be_written(rig):
    rig.job(retryPolicy={"maxRetries": 0})
    rig.script.on_report = raising(OSError(28, "No space left on device"))
    run = rig.wake(rig.run(), **{"ending.at": now(-61)})
    assert (run.status, run.processed_chunks) == ("FAILED", 3)
    assert "No space left" in run.error_message


def test_a_stop_waits_for_the_slice_in_flight_and_a_retry_does_the_rest(rig):
    run, reached = rig.execute(stages=[500]), threading.Event()

    def until_stopped(part, failed):
        if part.start == 100:
            reached.set()
            while not rig.read(run).ending:
                pass

    rig.script.on_apply = until_stopped
    lanes = rig.background()
    assert reached.wait(30)
    stopped = actions.stop(rig.airflow, rig.actor, rig.read(run))
    lanes.join()
    assert (stopped.status, stopped.stopped_by, stopped.result["successRecords"]) == ("STOPPED", "ann", 200)
    assert len(rig.script.applied) == 2
    assert rig.finish(actions.retry(rig.airflow, rig.actor, stopped)).status == "COMPLETED"
    assert len(rig.script.applied) == 5


def test_a_run_that_is_stopped_while_it_plans_writes_nothing(rig):
    run = rig.execute(lanes=0)
    rig.script.on_plan = lambda: actions.stop(rig.airflow, rig.actor, rig.read(run))
    run = rig.finish(run)
    assert (run.status, rig.script.applied) == ("STOPPED", [])
    with pytest.raises(Conflict, match="is STOPPED"):
        actions.stop(rig.airflow, rig.actor, run)


def test_a_stop_ends_the_wait_for_a_retry(rig):
    rig.script.on_apply = down_from(100)
    run = actions.stop(rig.airflow, rig.actor, rig.run())
    assert (run.status, run.result["successRecords"], run.wake_at) == ("STOPPED", 100, None)


def test_a_run_past_its_max_runtime_fails_without_a_retry(rig):
    run = rig.execute()
    rig.script.on_apply = lambda part, _: part.start == 100 and rig.wake(run, deadline=now(-1))
    run = rig.finish(run)
    assert (run.status, run.error_code, run.processed_chunks) == ("FAILED", "BATCH_EXECUTION_TIMEOUT", 2)


def test_a_run_that_airflow_did_not_take_is_triggered_later(rig, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(rig.airflow, "trigger", raising(RuntimeError("database is locked")))
        run = rig.execute()
    assert rig.finish(run).status == "INITIATED"
    assert rig.finish(rig.wake(run)).status == "COMPLETED"


def test_a_run_that_always_loses_its_worker_fails(rig):
    run = rig.execute()
    for _ in range(tasks.MAX_RECOVERIES + 1):
        assert tasks.finalize(run.run_request_id, rig.read(run).dag_run_id)
    assert (rig.read(run).status, rig.read(run).error_code) == ("FAILED", "BATCH_WORKER_LOST")


def test_a_task_of_an_older_dag_run_changes_nothing(rig):
    run = rig.execute()
    tasks.finalize(run.run_request_id, run.dag_run_id)
    before = HISTORY().find_one({"runRequestId": run.run_request_id})
    rig.airflow.drain()
    assert HISTORY().find_one({"runRequestId": run.run_request_id}) == before
    assert rig.script.planned == []


def test_a_full_disk_leaves_a_failed_run_its_counts(rig, monkeypatch):
    rig.job(retryPolicy={"maxRetries": 0})
    with monkeypatch.context() as full:
        full.setattr(
            "feedmill.stores.files.LocalFileStore.write", raising(OSError(28, "No space left on device"))
        )
        run = rig.run()
    assert (run.status, run.result["successRecords"], run.outputs) == ("FAILED", 300, [])
    assert rig.finish(actions.retry(rig.airflow, rig.actor, run)).outputs


def test_the_slice_that_an_outage_cut_short_is_reported_as_unconfirmed(rig):
    rig.script.on_apply = down_from(200)
    run = rig.run(retryPolicy={"maxRetries": 0})
    assert (run.result["successRecords"], run.result["unconfirmedRecords"]) == (200, 100)
    rig.script.on_apply = lambda *_: None
    assert "unconfirmedRecords" not in rig.finish(actions.retry(rig.airflow, rig.actor, run)).result


def test_a_run_that_loses_its_planner_is_announced_once(rig):
    run, rig.script.on_plan = rig.execute(), raising(Killed())
    with pytest.raises(Killed):
        rig.airflow.drain()
    rig.script.on_plan = lambda: None
    rig.airflow.states[run.dag_run_id] = "lost"
    assert rig.wake(run, lease=None).recoveries == 1
    assert rig.story(rig.finish(rig.wake(run))) == ["initiated", "started", "completed"]
