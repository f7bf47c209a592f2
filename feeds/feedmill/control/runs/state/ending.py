"""End an attempt: report what was applied, then complete, fail, stop, hold or retry the run."""

import logging
import uuid
from collections.abc import Sequence

from pydantic_core import to_json, to_jsonable_python
from pymongo.errors import ConnectionFailure
from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from feedmill.control.definitions import parameters
from feedmill.control.runs.state import circuit_breaker, journal, lease, slices, transitions
from feedmill.control.runs.state.record import HISTORY, Ending, RunState
from feedmill.control.storage import now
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


def settle(state: RunState, owner: str | None = None) -> RunState | None:
    """End the attempt if no slice is in flight and there is no more to do. Safe to call at any time."""
    owner = owner or uuid.uuid4().hex
    # The lease keeps two reports from being written at once.
    if not (mine := transitions.take_lease(state, owner)):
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

    journal.append(state, parts)
    values = lease.RELEASED | (slices.tally(parts, state.chunk_size) if state.planned else {})
    if ending and ending.transient and not ending.last and _may_retry(state):
        return transitions.retry_later(state, ending, values)
    if state.planned:
        try:
            reported, fault = _report(state, parts)
        except Exception as error:
            reported, fault = {}, ending_for(error)
        if not ending and fault and fault.transient and _may_retry(state):
            return transitions.retry_later(state, fault, values)
        values, ending = values | reported, ending or fault
        if ending and fault and fault.transient and not reported and ending.at > now(-REPORT_SECONDS):
            transitions.postpone_end(state, ending)
            return None
    return transitions.hold(state, values) if held and not ending else transitions.end(state, ending, values)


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


def _may_retry(state: RunState) -> bool:
    """Also counts the failed attempt against the job's circuit breaker."""
    retries = state.attempt_number - state.first_attempt
    return not circuit_breaker.record_failure(state) and retries < state.retry_policy.max_retries
