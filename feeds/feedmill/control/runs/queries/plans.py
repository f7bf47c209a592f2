"""Look into runs' plans: their errors, their changes, and the trace of one record."""

from typing import Any, Literal

from feedmill.control.actor import Actor
from feedmill.control.paging import Listing, Paging
from feedmill.control.runs.state import slices
from feedmill.control.runs.state.record import HISTORY, RunState
from feedmill.control.storage import order
from feedmill.engine.feed import Page
from feedmill.model.errors import Conflict, NotFound

Action = Literal["create", "update", "delete"]
Rows = Listing[dict[str, Any]]
TRACED = ("runRequestId", "batchId", "jobId", "fileName", "triggeredBy", "approvedBy", "undoOf", "endTime")


def errors(actor: Actor, state: RunState, paging: Paging, cause: int | None) -> Rows:
    actor.require(state.feed.privilege)
    found = state.feed.errors(state.run, paging.page, paging.page_size, cause) if state.planned else Page()
    return paging.of(found.items, found.total)


def changes(actor: Actor, state: RunState, paging: Paging, entity: str | None, action: Action | None) -> Rows:
    actor.require(state.feed.privilege)
    if not state.planned:
        return paging.of([], 0)
    found = state.feed.changes(state.run, paging.page, paging.page_size, entity, action)
    return paging.of(found.items, found.total)


def changes_file(actor: Actor, state: RunState, entity: str | None, action: Action | None) -> str:
    actor.require(state.feed.privilege)
    if not state.planned:
        raise Conflict(f"This run is {state.status} and has no plan", code="BATCH_INVALID_RUN_STATE")
    return state.feed.changes_file(state.run, entity, action)


def trace(actor: Actor, entity: str, key: dict[str, str], paging: Paging, only: dict[str, str]) -> Rows:
    """What runs changed in one record, newest first. `only` narrows them by parameters, such as a catalog."""
    counts = f"result.entities.{entity}"
    # Counts leave out a slice that was cut short, which may be partly written.
    wrote = [{f"{counts}.{name}": {"$gt": 0}} for name in ("created", "updated", "deleted")]
    cut_short = {counts: {"$exists": True}, "status": {"$in": ["FAILED", "STOPPED"]}}
    where = {"instanceId": actor.tenant, "dryRun": False, "planned": True, "$or": [*wrote, cut_short]}
    items = []
    for found in HISTORY().find(where, sort=order("-startTime")):
        state = RunState.model_validate(found)
        run = state.run
        config = state.job_config | run.params.model_dump(by_alias=True)
        if not str(state.store).endswith(f"/{config.get('catalogId')}"):
            # An inventory import names a catalog only to read its SKUs.
            config.pop("catalogId", None)
        if not actor.may(state.feed.privilege) or any(config.get(name) != one for name, one in only.items()):
            continue
        about = {name: found.get(name) for name in TRACED}
        about |= {"jobType": state.feed.job_type, "catalogId": config.get("catalogId")}
        try:
            changed = state.feed.trace(run, slices.parts_of(slices.every(run.id)), entity, key)
        except NotFound:  # Its files have just expired.
            continue
        items += [about | change for change in changed]
    return paging.cut(items)
