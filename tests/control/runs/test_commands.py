from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from feedmill.control.actor import Actor
from feedmill.control.definitions.batches import JOBS
from feedmill.control.runs.commands import actions
from feedmill.control.runs.commands.start import draft, start
from feedmill.control.runs.state.record import HISTORY
from feedmill.model.errors import BadInput, Conflict


@pytest.fixture
def bob(tenant):
    return Actor("bob", tenant)


def test_a_held_run_writes_nothing_and_frees_its_job_until_it_is_approved(rig, bob):
    held = rig.run(hold=True)
    assert (held.status, held.holds[0]["reason"], rig.script.applied) == ("AWAITING_APPROVAL", "deletes", [])
    assert (rig.airflow.failures[held.dag_run_id], held.deadline) == (None, None)
    assert "row data" not in str(rig.events(held))
    other = rig.execute(stages=[])
    with pytest.raises(Conflict, match="still busy"):
        actions.approve(rig.airflow, bob, held)
    rig.finish(other)
    run = rig.finish(actions.approve(rig.airflow, bob, held, "as agreed"))
    assert (run.status, run.approved_by, run.approval.comment) == ("COMPLETED", "bob", "as agreed")
    assert (rig.script.planned[-1], len(rig.script.applied)) == (("confirm", held.run_request_id), 3)
    assert rig.story(run) == ["initiated", "started", "awaiting_approval", "approved", "started", "completed"]
    with pytest.raises(Conflict):
        actions.reject(bob, held)


@pytest.mark.parametrize("decision", ["REJECTED", "EXPIRED"])
def test_a_plan_that_was_not_approved_cannot_be_applied_by_any_route(rig, bob, decision):
    held = rig.run(hold=True)
    run = actions.reject(bob, held) if decision == "REJECTED" else rig.wake(held)
    assert (run.status, run.error_code) == ("STOPPED", f"BATCH_APPROVAL_{decision}")
    assert run.rejected_by == ("bob" if decision == "REJECTED" else None)
    assert rig.story(run)[-2:] == [decision.lower(), "stopped"]
    for command, seen in ((actions.retry, run), (actions.approve, run), (actions.approve, held)):
        with pytest.raises(Conflict):
            command(rig.airflow, bob, seen)


def test_a_newer_run_of_its_schedule_supersedes_a_held_one(rig):
    def tick(schedule, day, **parameters):
        when = datetime(2026, 8, day, tzinfo=UTC)
        run = start(
            draft(rig.actor, "counting", "counting", parameters, schedule_id=schedule, logical_date=when)
        )
        return rig.finish(rig.wake(run))

    held = tick("daily", 7, hold=True, note="for {date}")
    assert held.job_config["note"] == "for 2026-08-07"
    tick("weekly", 8, stages=[])
    tick("daily", 1, stages=[])
    tick("daily", 8, dryRun=True)
    assert rig.read(held).status == "AWAITING_APPROVAL"
    assert tick("daily", 8).status == "COMPLETED"
    assert rig.read(held).error_code == "BATCH_APPROVAL_SUPERSEDED"


def test_a_dry_run_is_never_held_and_is_approved_once_as_a_new_run(rig, bob):
    dry = rig.run(dryRun=True, hold=True)
    assert (dry.status, len(dry.holds)) == ("COMPLETED", 1)
    run = rig.finish(actions.approve(rig.airflow, bob, dry))
    assert (run.status, run.dry_run, run.approval_of) == ("COMPLETED", False, dry.run_request_id)
    assert (rig.script.planned[-1], len(rig.script.applied)) == (("confirm", dry.run_request_id), 3)
    with pytest.raises(Conflict, match="approved already"):
        actions.approve(rig.airflow, bob, dry)
    with pytest.raises(Conflict, match="nothing to undo"):
        actions.undo(rig.airflow, bob, dry, {})


