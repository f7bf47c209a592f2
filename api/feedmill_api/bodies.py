"""Refuse a body that is too large or too deep, or that MongoDB could not keep as plain data."""

import math
from typing import Any

from fastapi import Request
from pydantic_core import from_json
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from feedmill.model.errors import BadInput
from feedmill_api.errors import BodyTooLarge, reply

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 20


def _check(value: Any, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise BadInput(f"The body is nested deeper than the limit of {MAX_DEPTH} levels")
    if isinstance(value, dict):
        if bad := next((key for key in value if key.startswith("$") or "\0" in key), None):
            raise BadInput(f"{bad[:100]!r}: A name cannot start with $ or hold a NUL")
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            _check(item, depth + 1)
    elif (isinstance(value, int) and abs(value) >= 2**63) or (
        isinstance(value, float) and not math.isfinite(value)
    ):
        raise BadInput("A number in the body is too large; send it as text")


async def _read(request: Request) -> bytes:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MAX_BYTES:
            raise BodyTooLarge(
                f"The body is over the limit of {MAX_BYTES:,} bytes; files go to an upload's link"
            )
    if body:
        try:
            request.state.json = from_json(body, allow_inf_nan=False)
        except ValueError as error:
            raise BadInput(f"The body is not valid JSON: {error}") from None
        _check(request.state.json)
    return bytes(body)


class CheckedBodies:
    """Every body is JSON, but for the bytes of a file, whose link limits their size."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        if scope["type"] != "http" or scope["method"] == "GET" or path.startswith("/files/"):
            return await self.app(scope, receive, send)
        try:
            unread: list[Message] = [{"type": "http.request", "body": await _read(Request(scope, receive))}]
        except BadInput as error:
            return await reply(error)(scope, receive, send)
        except ClientDisconnect:
            return None

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self.app(scope, replay, send)
