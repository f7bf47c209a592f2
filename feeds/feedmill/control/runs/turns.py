"""Airflow serves tasks in the order in which they come, so no tenant may hand it more than a share.

A run past that share stays INITIATED, with no deadline, until enough of its tenant's earlier runs have ended.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product

from pydantic import Field

from feedmill.control.records import Table, index, now, order
from feedmill.control.runs.history import ACTIVE, HISTORY, RunState, change
from feedmill.settings import Environment, settings
from feedmill.stores.mongo import Document

WAITING = {"status": "INITIATED", "deadline": None}
TABLES = [
    Table(HISTORY.name, [index("deadline instanceId", partialFilterExpression={"status": "INITIATED"})])
]


class Shares(Environment):
    tenant_runs: int = Field(default=4, ge=1)


@cache
def shares() -> Shares:
    return Shares()


def _in_line(tenant: str, outside: bool) -> Document:
    """Outside jobs may last hours, so they have their own line. A wait for a retry holds no worker."""
    return {
        "instanceId": tenant,
        "status": {"$in": ACTIVE},
        "target": {"$ne": None} if outside else None,
        "nextRetryAt": {"$not": {"$gt": now()}},
    }


def put_off(state: RunState) -> bool:
    """Have a new run wait, unless it is its turn."""
    earlier = _in_line(state.instance_id, bool(state.target)) | {"startTime": {"$lt": state.start_time}}
    if HISTORY().count_documents(earlier, limit=shares().tenant_runs) < shares().tenant_runs:
        return False
    unhalted = state.this_launch("INITIATED") | {"ending": None}
    change(unhalted, {"deadline": None, "wakeAt": None}, journal=False)
    return True


def due() -> Iterator[RunState]:
    """The waiting runs whose turn has come, each with its deadline set."""
    for line in product(HISTORY().distinct("instanceId", WAITING), (False, True)):
        first = HISTORY().find(_in_line(*line), sort=order("startTime"), limit=shares().tenant_runs)
        for state in map(RunState.model_validate, first):
            times = {"deadline": now(state.max_runtime), "wakeAt": now(min(state.max_runtime, 3))}
            if not state.deadline and (woken := change(state.this_launch() | WAITING, times, journal=False)):
                yield woken


def spare_lanes(state: RunState) -> int:
    """A tenant's runs share the lanes that one of them may have, but each gets at least one."""
    others = {
        "instanceId": state.instance_id,
        "status": "RUNNING",
        "runRequestId": {"$ne": state.run_request_id},
    }
    return max(settings().max_lanes - sum(run["lanes"] for run in HISTORY().find(others, ["lanes"])), 1)
