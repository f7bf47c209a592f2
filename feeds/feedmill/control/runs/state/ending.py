"""End an attempt: report what was applied, then complete, fail, stop, hold or retry the run."""

import logging
import uuid
from collections.abc import Sequence

from pydantic_core import to_json, to_jsonable_python
from pymongo import ReturnDocument
from pymongo.errors import ConnectionFailure
from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from feedmill.control.definitions import parameters
from feedmill.control.definitions.batches import JOBS
from feedmill.control.runs.state import lease, slices
from feedmill.control.runs.state.record import HISTORY, Ending, RunState, Status, change
from feedmill.control.storage import lifetimes, now, retention
from feedmill.control.transfers import remote
from feedmill.engine.feed import Slice
from feedmill.model.errors import FeedmillError, ThresholdExceeded, Transient
from feedmill.stores.files import files
from feedmill.stores.mongo.connection import Document

log = logging.getLogger(__name__)

# What a store that is down or full raises, where nothing has translated it.
OUTAGES = (Transient, ConnectionFailure, OperationalError, InterfaceError, PoolTimeout, OSError)
# How long slices in flight may take to settle before their tasks are killed.
GRACE_SECONDS = 10.0
# How long a run that has no retry left waits for a store, to be able to say what it has applied.
REPORT_SECONDS = 60.0


def ending_for(error: Exception) -> Ending:
    if isinstance(error, FeedmillError):
        return Ending(code=error.code, message=error.message, transient=isinstance(error, Transient))
    if isinstance(error, MemoryError):
        message = "The worker ran out of memory. Split the file, or give the workers more memory"
        return Ending(code="BATCH_OUT_OF_MEMORY", message=message)
    log.error("A run met an unexpected error", exc_info=error)
    # Only its kind is shown to the tenant: its text may hold addresses or other tenants' data.
    kind = getattr(error, "strerror", None) or type(error).__name__
    if isinstance(error, OUTAGES):
        return Ending(code=Transient.code, message=f"A store is not available ({kind})", transient=True)
    return Ending(code=FeedmillError.code, message=f"Unexpected error ({kind}); Airflow's task log has more")


def over_threshold(state: RunState, failed: Sequence[Slice]) -> Ending | None:
    records = sum(part.stop - part.start for part in failed)
    tolerated = 0 if state.toleration_policy == "STRICT" else state.tolerated
    if records <= tolerated:
        return None
    message = f"Chunks with {records:,} records failed, and at most {tolerated:,} may: {failed[0].error}"
    return Ending(code=ThresholdExceeded.code, message=message)


def halt(state: RunState, ending: Ending, values: Document | None = None) -> RunState | None:
    """Tell the lanes to take no more slices. The first reason stands, unless it would lead to a retry."""
    overruled: list[Document] = [{"ending": None}] + (
        [] if ending.transient else [{"ending.transient": True}]
    )
    return change(
        state.this_launch() | {"$or": overruled},
        {"ending": ending.model_dump(), "wakeAt": now(1)} | (values or {}),
    )


def settle(state: RunState, owner: str | None = None) -> RunState | None:
    """End the attempt if no slice is in flight and there is no more to do. Safe to call at any time."""
    owner = owner or uuid.uuid4().hex
    # The lease keeps two reports from being written at once.
    if not (
        mine := change(state.this_launch() | lease.free_for(owner), lease.taken_by(owner), journal=False)
    ):
        return None
    where = {"runRequestId": state.run_request_id}
    with lease.kept(HISTORY, where, owner):
        ended = conclude(mine)
    if not ended:
        lease.release(HISTORY, where, owner)
    return ended


def conclude(state: RunState) -> RunState | None:
    """As `settle`, for a caller who holds the run's lease."""
    stored = slices.every(state.run_request_id) if state.planned else []
    parts = slices.parts_of(stored)
    ending = state.ending or over_threshold(state, [part for part in parts if part.state == "failed"])
    held = state.must_wait and not state.rechecking and not ending
    unfinished = not state.planned or state.rechecking or any(part.state in slices.OPEN for part in parts)
    if any(one.holder for one in stored) or (unfinished and not (ending or held)):
        return None

    values = lease.RELEASED | (slices.tally(parts, state.chunk_size) if state.planned else {})
    if ending and ending.transient and not ending.last and _may_retry(state):
        return _retry(state, ending, values)
    if state.planned:
        try:
            reported, fault = _report(state, parts)
        except Exception as error:
            reported, fault = {}, ending_for(error)
        if not ending and fault and fault.transient and _may_retry(state):
            return _retry(state, fault, values)
        values, ending = values | reported, ending or fault
        if ending and fault and fault.transient and not reported and ending.at > now(-REPORT_SECONDS):
            waiting = {"ending": ending.model_dump() | {"last": True}, "wakeAt": now(1)}
            change(_unless_halted(state), waiting)
            return None
    return _hold(state, values) if held and not ending else end(state, ending, values)


def _report(state: RunState, parts: Sequence[Slice]) -> tuple[Document, Ending | None]:
    run = state.run
    report = remote.report(state.feed, run, parts, state.job_config)
    result = to_jsonable_python(report.result) | slices.tally(parts, state.chunk_size)
    if unused := parameters.without_effect(state.feed, state.job_config):
        result["warnings"] = [*result.get("warnings", ()), *unused]
    # A store that fails during a write does not say how far it got.
    unconfirmed = sum(part.stop - part.start for part in parts if part.state == "started")
    if unconfirmed and state.feed.direction != "export":
        result["unconfirmedRecords"] = unconfirmed
    failure: Exception | None = report.failure
    outputs = list(report.files.values())
    try:
        files().write(key := run.key(f"{state.feed.name}_result.json"), to_json(result, indent=2))
        outputs.insert(0, key)
    except OUTAGES as error:  # The counts stand without their file.
        failure = failure or error
    values = {"result": result, "links": report.files, "outputs": outputs}
    return values, ending_for(failure) if failure else None


