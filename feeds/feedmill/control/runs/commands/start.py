"""Start a run by saving its history record. Then the request triggers Airflow, or the reconciler does."""

import re
import uuid
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any

from pymongo.errors import DuplicateKeyError

from feedmill.control.actor import Actor
from feedmill.control.definitions import parameters
from feedmill.control.definitions.batches import BATCHES, JOBS, Batch, Job, with_inherited_approval
from feedmill.control.definitions.policy import Overrides
from feedmill.control.orchestrator import Orchestrator
from feedmill.control.runs.commands.queue import dispatch
from feedmill.control.runs.state import transitions
from feedmill.control.runs.state.record import HISTORY, Approval, RunState, Terms, find, indexed_match
from feedmill.control.storage import checked, now
from feedmill.control.transfers import remote, uploads
from feedmill.engine.feed import Feed
from feedmill.engine.params import ApprovalParams
from feedmill.model.errors import Conflict, Forbidden, explain
from feedmill.settings import settings
from feedmill.stores.mongo.connection import Document


def dag_id(feed: Feed[Any]) -> str:
    return feed.batch_id.replace("-", "_")


def run_id_of(dag: str, dag_run_id: str) -> str:
    """A DAG run that we triggered is named after its run. Any other gives its name to a new run."""
    ours = re.fullmatch(r"([0-9a-f-]{36})__\d+", dag_run_id)
    return ours[1] if ours else str(uuid.uuid5(uuid.NAMESPACE_URL, f"feedmill:{dag}/{dag_run_id}"))


def runnable(tenant: str, batch_id: str, job_id: str) -> tuple[Batch, Job]:
    job = JOBS.get(tenant, batch_id, job_id)
    if job.status != "ACTIVE":
        raise Conflict(
            f"Job '{job_id}' is switched off (INACTIVE). Switch it on first", code="BATCH_JOB_INACTIVE"
        )
    if (until := job.circuit.open_until) and until > now():
        raise Conflict(
            f"Job '{job_id}' failed {job.circuit.failures} times in a row, and rests until {until:%FT%TZ}",
            code="BATCH_CIRCUIT_OPEN",
        )
    return BATCHES.get(tenant, batch_id), with_inherited_approval(job)


def draft(
    actor: Actor,
    batch_id: str,
    job_id: str,
    given: Document,
    *,
    schedule_id: str | None = None,
    logical_date: datetime | None = None,
    run_id: str | None = None,
) -> RunState:
    """A checked run that is not stored yet. `given` overrides the job's parameters."""
    batch, job = runnable(actor.tenant, batch_id, job_id)
    parameters.refuse_job_only(job.job_params, given)
    config = parameters.with_sender(actor.tenant, parameters.merged(job.job_params, given))
    inherited = sorted(config.keys() - {name for name, value in given.items() if value is not None})
    config = parameters.dated(config, logical_date or now())
    required = [
        name for name in batch.job_required_fields if name != "fileUrl" or not config.get("fetchFrom")
    ]
    if missing := [name for name in required if config.get(name) in (None, "")]:
        raise explain([{"loc": [name], "msg": "Required field is missing"} for name in missing])
    if batch.on_airflow:
        feed, target = parameters.check(actor, config, whole=True), None
    else:
        parameters.check_outside(actor, config)
        feed = remote.OUTSIDE
        target = remote.target(batch.execution_type, batch.execution_cluster, batch.job_endpoint)
        target.check(actor.tenant)
    uploaded = parameters.takes_file(feed) and not config.get("fetchFrom")
    config = feed.conceal(actor.tenant, config)
    merged = checked(Overrides, config)
    retry_policy = checked(Overrides, given).retry_policy or job.retry_policy or merged.retry_policy
    terms = Terms(
        retry_policy=retry_policy or batch.retry_policy,
        error_threshold=job.error_threshold if merged.error_threshold is None else merged.error_threshold,
        toleration_policy=merged.toleration_policy or job.toleration_policy or "LENIENT",
        max_runtime=batch.max_runtime or feed.max_runtime,
        max_file_size=batch.max_file_size,
        parallel=batch.allow_parallel_execution,
        file_name=PurePosixPath(config["fileUrl"]).name if uploaded else None,
        target=target,
    )
    state = new_run(actor, job, config, terms, run_id)
    state.schedule_id, state.logical_date, state.inherited = schedule_id, logical_date, inherited
    # A time in the future would make every later file look old.
    as_of = state.stated_as_of or logical_date or state.start_time
    state.as_of = min(as_of, state.start_time).astimezone(UTC)
    if parameters.needs_second_person(job.job_params) and not parameters.needs_second_person(config):
        raise Forbidden("approval: This job needs a second person, which only the job itself can change")
    return state


def requested(
    actor: Actor, batch_id: str, job_id: str, given: Document, run_id: str | None = None
) -> RunState:
    """The draft of a run that a caller asks for now, so its upload must be there."""
    state = draft(actor, batch_id, job_id, given, run_id=run_id)
    # Someone who may edit the job could loosen its holds there anyway.
    trusted = any(map(actor.may, ("approveBatch", "createBatch", "updateBatch")))
    if not trusted and isinstance(state.run.params, ApprovalParams):
        usual = JOBS.get(actor.tenant, batch_id, job_id).job_params
        if loosened := parameters.loosened_holds(usual, state.job_config):
            raise Forbidden(f"{loosened[0]}: Holding less than the job does needs foundation:approveBatch")
    if state.file_name:
        uploads.size_of(uploads.key_of(actor.tenant, state.job_config["fileUrl"]))
    return state


