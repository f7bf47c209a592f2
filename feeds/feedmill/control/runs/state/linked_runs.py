"""Find the run that applied a dry run, or that undid a run. Only the later run stores the link."""

from collections.abc import Sequence

from feedmill.control.runs.state.record import HISTORY, RunState, indexed_match
from feedmill.control.storage import order
from feedmill.stores.mongo.connection import Document

# The runs that are neither a dry run nor an undo.
REAL_RUNS: Document = {"dryRun": False, "undoOf": None}


def _linked(link: str, runs: Sequence[RunState], only: Document | None = None) -> list[Document]:
    """The runs whose field `link` names one of these, oldest first. Dry runs do not count."""
    if not runs:
        return []
    where = indexed_match(link, *(run.run_request_id for run in runs))
    where |= {"instanceId": runs[0].instance_id, "dryRun": False} | (only or {})
    return list(HISTORY().find(where, sort=order("createdAt")))


def _latest(link: str, runs: Sequence[RunState], only: Document | None = None) -> dict[str, RunState]:
    return {one[link]: RunState.model_validate(one) for one in _linked(link, runs, only)}


def applying_runs(runs: Sequence[RunState]) -> dict[str, RunState]:
    """The run that applies each of these dry runs, by the dry run's id."""
    return _latest("approvalOf", runs)


def undos_of(run: RunState) -> list[RunState]:
    """Whatever their status, newest first."""
    return [RunState.model_validate(one) for one in reversed(_linked("undoOf", [run]))]


def standing_undos(runs: Sequence[RunState]) -> dict[str, RunState]:
    """The latest completed undo of each of these runs, if it changed something and still stands."""
    completed = _latest("undoOf", runs, {"status": "COMPLETED", "processedChunks": {"$gt": 0}})
    undone = standing_undos(list(completed.values())) if completed else {}
    return {run: undo for run, undo in completed.items() if undo.run_request_id not in undone}
