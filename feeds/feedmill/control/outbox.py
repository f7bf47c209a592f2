"""Events. Each goes into the `outbox` of the document that it is about, in the same write as the change.

The relay copies them to the event log, which feeds the consumers. A crash can repeat one, but not lose it.
"""

import secrets
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import AliasChoices, Field
from pydantic_core import to_jsonable_python

from feedmill.control.storage import MongoCollection, Record, index, now
from feedmill.stores.mongo.connection import Document

EVENTS = MongoCollection(
    "batch_events",
    [
        index("instanceId -timestamp -_id"),
        index("instanceId type -timestamp -_id"),
        index("data.runRequestId", sparse=True),
        index("undelivered timestamp", partialFilterExpression={"undelivered": {"$type": "string"}}),
    ],
)


class Event(Record):
    id: str = Field(validation_alias=AliasChoices("_id", "id"))
    type: str
    source: str = "foundation-service"
    instance_id: str
    timestamp: datetime
    data: dict[str, Any]


@dataclass(frozen=True)
class Consumer:
    """A destination of events. It is given each of them at least once."""

    name: str
    # Returns the ids of the events that it took. It is offered the others again.
    take: Callable[[Sequence[Event]], Collection[str]]
    wanted: Callable[[], bool] = lambda: True
    # The only type of event that it is given, if it does not take all.
    only: str | None = None


def event(type: str, tenant: str, **data: Any) -> Document:
    """An entry for an outbox. Ids sort by time."""
    moment = now()
    stamp = moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return {
        "_id": f"{time.time_ns():016x}{secrets.token_hex(4)}",
        "type": type,
        "instanceId": tenant,
        "timestamp": moment,
        "data": to_jsonable_python(data) | {"instanceId": tenant, "timestamp": stamp},
    }


def push_events(*events: Document) -> Document:
    """The part of an update that adds events to its document's outbox."""
    return {"$push": {"outbox": {"$each": events}}} if events else {}
