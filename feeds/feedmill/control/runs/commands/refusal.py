"""Record a run that a schedule or a chain could not start, since there is no caller to get the error."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from pymongo.errors import DuplicateKeyError

from feedmill.control.definitions import parameters
from feedmill.control.definitions.batches import Job
from feedmill.control.runs.state.record import HISTORY, RunState
from feedmill.control.storage import now, retention
from feedmill.model.errors import Conflict, FeedmillError
from feedmill.stores.mongo.connection import Document

SKIPPED = "BATCH_SCHEDULE_SKIPPED"


def record_refusal(
    job: Job, given: Document, day: datetime | None, error: FeedmillError, **fields: Any
) -> None:
    """`fields` give the run's id and origin. A second call with the same id does nothing."""
    skipped = isinstance(error, Conflict)
    state = RunState(
        **job.model_dump(include={"batch_id", "job_id", "instance_id", "business_id"}) | fields,
        status="STOPPED" if skipped else "FAILED",
        error_code=SKIPPED if skipped else error.code,
        error_message=f"Skipped: {error.message}" if skipped else error.message,
        job_config=parameters.dated(parameters.merged(job.job_params, given), day or now()),
        logical_date=day,
        launch=0,
        start_time=now(),
        end_time=now(),
        created_at=now(),
        updated_at=now(),
        ttl=now() + retention(),
    )
    said = state.event(
        "batch.schedule.skipped" if skipped else "batch.execution.failed",
        **state.model_dump(include={"status", "error_message", "logical_date"}),
        errorCode=error.code,
    )
    with suppress(DuplicateKeyError):
        HISTORY().insert_one(state.model_dump() | {"outbox": [said]})
