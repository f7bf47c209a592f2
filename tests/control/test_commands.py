from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from feedmill.control.actor import Actor
from feedmill.control.jobs.batches import JOBS
from feedmill.control.runs import commands
from feedmill.control.runs.start import draft, start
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
    with pytest.raises(Conflict, match="unfinished run"):
        commands.approve(rig.airflow, bob, held)
    rig.finish(other)
    run = rig.finish(commands.approve(rig.airflow, bob, held, "as agreed"))
    assert (run.status, run.approved_by, run.approval.comment) == ("COMPLETED", "bob", "as agreed")
    assert (rig.script.planned[-1], len(rig.script.applied)) == (("confirm", held.run_request_id), 3)
    assert rig.story(run) == ["initiated", "started", "awaiting_approval", "approved", "started", "completed"]
    with pytest.raises(Conflict):
        commands.reject(bob, held)


@pytest.mark.parametrize("decision", ["REJECTED", "EXPIRED"])
def test_a_plan_that_was_not_approved_cannot_be_applied_by_any_route(rig, bob, decision):
    held = rig.run(hold=True)
    run = commands.reject(bob, held) if decision == "REJECTED" else rig.wake(held)
    assert (run.status, run.error_code) == ("STOPPED", f"BATCH_APPROVAL_{decision}")
    assert run.rejected_by == ("bob" if decision == "REJECTED" else None)
    assert rig.story(run)[-2:] == [decision.lower(), "stopped"]
    for command, seen in ((commands.retry, run), (commands.approve, run), (commands.approve, held)):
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
    assert rig.read(held).status == "AWAITING_APPROVAL"
    assert tick("daily", 8).status == "COMPLETED"
    assert rig.read(held).error_code == "BATCH_APPROVAL_SUPERSEDED"


def test_a_dry_run_is_never_held_and_is_approved_once_as_a_new_run(rig, bob):
    dry = rig.run(dryRun=True, hold=True)
    assert (dry.status, len(dry.holds)) == ("COMPLETED", 1)
    run = rig.finish(commands.approve(rig.airflow, bob, dry))
    assert (run.status, run.dry_run, run.approval_of) == ("COMPLETED", False, dry.run_request_id)
    assert (rig.script.planned[-1], len(rig.script.applied)) == (("confirm", dry.run_request_id), 3)
    with pytest.raises(Conflict, match="approved already"):
        commands.approve(rig.airflow, bob, dry)
    with pytest.raises(Conflict, match="nothing to undo"):
        commands.undo(rig.airflow, bob, dry, {})


def test_an_undo_is_not_held_and_works_after_its_job_is_switched_off(rig, bob):
    done = rig.finish(commands.approve(rig.airflow, bob, rig.run(hold=True)))
    JOBS.update(bob, ("counting", "counting"), {"status": "INACTIVE"})
    undo = rig.finish(commands.undo(rig.airflow, bob, done, {}))
    assert (undo.status, undo.undo_of, undo.triggered_by) == ("COMPLETED", done.run_request_id, "bob")
    assert rig.script.planned[-1] == ("undo", done.run_request_id, ["done"] * 3)
    with pytest.raises(BadInput, match="catalogId"):
        commands.undo(rig.airflow, bob, done, {"catalogId": "other"})


def test_a_run_that_was_undone_is_not_retried(rig):
    def fail(part, failed):
        if part.start and len(rig.script.planned) == 1:
            raise BadInput("no")

    rig.script.on_apply = fail
    failed = rig.run()
    rig.finish(commands.undo(rig.airflow, rig.actor, failed, {}))
    with pytest.raises(Conflict, match="has undone"):
        commands.retry(rig.airflow, rig.actor, failed)


def test_a_feed_that_cannot_be_undone_says_why_at_once(rig, monkeypatch):
    run = rig.run(stages=[])
    monkeypatch.setattr(type(run.feed), "why_no_undo", "erased data is gone")
    with pytest.raises(Conflict, match="cannot be undone: erased data is gone"):
        commands.undo(rig.airflow, rig.actor, run, {})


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
