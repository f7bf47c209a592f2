"""What a person can do to a run: stop, retry, approve, reject and undo."""

import time
from contextlib import suppress
from zoneinfo import ZoneInfo

from pymongo.errors import DuplicateKeyError

from feedmill.control.actor import Actor
from feedmill.control.definitions.api_keys import same_person
from feedmill.control.definitions.parameters import needs_second_person
from feedmill.control.orchestrator import Orchestrator
from feedmill.control.runs.commands.queue import dispatch
from feedmill.control.runs.commands.rejection import reject_dry_run, reject_dry_runs_of, rejection_meanwhile
from feedmill.control.runs.commands.start import already_running, draft, new_run, run_id_of, runnable, start
from feedmill.control.runs.state import journal, slices, transitions
from feedmill.control.runs.state.ending import GRACE_SECONDS, settle
from feedmill.control.runs.state.linked_runs import applying_runs, standing_undos, undos_of
from feedmill.control.runs.state.record import ENDED, Approval, Ending, RunState, Terms, find, get_run
from feedmill.control.storage import now
from feedmill.model.errors import BadInput, Conflict, Forbidden
from feedmill.stores.mongo.connection import Document


def _reread(state: RunState) -> RunState:
    return get_run(state.instance_id, state.run_request_id)


def _cannot(verb: str, state: RunState, needs: str) -> Conflict:
    return Conflict(
        f"This run is {state.status}, and only {needs} can be {verb}", code="BATCH_INVALID_RUN_STATE"
    )


def _changed() -> Conflict:
    return Conflict("The run has changed meanwhile; read it again", code="BATCH_INVALID_RUN_STATE")


def _conflict_with(other: RunState, did: str, code: str) -> Conflict:
    return Conflict(
        f"Run {other.run_request_id} {did}", code=code, details={"runRequestId": other.run_request_id}
    )


def abort(state: RunState, ending: Ending, values: Document | None = None) -> RunState | None:
    """End an active run now if no slice is in flight. Otherwise its last lane will."""
    if not (halted := transitions.halt(state, ending, values)):
        return None
    # A run that is still planning has written nothing, so it can end without waiting for lanes.
    at_once = not halted.planned and not ending.transient
    if at_once and (ended := transitions.end(halted, ending, {}, where={"planned": False})):
        return ended
    return settle(halted)


def _stopped(by: str) -> Ending:
    return Ending(status="STOPPED", code="BATCH_STOPPED", message=f"Stopped by {by}")


def stop_from_airflow(dag: str, dag_run_id: str) -> None:
    """Airflow has a transaction open, so the report is left to the last lane or the reconciler."""
    if state := find({"runRequestId": run_id_of(dag, dag_run_id), "dagRunId": dag_run_id}):
        transitions.halt(state, _stopped("an Airflow operator"), {"stoppedBy": "airflow"})


def stop(orchestrator: Orchestrator, actor: Actor, state: RunState) -> RunState:
    """Waits for the slices in flight, so that the reply says what was applied."""
    actor.require(state.feed.privilege)
    if state.status in ENDED:
        raise _cannot("stopped", state, "an unfinished run")
    limit = time.monotonic() + GRACE_SECONDS
    # It may move on meanwhile, to a retry or a hold.
    while state.status not in ENDED and time.monotonic() < limit:
        if state.status == "AWAITING_APPROVAL":
            _reject_held(state, Approval(decision="REJECTED", by=actor.name, at=now()), "Stopped")
        elif state.ending and not state.ending.transient:
            time.sleep(0.1)
        elif abort(state, _stopped(actor.name), {"stoppedBy": actor.name}):
            with suppress(Exception):  # Its tasks find the run ended anyway.
                orchestrator.cancel(str(state.dag_id), str(state.dag_run_id))
        state = _reread(state)
    return state


def _relaunch(state: RunState, values: Document, event: Document) -> RunState:
    try:
        relaunched = transitions.relaunch(state, values, event)
    except DuplicateKeyError:
        raise already_running(state) from None
    if not relaunched:
        raise _changed()
    return relaunched


