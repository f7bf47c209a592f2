"""Runs as the API returns them: with progress, fresh links, and the runs that applied or undid them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from feedmill.control.actor import Actor
from feedmill.control.definitions import published_feeds
from feedmill.control.definitions.batches import JOBS
from feedmill.control.definitions.parameters import find_feed
from feedmill.control.paging import Listing, Paging, Period, listing
from feedmill.control.runs.state import chain_starts, turns
from feedmill.control.runs.state.linked_runs import applying_runs, standing_undos
from feedmill.control.runs.state.record import ACTIVE, ENDED, HISTORY, RunRecord, RunState
from feedmill.control.storage import Record, lifetimes
from feedmill.control.transfers import downloads
from feedmill.domains.channels.feed import CHANNEL_EXPORT
from feedmill.stores.files import files
from feedmill.stores.mongo.connection import Document


class Wait(Record):
    """What a queued run waits for. The ids are those of the run that is writing to its store."""

    message: str
    run_request_id: str | None = None
    batch_id: str | None = None
    job_id: str | None = None


class NextRun(Record):
    """A job that a run has started through a chain. It has a `runRequestId`, or else is still waiting."""

    batch_id: str
    job_id: str
    run_request_id: str | None
    waiting_for: str | None


class ShownRun(RunRecord):
    next_runs: list[NextRun] = Field(default=[])
    waiting_for: Wait | None = None
    applied_in: str | None = Field(default=None, description="The run that applies this dry run's plan.")
    undone_in: str | None = Field(
        default=None, description="The completed undo of this run, unless it was undone in turn."
    )
    error_file_url: str | None = Field(default=None, description="The same as `result.errorFileUrl`.")
    job_deleted: bool = Field(
        default=False,
        description="It has ended or is held, and its job is gone, so it cannot be retried or applied.",
    )
    files_removed: bool = Field(
        default=False, description="A GDPR export that has expired, or whose person was erased."
    )


def _links(actor: Actor, state: RunState, server: str, removed: bool) -> dict[str, Any]:
    """Freshly signed, and only to the files that this reader may fetch."""
    signed = {}
    if feed := find_feed(state.job_config):
        for key in state.outputs:
            if feed.download_privilege and key in state.links.values():
                if actor.may(feed.download_privilege) and not removed:
                    signed[key] = downloads.link(actor, state.run_request_id, key, server)
            elif actor.may(feed.privilege):
                signed[key] = files().link(key, lifetimes().link_seconds, server)
    return {name: signed.get(key) for name, key in state.links.items()} | {"outputFiles": [*signed.values()]}


def _live_jobs(tenant: str, states: Sequence[RunState]) -> set[tuple[str, str]]:
    where = JOBS.where(tenant, ()) | {"jobId": {"$in": list({state.job_id for state in states})}}
    return {(job["batchId"], job["jobId"]) for job in JOBS.table().find(where, {"batchId": 1, "jobId": 1})}


def _is_personal_export(state: RunState) -> bool:
    feed = find_feed(state.job_config)
    return bool(state.links and feed and feed.download_privilege)


def _wait(actor: Actor, state: RunState) -> Wait:
    if state.waiting == "quota":
        return Wait(message="Waiting for some of this tenant's other runs to end")
    writer = turns.holder(*state.stores)
    if not writer or not actor.sees_job(writer.batch_id, writer.job_id):
        return Wait(message="Waiting for earlier runs that write to the same data")
    message = (
        f"Waiting for run {writer.run_request_id} of job '{writer.job_id}', which writes to the same data"
    )
    return Wait(message=message, **writer.model_dump(include={"run_request_id", "batch_id", "job_id"}))


def _next_runs(states: Sequence[RunState]) -> dict[str | None, list[NextRun]]:
    """By the id of the run that started them."""
    starts = chain_starts.caused_by([state.run_request_id for state in states if state.status == "COMPLETED"])
    found = defaultdict(list)
    for start in starts:
        served = chain_starts.serving(start)
        if served.status != "DROPPED":
            run_id = served.id if served.status == "STARTED" else None
            found[start.started_by.run_request_id].append(
                NextRun(
                    run_request_id=run_id, **served.model_dump(include={"batch_id", "job_id", "waiting_for"})
                )
            )
    return found


def _all_shown(actor: Actor, states: Sequence[RunState], server: str) -> list[ShownRun]:
    ended = [state for state in states if state.status in ENDED and state.planned]
    applied = applying_runs([state for state in ended if state.dry_run])
    undone = standing_undos([state for state in ended if not state.dry_run])
    # Clients ask about a run at work many times a second, so nothing is looked up for it.
    at_rest = [state for state in states if state.status not in ACTIVE or state.result is not None]
    jobs = _live_jobs(actor.tenant, at_rest) if at_rest else set()
    removed = downloads.removed([state.run_request_id for state in states if _is_personal_export(state)])
    next_runs = _next_runs(states)
    channels = [state for state in at_rest if state.job_config.get("jobType") == CHANNEL_EXPORT.job_type]
    published = published_feeds.of_jobs(
        actor, jobs & {(one.batch_id, one.job_id) for one in channels}, server
    )
    records = []
    for state in states:
        record = ShownRun.model_construct(**{name: getattr(state, name) for name in RunRecord.model_fields})
        record.job_deleted = state.status not in ACTIVE and (state.batch_id, state.job_id) not in jobs
        following = next_runs.get(state.run_request_id, [])
        record.next_runs = [one for one in following if actor.sees_job(one.batch_id, one.job_id)]
        record.files_removed = state.run_request_id in removed
        if state.total_chunks and state.status != "COMPLETED":
            ended_chunks = state.processed_chunks + state.failed_chunks
            record.progress = min(100 * ended_chunks // state.total_chunks, 100)
        if state.result is not None and state.outputs:
            record.result = state.result | _links(actor, state, server, record.files_removed)
        # Like the links, the secret address is never stored with a run, so no event or file has it.
        if record.result is not None and (file := published.get((state.batch_id, state.job_id))):
            record.result = record.result | {"feedUrl": file.feed_url}
        if isinstance(link := (record.result or {}).get("errorFileUrl"), str):
            record.error_file_url = link
        if state.waiting:
            record.waiting_for = _wait(actor, state)
        if application := applied.get(state.run_request_id):
            record.applied_in = application.run_request_id
        if undo := undone.get(state.run_request_id):
            record.undone_in = undo.run_request_id
        records.append(record)
    return records


def shown(actor: Actor, state: RunState, server: str) -> ShownRun:
    return _all_shown(actor, [state], server)[0]


def list_runs(
    actor: Actor, filters: Document, period: Period, paging: Paging, server: str
) -> Listing[ShownRun]:
    where = filters | {"instanceId": actor.tenant} | period.of("startTime")
    if actor.jobs is not None:
        jobs = [dict(zip(JOBS.id_fields, job.split("/"), strict=True)) for job in actor.jobs]
        where = {"$and": [where, {"$or": jobs}]}
    found = listing(HISTORY, RunState, where, "-startTime", paging)
    return paging.of(_all_shown(actor, found.items, server), found.total)
