"""Events. Each goes into the `outbox` of the document that it is about, in the same write as the change.

The relay copies them to the event log, which feeds the consumers. A crash can repeat one, but not lose it.
"""

import logging
import secrets
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import AliasChoices, Field
from pydantic_core import to_jsonable_python
from pymongo import UpdateOne

from feedmill.control.declared import declared
from feedmill.control.records import Listing, Paging, Period, Record, Table, given, index, listing, now, order
from feedmill.stores.mongo.connection import Document

log = logging.getLogger(__name__)

EVENTS = Table(
    "batch_events",
    [
        index("instanceId -timestamp -_id"),
        index("instanceId type -timestamp -_id"),
        index("data.runRequestId", sparse=True),
        index("undelivered timestamp", partialFilterExpression={"undelivered": {"$type": "string"}}),
    ],
)
TABLES = [EVENTS]
BATCH = 200
REDELIVERY_SECONDS = 10


class Event(Record):
    id: str = Field(validation_alias=AliasChoices("_id", "id"))
    type: str
    source: str = "foundation-service"
    instance_id: str
    timestamp: datetime
    data: dict[str, Any]


@dataclass(frozen=True)
class Consumer:
    name: str
    # Returns the ids of the events that it took. It is offered the others again.
    take: Callable[[Sequence[Event]], Collection[str]]
    wanted: Callable[[], bool] = lambda: True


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


def posting(*events: Document) -> Document:
    """The part of an update that adds events to its document's outbox."""
    return {"$push": {"outbox": {"$each": events}}} if events else {}


def relay(tenant: str | None = None, only: Table | None = None) -> None:
    waiting = {"outbox._id": {"$exists": True}} | given(instanceId=tenant)
    for table in (table for table in declared("TABLES") if table.outbox and only in (None, table)):
        while found := list(table().find(waiting, {"outbox": 1}, limit=BATCH, hint="outbox._id_1")):
            entries = [entry for document in found for entry in document["outbox"]]
            due = {"undelivered": [c.name for c in declared("CONSUMERS") if c.wanted()]}
            EVENTS().bulk_write(
                [
                    UpdateOne({"_id": entry["_id"]}, {"$setOnInsert": entry | due}, upsert=True)
                    for entry in entries
                ]
            )
            table(journal=False).update_many(
                {"_id": {"$in": [document["_id"] for document in found]}},
                {"$pull": {"outbox": {"_id": {"$in": [entry["_id"] for entry in entries]}}}},
            )
            if len(found) < BATCH:
                break


def deliver(consumer: Consumer) -> None:
    """Offer a consumer all that it has not taken, oldest first."""
    waiting = {"undelivered": {"$eq": consumer.name, "$type": "string"}}
    while consumer.wanted():
        due = waiting | {f"retryAt.{consumer.name}": {"$not": {"$gt": now()}}}
        offered = [
            Event.model_validate(found) for found in EVENTS().find(due, sort=order("timestamp"), limit=BATCH)
        ]
        if not offered:
            return
        try:
            taken = set(consumer.take(offered))
        except Exception as error:
            log.warning("Events wait for %s: %s", consumer.name, type(error).__name__)
            taken = set()
        EVENTS().update_many({"_id": {"$in": list(taken)}}, {"$pull": {"undelivered": consumer.name}})
        if left := [one.id for one in offered if one.id not in taken]:
            later = {f"retryAt.{consumer.name}": now(REDELIVERY_SECONDS)}
            EVENTS().update_many({"_id": {"$in": left}}, {"$set": later})
        if not taken:
            return


def list_events(
    tenant: str, type: str | None, about: dict[str, str], period: Period, paging: Paging
) -> Listing[Event]:
    """Newest first. `about` holds ids that their data must have."""
    relay(tenant)
    where = given(instanceId=tenant, type=type) | {f"data.{name}": value for name, value in about.items()}
    return listing(EVENTS, Event, where | period.of("timestamp"), "-timestamp -_id", paging)
