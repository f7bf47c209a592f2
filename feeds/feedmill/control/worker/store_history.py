"""Answers a planner's questions about other runs, from their history records."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from feedmill.control.runs.state import slices
from feedmill.control.runs.state.linked_runs import standing_undos
from feedmill.control.runs.state.record import HISTORY, RunState, find
from feedmill.control.storage import order
from feedmill.engine.feed import History, PastRun, Run
from feedmill.stores.mongo.connection import Document

# A completed run counts even if it changed nothing, since it confirmed its records' values.
APPLIED = {"$or": [{"status": "COMPLETED"}, {"processedChunks": {"$gt": 0}}]}
# How many of a source's files show how it usually writes them.
SOURCE_FILES = 100


@dataclass(frozen=True)
class StoreHistory(History):
    state: RunState

    def _others(self, *conditions: Document, sort: str) -> Iterator[RunState]:
        """Other planned runs on the same store, without dry runs."""
        where: Document = {"store": self.state.store, "runRequestId": {"$ne": self.state.run_request_id}}
        where |= {"planned": True, "dryRun": False, "$and": list(conditions)}
        return map(RunState.model_validate, HISTORY().find(where, sort=order(sort)))

    def newer_files(self) -> Iterator[Run[Any]]:
        state = self.state
        same_job = {"batchId": state.batch_id, "jobId": state.job_id, "undoOf": None}
        newer = {"asOf": {"$gt": state.as_of}}
        for other in self._others(
            same_job, newer, APPLIED, _active_since(state.stale_approved_until), sort="-asOf"
        ):
            if not standing_undos([other]):
                yield other.run

    def files_of_source(self) -> Iterator[Run[Any]]:
        state = self.state
        if state.source:
            where = {"instanceId": state.instance_id, "batchId": state.batch_id, "jobId": state.job_id}
            where_imported = where | {"status": "COMPLETED", "dryRun": False, "source": {"$ne": None}}
            for found in HISTORY().find(where_imported, sort=order("-startTime"), limit=SOURCE_FILES):
                yield RunState.model_validate(found).run

    def writers_since(self, moment: datetime) -> Iterator[PastRun]:
        wrote = {"processedChunks": {"$gt": 0}}
        for other in self._others(wrote, _active_since(moment), sort="endTime"):
            yield PastRun(other.run, slices.parts_of(slices.every(other.run_request_id)), _original_id(other))

    def deleters_since(self, moment: datetime, entity: str) -> Iterator[tuple[Run[Any], bool]]:
        deleted = {f"result.entities.{entity}.deleted": {"$gt": 0}, "undoOf": None}
        others = list(self._others(deleted, _active_since(moment), sort="endTime"))
        undone = standing_undos(others)
        return ((other.run, bool(other.approval)) for other in others if other.run_request_id not in undone)


def _active_since(moment: datetime | None) -> Document:
    return {"$or": [{"endTime": None}, {"endTime": {"$gte": moment}}]} if moment else {}


def _original_id(state: RunState) -> str:
    while state.undo_of and (undone := find({"runRequestId": state.undo_of})):
        state = undone
    return state.undo_of or state.run_request_id
