"""Start a run that has no file, such as an edit, as a run of its feed's ready job."""

from typing import Annotated, Any

from fastapi import Header

from feedmill.control.actor import Actor
from feedmill.control.definitions.parameters import feed_of
from feedmill.control.orchestrator import Orchestrator
from feedmill.control.runs.commands import start
from feedmill.control.runs.state.record import Status
from feedmill.control.storage import Record

IdempotencyKey = Annotated[str | None, Header(alias="Idempotency-Key", max_length=255)]


class StartedRun(Record):
    run_request_id: str
    batch_id: str
    job_id: str
    status: Status


def start_ready_job(
    airflow: Orchestrator, actor: Actor, job_type: str, parameters: dict[str, Any], key: str | None = None
) -> StartedRun:
    ready = feed_of(job_type).batch_id
    run = start.execute(airflow, actor, ready, ready, parameters, key)
    return StartedRun(run_request_id=run.run_request_id, batch_id=ready, job_id=ready, status=run.status)
