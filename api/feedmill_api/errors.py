"""Every error is `{errorCode, message, details}`."""

import logging
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from feedmill.control.runs.state.ending import OUTAGES
from feedmill.control.storage import Record
from feedmill.model.errors import BadInput, Conflict, FeedmillError, Forbidden, NotFound, Transient, explain
from feedmill_api.access import Unauthenticated

log = logging.getLogger(__name__)


class BodyTooLarge(BadInput):
    code = "PAYLOAD_TOO_LARGE"


class Problem(Record):
    error_code: str
    message: str
    details: Any = None


STATUSES: dict[type, int] = {
    Unauthenticated: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    BodyTooLarge: 413,
    BadInput: 422,
    Transient: 503,
}
RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": HTTPStatus(status).phrase} for status in STATUSES.values()
}
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}


def reply(error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        problem = Problem(error_code=HTTPStatus(error.status_code).name, message=error.detail)
        return JSONResponse(problem.model_dump(), error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        error = explain([one | {"loc": one["loc"][1:] or one["loc"]} for one in error.errors()])
    elif isinstance(error, OUTAGES) and not isinstance(error, Transient):
        log.warning("A store is not available: %s", type(error).__name__)
        error = Transient("A store is not available; try again shortly")
    if not isinstance(error, FeedmillError):
        error = FeedmillError("Unexpected error; the server's log has more", code="INTERNAL_ERROR")
    status = next((STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES), 500)
    problem = Problem(error_code=error.code, message=error.message, details=error.details)
    return JSONResponse(problem.model_dump(mode="json"), status, HEADERS.get(status))


def handle_errors(app: FastAPI) -> None:
    async def handler(_: Request, error: Exception) -> JSONResponse:
        return reply(error)

    for kind in (FeedmillError, HTTPException, RequestValidationError, *OUTAGES, Exception):
        app.add_exception_handler(kind, handler)
