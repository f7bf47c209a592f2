"""Hand runs to Airflow. One that lacks its turn or its tenant's quota waits here, with no worker."""

import logging
from typing import Literal

from feedmill.control.orchestrator import Orchestrator
from feedmill.control.runs.state import tenant_quota, transitions, turns
from feedmill.control.runs.state.record import HISTORY, RunState, indexed_match
from feedmill.control.storage import now, order

log = logging.getLogger(__name__)


def dispatch(orchestrator: Orchestrator, state: RunState) -> RunState:
    """Trigger the run's DAG run, or queue the run. If Airflow cannot take it, the reconciler tries again."""
    if state.status not in ("INITIATED", "PENDING") or (state.next_retry_at and state.next_retry_at > now()):
        return state
    if state.status == "INITIATED" and not state.turn and tenant_quota.is_full(state):
        return _wait(state, "quota")
    if not turns.take(state):
        return _wait(state, "turn")
    if state.waiting:
        transitions.leave_queue(state)
    conf = {"runRequestId": state.run_request_id, "instanceId": state.instance_id}
    try:
        orchestrator.trigger(str(state.dag_id), str(state.dag_run_id), conf)
    except Exception as error:
        log.warning("Airflow did not take run %s: %s", state.run_request_id, error)
    else:
        transitions.mark_triggered(state)
    return state.model_copy(update={"waiting": None})


def _wait(state: RunState, what: Literal["turn", "quota"]) -> RunState:
    return state if state.waiting == what else transitions.queue(state, what) or state


def dispatch_waiting(orchestrator: Orchestrator) -> None:
    """Dispatch queued runs, oldest first. If one must still wait, so must the later ones in its queue."""
    blocked = set()
    for found in HISTORY().find(indexed_match("waiting", "turn", "quota"), sort=order("startTime")):
        line = found["store"] if found["waiting"] == "turn" else (found["instanceId"], bool(found["target"]))
        # A server may have died between giving a run its turn and taking it out of the queue.
        if line in blocked and not found.get("turn"):
            continue
        if dispatch(orchestrator, RunState.model_validate(found)).waiting == found["waiting"]:
            blocked.add(line)
