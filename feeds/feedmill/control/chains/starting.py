"""Start the runs that chains owe, each as soon as its job is free. Any number of servers may do so."""

import json
import logging
from collections import defaultdict
from datetime import datetime
from zoneinfo import ZoneInfo

from feedmill.control.actor import Actor
from feedmill.control.definitions import parameters
from feedmill.control.definitions.batches import JOBS, Job, find_jobs
from feedmill.control.orchestrator import Orchestrator
from feedmill.control.runs.commands.queue import dispatch
from feedmill.control.runs.commands.refusal import record_refusal
from feedmill.control.runs.commands.start import draft, start
from feedmill.control.runs.state import chain_starts
from feedmill.control.runs.state.chain_starts import CHAIN_STARTS, ChainStart
from feedmill.control.runs.state.record import find
from feedmill.control.storage import now, retention
from feedmill.model.errors import Conflict, FeedmillError, Transient
from feedmill.stores.mongo.connection import Document

log = logging.getLogger(__name__)

# A chained run's `triggeredBy`. Like a schedule, it runs on the authority of whoever saved the job.
CHAIN = "chain"
RETRY_SECONDS = 3
# Merging keeps the waiting start whose reason comes first here, and of those the latest.
STRONGEST_FIRST = ("work", "sale", "undo", "look")


def _close(owed: ChainStart, status: str, merged_into: str | None = None) -> None:
    values = {"status": status, "mergedInto": merged_into, "waitingFor": None, "ttl": now() + retention()}
    CHAIN_STARTS().update_one(
        {"_id": owed.id, "status": "WAITING"}, {"$set": values, "$unset": {"nextTryAt": ""}}
    )


def _local_date(owed: ChainStart) -> datetime | None:
    return owed.logical_date and owed.logical_date.astimezone(ZoneInfo(owed.timezone or "UTC"))


def _start(orchestrator: Orchestrator, job: Job, owed: ChainStart) -> None:
    """Raises Conflict if the job cannot take a run now."""
    origin = {"started_by": owed.started_by, "timezone": owed.timezone, "backfilled": owed.backfilled}
    actor = Actor(CHAIN, job.instance_id)
    try:
        state = draft(actor, job.batch_id, job.job_id, {}, logical_date=_local_date(owed), run_id=owed.id)
    except (Conflict, Transient):
        raise
    except FeedmillError as error:
        record_refusal(
            job, {}, _local_date(owed), error, run_request_id=owed.id, triggered_by=CHAIN, **origin
        )
        return
    # The chain may have begun days ago, but its file is read now.
    if not (owed.backfilled or state.stated_as_of):
        state.as_of = state.start_time
    dispatch(orchestrator, start(state.model_copy(update=origin)))


def _merge(job: Job, waiting: list[ChainStart]) -> None:
    """Keep one of the starts that have the same parameters.

    So a job that was off for a week runs once, or once for each day if it has a `{date}`.
    """
    alike: dict[str, list[ChainStart]] = defaultdict(list)
    for owed in waiting:
        config = parameters.dated(job.job_params, _local_date(owed) or now())
        alike[json.dumps([owed.backfilled, config], default=str)].append(owed)
    for starts in alike.values():
        kept = min(reversed(starts), key=lambda owed: STRONGEST_FIRST.index(owed.started_by.reason))
        for owed in starts:
            if owed is not kept:
                _close(owed, "MERGED", kept.id)
                CHAIN_STARTS().update_many({"mergedInto": owed.id}, {"$set": {"mergedInto": kept.id}})


def _start_for_job(orchestrator: Orchestrator, tenant: str, ids: Document) -> None:
    job = next(iter(find_jobs({"instanceId": tenant} | ids)), None)
    waiting = []
    for owed in chain_starts.waiting(tenant, **ids):
        if find({"runRequestId": owed.id}):  # A server died before it could note this.
            _close(owed, "STARTED")
        elif not job or not job.chain or owed.created_at < job.created_at:
            _close(owed, "DROPPED")
        else:
            waiting.append(owed)
    while job and waiting:
        try:
            _start(orchestrator, job, waiting[0])
        except Conflict as busy:
            _merge(job, waiting)
            why = busy.message.removesuffix(". Try again when that has ended")
            CHAIN_STARTS(journal=False).update_many(
                {"instanceId": tenant, "status": "WAITING"} | ids, {"$set": {"waitingFor": why}}
            )
            return
        _close(waiting.pop(0), "STARTED")


def start_due(orchestrator: Orchestrator) -> None:
    """With nothing owed, this is one indexed query."""
    due, later = {"nextTryAt": {"$lte": now()}}, {"$set": {"nextTryAt": now(RETRY_SECONDS)}}
    while found := CHAIN_STARTS(journal=False).find_one_and_update(due, later):
        try:
            ids = {name: found[name] for name in JOBS.id_fields}
            _start_for_job(orchestrator, found["instanceId"], ids)
        except Exception:
            log.exception("Could not start the chained run %s", found["_id"])
