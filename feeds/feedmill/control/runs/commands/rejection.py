"""A plan that someone rejected cannot be applied from a dry run of the same file, edit or rollback."""

import hashlib
from collections.abc import Iterator
from functools import cache

from feedmill.control.definitions.parameters import HOLDS
from feedmill.control.runs.state import transitions
from feedmill.control.runs.state.linked_runs import applying_runs
from feedmill.control.runs.state.record import HISTORY, Approval, RunState
from feedmill.stores.files import files
from feedmill.stores.mongo.connection import Document


def reject_dry_run(dry_run: RunState, rejection: Approval) -> RunState | None:
    """Mark a completed dry run as rejected. None if it is applied or rejected already."""
    return None if applying_runs([dry_run]) else transitions.reject_dry_run(dry_run, rejection)


def reject_dry_runs_of(rejected: RunState, rejection: Approval) -> None:
    """Pass a rejection on to the earlier dry runs of the same work."""
    where = {
        "instanceId": rejected.instance_id,
        "store": rejected.store,
        "status": "COMPLETED",
        "dryRun": True,
        "approval": None,
        "undoOf": None,
        "startTime": {"$lte": rejection.at},
    }
    for dry_run in _same_work(rejected, where):
        reject_dry_run(dry_run, rejection)


def rejection_meanwhile(dry_run: RunState) -> Approval | None:
    """A rejection of the same work that missed this dry run: it was still running, or the server died."""
    where = {
        "instanceId": dry_run.instance_id,
        "store": dry_run.store,
        "status": "STOPPED",
        "approval.decision": "REJECTED",
        "approval.at": {"$gte": dry_run.start_time},
    }
    return None if dry_run.undo_of else next((each.approval for each in _same_work(dry_run, where)), None)


def _same_work(one: RunState, where: Document) -> Iterator[RunState]:
    """The runs with the same file, however often it was uploaded. With no file, the same parameters."""
    digest, size = cache(_digest), files().size(one.file) if one.file else None
    for other in map(RunState.model_validate, HISTORY().find(where)):
        if not (one.file and other.file):
            same = _request(one) == _request(other)
        else:
            same = size is not None and files().size(other.file) == size
            same = same and digest(one.file) == digest(other.file)
        if same:
            yield other


def _request(state: RunState) -> Document:
    return {name: value for name, value in state.job_config.items() if name not in ("dryRun", *HOLDS)}


def _digest(key: str) -> str:
    with files().reading(key) as path, path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
