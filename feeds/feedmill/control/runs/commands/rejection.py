"""A plan that someone rejected cannot be applied from a dry run of the same file, edit or rollback."""

import hashlib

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
    for dry_run in map(RunState.model_validate, HISTORY().find(where)):
        if _same_work(rejected, dry_run):
            reject_dry_run(dry_run, rejection)


def _same_work(one: RunState, other: RunState) -> bool:
    """The same file, however often it was uploaded. For runs that take none, the same parameters."""
    if one.file and other.file:
        size = files().size(one.file)
        same_size = size is not None and files().size(other.file) == size
        return same_size and _digest(one.file) == _digest(other.file)
    return _request(one) == _request(other)


def _request(state: RunState) -> Document:
    return {name: value for name, value in state.job_config.items() if name not in ("dryRun", *HOLDS)}


def _digest(key: str) -> str:
    with files().reading(key) as path, path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
