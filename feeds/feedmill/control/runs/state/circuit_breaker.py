"""Count a job's failed attempts in a row, if its retry strategy is `circuitBreaker`."""

from pymongo import ReturnDocument

from feedmill.control.definitions.batches import JOBS
from feedmill.control.runs.state.record import RunState
from feedmill.control.storage import now
from feedmill.stores.mongo.connection import Document


def _job(state: RunState) -> Document:
    return JOBS.where(state.instance_id, (state.batch_id, state.job_id))


def record_failure(state: RunState) -> bool:
    """True if this failure opens the circuit, so that the job is refused until its cool-down has passed."""
    policy = state.retry_policy
    if policy.retry_strategy != "circuitBreaker":
        return False
    job = JOBS.table().find_one_and_update(
        _job(state), {"$inc": {"circuit.failures": 1}}, return_document=ReturnDocument.AFTER
    )
    if opens := bool(job and job["circuit"]["failures"] >= policy.failure_threshold):
        JOBS.table().update_one(_job(state), {"$set": {"circuit.openUntil": now(policy.cool_down)}})
    return opens


def reset(state: RunState) -> None:
    if state.retry_policy.retry_strategy == "circuitBreaker":
        JOBS.table().update_one(_job(state), {"$unset": {"circuit": ""}})
