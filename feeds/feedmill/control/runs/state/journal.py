"""The journal: for each tenant, one numbered log of what runs have written. It points into their plans.

An entry is made in two steps. `append` gives it its number while the run still has its turn, and needs only
MongoDB. `complete` works out which records were written, and indexes their keys. That may need the store as
the run left it, so the store's next writer does it before planning, if nobody has yet.
"""

import hashlib
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, cast

import pyarrow.compute as pc
from pymongo.errors import DuplicateKeyError

from feedmill.control.definitions.parameters import feed_of
from feedmill.control.runs.state import slices
from feedmill.control.runs.state.record import RunState, find
from feedmill.control.storage import MongoCollection, Record, index, now, order
from feedmill.engine.feed import Slice
from feedmill.engine.importing import ImportFeed
from feedmill.engine.plan.plan import Plan
from feedmill.engine.replan.written import written_part
from feedmill.engine.schema import Schema
from feedmill.model.entity import KEY
from feedmill.model.errors import NotFound
from feedmill.stores.mongo.connection import Document

JOURNAL = MongoCollection(
    "journal",
    [
        index("instanceId number", unique=True),
        index("instanceId terms number"),
        index("store at"),
        index("runRequestId"),
        index("expired instanceId number", partialFilterExpression={"expired": True}),
        index("incomplete instanceId", partialFilterExpression={"incomplete": True}),
    ],
)
# The keys of a larger step are not indexed, which would slow its import. A trace reads them from the plan.
INDEXED_RECORDS = 10_000


class Entry(Record):
    """What one run wrote during one turn."""

    number: int
    # When the run gave up its turn.
    at: datetime
    run_request_id: str
    job_type: str
    store: str
    catalog_id: str | None = None
    # Only the steps that were written.
    written: Plan | None = None
    # It was made from the history of a release without a journal, so it has no implied steps.
    migrated: bool = False
    # Retention has removed this entry's content, and all earlier entries.
    expired: bool = False

    @property
    def schema_of_store(self) -> Schema:
        return cast(ImportFeed, feed_of(self.job_type)).schema


def entries(where: Document, by: str = "instanceId number") -> Iterator[Entry]:
    """`by` names an index, whose last field gives the order. Left to choose, MongoDB may scan a tenant."""
    sort, hint = order(by)[-1:], order(by.replace("-", ""))
    with JOURNAL().find(where, {"terms": False}, sort=sort, hint=hint, batch_size=50) as found:
        yield from map(Entry.model_validate, found)


def first_entry(where: Document, sort: str) -> Entry | None:
    found = JOURNAL().find_one(where, {"terms": False}, sort=order(sort))
    return Entry.model_validate(found) if found else None


def last_number(tenant: str) -> int:
    found = JOURNAL().find_one({"instanceId": tenant}, {"number": True}, sort=order("-number"))
    return int(found["number"]) if found else 0


def has_entry(run_id: str) -> bool:
    return JOURNAL().find_one({"runRequestId": run_id}, ["_id"]) is not None


def last_expired(tenant: str) -> Entry | None:
    return first_entry({"instanceId": tenant, "expired": True}, "-number")


def append(state: RunState, parts: Sequence[Slice], *, migrated: bool = False) -> None:
    """Call it once no more will be written of the run's present plan. A second call does nothing."""
    begun = state.store and any(part.state != "pending" for part in parts)
    if not begun or not isinstance(state.feed, ImportFeed):
        return
    # Steps of different revisions never share a name, so the names tell the revisions apart.
    revision = hashlib.sha256(" ".join(sorted({part.step for part in parts})).encode()).hexdigest()[:16]
    own = {"_id": f"{state.run_request_id}/{revision}"}
    catalog = state.feed.schema.store(state.run).catalog_id
    while not JOURNAL().find_one(own, ["_id"]):
        # Each number is taken only after the one before it is stored, so a reader never passes a gap.
        entry = Entry(
            number=last_number(state.instance_id) + 1,
            at=(state.end_time or state.updated_at or now()) if migrated else now(),
            run_request_id=state.run_request_id,
            job_type=state.feed.job_type,
            store=str(state.store),
            catalog_id=catalog,
            migrated=migrated,
        )
        with suppress(DuplicateKeyError):
            JOURNAL().insert_one(
                entry.model_dump() | own | {"instanceId": state.instance_id, "incomplete": True}
            )
            return


def complete(**where: Any) -> None:
    """Complete the entries that match. Several processes may do so at once, and the first one counts."""
    for found in list(JOURNAL().find(where | {"incomplete": True})):
        entry, values = Entry.model_validate(found), dict[str, Any]()
        with suppress(NotFound):  # The run has expired.
            if state := find({"runRequestId": entry.run_request_id}):
                parts, schema = slices.parts_of(slices.every(entry.run_request_id)), entry.schema_of_store
                written = written_part(state.run, parts, schema, implied=not entry.migrated)
                values["terms"] = sorted(set(_terms(written, schema)))
                values["written"] = written.model_dump(mode="json", exclude_defaults=True)
        JOURNAL().update_one(
            {"_id": found["_id"], "incomplete": True}, {"$set": values | {"incomplete": False}}
        )


def term(entity: str, field: str = "", value: str = "") -> int:
    """What is indexed for one part of a key, or for a step that is too large. Two values may share a term."""
    return zlib.crc32(f"{entity} {field} {value}".encode())


def _terms(written: Plan, schema: Schema) -> Iterator[int]:
    # A large plan has a step for each partition.
    sizes = Counter[tuple[str, str]]()
    for step in written.shown():
        sizes[step.entity, step.action] += step.records
    for step in written.shown():
        if sizes[step.entity, step.action] > INDEXED_RECORDS:
            yield term(step.entity)
            continue
        keys = written.read(step.name, columns=[KEY])[KEY].combine_chunks()
        for field, values in schema[step.entity].split(keys).items():
            yield from (
                term(step.entity, field, value) for value in pc.unique(values).drop_null().to_pylist()
            )


def expire(run_id: str) -> None:
    """Drop the journal up to this run's last entry. That one stays, empty, to mark the start."""
    if last := JOURNAL().find_one({"runRequestId": run_id}, {"terms": False}, sort=order("-number")):
        emptied: Document = {"expired": True, "incomplete": False, "written": None, "terms": []}
        JOURNAL().update_one({"_id": last["_id"]}, {"$set": emptied})
        JOURNAL().delete_many({"instanceId": last["instanceId"], "number": {"$lt": last["number"]}})
