"""Status and progress, reported by a worker that holds a token for one attempt of one run."""

import json
from typing import Any, Literal

from itsdangerous import BadData
from pydantic import Field

from feedmill.control.runs.commands.actions import abort
from feedmill.control.runs.state import transitions
from feedmill.control.runs.state.record import ACTIVE, Ending, RunState
from feedmill.control.storage import Id, Record
from feedmill.model.errors import Conflict, FeedmillError, Transient
from feedmill.stores.files import signer


class StatusReport(Record):
    instance_id: Id | None = None
    status: Literal["RUNNING", "COMPLETED", "FAILED", "STOPPED"]
    result: dict[str, Any] | None = None
    error_message: str | None = Field(default=None, max_length=10_000)
    error_code: Id | None = None
    retryable: bool = Field(
        default=False, description="The failure is transient, so the retry policy applies."
    )


class ProgressReport(Record):
    instance_id: Id | None = None
    total_chunks: int | None = Field(default=None, ge=0, le=2**31)
    processed_chunks: int | None = Field(default=None, ge=0, le=2**31)
    failed_chunks: int | None = Field(default=None, ge=0, le=2**31)
    progress: float | None = Field(default=None, ge=0, le=100)


class CallbackGrant(Record):
    tenant: str
    run_id: str
    attempt: int


def callback_token(state: RunState) -> str:
    grant = CallbackGrant(tenant=state.instance_id, run_id=state.run_request_id, attempt=state.attempt_number)
    return str(signer("callback").dumps(grant.model_dump()))


def read_token(token: str) -> CallbackGrant | None:
    try:
        return CallbackGrant.model_validate(signer("callback").loads(token))
    except BadData:
        return None


def _too_late() -> Conflict:
    return Conflict("This attempt has ended, and a callback cannot revive it", code="BATCH_INVALID_RUN_STATE")


def _current(state: RunState, grant: CallbackGrant) -> None:
    if state.status not in ACTIVE or state.attempt_number != grant.attempt or state.ending:
        raise _too_late()


def report_status(state: RunState, grant: CallbackGrant, report: StatusReport) -> None:
    _current(state, grant)
    record_status(state, report)


def record_status(state: RunState, report: StatusReport) -> None:
    # A job may well echo its input, in a result or an error.
    said = json.dumps(report.model_dump()).replace(callback_token(state), "***")
    report = StatusReport.model_validate(json.loads(said))
    values = {"result": report.result} if report.result is not None else {}
    if report.status == "RUNNING":
        transitions.mark_running(state)
    elif report.status == "COMPLETED":
        if not transitions.end(state, None, values, where=transitions.NOT_HALTED):
            raise _too_late()
    else:
        transient = report.retryable and report.status == "FAILED"
        code = report.error_code or (Transient.code if transient else FeedmillError.code)
        message = report.error_message or f"The worker reported {report.status}"
        abort(state, Ending(status=report.status, code=code, message=message, transient=transient), values)


def report_progress(state: RunState, grant: CallbackGrant, report: ProgressReport) -> None:
    _current(state, grant)
    transitions.set_progress(state, report.model_dump(exclude_none=True, exclude={"instance_id"}))
