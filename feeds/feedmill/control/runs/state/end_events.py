"""The events that announce how an attempt has ended."""

from collections.abc import Sequence
from datetime import datetime

from feedmill.control.runs.state.record import Ending, RunState
from feedmill.model.errors import ThresholdExceeded
from feedmill.stores.files import files
from feedmill.stores.mongo.connection import Document


def _reasons(holds: Sequence[Document]) -> list[Document]:
    """Holds without their examples, which are row data and so stay out of events."""
    return [{"reason": hold.get("reason"), "message": hold.get("message")} for hold in holds]


def retry_failed(state: RunState, ending: Ending) -> list[Document]:
    failed = state.event(
        "batch.execution.retry_failed", attemptNumber=state.attempt_number, error=ending.message
    )
    return [failed] if state.attempt_number > 1 else []


def held(state: RunState, expiry: datetime) -> Document:
    data = {"status": "AWAITING_APPROVAL", "holds": _reasons(state.holds), "expiresAt": expiry}
    return state.event("batch.execution.awaiting_approval", **data)


def ended(state: RunState, ending: Ending | None) -> list[Document]:
    result = dict(state.result or {})
    if result.get("holds") and not state.target:
        result["holds"] = _reasons(result["holds"])
    if not ending:
        # Events name files, and never carry a signed link.
        urls = {name: files().url(key) for name, key in state.links.items()}
        listed = {"outputFiles": [files().url(key) for key in state.outputs]} if state.outputs else {}
        done = {"status": state.status, "result": result | urls | listed, "duration": state.duration}
        return [state.event("batch.execution.completed", **done)]
    if ending.status == "STOPPED":
        return [state.event("batch.execution.stopped", status=state.status, stoppedBy=state.stopped_by)]
    events = retry_failed(state, ending)
    if ending.code == ThresholdExceeded.code:
        counts = {"recordsFailed": result.get("failedRecords"), "threshold": state.error_threshold}
        events.append(state.event("batch.execution.threshold_exceeded", **counts))
    if ending.transient:
        counts = {"attemptNumber": state.attempt_number, "maxRetries": state.retry_policy.max_retries}
        events.append(state.event("batch.execution.max_retries_exhausted", **counts))
    failed = {"status": state.status, "errorMessage": ending.message, "errorCode": ending.code}
    return [*events, state.event("batch.execution.failed", **failed)]
