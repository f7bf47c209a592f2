"""Hand runs to Airflow. One that lacks its turn or its tenant's quota waits here, with no worker."""

import logging
from typing import Literal

from feedmill.control.orchestrator import Orchestrator
from feedmill.control.runs.state import tenant_quota, turns
from feedmill.control.runs.state.record import HISTORY, RunState, change, holding
from feedmill.control.storage import now, order
from feedmill.stores.mongo.connection import Document

log = logging.getLogger(__name__)


def waiting_for(what: Literal["turn", "quota"]) -> Document:
    """The changes that put a run in the queue. The wait is no part of its maxRuntime."""
    return {"waiting": what, "deadline": None, "wakeAt": None}


def dispatch(orchestrator: Orchestrator, state: RunState) -> RunState:
    """Trigger the run's DAG run, or queue the run. If Airflow cannot take it, the reconciler tries again."""
    if state.status not in ("INITIATED", "PENDING") or (state.next_retry_at and state.next_retry_at > now()):
        return state
    if state.status == "INITIATED" and not state.turn and tenant_quota.is_full(state):
        return _wait(state, "quota")
    if not turns.take(state):
        return _wait(state, "turn")
    if state.waiting:
        admitted = {
            "waiting": None,
            "deadline": now(state.max_runtime),
            "wakeAt": now(min(state.max_runtime, 3)),
        }
        change(state.this_launch() | {"ending": None}, admitted, journal=False)
    conf = {"runRequestId": state.run_request_id, "instanceId": state.instance_id}
    try:
        orchestrator.trigger(str(state.dag_id), str(state.dag_run_id), conf)
    except Exception as error:
        log.warning("Airflow did not take run %s: %s", state.run_request_id, error)
    else:
        change(state.this_launch("INITIATED"), {"status": "PENDING"}, journal=False)
    return state.model_copy(update={"waiting": None})


def _wait(state: RunState, what: Literal["turn", "quota"]) -> RunState:
    if state.waiting == what:
        return state
    # Another server may have let it in meanwhile.
    outside = state.this_launch(state.status) | {"ending": None, "turn": None}
    return change(outside, waiting_for(what), journal=False) or state


def dispatch_waiting(orchestrator: Orchestrator) -> None:
    """Oldest first. Once a run must go on waiting, so must those behind it in the same line."""
    blocked = set()
    for found in HISTORY().find(holding("waiting", "turn", "quota"), sort=order("startTime")):
        line = found["store"] if found["waiting"] == "turn" else (found["instanceId"], bool(found["target"]))
        if line in blocked:
            continue
        if dispatch(orchestrator, RunState.model_validate(found)).waiting == found["waiting"]:
            blocked.add(line)
