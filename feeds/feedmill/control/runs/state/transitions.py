"""Every change to a stored run, by name.

Each is one compare-and-set, which also adds its events to the run's outbox. It returns the changed run, or
None if the run no longer meets the condition. With `journal=False`, a write is durable only once a later
journalled one is.
"""

from datetime import datetime
from typing import Literal

from pymongo import ReturnDocument

from feedmill.control.outbox import push_events
from feedmill.control.runs.state import circuit_breaker, end_events, lease
from feedmill.control.runs.state.record import HISTORY, Approval, Ending, RunState, Status
from feedmill.control.storage import lifetimes, now, retention
from feedmill.control.transfers.remote import Fetched
from feedmill.stores.mongo.connection import Document

# How often the reconciler asks Airflow about a run in progress.
CHECK_SECONDS = 10
NOT_HALTED: Document = {"ending": None}
# A halt for a transient fault does not count here, since the run may still go on.
NOT_HALTED_FOR_GOOD: Document = {"ending.transient": {"$ne": False}}


def _update(where: Document, update: Document, journal: bool) -> RunState | None:
    found = HISTORY(journal=journal).find_one_and_update(where, update, return_document=ReturnDocument.AFTER)
    return RunState.model_validate(found) if found else None


def _change(where: Document, values: Document, *events: Document, journal: bool = True) -> RunState | None:
    return _update(where, {"$set": values | {"updatedAt": now()}} | push_events(*events), journal)


def _cleared(*fields: str) -> Document:
    return dict.fromkeys(fields)


def _next_launch(state: RunState, delay: float = 0) -> Document:
    """The values that hand a run to a new DAG run."""
    launch = state.launch + 1
    values = {"status": "PENDING", "launch": launch, "dagRunId": f"{state.run_request_id}__{launch}"}
    times = {"wakeAt": now(delay), "deadline": now(delay + state.max_runtime)}
    return values | times | _cleared("ending", "waiting", "partitionFolder")


def _idle_seconds(state: RunState, until: datetime) -> float:
    return state.idle_seconds + ((until - state.idle_since).total_seconds() if state.idle_since else 0)


# Before a task starts


def queue(state: RunState, waiting_for: Literal["turn", "quota"]) -> RunState | None:
    """Keep a run from Airflow, unless another server has admitted it. The wait is no part of maxRuntime."""
    where = state.this_launch(state.status) | NOT_HALTED | {"turn": None}
    return _change(where, {"waiting": waiting_for} | _cleared("deadline", "wakeAt"), journal=False)


def take_turn(state: RunState) -> RunState | None:
    """Raises DuplicateKeyError if another run has the turn for one of its stores."""
    turn = state.stores if state.second_store else state.store
    return _change(state.this_launch(), {"turn": turn}, journal=False)


def leave_queue(state: RunState) -> RunState | None:
    values = {"waiting": None, "deadline": now(state.max_runtime), "wakeAt": now(min(state.max_runtime, 3))}
    return _change(state.this_launch() | NOT_HALTED, values, journal=False)


def mark_triggered(state: RunState) -> RunState | None:
    return _change(state.this_launch("INITIATED"), {"status": "PENDING"}, journal=False)


# Planning and applying


def begin(state: RunState, owner: str) -> RunState | None:
    """Mark the run as RUNNING and take its lease. None while an earlier planner still has the lease."""
    values, events = lease.taken_by(owner), []
    if state.status != "RUNNING":
        values |= {"status": "RUNNING", "begun": True, "deadline": now(state.max_runtime)}
        values |= _cleared("waiting", "nextRetryAt", "errorCode", "errorMessage")
        values["wakeAt"] = now(min(state.max_runtime, CHECK_SECONDS))
        if state.next_retry_at:
            events = [state.event("batch.execution.retry_started", attemptNumber=state.attempt_number)]
        elif not state.begun:
            events = [state.event("batch.execution.started", status="RUNNING")]
    return _change(state.this_launch() | lease.free_for(owner), values, *events, journal=False)


def take_lease(state: RunState, owner: str) -> RunState | None:
    return _change(state.this_launch() | lease.free_for(owner), lease.taken_by(owner), journal=False)


def mark_old_file_deleted(state: RunState) -> RunState | None:
    return _change(state.this_launch(), {"replacesFile": False})