def retry(orchestrator: Orchestrator, actor: Actor, state: RunState) -> RunState:
    """Check what is left of the plan again, and apply it. A run that wrote nothing starts afresh."""
    if not state.launch:
        instead = "backfill its time" if state.schedule_id else "run the job"
        raise Conflict(f"This run could not be started; {instead} instead", code="BATCH_INVALID_RUN_STATE")
    actor.require(state.feed.privilege)
    if state.status not in ("FAILED", "STOPPED"):
        raise _cannot("retried", state, "a FAILED or STOPPED run")
    if state.approval and state.approval.decision != "APPROVED":
        raise Conflict("This run's plan was not approved; start a new run", code="BATCH_INVALID_RUN_STATE")
    # The runs that must not be retried beside this one: its undos, and the run that it undoes.
    rivals = undos_of(state)
    for rival in rivals:
        if rival.status not in ("FAILED", "STOPPED") or _has_begun_to_write(rival):
            raise _conflict_with(rival, "has undone this one; start a new run", "BATCH_INVALID_RUN_STATE")
    if not state.undo_of:
        runnable(state.instance_id, state.batch_id, state.job_id)
    elif not state.dry_run:
        rivals.append(done := _run_to_undo(state))
        if (latest := undos_of(done)[0]).run_request_id != state.run_request_id:
            raise _conflict_with(latest, "has taken the place of this undo", "BATCH_ALREADY_UNDONE")
    begun = _has_begun_to_write(state)
    attempt = state.attempt_number + 1
    values: Document = {
        "attemptNumber": attempt,
        "firstAttempt": attempt,
        "nextRetryAt": now(),
        "planned": begun,
        "reopen": begun,
    }
    if not (begun or state.approval or state.approval_of or state.undo_of):
        values |= _from_present_job(actor, state)
    if not all(map(transitions.block_concurrent_retry, rivals)):
        raise _changed()
    requested = state.event(
        "batch.execution.retry_requested", attemptNumber=attempt, retryDelay=0, requestedBy=actor.name
    )
    return dispatch(orchestrator, _relaunch(state, values, requested))


def _has_begun_to_write(state: RunState) -> bool:
    parts = slices.parts_of(slices.every(state.run_request_id))
    # A run that is in the journal must keep its plan: a new one's revisions would pass for entered already.
    entered = journal.has_entry(state.run_request_id)
    return entered or state.rechecking or any(part.state != "pending" for part in parts)


def _from_present_job(actor: Actor, state: RunState) -> Document:
    """The changes that give a run its job's present settings, and have it take its file again."""
    given = {name: value for name, value in state.job_config.items() if name not in state.inherited}
    day = (state.logical_date or state.start_time).astimezone(ZoneInfo(state.timezone or "UTC"))
    fresh = draft(actor, state.batch_id, state.job_id, given, logical_date=day)
    if fresh.dag_id != state.dag_id:
        raise Conflict("The job now does other work; start a new run", code="BATCH_INVALID_RUN_STATE")
    renewed = {*Terms.model_fields, "job_config", "inherited", "dry_run", "store", "second_store"}
    values = fresh.model_dump(include=renewed)
    if fresh.must_fetch or fresh.job_config.get("fileUrl") != state.job_config.get("fileUrl"):
        values["replacesFile"] = True
    lock = None if fresh.parallel else state.job_key
    return values | {"source": None, "holds": [], "lock": lock, "deadline": now(fresh.max_runtime)}


def _successor(actor: Actor, state: RunState, given: Document) -> RunState:
    """A new run with the parameters and terms of an old one."""
    return new_run(actor, state, state.job_config | {"dryRun": False} | given, state)


def approve(
    orchestrator: Orchestrator, actor: Actor, state: RunState, comment: str | None = None
) -> RunState:
    """Apply a held plan, or start a new run from a dry run's."""
    actor.require(state.feed.privilege)
    approval = Approval(decision="APPROVED", by=actor.name, at=now(), comment=comment)
    approved = state.event("batch.execution.approved", approvedBy=actor.name)
    second = False
    if not state.undo_of:
        _, job = runnable(state.instance_id, state.batch_id, state.job_id)
        # The job may have come to need one since the run started.
        second = needs_second_person(state.job_config) or needs_second_person(job.job_params)
    own = second and same_person(actor.tenant, actor.name, state.triggered_by)
    reasons = sorted({*state.approved_holds, *(hold["reason"] for hold in state.holds)})
    # A held plan was current until its hold. A dry run takes no turn, so only its start is certain.
    shown_at = state.start_time if state.dry_run else state.idle_since
    stale = any(hold["reason"] == "stale" for hold in state.holds)
    stale_approved_until = shown_at if stale else state.stale_approved_until
    if state.status == "AWAITING_APPROVAL":
        if own:
            raise Forbidden("This job needs a second person, so whoever started a run cannot approve it")
        values: Document = {"approval": approval.model_dump(), "approvedBy": actor.name}
        values["approvedHolds"] = reasons
        values |= {"planned": _has_begun_to_write(state), "staleApprovedUntil": stale_approved_until}
        return dispatch(orchestrator, _relaunch(state, values, approved))
    if state.status != "COMPLETED" or not state.dry_run:
        raise _cannot("approved", state, "a run that awaits approval or a completed dry run")
    if not state.planned:
        raise Conflict("This dry run found no new file, so it has no plan", code="BATCH_INVALID_RUN_STATE")
    if not state.approval and (missed := rejection_meanwhile(state)):
        state = reject_dry_run(state, missed) or _reread(state)
    if state.approval and state.approval.decision == "REJECTED":
        message = f"This plan was rejected by {state.approval.by}; check the file again to start anew"
        raise Conflict(message, code="BATCH_APPROVAL_REJECTED")
    new = _successor(actor, state, {"approval": "second"} if own else {})
    new.approval_of, new.as_of = state.run_request_id, state.as_of
    # Without an approval it is planned afresh, and waits for the second person.
    if not own:
        new.approval, new.approved_by, new.stale_approved_until = approval, actor.name, stale_approved_until
        new.approved_holds = reasons
    if not (started := applying_runs([state]).get(state.run_request_id)):
        events = [] if own else [approved]
        started = _start_undo(new, _run_to_undo(state), approved) if state.undo_of else start(new, *events)
    if started.run_request_id != new.run_request_id:
        raise _conflict_with(started, "has this plan, which was approved already", "BATCH_ALREADY_APPROVED")
    return dispatch(orchestrator, new)


