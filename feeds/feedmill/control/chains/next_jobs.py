"""Decide which jobs a completed run starts. It is told of each run at least once, through the outbox."""

import logging
from collections.abc import Iterator, Sequence

from feedmill.control.chains import assets
from feedmill.control.definitions.batches import Job, find_jobs
from feedmill.control.outbox import Event
from feedmill.control.runs.commands.start import run_id_of
from feedmill.control.runs.state import chain_starts
from feedmill.control.runs.state.chain_starts import ChainStart
from feedmill.control.runs.state.linked_runs import REAL_RUNS
from feedmill.control.runs.state.record import HISTORY, ChainReason, RunState, StartedBy, find
from feedmill.control.storage import order

log = logging.getLogger(__name__)


def _has_unannounced_work(run: RunState) -> bool:
    """Whether this job, or one before it, has done work since this job last started the jobs after it."""
    until_now = run.job_identity | REAL_RUNS | {"startTime": {"$lte": run.start_time}}
    carried_on = {"status": "COMPLETED", "moreToCome": {"$ne": True}, "source.waiting": {"$not": {"$gt": 0}}}
    others = {"runRequestId": {"$ne": run.run_request_id}}
    last = HISTORY().find_one(until_now | carried_on | others, ["startTime"], sort=order("-startTime"))
    since = {"startTime": {"$gt": last["startTime"], "$lte": run.start_time}} if last else {}
    work = [{"startedBy.reason": "work"}, {"status": "COMPLETED", "source.waiting": {"$gt": 0}}]
    return HISTORY().find_one(until_now | since | {"$or": work}, ["_id"]) is not None


def reason_after(run: RunState) -> ChainReason | None:
    """What a completed run tells the jobs after it. None if they must wait for a later run."""
    if run.undo_of or (run.started_by and run.started_by.reason == "undo"):
        return "undo"
    # Prices may name the SKUs of a catalog file that has yet to be imported.
    if run.more_to_come or (run.source and run.source.waiting):
        return None
    if not (run.result or {}).get("noNewFile"):
        return "work"
    passes_on = run.started_by and run.started_by.reason == "work"
    return "work" if passes_on or _has_unannounced_work(run) else "look"


def _has_work_to_do(job: Job, reason: ChainReason) -> bool:
    if reason == "look":
        return bool(job.job_params.get("fetchFrom"))
    # After an undo, what was published is out of date. An import might only write the same again.
    return reason != "undo" or job.exports


def _can_be_skipped(job: Job) -> bool:
    """The chain goes on past a job with nothing to do, unless that job is off, has failed or is held."""
    last = HISTORY().find_one(job.identity | REAL_RUNS, ["status"], sort=order("-startTime"))
    return job.status == "ACTIVE" and (not last or last["status"] not in ("FAILED", "AWAITING_APPROVAL"))


def _next_jobs(run: RunState, after: str, reason: ChainReason) -> Iterator[Job]:
    linked = {"chain.after": after, "chain.since": {"$lte": run.end_time}}
    for job in find_jobs({"instanceId": run.instance_id} | linked):
        if _has_work_to_do(job, reason):
            yield job
        elif _can_be_skipped(job):
            yield from _next_jobs(run, job.path, reason)


def _add_starts(run: RunState, reason: ChainReason) -> None:
    for job in _next_jobs(run, f"{run.batch_id}/{run.job_id}", reason):
        # An export shows the data as it is now, so it must not pass for that of a backfill's day.
        dated = not (run.backfilled and job.exports)
        start = ChainStart(
            id=run_id_of(f"after {run.run_request_id}", job.path),
            **job.identity,
            started_by=StartedBy(
                reason=reason, **run.model_dump(include={"run_request_id", "batch_id", "job_id"})
            ),
            **run.model_dump(include={"logical_date", "timezone", "backfilled"} if dated else set()),
        )
        chain_starts.add(start)


def _carry_on(run: RunState) -> None:
    if reason := reason_after(run):
        _add_starts(run, reason)
    assets.note_updates(run, job_has_worked=reason == "work")


def carry_on(completions: Sequence[Event]) -> list[str]:
    """Returns the ids of the events that are dealt with. A fault in one chain holds up no other."""
    done = []
    for event in completions:
        try:
            run = find({"runRequestId": event.data["runRequestId"], "status": "COMPLETED", "dryRun": False})
            if run:
                _carry_on(run)
            done.append(event.id)
        except Exception:
            log.exception("Could not carry on the chain after event %s", event.id)
    return done