def _job(state: RunState) -> Document:
    return JOBS.where(state.instance_id, (state.batch_id, state.job_id))


def _may_retry(state: RunState) -> bool:
    """Counts the failed attempt against the job's circuit breaker, if it has one."""
    policy = state.retry_policy
    if policy.retry_strategy == "circuitBreaker":
        job = JOBS.table().find_one_and_update(
            _job(state), {"$inc": {"circuit.failures": 1}}, return_document=ReturnDocument.AFTER
        )
        if job and job["circuit"]["failures"] >= policy.failure_threshold:
            JOBS.table().update_one(_job(state), {"$set": {"circuit.openUntil": now(policy.cool_down)}})
            return False
    return state.attempt_number - state.first_attempt < policy.max_retries


def _retry_failed(state: RunState, ending: Ending) -> list[Document]:
    failed = state.event(
        "batch.execution.retry_failed", attemptNumber=state.attempt_number, error=ending.message
    )
    return [failed] if state.attempt_number > 1 else []


def _unless_halted(state: RunState) -> Document:
    return state.this_launch() | {"ending.transient": {"$ne": False}}


def _retry(state: RunState, ending: Ending, values: Document) -> RunState | None:
    attempt = state.attempt_number + 1
    delay = state.retry_policy.delay(attempt - state.first_attempt)
    waiting = {"attemptNumber": attempt, "recoveries": 0, "nextRetryAt": now(delay), "turn": None}
    return change(
        _unless_halted(state),
        values
        | state.next_launch(delay)
        | waiting
        | {"errorCode": ending.code, "errorMessage": ending.message},
        *_retry_failed(state, ending),
        state.event("batch.execution.retry_requested", attemptNumber=attempt, retryDelay=delay),
    )


def _reasons(holds: Sequence[Document]) -> list[Document]:
    """Holds without their examples, which are row data and so stay out of events."""
    return [{"reason": hold.get("reason"), "message": hold.get("message")} for hold in holds]


def _hold(state: RunState, values: Document) -> RunState | None:
    expiry = now(lifetimes().approval_hours * 3600)
    waiting = {"status": "AWAITING_APPROVAL", "heldIn": state.dag_run_id, "idleSince": now()}
    waiting |= dict.fromkeys(("lock", "turn", "deadline"))
    reasons = _reasons(state.holds)
    return change(
        _unless_halted(state),
        values | waiting | {"holdExpiresAt": expiry, "wakeAt": expiry},
        state.event(
            "batch.execution.awaiting_approval", status="AWAITING_APPROVAL", holds=reasons, expiresAt=expiry
        ),
    )


def end(
    state: RunState, ending: Ending | None, values: Document, *events: Document, where: Document | None = None
) -> RunState | None:
    """The one way into COMPLETED, FAILED and STOPPED. None if the run has ended or moved on meanwhile."""
    status: Status = ending.status if ending else "COMPLETED"
    moment = now()
    idle = state.idle_seconds + ((moment - state.idle_since).total_seconds() if state.idle_since else 0)
    values = values | {
        "status": status,
        "endTime": moment,
        "duration": round((moment - state.start_time).total_seconds() - idle, 3),
        "idleSeconds": idle,
        "idleSince": moment,
        "ttl": moment + retention(),
        "errorCode": ending and ending.code,
        "errorMessage": ending and ending.message,
        **dict.fromkeys(("lock", "turn", "waiting", "wakeAt", "deadline")),
        **dict.fromkeys(("ending", "nextRetryAt", "holdExpiresAt")),
        **({} if ending else {"progress": 100}),
        # A stop may have come too late.
        **({} if status == "STOPPED" else {"stoppedBy": None}),
    }
    after = RunState.model_validate(state.model_dump() | values)
    # An approval may have overtaken the end of a held run, and a hold the end of an active one.
    launch = (
        state.this_launch("AWAITING_APPROVAL") if state.status == "AWAITING_APPROVAL" else state.this_launch()
    )
    ended = change(launch | (where or {}), values, *events, *_announce(after, ending))
    if ended and not ending and state.retry_policy.retry_strategy == "circuitBreaker":
        JOBS.table().update_one(_job(state), {"$unset": {"circuit": ""}})
    return ended


def _announce(state: RunState, ending: Ending | None) -> list[Document]:
    result = dict(state.result or {})
    if result.get("holds") and not state.target:
        result["holds"] = _reasons(result["holds"])
    if not ending:
        # Events name files, and never carry a signed link.
        urls = {name: files().url(key) for name, key in state.links.items()}
        listed = {"outputFiles": [files().url(key) for key in state.outputs]} if state.outputs else {}
        done = {"status": state.status, "result": result | urls | listed, "duration": state.duration}
        return [state.event("batch.execution.completed", **done)]
    if ending.status == "STOPPED":
        return [state.event("batch.execution.stopped", status=state.status, stoppedBy=state.stopped_by)]
    events = _retry_failed(state, ending)
    if ending.code == ThresholdExceeded.code:
        counts = {"recordsFailed": result.get("failedRecords"), "threshold": state.error_threshold}
        events.append(state.event("batch.execution.threshold_exceeded", **counts))
    if ending.transient:
        counts = {"attemptNumber": state.attempt_number, "maxRetries": state.retry_policy.max_retries}
        events.append(state.event("batch.execution.max_retries_exhausted", **counts))
    failed = {"status": state.status, "errorMessage": ending.message, "errorCode": ending.code}
    return [*events, state.event("batch.execution.failed", **failed)]