def attach_fetched_file(state: RunState, file: Fetched, name: str, as_of: datetime | None) -> RunState | None:
    return _change(state.this_launch(), {"source": file.model_dump(), "fileName": name, "asOf": as_of})


def inherit_fetched_file(state: RunState, file: Fetched) -> RunState | None:
    """Record the file that the approved dry run fetched. No run for a further file follows this one."""
    return _change(state.this_launch(), {"source": file.model_dump() | {"waiting": 0}})


def requeue(state: RunState) -> RunState | None:
    """Give up this DAG run, whose task could not get the turn, and wait for the turn without a worker."""
    values = {"waiting": "turn", "queuedIn": state.dag_run_id} | _cleared("deadline", "wakeAt")
    return _change(state.this_launch() | NOT_HALTED | {"turn": None}, _next_launch(state) | values)


def begin_recheck(state: RunState) -> RunState | None:
    return _change(state.this_launch() | NOT_HALTED, {"rechecking": True})


def mark_partitioned(state: RunState, folder: str, lanes: int) -> RunState | None:
    return _change(state.this_launch(), {"partitionFolder": folder, "lanes": lanes})


def mark_planned(state: RunState, plan: Document) -> RunState | None:
    """`plan` has the chunk counts, and for a new plan its lanes and holds."""
    done = {"planned": True, "rechecking": False, "reopen": False, "partitionFolder": None}
    return _change(state.this_launch(), plan | done)


def add_progress(state: RunState, chunks: dict[str, int]) -> RunState | None:
    return _update(state.this_launch(), {"$inc": chunks, "$set": {"updatedAt": now()}}, journal=False)


# Jobs on an outside engine


def reset_outside_job(state: RunState) -> RunState | None:
    """Forget what the job of the previous attempt reported."""
    counts = dict.fromkeys(("totalChunks", "processedChunks", "failedChunks", "progress"), 0)
    return _change(state.this_launch(), counts | _cleared("result", "externalId"))


def set_external_id(state: RunState, job: str) -> RunState | None:
    return _change(state.this_launch(), {"externalId": job}, journal=False)


def mark_running(state: RunState) -> RunState | None:
    started = state.event("batch.execution.started", status="RUNNING")
    return _change(state.this_launch("INITIATED", "PENDING"), {"status": "RUNNING"}, started)


def set_progress(state: RunState, counts: Document) -> RunState | None:
    """Reports may arrive out of order, so one that would lower a count is dropped."""
    return _change(state.this_launch() | {name: {"$lte": count} for name, count in counts.items()}, counts)


# The reconciler


def wake_soon(state: RunState) -> RunState | None:
    return _change(state.this_launch(), {"wakeAt": now(1)}, journal=False)


def wake_at_deadline(state: RunState) -> RunState | None:
    return _change(state.this_launch() | NOT_HALTED, {"wakeAt": state.deadline}, journal=False)


def extend_deadline(state: RunState, deadline: datetime) -> RunState | None:
    return _change(state.this_launch() | NOT_HALTED, {"deadline": deadline, "wakeAt": now()})


def recover(state: RunState) -> RunState | None:
    """Go on in a new DAG run, at once and as the same attempt."""
    values = _next_launch(state) | {"recoveries": state.recoveries + 1}
    return _change(state.this_launch() | NOT_HALTED, values)


# The end of an attempt. `report` has what is stored with it, such as the chunk counts and the result.


def halt(state: RunState, ending: Ending, report: Document | None = None) -> RunState | None:
    """Tell the lanes to take no more slices. The first reason stands, unless it would lead to a retry."""
    overruled = [NOT_HALTED] if ending.transient else [NOT_HALTED, {"ending.transient": True}]
    values = {"ending": ending.model_dump(), "wakeAt": now(1)} | (report or {})
    return _change(state.this_launch() | {"$or": overruled}, values)


def postpone_end(state: RunState, ending: Ending) -> RunState | None:
    """Wait for a store that the report needs. The retry policy is not asked again."""
    values = {"ending": ending.model_dump() | {"last": True}, "wakeAt": now(1)}
    return _change(state.this_launch() | NOT_HALTED_FOR_GOOD, values)


