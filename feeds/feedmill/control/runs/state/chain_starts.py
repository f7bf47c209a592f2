"""The starts that chains owe to jobs. One waits here for as long as its job is busy or switched off."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import AliasChoices, Field

from feedmill.control.runs.state.record import StartedBy
from feedmill.control.storage import MongoCollection, Record, index, now, order
from feedmill.stores.mongo.connection import Document

CHAIN_STARTS = MongoCollection(
    "chain_starts",
    [
        index("nextTryAt", sparse=True),
        index("instanceId status"),
        index("startedBy.runRequestId"),
        index("mergedInto"),
        index("ttl", expireAfterSeconds=0),
    ],
)


class ChainStart(Record):
    # The id of the run that it will start. It derives from the cause, so one cause starts one run.
    id: str = Field(validation_alias=AliasChoices("_id", "id"))
    instance_id: str
    batch_id: str
    job_id: str
    started_by: StartedBy
    # The schedule's time that the chain began with, which gives `{date}` its day.
    logical_date: datetime | None = None
    timezone: str | None = None
    backfilled: bool = False
    # MERGED: one run serves it and another start. DROPPED: its job was deleted or taken out of the chain.
    status: Literal["WAITING", "STARTED", "MERGED", "DROPPED"] = "WAITING"
    merged_into: str | None = None
    waiting_for: str | None = None
    created_at: datetime = Field(default_factory=now)


def add(start: ChainStart) -> None:
    """A second call with the same id does nothing."""
    values = start.model_dump(exclude={"id"}) | {"nextTryAt": now()}
    CHAIN_STARTS().update_one({"_id": start.id}, {"$setOnInsert": values}, upsert=True)


def _find(where: Document) -> list[ChainStart]:
    return [ChainStart.model_validate(one) for one in CHAIN_STARTS().find(where, sort=order("createdAt"))]


def waiting(tenant: str, **job: str) -> list[ChainStart]:
    """Oldest first."""
    return _find({"instanceId": tenant, "status": "WAITING"} | job)


def serving(start: ChainStart) -> ChainStart:
    """The start that this one was merged into, or else itself."""
    return next(iter(_find({"_id": start.merged_into})), start) if start.merged_into else start


def caused_by(run_ids: Sequence[str]) -> list[ChainStart]:
    return _find({"startedBy.runRequestId": {"$in": run_ids}}) if run_ids else []