def new_run(
    actor: Actor, job: Job | RunState, config: Document, terms: Terms, run_id: str | None = None
) -> RunState:
    """A draft of a run of this job, or of the same job as another run."""
    feed = remote.OUTSIDE if terms.target else parameters.feed_of(config["jobType"])
    run_id = run_id or str(uuid.uuid4())
    exports = "EXPORT" in str(config.get("jobType")) if terms.target else feed.direction == "export"
    dry_run = not terms.target and getattr(
        checked(feed.params, parameters.with_file(config)), "dry_run", False
    )
    direct = terms.target and terms.target.execution_type == "LAMBDA"
    state = RunState(
        **{name: getattr(terms, name) for name in Terms.model_fields},
        run_request_id=run_id,
        batch_id=job.batch_id,
        job_id=job.job_id,
        instance_id=actor.tenant,
        business_id=job.business_id,
        status="INITIATED",
        job_config=config,
        dry_run=dry_run,
        execution_type="direct" if direct else "event-driven",
        triggered_by=actor.name,
        dag_id=dag_id(feed),
        dag_run_id=f"{run_id}__1",
        start_time=now(),
        created_at=now(),
        updated_at=now(),
        wake_at=now(),
        deadline=now(terms.max_runtime),
        as_of=now(),
        key_prefix=f"{'exports' if exports else 'imports'}/{actor.tenant}/{run_id}",
    )
    state.store = state.store_name()
    if second := feed.second_store_name(state.run):
        state.second_store = f"{actor.tenant}/{second}"
    return state


def start(state: RunState, *events: Document) -> RunState:
    """Store a draft, or return the earlier run that has its id or its `once`, or applies the same dry run.

    Needs nothing of Airflow, so a task may call it: the reconciler triggers the run within a second or two.
    """
    state.lock = None if state.parallel else state.job_key
    initiated = state.event(
        "batch.job.initiated",
        jobConfig=state.job_config,
        s3KeyPrefix=state.prefix,
        callbackBaseUrl=settings().base_url,
    )
    try:
        HISTORY().insert_one(state.model_dump() | {"outbox": [*events, initiated]})
    except DuplicateKeyError:
        if earlier := _earlier(state):
            return earlier
        raise already_running(state) from None
    # A run that fetches its file supersedes held runs later, once it has found a new one.
    if state.unattended and not state.job_config.get("fetchFrom"):
        supersede(state)
    return state


def _earlier(state: RunState) -> RunState | None:
    unique = {"runRequestId": state.run_request_id, "once": state.once, "approvalOf": state.approval_of}
    same = [indexed_match(name, value) for name, value in unique.items() if value]
    if (earlier := find({"$or": same})) and earlier.job_key != state.job_key:
        raise Conflict("runRequestId: This id is in use", code="BATCH_RUN_ID_TAKEN")
    return earlier


def already_running(state: RunState) -> Conflict:
    other = find(indexed_match("lock", state.job_key))
    return Conflict(
        f"Job '{state.job_id}' is still busy with another run. Try again when that has ended",
        code="BATCH_JOB_ALREADY_RUNNING",
        details={"runRequestId": other and other.run_request_id},
    )


def supersede(newer: RunState) -> None:
    """End the job's held runs that came from the same schedule, or from a chain."""
    origin = "schedule" if newer.schedule_id else "chain"
    same_origin: Document = (
        {"scheduleId": newer.schedule_id} if newer.schedule_id else {"startedBy": {"$ne": None}}
    )
    for found in HISTORY().find(newer.job_identity | same_origin | {"status": "AWAITING_APPROVAL"}):
        held = RunState.model_validate(found)
        # A backfill of last week does not replace today's run.
        if not (held.logical_date and newer.logical_date and newer.logical_date < held.logical_date):
            message = f"Superseded by run {newer.run_request_id} of the same {origin}"
            transitions.dismiss(held, Approval(decision="SUPERSEDED", at=now()), message)


def execute(
    orchestrator: Orchestrator,
    actor: Actor,
    batch_id: str,
    job_id: str,
    given: Document,
    key: str | None = None,
) -> RunState:
    """Start a run on request. The same Idempotency-Key gives the same run, whatever has changed since."""
    once = key and f"{actor.tenant}/{batch_id}/{job_id}/key/{key}"
    request_hash = parameters.fingerprint(given) if once else None
    if not (state := find(indexed_match("once", once)) if once else None):
        state = requested(actor, batch_id, job_id, given)
        state.once, state.request_hash = once or None, request_hash
        # This request triggers it, so the reconciler need not.
        state.wake_at = now(min(state.max_runtime, 3))
        state = start(state)
    if state.request_hash != request_hash:
        raise Conflict(
            "This Idempotency-Key was used with other parameters or another file",
            code="IDEMPOTENCY_KEY_REUSED",
            details={"runRequestId": state.run_request_id},
        )
    return dispatch(orchestrator, state)