def retry_later(state: RunState, ending: Ending, report: Document) -> RunState | None:
    """Give up the turn, and schedule the next attempt by the retry policy."""
    attempt = state.attempt_number + 1
    delay = state.retry_policy.delay(attempt - state.first_attempt)
    values = {"attemptNumber": attempt, "recoveries": 0, "nextRetryAt": now(delay), "turn": None}
    values |= {"errorCode": ending.code, "errorMessage": ending.message}
    return _change(
        state.this_launch() | NOT_HALTED_FOR_GOOD,
        report | _next_launch(state, delay) | values,
        *end_events.retry_failed(state, ending),
        state.event("batch.execution.retry_requested", attemptNumber=attempt, retryDelay=delay),
    )


def hold(state: RunState, report: Document) -> RunState | None:
    """Give up the job's lock and the turn, and wait for approval."""
    expiry = now(lifetimes().approval_hours * 3600)
    values = {"status": "AWAITING_APPROVAL", "heldIn": state.dag_run_id, "idleSince": now()}
    values |= {"holdExpiresAt": expiry, "wakeAt": expiry} | _cleared("lock", "turn", "deadline")
    return _change(state.this_launch() | NOT_HALTED_FOR_GOOD, report | values, end_events.held(state, expiry))


def end(
    state: RunState, ending: Ending | None, report: Document, *first: Document, where: Document | None = None
) -> RunState | None:
    """The only way into COMPLETED, FAILED and STOPPED. `first` are events to send before those of the end."""
    status: Status = ending.status if ending else "COMPLETED"
    moment = now()
    idle = _idle_seconds(state, moment)
    values = report | {
        "status": status,
        "endTime": moment,
        "duration": round((moment - state.start_time).total_seconds() - idle, 3),
        "idleSeconds": idle,
        "idleSince": moment,
        "ttl": moment + retention(),
        "errorCode": ending and ending.code,
        "errorMessage": ending and ending.message,
        **_cleared("lock", "turn", "waiting", "wakeAt", "deadline", "ending", "nextRetryAt", "holdExpiresAt"),
        **({} if ending else {"progress": 100}),
        # A stop may have come too late.
        **({} if status == "STOPPED" else {"stoppedBy": None}),
    }
    after = RunState.model_validate(state.model_dump() | values)
    # A held run must still be held, and an active one still active.
    launch = state.this_launch(state.status) if state.status == "AWAITING_APPROVAL" else state.this_launch()
    ended = _change(launch | (where or {}), values, *first, *end_events.ended(after, ending))
    if ended and not ending:
        circuit_breaker.reset(state)
    return ended


# A person's decision


def dismiss(held: RunState, approval: Approval, message: str) -> RunState | None:
    """End a run that waits for approval. Its result already says what was applied."""
    message += "; the rest was not written" if held.processed_chunks else "; nothing was written"
    values: Document = {"approval": approval.model_dump(), "stoppedBy": approval.by or "feedmill"}
    if approval.decision == "REJECTED":
        values["rejectedBy"] = approval.by
    decided = held.event(f"batch.execution.{approval.decision.lower()}", rejectedBy=approval.by)
    ending = Ending(status="STOPPED", code=f"BATCH_APPROVAL_{approval.decision}", message=message)
    return end(held, ending, values, decided)


def relaunch(state: RunState, changes: Document, event: Document) -> RunState | None:
    """Restart an ended or held run. Raises DuplicateKeyError if another run has the job's lock."""
    values = _next_launch(state) | {"recoveries": 0, "begun": False, "progress": 0}
    values |= {"lock": None if state.parallel else state.job_key, "idleSeconds": _idle_seconds(state, now())}
    values |= _cleared("idleSince", "endTime", "duration", "ttl", "holdExpiresAt")
    values |= _cleared("result", "stoppedBy", "errorCode", "errorMessage")
    return _change(state.this_launch(state.status), values | changes, event)


def reject_dry_run(state: RunState, rejection: Approval) -> RunState | None:
    where = state.this_launch("COMPLETED") | {"approval": None}
    values = {"approval": rejection.model_dump(), "rejectedBy": rejection.by}
    return _change(where, values, state.event("batch.execution.rejected", rejectedBy=rejection.by))


def block_concurrent_retry(state: RunState) -> RunState | None:
    """Make a retry that has already read this run fail its compare-and-set. None if that retry came first."""
    return _change(state.this_launch(state.status), {"launch": state.launch + 1})
