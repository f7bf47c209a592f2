"""Runs write to one store one at a time. A unique index on the history record's `turn` is the lock.

A run takes the turn before it plans. It gives the turn up when it ends, is held, or waits for a retry.
"""

from pymongo.errors import DuplicateKeyError

from feedmill.control.runs.state import transitions
from feedmill.control.runs.state.record import HISTORY, RunState, find, indexed_match


def take(state: RunState) -> RunState | None:
    """The run, once it has its turn or needs none. None if it must wait, or has moved on meanwhile."""
    if state.turn or not state.store or state.dry_run or state.must_fetch:
        return state
    same_store = [{name: {"$in": state.stores}} for name in ("store", "secondStore")]
    earlier = {"$or": same_store, "startTime": {"$lt": state.start_time}} | indexed_match("waiting", "turn")
    if HISTORY().find_one(earlier, ["_id"]):
        return None
    try:
        return transitions.take_turn(state)
    except DuplicateKeyError:
        return None


def holder(*stores: str) -> RunState | None:
    return find(indexed_match("turn", *stores))
