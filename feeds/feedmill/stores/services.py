"""Calls to an outside HTTP service. Each call may be repeated, since its items carry their own ids."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic_core import to_json

from feedmill.model.errors import BadInput, FeedmillError, Refused, Transient
from feedmill.stores.connections import Connection
from feedmill.stores.hosts import http

PAUSES = (0.25, 0.5, 1, 2, 4, 8)
LONGEST_PAUSE = 60
MAX_REPLY = 16 * 2**20
# These say that the request's content is at fault. Any other 4xx is about the connection.
REFUSALS = (400, 409, 413, 422)


class Result(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    object_id: str | None = Field(default=None, alias="objectId")
    link_id: str | None = Field(default=None, alias="linkId")
    id: str | int | None = None
    error: str | None = None

    @field_validator("error", mode="before")
    @classmethod
    def _as_text(cls, error: Any) -> str | None:
        if error is None or error is False:
            return None
        return (error if isinstance(error, str) else to_json(error).decode())[:1000] or "No reason was given"


class Results(BaseModel):
    results: list[Result]


@dataclass(frozen=True)
class Service:
    name: str
    client: httpx.Client

    def post(self, path: str, body: dict[str, Any]) -> list[Result]:
        """The results that came at once. Raises Refused if the service will not take this body."""
        for pause in (*PAUSES, None):
            asked = ""
            try:
                with self.client.stream("POST", path, json=body) as reply:
                    status, asked, content = (
                        reply.status_code,
                        reply.headers.get("retry-after", ""),
                        _read(reply),
                    )
                if status < 500 and status not in (408, 429):
                    return self._results(status, content)
                why = f"answered {status}"
            except httpx.RequestError as error:
                # Its text may hold the address, which is the operator's to know.
                why = f"could not be reached ({type(error).__name__})"
            if pause is not None:
                time.sleep(min(max(pause, int(asked[:9]) if asked.isdecimal() else 0), LONGEST_PAUSE))
        raise Transient(f"The service '{self.name}' {why}")

    def _results(self, status: int, content: bytes) -> list[Result]:
        if status in REFUSALS:
            raise Refused(
                f"The whole batch was refused with {status}: {content[:300].decode(errors='replace')}"
            )
        if status >= 300:
            hint = "Redirects are not followed" if status < 400 else "Ask an operator to check its connection"
            raise FeedmillError(
                f"The service '{self.name}' answered {status}. {hint}", code="SERVICE_REFUSED"
            )
        try:
            return Results.model_validate_json(content).results
        except ValidationError:
            if status == 202:
                return []
            raise Transient(f"The service '{self.name}' answered {status} without `results`") from None


def _read(reply: httpx.Response) -> bytes:
    content = bytearray()
    for piece in reply.iter_bytes():
        content += piece
        if len(content) > MAX_REPLY:
            raise FeedmillError(f"A service's reply is over the limit of {MAX_REPLY:,} bytes")
    return bytes(content)


@contextmanager
def service(connection: Connection, timeout: float) -> Iterator[Service]:
    if connection.kind not in ("http", "https"):
        raise BadInput(f"Connection '{connection.id}' is not an HTTP connection, so it cannot be a service")
    with http(connection, timeout) as client:
        client.base_url = httpx.URL(connection.url)
        yield Service(connection.id, client)
