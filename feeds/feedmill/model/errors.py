"""Errors that users see. Only a Transient one is worth trying again."""

from collections.abc import Sequence
from typing import Any


class FeedmillError(Exception):
    code = "BATCH_EXECUTION_FAILED"

    def __init__(self, message: str, *, code: str | None = None, details: Any = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code
        self.details = details


class BadInput(FeedmillError):
    """A file or parameter that cannot be used as it is."""

    code = "BATCH_VALIDATION_FAILED"


class UsageError(BadInput):
    """An argument that is wrong, such as the name of a feed that does not exist."""


class ThresholdExceeded(FeedmillError):
    code = "BATCH_ERROR_THRESHOLD_EXCEEDED"


class Refused(FeedmillError):
    """A store or service will not take these records, and will not later."""

    code = "BATCH_CHUNK_REFUSED"


class Transient(FeedmillError):
    """A store or service is down or busy."""

    code = "SERVICE_UNAVAILABLE"


class NotFound(FeedmillError):
    code = "NOT_FOUND"


class Conflict(FeedmillError):
    code = "CONFLICT"


class Forbidden(FeedmillError):
    code = "FORBIDDEN"


def explain(problems: Sequence[Any]) -> BadInput:
    """Pydantic's problems as one error. Values are left out, since they may be secret or personal."""
    details, messages = [], []
    for problem in problems[:20]:
        field, message = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
        # An error of our own may say more, such as the position in a formula.
        more = getattr(problem.get("ctx", {}).get("error"), "details", None)
        details.append({"field": field, "message": message} | (more if isinstance(more, dict) else {}))
        messages.append(": ".join(filter(None, (field, message))))
    return BadInput("; ".join(messages), details=details)
