"""An attempt on an outside engine: start its job once, follow it, and stop it if the attempt ends first."""

import json
import logging
import time
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

import bson
from bson.errors import BSONError
from pydantic import Field
from pymongo.errors import DuplicateKeyError

from feedmill.connectors import connections
from feedmill.control.runs.state import transitions
from feedmill.control.runs.state.ending import OUTAGES
from feedmill.control.runs.state.record import ACTIVE, ENDED, RunState, find
from feedmill.control.storage import MongoCollection, Record, index, now, retention
from feedmill.control.transfers.remote import Target
from feedmill.control.worker import callbacks
from feedmill.control.worker.callbacks import StatusReport
from feedmill.model.errors import Conflict, FeedmillError, Transient
from feedmill.settings import settings
from feedmill.stores.mongo.connection import Document

if TYPE_CHECKING:
    from feedmill.connectors.job_engines import JobEngine, JobOutcome

log = logging.getLogger(__name__)

# A launch is written before its job is started, so that no second task starts it again.
LAUNCHES = MongoCollection(
    "batch_launches", [index("checkAt"), index("run"), index("ttl", expireAfterSeconds=0)]
)
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.2, 5
RESULT_BYTES = 64 * 1024


class Launch(Record):
    """The record that one attempt's job was sent to an outside engine."""

    id: str = Field(alias="_id")
    run: str
    attempt: int
    target: Target
    job: str | None = None
    sent_at: datetime
    # Set for as long as the job may be running.
    check_at: datetime | None
    ttl: datetime

    def engine(self) -> "JobEngine":
        from feedmill.connectors.job_engines import ENGINES  # Other tasks need none of its imports.

        # Not `granted`: a job must be stopped even if its grant is gone.
        if not (connection := connections.lookup()(self.target.connection)):
            raise FeedmillError(f"Connection '{self.target.connection}' no longer exists")
        return ENGINES[self.target.execution_type](connection, self.target.job_endpoint, self.id)

    def note(self, **values: Any) -> None:
        LAUNCHES().update_one({"_id": self.id}, {"$set": values})

    def in_doubt(self, engine: "JobEngine") -> bool:
        return self.sent_at > now(-engine.doubt_seconds)


def _message(state: RunState, name: str) -> Document:
    base = settings().base_url.rstrip("/")
    run = f"{base}/v1/batches/{state.batch_id}/jobs/{state.job_id}/history/{state.run_request_id}"
    ours = {"instanceId": state.instance_id, "s3KeyPrefix": state.prefix, "callbackBaseUrl": base}
    ids = {"run_request_id", "batch_id", "job_id", "schedule_id", "attempt_number", "max_runtime"}
    return (
        state.model_dump(include=ids)
        | ours
        | {"attemptId": name, "jobConfig": state.job_config | ours}
        | {"callbackUrl": run, "callbackToken": callbacks.callback_token(state)}
    )


def _launch(state: RunState, target: Target) -> tuple[Launch, "JobEngine"]:
    name = f"{state.run_request_id}-{state.attempt_number}"
    launch = Launch(
        _id=name,
        run=state.run_request_id,
        attempt=state.attempt_number,
        target=target,
        sent_at=now(),
        check_at=now(),
        ttl=now(state.max_runtime) + retention(),
    )
    if not LAUNCHES().find_one({"_id": name}):
        target.check(state.instance_id)
        for earlier in LAUNCHES().find({"run": launch.run, "checkAt": {"$ne": None}, "_id": {"$ne": name}}):
            _stop(Launch.model_validate(earlier))
        engine, message = launch.engine(), _message(state, name)
        with suppress(DuplicateKeyError):
            LAUNCHES().insert_one(launch.model_dump())
            if transitions.reset_outside_job(state):  # None if the run was stopped meanwhile.
                try:
                    launch.job = engine.start(message)
                except Transient:
                    # Perhaps only the reply was lost.
                    if not (job := engine.find()):
                        raise
                    launch.job = job
                launch.note(job=launch.job)
            return launch, engine
    launch = Launch.model_validate(LAUNCHES().find_one({"_id": name}))
    return launch, launch.engine()


def follow(state: RunState, target: Target) -> None:
    """Returns when the attempt has ended, or must. The job's own callbacks may end it too."""
    launch, engine = _launch(state, target)
    wait, job = FIRST_WAIT_SECONDS, launch.job
    while current := find(state.this_launch() | {"ending": None}):
        verdict = None
        try:
            if job := job or engine.find():
                if current.external_id != job:
                    transitions.set_external_id(state, job)
                verdict = engine.look(job)
        except Transient as error:  # The job runs on, though we cannot see it.
            log.warning("Run %s: %s", state.run_request_id, error.message)
        else:
            if not job and not launch.in_doubt(engine):
                raise Transient(
                    "A worker was lost while it started the job, and nothing was heard of that job"
                )
        if verdict and (said := _report(verdict)).status != "RUNNING":
            launch.note(checkAt=None)
            with suppress(Conflict):
                callbacks.record_status(current, said)
            return
        time.sleep(wait)
        wait = min(wait * 1.5, LONGEST_WAIT_SECONDS)


def _report(verdict: "JobOutcome") -> StatusReport:
    """What a job returns is its result, unless it reads as the body of a status callback."""
    text = verdict.output.decode(errors="replace") if isinstance(verdict.output, bytes) else verdict.output
    try:
        output = json.loads(text or "null", parse_constant=lambda _: None)
    except ValueError:  # A function with a runtime of its own may return any text.
        output = text
    output = output if isinstance(output, dict | None) else {"output": output}
    if output and (status := str(output.get("status")).upper()) in ("RUNNING", *ENDED):
        result, message = output.get("result"), output.get("errorMessage")
        return StatusReport.model_validate(
            {
                "status": status,
                "result": _storable(result if isinstance(result, dict) else output),
                "errorMessage": str(message)[:5000] if message else None,
                "retryable": output.get("retryable") is True,
            }
        )
    return StatusReport(
        status=verdict.status,
        result=output and _storable(output),
        error_message=verdict.message and verdict.message[:5000],
        error_code=verdict.code,
        retryable=verdict.retryable,
    )


def _storable(result: Document) -> Document:
    with suppress(ValueError, OverflowError, BSONError):
        if len(bson.encode(result)) <= RESULT_BYTES:
            return result
    return {"truncated": True}


def _stop(launch: Launch) -> None:
    """Raises Transient if the job may still be running."""
    try:
        engine = launch.engine()
        if not (job := launch.job or engine.find()) and launch.in_doubt(engine):
            return
        if job and not engine.look(job):
            engine.stop(job)
    except Transient:
        raise
    except FeedmillError as error:
        log.error("The outside job of run %s could not be stopped: %s", launch.run, error.message)
    launch.note(checkAt=None)


def stop_abandoned() -> None:
    """Stop the jobs of attempts that have ended. Their tasks cannot: they may have been killed."""
    due = {"checkAt": {"$lte": now()}}
    while found := LAUNCHES(journal=False).find_one_and_update(due, {"$set": {"checkAt": now(3)}}):
        launch = Launch.model_validate(found)
        state = find({"runRequestId": launch.run, "attemptNumber": launch.attempt})
        if state and state.status == "COMPLETED":  # The job reported this, and may be cleaning up.
            launch.note(checkAt=None)
        elif not state or state.status not in ACTIVE:
            try:
                _stop(launch)
            except OUTAGES:
                launch.note(checkAt=now(60))
