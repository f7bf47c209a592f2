"""Look into runs' plans: their errors and their changes."""

from typing import Any, Literal

from feedmill.control.actor import Actor
from feedmill.control.paging import Listing, Paging
from feedmill.control.runs.state.record import RunState
from feedmill.engine.feed import Page
from feedmill.model.errors import Conflict

Action = Literal["create", "update", "delete", "protected"]
Rows = Listing[dict[str, Any]]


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