def _run_to_undo(undo: RunState) -> RunState:
    """The run that an undo, or its preview, takes back. A retry of that run since makes the undo void."""
    done = get_run(undo.instance_id, str(undo.undo_of))
    if not done.end_time or done.end_time > undo.start_time:
        kind = "preview" if undo.dry_run else "undo"
        raise _conflict_with(done, f"was retried after this {kind}; {kind} again", "BATCH_INVALID_RUN_STATE")
    return done


def reject(actor: Actor, state: RunState, comment: str | None = None) -> RunState:
    """Turn down a held run, or a completed dry run that has not been applied."""
    actor.require(state.feed.privilege)
    rejection = Approval(decision="REJECTED", by=actor.name, at=now(), comment=comment)
    rejected = None
    if state.status == "AWAITING_APPROVAL":
        rejected = _reject_held(state, rejection, "Rejected")
    elif state.dry_run:
        rejected = reject_dry_run(state, rejection)
    if not rejected:
        raise _cannot(
            "rejected", _reread(state), "a run that awaits approval or a dry run that is not applied"
        )
    return rejected


def _reject_held(state: RunState, rejection: Approval, verb: str) -> RunState | None:
    if ended := transitions.dismiss(state, rejection, f"{verb} by {rejection.by}"):
        reject_dry_runs_of(ended, rejection)
    return ended


def undo(orchestrator: Orchestrator, actor: Actor, state: RunState, given: Document) -> RunState:
    if reason := state.feed.why_no_undo:
        raise Conflict(f"{state.feed.title} cannot be undone: {reason}", code="BATCH_UNDO_REFUSED")
    if state.status not in ENDED:
        raise _cannot("undone", state, "a run that has ended")
    if state.dry_run or not state.planned:
        raise Conflict("This run wrote nothing, so there is nothing to undo", code="BATCH_UNDO_REFUSED")
    actor.require(state.feed.privilege)
    actor.owns(given.get("instanceId"))
    # Another catalog, say, would turn an undo into something else.
    if others := sorted(given.keys() - {"dryRun", "chunkSize", "mapMaxConcurrency", "instanceId"}):
        raise BadInput(f"{others[0]}: An undo takes only dryRun, chunkSize and mapMaxConcurrency")
    new = _successor(actor, state, given)
    requested = new.event(
        "batch.execution.undo_requested", undoOf=state.run_request_id, requestedBy=actor.name
    )
    return dispatch(orchestrator, _start_undo(new, state, requested))


def _undone(undo: RunState) -> Conflict:
    did = "has undone this run already" if undo.status in ENDED else "is undoing this run"
    return _conflict_with(undo, did, "BATCH_ALREADY_UNDONE")


def _start_undo(new: RunState, done: RunState, event: Document) -> RunState:
    """Only one undo of a run goes on at a time, and none follows one that took everything back."""
    if earlier := next(iter(undos_of(done)), None):
        whole = not (earlier.result or {}).get("conflicts") and not earlier.failed_chunks
        if earlier.status not in ENDED or (whole and standing_undos([done])):
            raise _undone(earlier)
    new.undo_of, new.file_name = done.run_request_id, None
    if new.dry_run:
        return start(new, event)
    new.once = f"{done.job_key}/undo/{done.run_request_id}/{earlier.run_request_id if earlier else ''}"
    if (started := start(new, event)).run_request_id != new.run_request_id:
        raise _undone(started)
    # A retry may have checked for an undo before this one was stored. Only one of the two may go on.
    for seen in filter(None, (done, earlier)):
        if not transitions.block_concurrent_retry(seen):
            message = f"Run {seen.run_request_id} was retried meanwhile; nothing was written"
            abort(new, Ending(code="BATCH_INVALID_RUN_STATE", message=message))
            raise _changed()
    return new
