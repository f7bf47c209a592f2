"""Limit each tenant's active runs and lanes, since Airflow serves tasks first come, first served."""

from functools import cache

from pydantic import Field

from feedmill.control.runs.state.record import ACTIVE, HISTORY, RunState
from feedmill.control.storage import now
from feedmill.settings import Environment, settings


class Quota(Environment):
    tenant_runs: int = Field(default=4, ge=1)


quota = cache(Quota)


def is_full(state: RunState) -> bool:
    """Whether the tenant's earlier runs fill its quota, so that this new run must wait."""
    earlier = {
        "instanceId": state.instance_id,
        "status": {"$in": ACTIVE},
        "startTime": {"$lt": state.start_time},
        # Outside jobs may last hours, so they have a quota of their own.
        "target": {"$ne": None} if state.target else None,
        # A run that waits for a retry or for its turn uses no worker.
        "nextRetryAt": {"$not": {"$gt": now()}},
        "waiting": {"$ne": "turn"},
    }
    return HISTORY().count_documents(earlier, limit=quota().tenant_runs) >= quota().tenant_runs


def spare_lanes(state: RunState) -> int:
    """A tenant's runs share the lanes that one of them may have, but each gets at least one."""
    others = {
        "instanceId": state.instance_id,
        "status": "RUNNING",
        "runRequestId": {"$ne": state.run_request_id},
    }
    return max(settings().max_lanes - sum(run["lanes"] for run in HISTORY().find(others, ["lanes"])), 1)
