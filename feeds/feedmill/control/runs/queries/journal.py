"""Read the journal: as the change feed, oldest first, and as the trace of some records, newest first."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from pydantic import Field

from feedmill.control.actor import Actor
from feedmill.control.paging import Listing, Paging
from feedmill.control.runs.state import journal
from feedmill.control.runs.state.journal import Entry
from feedmill.control.runs.state.record import HISTORY
from feedmill.control.storage import Record, given
from feedmill.domains import feeds
from feedmill.engine.importing import ImportFeed
from feedmill.engine.plan.plan import Plan, Step
from feedmill.engine.report.changes import change_items, matching, typed_parts
from feedmill.model.errors import BadInput, Conflict
from feedmill.stores.mongo.connection import Document

Item = dict[str, Any]
LATEST = "latest"
CURSOR_PATTERN = rf"^(\d{{1,15}}-\d{{1,15}}|{LATEST})?$"
# Counting a trace's changes means reading their plans, so it stops this many beyond the page.
COUNTED_AHEAD = 100
TRACED = ("batchId", "jobId", "fileName", "triggeredBy", "approvedBy", "undoOf", "endTime")


class ChangeFeedPage(Record):
    items: list[Item]
    next: str = Field(description="The cursor to send as `after`. Keep it, also when `items` is empty.")


def _writers(actor: Actor, entity: str | None) -> dict[str, ImportFeed]:
    """By job type, the feeds that write this entity and whose runs the actor may see."""
    return {
        name: feed
        for name, feed in feeds().items()
        if isinstance(feed, ImportFeed)
        and actor.may(feed.privilege)
        and entity in (None, *(each.name for each in feed.schema.entities))
    }


def _about(entry: Entry) -> Item:
    kind = entry.store.split("/")[1]
    return {
        "runRequestId": entry.run_request_id,
        "writtenAt": entry.at,
        "store": "catalog" if kind == "pim" else kind,
        "catalogId": entry.catalog_id,
    }


def change_feed(
    actor: Actor, after: str | None, size: int, entity: str | None = None, catalog: str | None = None
) -> ChangeFeedPage:
    """A cursor is an entry's number, and how many of that entry's records have been passed."""
    tenant, writers = actor.tenant, _writers(actor, entity)
    if not writers:
        raise BadInput(f"entity: There is no entity '{entity}'")
    end = journal.last_number(tenant) + 1
    if after == LATEST:
        return ChangeFeedPage(items=[], next=f"{end}-0")
    if after:
        number, passed = map(int, after.split("-"))
    else:
        expired = journal.last_expired(tenant)
        number, passed = expired.number + 1 if expired else 1, 0
    if number > end:
        raise BadInput("after: This cursor is not from this tenant's changes")
    journal.complete(instanceId=tenant)
    where = {"instanceId": tenant, "number": {"$gte": number, "$lt": end}, "jobType": {"$in": list(writers)}}
    where |= given(catalogId=catalog, **{"written.steps.entity": entity})
    page = _page(journal.entries(where), number, passed, size, entity)
    # Asked last, since housekeeping may have removed entries while they were read.
    if (expired := journal.last_expired(tenant)) and expired.number >= number:
        raise Conflict(
            f"Changes after this cursor have expired. Take a new cursor with after={LATEST}, then an export",
            code="CURSOR_EXPIRED",
        )
    return page if len(page.items) == size else ChangeFeedPage(items=page.items, next=f"{end}-0")


def _page(
    entries: Iterator[Entry], number: int, passed: int, size: int, entity: str | None
) -> ChangeFeedPage:
    items: list[Item] = []
    for entry in entries:
        if not (written := entry.written):
            continue
        offset = 0
        for step in written.shown():
            start = max(passed - offset, 0) if entry.number == number else 0
            if entity in (None, step.entity) and start < step.records:
                stop = min(start + size - len(items), step.records)
                found = change_items(written, entry.schema_of_store, step, start, stop)
                items += [item | _about(entry) for item in found]
                if len(items) == size:
                    last = offset + stop == sum(each.records for each in written.shown())
                    cursor = f"{entry.number + 1}-0" if last else f"{entry.number}-{offset + stop}"
                    return ChangeFeedPage(items=items, next=cursor)
            offset += step.records
    return ChangeFeedPage(items=items, next="")


def trace(actor: Actor, entity: str, key: dict[str, str], paging: Paging, only: Document) -> Listing[Item]:
    """The changes of the records that have these key parts. `only` has a `catalogId` or a `jobType`."""
    journal.complete(instanceId=actor.tenant)
    end = paging.skip + paging.page_size
    found = list(islice(_matches(actor, entity, key, only), end + COUNTED_AHEAD))
    page = found[paging.skip : end]
    runs = _runs({entry.run_request_id for entry, *_ in page})
    items = [
        runs[entry.run_request_id] | _about(entry) | {"jobType": entry.job_type} | item
        for entry, written, step, at in page
        for item in change_items(written, entry.schema_of_store, step, at, at + 1)
    ]
    return paging.of(items, len(found))


def _matches(
    actor: Actor, entity: str, key: dict[str, str], only: Document
) -> Iterator[tuple[Entry, Plan, Step, int]]:
    wanted = {name: typed_parts(feed.schema[entity], key) for name, feed in _writers(actor, entity).items()}
    # The index is asked for the first of the given parts, and the plans for the others.
    terms = {journal.term(entity, *next(iter(parts.items()))) for parts in wanted.values()}
    where: Document = {"instanceId": actor.tenant, "terms": {"$in": [*terms, journal.term(entity)]}}
    where |= {"$and": [{"jobType": {"$in": list(wanted)}}, only]}
    for entry in journal.entries(where, "instanceId terms -number"):
        if written := entry.written:
            for step in reversed(list(written.shown(entity))):
                for at in matching(written, entry.schema_of_store, step, wanted[entry.job_type]):
                    yield entry, written, step, int(at)


def _runs(ids: set[str]) -> dict[str, Item]:
    """Who and what is behind each run. It is all blank for a run whose record has just expired."""

    def records(run_ids: set[str]) -> dict[str, Document]:
        fields = [*TRACED, "runRequestId", "approvalOf", "jobConfig.sender"]
        return {
            one["runRequestId"]: one for one in HISTORY().find({"runRequestId": {"$in": [*run_ids]}}, fields)
        }

    runs = records(ids)
    dry_runs = records({run["approvalOf"] for run in runs.values() if run.get("approvalOf")})

    def about(run: Document) -> Item:
        # A dry run's plan is applied by a new run, which its approver triggers.
        first = dry_runs.get(run.get("approvalOf") or "", run)
        return {name: run.get(name) for name in TRACED} | {
            "sender": run.get("jobConfig", {}).get("sender"),
            "uploadedBy": first.get("triggeredBy") if run.get("fileName") else None,
        }

    return {run_id: about(runs.get(run_id, {})) for run_id in ids}
