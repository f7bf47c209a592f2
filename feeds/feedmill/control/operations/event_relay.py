"""Copy events from the outboxes to the event log, and deliver them from there to the consumers."""

import logging

from pymongo import UpdateOne

from feedmill.control.outbox import EVENTS, Consumer, Event
from feedmill.control.paging import Listing, Paging, Period, listing
from feedmill.control.registry import CONSUMERS, TABLES
from feedmill.control.storage import MongoCollection, given, now, order

log = logging.getLogger(__name__)

BATCH = 200
REDELIVERY_SECONDS = 10


def relay(tenant: str | None = None, only: MongoCollection | None = None) -> None:
    waiting = {"outbox._id": {"$exists": True}} | given(instanceId=tenant)
    for table in (table for table in TABLES if table.outbox and only in (None, table)):
        while found := list(table().find(waiting, {"outbox": 1}, limit=BATCH, hint="outbox._id_1")):
            entries = [entry for document in found for entry in document["outbox"]]
            wanted = [consumer for consumer in CONSUMERS if consumer.wanted()]
            for entry in entries:
                entry["undelivered"] = [one.name for one in wanted if one.only in (None, entry["type"])]
            EVENTS().bulk_write(
                [UpdateOne({"_id": entry["_id"]}, {"$setOnInsert": entry}, upsert=True) for entry in entries]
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
