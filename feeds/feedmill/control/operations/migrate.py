"""Bring every store up to date. Safe to run at each start."""

from contextlib import suppress

from pymongo.errors import OperationFailure

from feedmill.control.registry import TABLES
from feedmill.control.runs.commands.rejection import reject_dry_runs_of
from feedmill.control.runs.state import journal, slices
from feedmill.control.runs.state.record import HISTORY, RunState
from feedmill.control.storage import now
from feedmill.domains import feeds
from feedmill.domains.catalog.entities import refresh_search
from feedmill.model.errors import BadInput
from feedmill.stores.format_versions import stamp, stored_format

# The other databases hold personal data, whose form is their own services' to choose.
SERVICES = ("foundation", "pim")


def index() -> None:
    for table in TABLES:
        table().create_indexes(list(table.indexes))


def migrate() -> None:
    formats = {service: stored_format(service) for service in SERVICES}
    index()
    if formats["foundation"] == 1:
        _add_write_order()
        _start_journal()
    if formats["pim"] < 2:
        refresh_search()
    for service in SERVICES:
        stamp(service)
    for feed in feeds().values():
        feed.migrate()
    journal.complete(migrated=True)


def _add_write_order() -> None:
    """Format 2: a run names its store, the time of its data, and what it waits for."""
    for state in map(RunState.model_validate, HISTORY().find({"asOf": None})):
        values: dict[str, object] = {"asOf": min(state.logical_date or state.start_time, state.start_time)}
        with suppress(BadInput):  # Its feed is no longer installed, or it never had valid parameters.
            values["store"] = state.store_name()
        if state.status == "INITIATED" and not state.deadline:
            values["waiting"] = "quota"
        HISTORY(journal=False).update_one({"runRequestId": state.run_request_id}, {"$set": values})
    for state in map(RunState.model_validate, HISTORY().find({"approval.decision": "REJECTED"})):
        if state.approval:
            reject_dry_runs_of(state, state.approval)
    for unused in ("instanceId_1_endTime_1", "deadline_1_instanceId_1"):
        with suppress(OperationFailure):
            HISTORY().drop_index(unused)


def _start_journal() -> None:
    """Format 2: the journal has what the runs in the history wrote, in the order in which they ended."""
    # A run that is still writing makes its own entry.
    wrote = {"store": {"$ne": None}, "planned": True, "dryRun": False, "status": {"$ne": "RUNNING"}}
    runs = map(RunState.model_validate, HISTORY().find(wrote))
    for state in sorted(runs, key=lambda run: run.end_time or run.updated_at or now()):
        journal.append(state, slices.parts_of(slices.every(state.run_request_id)), migrated=True)
