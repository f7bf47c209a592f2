"""Runs as users read them: with their progress, fresh links, and the runs that came of them."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from feedmill.control import downloads
from feedmill.control.actor import Actor
from feedmill.control.records import Listing, Paging, Period, lifetimes, listing
from feedmill.control.runs.history import ENDED, HISTORY, RunRecord, RunState
from feedmill.control.runs.successors import applications, standing_undos
from feedmill.domains import feeds
from feedmill.stores.files import files
from feedmill.stores.mongo import Document


class ShownRun(RunRecord):
    applied_in: str | None = Field(default=None, description="The run that applies this dry run's plan.")
    undone_in: str | None = Field(
        default=None, description="The completed undo of this run, unless it was undone in turn."
    )


def _links(actor: Actor, state: RunState, server: str) -> dict[str, Any]:
    """Freshly signed, and only to the files that this reader may fetch."""
    signed = {}
    if feed := feeds().get(str(state.job_config.get("jobType"))):
        for key in state.outputs:
            if feed.download_privilege and key in state.links.values():
                if actor.may(feed.download_privilege):
                    signed[key] = downloads.link(actor, state.run_request_id, key, server)
            elif actor.may(feed.privilege):
                signed[key] = files().link(key, lifetimes().link_seconds, server)
    return {name: signed.get(key) for name, key in state.links.items()} | {"outputFiles": [*signed.values()]}


def _all_shown(actor: Actor, states: Sequence[RunState], server: str) -> list[ShownRun]:
    ended = [state for state in states if state.status in ENDED and state.planned]
    applied = applications([state for state in ended if state.dry_run])
    undone = standing_undos([state for state in ended if not state.dry_run])
    records = []
    for state in states:
        record = ShownRun.model_construct(**{name: getattr(state, name) for name in RunRecord.model_fields})
        if state.total_chunks and state.status != "COMPLETED":
            ended_chunks = state.processed_chunks + state.failed_chunks
            record.progress = min(100 * ended_chunks // state.total_chunks, 100)
        if state.result is not None and state.outputs:
            record.result = state.result | _links(actor, state, server)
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
    found = listing(HISTORY, RunState, where, "-startTime", paging)
    return paging.of(_all_shown(actor, found.items, server), found.total)