def test_an_undo_is_not_held_and_works_after_its_job_is_switched_off(rig, bob):
    done = rig.finish(actions.approve(rig.airflow, bob, rig.run(hold=True)))
    JOBS.update(bob, ("counting", "counting"), {"status": "INACTIVE"})
    run = rig.finish(actions.undo(rig.airflow, bob, done, {}))
    assert (run.status, run.undo_of, run.triggered_by) == ("COMPLETED", done.run_request_id, "bob")
    assert rig.script.planned[-1] == ("undo", done.run_request_id, ["done"] * 3)
    with pytest.raises(BadInput, match="catalogId"):
        actions.undo(rig.airflow, bob, done, {"catalogId": "other"})


def test_a_run_that_was_undone_is_not_retried(rig):
    failed = stopped_halfway(rig, rig.execute())
    rig.finish(actions.undo(rig.airflow, rig.actor, failed, {}))
    with pytest.raises(Conflict, match="has undone"):
        actions.retry(rig.airflow, rig.actor, failed)


def test_an_undo_that_wrote_nothing_does_not_block_a_retry_and_is_void_after_it(rig):
    failed = stopped_halfway(rig, rig.execute())
    queued = undo(rig, failed)
    in_the_way = refused("BATCH_INVALID_RUN_STATE", actions.retry, rig.airflow, rig.actor, rig.read(failed))
    assert in_the_way == queued.run_request_id
    stopped = actions.stop(rig.airflow, rig.actor, queued)
    assert rig.finish(actions.retry(rig.airflow, rig.actor, rig.read(failed))).status == "COMPLETED"
    with pytest.raises(Conflict, match="undo again"):
        actions.retry(rig.airflow, rig.actor, rig.read(stopped))
    assert rig.finish(undo(rig, failed)).status == "COMPLETED"


def test_an_undo_that_wrote_blocks_a_retry_although_a_later_one_wrote_nothing(rig):
    failed = stopped_halfway(rig, rig.execute())
    first = stopped_halfway(rig, undo(rig, failed))
    actions.stop(rig.airflow, rig.actor, undo(rig, failed))
    in_the_way = refused("BATCH_INVALID_RUN_STATE", actions.retry, rig.airflow, rig.actor, rig.read(failed))
    assert in_the_way == first.run_request_id


def test_of_the_retries_of_a_run_and_its_undo_at_the_same_moment_only_one_goes_on(rig, monkeypatch):
    rig.job({"allowParallelExecution": True})
    failed = stopped_halfway(rig, rig.execute())
    stopped = actions.stop(rig.airflow, rig.actor, undo(rig, failed))
    monkeypatch.setattr(actions, "runnable", lambda *_: actions.retry(rig.airflow, rig.actor, stopped))
    with pytest.raises(Conflict, match="changed meanwhile"):
        actions.retry(rig.airflow, rig.actor, rig.read(failed))
    assert (rig.finish(stopped).status, rig.read(failed).status) == ("COMPLETED", "FAILED")


def test_a_feed_that_cannot_be_undone_says_why_at_once(rig, monkeypatch):
    run = rig.run(stages=[])
    monkeypatch.setattr(type(run.feed), "why_no_undo", "erased data is gone")
    with pytest.raises(Conflict, match="cannot be undone: erased data is gone"):
        actions.undo(rig.airflow, rig.actor, run, {})


def test_one_idempotency_key_gives_one_run(rig):
    rig.job({"allowParallelExecution": True})
    with ThreadPoolExecutor(8) as pool:
        runs = {run.run_request_id for run in pool.map(lambda _: rig.execute("k", lanes=0), range(8))}
    assert len(runs) == len(rig.airflow.queue) == 1
    rig.airflow.drain()
    assert rig.execute("k", lanes=0).status == "COMPLETED"
    assert rig.execute("other", lanes=0).run_request_id not in runs
    with pytest.raises(Conflict, match="other parameters"):
        rig.execute("k", lanes=2)


def undo(rig, run, **given):
    return actions.undo(rig.airflow, rig.actor, rig.read(run), given)


def refused(code, command, *arguments, **more):
    """The id of the run that is in the way."""
    with pytest.raises(Conflict) as caught:
        command(*arguments, **more)
    assert caught.value.code == code
    return caught.value.details["runRequestId"]


