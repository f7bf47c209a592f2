import threading
import time

import pytest

from feedmill.control.runs.commands import actions
from feedmill.control.runs.state import lease
from feedmill.control.runs.state.slices import SLICES
from feedmill.control.worker import tasks
from feedmill.model.errors import BadInput, Refused, Transient
from tests.control.rig import Killed


def refuse(*records, stage=0):
    def check(part, failed):
        if part.stage == stage and any(part.start <= record < part.stop for record in records):
            raise Refused("too long")

    return check


def test_a_run_reports_its_chunks_and_its_events(rig):
    run = rig.run(stages=[5000, 50], roundTrip=1000, lanes=2)
    assert (run.status, run.total_chunks, run.processed_chunks, run.progress) == ("COMPLETED", 51, 51, 100)
    assert (run.result["successRecords"], run.result["totalChunks"]) == (5050, 51)
    assert (run.ttl - run.end_time).days == 90
    assert rig.story(run) == ["initiated", "started", "completed"]
    assert (rig.script.reports, rig.airflow.failures[run.dag_run_id]) == (1, None)


@pytest.mark.parametrize(("parameters", "chunks"), [({"lanes": 0}, 3), ({"stages": []}, 0)])
def test_small_work_ends_in_the_task_that_planned_it(rig, parameters, chunks):
    run = rig.execute(**parameters)
    assert tasks.plan(run.run_request_id, run.dag_run_id) == 0
    run = rig.read(run)
    assert (run.status, run.processed_chunks, run.progress) == ("COMPLETED", chunks, 100)


def test_lanes_overlap_up_to_the_cap_and_keep_the_order_of_stages(rig):
    three, active, seen = threading.Barrier(3, timeout=30), [], []

    def slow(part, failed):
        active.append(part)
        seen.append((len(active), {each.stage for each in active}))
        three.wait()
        active.remove(part)

    rig.script.on_apply = slow
    run = rig.run(stages=[600, 600], lanes=20, mapMaxConcurrency=3)
    assert (run.status, rig.airflow.lanes) == ("COMPLETED", [3])
    assert max(count for count, _ in seen) == 3
    assert all(len(stages) == 1 for _, stages in seen)
    assert [stage for stage, *_ in rig.script.applied] == [0] * 6 + [1] * 6
    assert len(set(rig.script.applied)) == 12


def test_one_lane_finishes_a_run_whose_other_lanes_never_start(rig):
    run = rig.execute(stages=[300, 300], lanes=3)
    ids = rig.airflow.queue[0]
    assert tasks.plan(*ids) == 3
    tasks.apply(*ids, 2)
    assert rig.read(run).status == "COMPLETED"


def test_progress_is_live(rig):
    run, seen = rig.execute(), []
    rig.script.on_apply = lambda *_: seen.append(rig.read(run).processed_chunks)
    rig.finish(run)
    assert seen == [0, 1, 2]


def test_a_slice_that_fails_once_is_tried_again_within_the_attempt(rig):
    faults = [Transient("busy")]

    def flaky(part, failed):
        if part.start == 100 and faults:
            raise faults.pop()

    rig.script.on_apply = flaky
    run = rig.run()
    assert (run.status, run.attempt_number, len(rig.script.applied)) == ("COMPLETED", 1, 3)


def test_only_the_refused_chunks_of_a_slice_fail_and_later_stages_hear_of_them(rig):
    heard = []
    guilty = refuse(250, 720)
    rig.script.on_apply = lambda part, failed: heard.append(failed) or guilty(part, failed)
    run = rig.run(stages=[950, 10], roundTrip=1000, tolerated=200)
    assert (run.status, run.total_chunks, run.processed_chunks, run.failed_chunks) == ("COMPLETED", 11, 9, 2)
    assert [(part.start, part.stop, part.error) for part in heard[-1]] == [
        (200, 300, "too long"),
        (700, 800, "too long"),
    ]
    assert run.result["successRecords"] == 760


