"""Answers a planner's questions about other runs, from their history records and the journal."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, cast

from feedmill.control.definitions.batches import find_jobs
from feedmill.control.definitions.parameters import dated
from feedmill.control.runs.state import journal, slices
from feedmill.control.runs.state.linked_runs import standing_undos
from feedmill.control.runs.state.record import ACTIVE, HISTORY, RunState, find
from feedmill.control.storage import now, order, retention
from feedmill.engine.feed import History, PastWrite, Run
from feedmill.engine.importing import ImportFeed
from feedmill.engine.rollback_feed import RollbackParams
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

    @property
    def _same_sender(self) -> Document:
        """The runs of this run's sender, in any job. With no sender, those of its job."""
        state = self.state
        if sender := getattr(state.run.params, "sender", None):
            return {"jobConfig.sender": sender}
        return {"batchId": state.batch_id, "jobId": state.job_id}

    def newer_files(self) -> Iterator[Run[Any]]:
        state = self.state
        same_sender = self._same_sender | {"undoOf": None}
        newer = {"asOf": {"$gt": state.as_of}}
        for other in self._others(
            same_sender, newer, APPLIED, _active_since(state.stale_approved_until), sort="-asOf"
        ):
            if not standing_undos([other]):
                yield other.run

    def files_since(self, moment: datetime) -> Iterator[Run[Any]]:
        newer = {"status": "COMPLETED", "fileName": {"$ne": None}, "asOf": {"$gt": moment}}
        others = self._others(newer, _active_since(moment), sort="-endTime")
        return (other.run for other in others if not standing_undos([other]))

    def has_approved(self, reason: str) -> bool:
        return reason in self.state.approved_holds

    def files_of_source(self) -> Iterator[Run[Any]]:
        state = self.state
        if state.source:
            where = {"instanceId": state.instance_id} | self._same_sender
            where_imported = where | {"status": "COMPLETED", "dryRun": False, "source": {"$ne": None}}
            for found in HISTORY().find(where_imported, sort=order("-startTime"), limit=SOURCE_FILES):
                yield RunState.model_validate(found).run

    def writes_since(self, moment: datetime) -> Iterator[PastWrite]:
        journal.complete(store=self.state.store)
        found = journal.entries({"store": self.state.store, "at": {"$gt": moment}}, "store at")
        for entry in sorted(found, key=lambda entry: entry.number):
            if entry.written:
                run_id = entry.run_request_id
                yield PastWrite(run_id, _original_id(run_id), entry.written.model_dump())

    def known_since(self) -> datetime:
        state = self.state
        # What the movements of a migrated entry did to the stock was never recorded.
        ledgers = [
            entity.name for entity in cast(ImportFeed, state.feed).schema.entities if entity.append_only
        ]
        migrated = {"store": state.store, "migrated": True, "written.steps.entity": {"$in": ledgers}}
        limits = journal.last_expired(state.instance_id), journal.first_entry(migrated, "-at")
        return max([now() - retention(), *(entry.at for entry in limits if entry)])

    def deleters_since(self, moment: datetime, entity: str) -> Iterator[tuple[Run[Any], bool]]:
        deleted = {f"result.entities.{entity}.deleted": {"$gt": 0}, "undoOf": None}
        others = list(self._others(deleted, _active_since(moment), sort="endTime"))
        undone = standing_undos(others)
        standing = (other for other in others if other.run_request_id not in undone)
        return ((other.run, "deletes" in other.approved_holds) for other in standing)

    def half_written(self) -> Iterator[Run[Any]]:
        state = self.state
        unfinished = [*ACTIVE, "AWAITING_APPROVAL", "FAILED", "STOPPED"]
        where: Document = {"instanceId": state.instance_id, "status": {"$in": unfinished}}
        where |= {"store": {"$in": state.stores}, "dryRun": False, "totalChunks": {"$gt": 0}}
        for other in map(RunState.model_validate, HISTORY().find(where)):
            if isinstance(other.feed, ImportFeed) and not _made_up_for(other):
                states = {part.state for part in slices.parts_of(slices.every(other.run_request_id))}
                if states & {"started", "done"} and (states != {"done"} or other.rechecking):
                    yield other.run

    def job_parameters(self) -> dict[str, Any]:
        state = self.state
        jobs = find_jobs(state.job_identity)
        return dict(dated(jobs[0].job_params, state.logical_date or state.start_time)) if jobs else {}


def _made_up_for(half: RunState) -> bool:
    """Whether its undo, a later import of its job, or a rollback to a time before it has completed."""
    since = {"$gt": half.start_time}
    later: Document = {"store": half.store, "startTime": since, "endTime": since}
    later |= {"status": "COMPLETED", "planned": True, "dryRun": False}
    undoing = {"$in": [None, half.run_request_id, half.undo_of]}
    if HISTORY().find_one(
        later | {"batchId": half.batch_id, "jobId": half.job_id, "undoOf": undoing}, ["_id"]
    ):
        return True
    rollbacks = HISTORY().find(later | {"jobConfig.to": {"$ne": None}, "undoOf": None})
    asked = (RunState.model_validate(each).run.params for each in rollbacks)
    return any(isinstance(each, RollbackParams) and each.to <= half.start_time for each in asked)


def _active_since(moment: datetime | None) -> Document:
    return {"$or": [{"endTime": None}, {"endTime": {"$gte": moment}}]} if moment else {}


def _original_id(run_id: str) -> str:
    while (state := find({"runRequestId": run_id})) and state.undo_of:
        run_id = state.undo_of
    return run_id
