"""Calls to an outside HTTP service. Each call may be repeated, since its items carry their own ids."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx
from pydantic import BaseModel, Field, ValidationError, field_validator
from pydantic_core import to_json

from feedmill.connectors.clients import fault, http, unreachable
from feedmill.connectors.connections import Connection
from feedmill.model.errors import BadInput, FeedmillError, Refused, Transient

PAUSES = (0.25, 0.5, 1, 2, 4, 8)
LONGEST_PAUSE = 60
MAX_REPLY = 16 * 2**20
LONGEST_TEXT = 1000  # characters of an id or an error
# These say that the request's content is at fault. Any other 4xx is about the connection.
REFUSALS = (400, 409, 413, 422)


class BatchTooLarge(Refused):
    """The service may take the same items in smaller calls."""


class ItemResult(BaseModel):
    object_id: str | None = Field(default=None, alias="objectId")
    link_id: str | None = Field(default=None, alias="linkId")
    id: str | int | None = None
    error: str | None = None

    @field_validator("id", mode="before")
    @classmethod
    def _usable(cls, given: Any) -> str | int | None:
        """A number that does not fit MongoDB's 64 bits becomes text."""
        if type(given) is int and abs(given) < 2**63:
            return given
        return str(given) if type(given) in (str, int) and 0 < len(str(given)) <= LONGEST_TEXT else None

    @field_validator("error", mode="before")
    @classmethod
    def _as_text(cls, error: Any) -> str | None:
        """Many serializers write "no error" as "", 0, [] or {}."""
        if not error:
            return None
        text = error if isinstance(error, str) else to_json(error).decode()
        # A service may quote the request, and with it the token of the callbackUrl.
        return re.sub(r"token=[\w.-]+", "token=***", text[:LONGEST_TEXT])

    @property
    def is_final(self) -> bool:
        """An objectId alone only says that the object has arrived."""
        return bool(self.link_id or self.error) or self.id is not None


class ItemResults(BaseModel):
    results: list[ItemResult]


@dataclass(frozen=True)
class HttpService:
    """Posts batches of objects or links to a tenant's service, and retries transient failures."""

    connection: Connection
    client: httpx.Client
    timeout: float

    def post(self, path: str, body: dict[str, Any]) -> list[ItemResult]:
        """The results in the reply; others may come by callback. Raises Refused for a rejected body."""
        for pause in PAUSES:
            asked = ""
            try:
                reply, content = self._call(path, body)
                asked = reply.headers.get("retry-after", "")
                return self._results(reply.status_code, content)
            except Transient:
                time.sleep(min(max(pause, float(asked) if asked.isdecimal() else 0), LONGEST_PAUSE))
        reply, content = self._call(path, body)
        return self._results(reply.status_code, content)

    def _call(self, path: str, body: dict[str, Any]) -> tuple[httpx.Response, bytes]:
        content, deadline = bytearray(), time.monotonic() + self.timeout
        try:
            with self.client.stream("POST", path, json=body) as reply:
                for piece in reply.iter_bytes():
                    content += piece
                    if len(content) > MAX_REPLY:
                        raise FeedmillError(f"A service's reply is over the limit of {MAX_REPLY:,} bytes")
                    # The client's own timeout starts again with each piece.
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
        except httpx.RequestError as error:
            raise unreachable(self.connection, error) from None
        return reply, bytes(content)

    def _results(self, status: int, content: bytes) -> list[ItemResult]:
        if status in REFUSALS:
            kind = BatchTooLarge if status == 413 else Refused
            raise kind(f"The whole batch was refused with {status}: {content[:300].decode(errors='replace')}")
        answered = fault(self.connection, status)
        if isinstance(answered, Transient):
            raise answered
        if status >= 300:
            hint = "Redirects are not followed" if status < 400 else "Ask an operator to check its connection"
            raise FeedmillError(f"{answered.message}. {hint}", code="SERVICE_REFUSED")
        try:
            results = ItemResults.model_validate_json(content).results
        except ValidationError as error:
            if status == 202:
                return []
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "results"
            raise Transient(f"{answered.message} with a wrong body: {where}: {first['msg']}") from None
        return [each for each in results if status != 202 or each.is_final]


@contextmanager
def service(connection: Connection, timeout: float) -> Iterator[HttpService]:
    if connection.kind not in ("http", "https"):
        raise BadInput(f"Connection '{connection.id}' is not an HTTP connection, so it cannot be a service")
    with http(connection, timeout) as client:
        client.base_url = httpx.URL(connection.url)
        yield HttpService(connection, client, timeout)
