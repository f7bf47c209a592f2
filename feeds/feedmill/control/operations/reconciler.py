"""The work that the API server repeats, so that every run ends and every event is sent.

Each step is a compare-and-set, so any number of servers may do it at once.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from feedmill.control.chains import assets, sales, starting
from feedmill.control.events import alerts
from feedmill.control.operations import event_relay
from feedmill.control.operations.housekeeping import forget_dag_runs
from feedmill.control.orchestrator import Orchestrator
from feedmill.control.outbox import Consumer
from feedmill.control.registry import CONSUMERS
from feedmill.control.runs.commands.actions import abort
from feedmill.control.runs.commands.queue import dispatch, dispatch_waiting
from feedmill.control.runs.state import transitions
from feedmill.control.runs.state.ending import GRACE_SECONDS, OUTAGES, settle
from feedmill.control.runs.state.record import HISTORY, Approval, Ending, RunState
from feedmill.control.runs.state.transitions import CHECK_SECONDS
from feedmill.control.storage import now
from feedmill.control.worker import outside_jobs
from feedmill.control.worker.tasks import outage_seconds, recover
from feedmill.domains.privacy import export_register

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Periodic:
    """Work that the API server repeats. Each has its own thread, so a slow one delays no other."""

    seconds: float
    work: Callable[[Orchestrator], object]


def reconcile(orchestrator: Orchestrator) -> None:
    """Look at every run that is due. With none, this is one indexed query."""
    due = {"wakeAt": {"$lte": now()}}
    # This returns the record before the update, whose `wakeAt` shows whether there was an outage.
    while found := HISTORY(journal=False).find_one_and_update(due, {"$set": {"wakeAt": now(CHECK_SECONDS)}}):
        state = RunState.model_validate(found)
        try:
            _reconcile_run(orchestrator, state)
        except Exception:
            log.exception("Could not reconcile run %s", state.run_request_id)


def _reconcile_run(orchestrator: Orchestrator, state: RunState) -> None:
    dag_run = str(state.dag_id), str(state.dag_run_id)
    if state.status == "AWAITING_APPROVAL":
        transitions.dismiss(state, Approval(decision="EXPIRED", at=now()), "Nobody approved the plan in time")
    elif state.ending:
        if not settle(state):
            if state.ending.at < now(-GRACE_SECONDS):
                orchestrator.cancel(*dag_run)
            transitions.wake_soon(state)
    elif (outage := outage_seconds(state)) and state.status == "RUNNING" and not state.target:
        recover(state)
    elif outage and state.deadline:
        # Time while the stack was down is no part of maxRuntime.
        transitions.extend_deadline(state, state.deadline + timedelta(seconds=outage))
    elif state.deadline and state.deadline <= now():
        if state.status == "RUNNING" and orchestrator.state(*dag_run) != "alive":
            recover(state)
        elif abort(state, _timeout(state)):
            orchestrator.cancel(*dag_run)
    else:
        if state.deadline and state.deadline < now(CHECK_SECONDS):
            transitions.wake_at_deadline(state)
        found = orchestrator.state(*dag_run)
        if found == "missing" and state.status != "RUNNING":
            dispatch(orchestrator, state)
        elif found != "alive":
            orchestrator.cancel(*dag_run)
            recover(state)


def _timeout(state: RunState) -> Ending:
    limit = f"its maxRuntime of {state.max_runtime:,} seconds"
    if state.status == "RUNNING":
        return Ending(code="BATCH_EXECUTION_TIMEOUT", message=f"Timed out: the run took longer than {limit}")
    # Airflow has no scheduler or no free worker. A run that has begun to write is tried again.
    message = f"Timed out: Airflow did not start the run within {limit}"
    return Ending(code="BATCH_EXECUTION_TIMEOUT", message=message, transient=state.planned)


PERIODIC = [
    Periodic(1, reconcile),
    Periodic(0.5, dispatch_waiting),
    # Run events are relayed more often than the others, since alerts depend on them.
    Periodic(2, lambda _: event_relay.relay(only=HISTORY)),
    Periodic(6, lambda _: event_relay.relay()),
    Periodic(5, lambda _: outside_jobs.stop_abandoned()),
    Periodic(1, starting.start_due),
    Periodic(15, lambda _: sales.watch_sales()),
    Periodic(2, assets.send_updates),
    Periodic(60, lambda _: alerts.queue_digests()),
    Periodic(30, forget_dag_runs),
    Periodic(2, lambda _: alerts.send_due()),
    Periodic(30, lambda _: alerts.notice_late()),
    Periodic(60, lambda _: export_register.expire()),
]


@contextmanager
def reconciling(orchestrator: Orchestrator) -> Iterator[None]:
    done = threading.Event()

    def repeat(periodic: Periodic) -> None:
        while not done.wait(periodic.seconds):
            try:
                periodic.work(orchestrator)
            except OUTAGES as error:
                log.warning("The reconciler waits for a store: %s", type(error).__name__)
            except Exception:
                log.exception("The reconciler met an error")

    def feeding(consumer: Consumer) -> Periodic:
        return Periodic(1, lambda _: event_relay.deliver(consumer))

    for periodic in (*PERIODIC, *map(feeding, CONSUMERS)):
        threading.Thread(target=repeat, args=(periodic,), name="feedmill-reconciler", daemon=True).start()
    try:
        yield
    finally:
        done.set()