@pytest.mark.parametrize("parameters", [{"tolerated": 99}, {"tolerated": 500, "tolerationPolicy": "STRICT"}])
def test_more_failed_records_than_tolerated_stop_the_rest(rig, parameters):
    rig.script.on_apply = refuse(150)
    run = rig.run(stages=[500], **parameters)
    assert (run.status, run.error_code, run.attempt_number) == ("FAILED", "BATCH_ERROR_THRESHOLD_EXCEEDED", 1)
    assert (run.result["successRecords"], run.result["failedRecords"]) == (100, 100)
    assert rig.story(run)[-2:] == ["threshold_exceeded", "failed"]
    assert "FAILED" in rig.airflow.failures[run.dag_run_id]


def test_a_manual_retry_redoes_failed_chunks_and_the_stages_that_needed_them(rig):
    rig.script.on_apply = lambda part, failed: refuse(50)(part, failed) or refuse(150, stage=1)(part, failed)
    run = rig.run(stages=[200, 300], tolerated=100)
    assert run.status == "FAILED"
    rig.script.on_apply, rig.script.applied = lambda *_: None, []
    run = rig.finish(actions.retry(rig.airflow, rig.actor, run))
    assert (run.status, run.attempt_number, run.failed_chunks, run.error_code) == ("COMPLETED", 2, 0, None)
    assert rig.script.applied == [(0, 0, 100), (1, 0, 100), (1, 100, 200), (1, 200, 300)]
    assert rig.script.planned == ["plan"]


@pytest.mark.parametrize("error", [BadInput("secret"), KeyError("secret")])
def test_bad_input_and_bugs_are_not_retried_and_only_ours_is_quoted(rig, error):
    def fail(*_):
        raise error

    rig.script.on_apply = fail
    run = rig.run()
    assert (run.status, run.attempt_number) == ("FAILED", 1)
    assert ("secret" in run.error_message) == isinstance(error, BadInput)


def kill_at(start):
    once = [Killed()]

    def kill(part, failed):
        if part.start == start and once:
            raise once.pop()

    return kill


def test_a_restarted_lane_takes_its_own_slice_back_and_a_second_plan_replaces_nothing(rig):
    rig.script.on_apply = kill_at(100)
    run = rig.execute()
    ids = rig.airflow.queue[0]
    tasks.plan(*ids)
    with pytest.raises(Killed):
        tasks.apply(*ids, 0)
    assert tasks.plan(*ids) == 1
    tasks.apply(*ids, 0)
    assert rig.read(run).status == "COMPLETED"
    assert (rig.script.planned, [start for _, start, _ in rig.script.applied]) == (["plan"], [0, 100, 200])


def test_a_lost_dag_run_is_resumed_as_no_attempt_once_its_lease_ends(rig, monkeypatch):
    monkeypatch.setattr(lease, "SECONDS", 0.7)
    rig.script.on_apply = kill_at(100)
    run = rig.execute()
    with pytest.raises(Killed):
        rig.airflow.drain()
    rig.airflow.states[run.dag_run_id] = "lost"
    rig.wake(run)
    run = rig.finish(rig.wake(run))
    assert (run.status, run.attempt_number, run.launch, run.processed_chunks) == ("COMPLETED", 1, 2, 3)
    assert sorted(start for _, start, _ in rig.script.applied) == [0, 100, 200]
    assert rig.story(run) == ["initiated", "started", "completed"]


def test_a_slow_slice_keeps_its_lease(rig, monkeypatch):
    monkeypatch.setattr(lease, "SECONDS", 1.0)
    rig.script.on_apply = lambda part, _: time.sleep(2 if (part.stage, part.start) == (0, 0) else 0)
    assert rig.run(stages=[200, 100], lanes=2).status == "COMPLETED"
    assert sorted(rig.script.applied) == [(0, 0, 100), (0, 100, 200), (1, 0, 100)]


def test_a_lane_that_lost_its_lease_leaves_the_run_to_the_lane_that_took_it(rig):
    run = rig.execute()
    ids = rig.airflow.queue[0]
    tasks.plan(*ids)
    taken = {"$set": lease.taken_by(f"{run.dag_run_id}/1")}
    rig.script.on_apply = lambda *_: SLICES().update_one({"_id": f"{run.run_request_id}/0"}, taken)
    tasks.apply(*ids, 0)
    assert (rig.script.applied, rig.read(run).processed_chunks) == ([(0, 0, 100)], 0)
    rig.script.on_apply = lambda *_: None
    tasks.apply(*ids, 1)
    assert (rig.read(run).status, rig.read(run).processed_chunks) == ("COMPLETED", 3)