def stopped_halfway(rig, started):
    def fail(part, failed):
        if part.start:
            raise BadInput("no")

    rig.script.on_apply = fail
    run = rig.finish(started)
    rig.script.on_apply = lambda part, failed: None
    return run


def test_a_run_is_undone_once_by_any_route_until_its_undo_is_undone(rig):
    done = rig.run()
    preview = rig.finish(undo(rig, done, dryRun=True))
    first = undo(rig, done)
    for _ in ("unfinished", "completed"):
        assert {
            refused("BATCH_ALREADY_UNDONE", undo, rig, done),
            refused("BATCH_ALREADY_UNDONE", undo, rig, done, dryRun=True),
            refused("BATCH_ALREADY_UNDONE", actions.approve, rig.airflow, rig.actor, preview),
        } == {first.run_request_id}
        rig.finish(first)
    redo = rig.finish(undo(rig, first))
    rig.finish(undo(rig, redo))
    assert refused("BATCH_ALREADY_UNDONE", undo, rig, done) == first.run_request_id

    again = rig.run()
    rig.finish(undo(rig, rig.finish(undo(rig, again))))
    assert rig.finish(undo(rig, again)).status == "COMPLETED"


def test_an_undo_that_left_conflicts_can_be_repeated(rig):
    done = rig.run()
    first = rig.finish(undo(rig, done))
    HISTORY().update_one({"runRequestId": first.run_request_id}, {"$set": {"result.conflicts": 1}})
    second = rig.finish(undo(rig, done))
    assert refused("BATCH_ALREADY_UNDONE", undo, rig, done) == second.run_request_id


def test_a_failed_undo_is_retried_or_replaced_but_not_both(rig):
    done = rig.run()
    JOBS.update(rig.actor, ("counting", "counting"), {"status": "INACTIVE"})
    failed = stopped_halfway(rig, undo(rig, done))
    failed = stopped_halfway(rig, actions.retry(rig.airflow, rig.actor, failed))
    assert (failed.status, failed.attempt_number) == ("FAILED", 2)
    second = rig.finish(undo(rig, done))
    in_the_way = refused("BATCH_ALREADY_UNDONE", actions.retry, rig.airflow, rig.actor, rig.read(failed))
    assert in_the_way == second.run_request_id


def test_undos_or_approvals_at_the_same_moment_start_one_run(rig):
    rig.job({"allowParallelExecution": True})
    done, dry = rig.run(), rig.run(dryRun=True)
    with ThreadPoolExecutor(8) as pool:
        for _ in range(4):
            pool.submit(actions.undo, rig.airflow, rig.actor, done, {})
            pool.submit(actions.approve, rig.airflow, rig.actor, dry)
    rig.airflow.drain()
    assert sorted(how[0] for how in rig.script.planned[2:]) == ["confirm", "undo"]


def test_of_a_retry_and_an_undo_at_the_same_moment_only_one_goes_on(rig, monkeypatch):
    rig.job({"allowParallelExecution": True})
    seen = stopped_halfway(rig, rig.execute())
    actions.retry(rig.airflow, rig.actor, seen)
    with pytest.raises(Conflict, match="changed meanwhile"):
        actions.undo(rig.airflow, rig.actor, seen, {})
    assert (rig.finish(seen).status, rig.script.planned) == ("COMPLETED", ["plan"])
    assert rig.finish(undo(rig, seen)).status == "COMPLETED"

    seen = stopped_halfway(rig, rig.execute())
    monkeypatch.setattr(actions, "runnable", lambda *_: undo(rig, seen))
    with pytest.raises(Conflict, match="changed meanwhile"):
        actions.retry(rig.airflow, rig.actor, seen)


def test_the_preview_of_an_undo_is_void_once_its_run_is_retried(rig):
    failed = stopped_halfway(rig, rig.execute())
    preview = rig.finish(undo(rig, failed, dryRun=True))
    rig.finish(actions.retry(rig.airflow, rig.actor, failed))
    with pytest.raises(Conflict, match="preview again"):
        actions.approve(rig.airflow, rig.actor, preview)
