"""A plan that someone rejected cannot be applied from a dry run of the same file."""

import hashlib

from feedmill.control.runs.state import transitions
from feedmill.control.runs.state.linked_runs import applying_runs
from feedmill.control.runs.state.record import HISTORY, Approval, RunState
from feedmill.stores.files import files


def reject_dry_run(dry_run: RunState, rejection: Approval) -> RunState | None:
    """Mark a completed dry run as rejected. None if it is applied or rejected already."""
    return None if applying_runs([dry_run]) else transitions.reject_dry_run(dry_run, rejection)


def reject_dry_runs_of(rejected: RunState, rejection: Approval) -> None:
    """Pass a rejection on to the earlier dry runs of the same file, however often it was uploaded."""
    if not (ours := rejected.file):
        return
    where = {
        "instanceId": rejected.instance_id,
        "store": rejected.store,
        "status": "COMPLETED",
        "dryRun": True,
        "approval": None,
        "fileName": {"$ne": None},
        "startTime": {"$lte": rejection.at},
    }
    size = files().size(ours)
    for dry_run in map(RunState.model_validate, HISTORY().find(where)):
        theirs = str(dry_run.file)
        if size is not None and files().size(theirs) == size and _digest(theirs) == _digest(ours):
            reject_dry_run(dry_run, rejection)


def _digest(key: str) -> str:
    with files().reading(key) as path, path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
