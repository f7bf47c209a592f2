"""Deliver events to webhooks and mailboxes, with retries and a log, and notice schedules that are late."""

import hashlib
import logging
import threading
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import AliasChoices, Field
from pydantic_core import to_json
from pymongo import UpdateOne

from feedmill.connectors.connections import granted
from feedmill.control.actor import Actor
from feedmill.control.definitions.crud import LIVE
from feedmill.control.events import digest
from feedmill.control.events.webhooks import DIGEST, REJECTED_ROWS, WEBHOOKS, Webhook, alert_of
from feedmill.control.outbox import Event, event, push_events
from feedmill.control.paging import Listing, Paging, listing
from feedmill.control.scheduling.schedules import SCHEDULES, overdue
from feedmill.control.storage import MongoCollection, Record, given, index, now, order, retention
from feedmill.model.errors import FeedmillError, NotFound
from feedmill.settings import settings
from feedmill.stores.mongo.connection import Document

log = logging.getLogger(__name__)

DELIVERIES = MongoCollection(
    "webhook_deliveries",
    [index("instanceId webhookId -createdAt"), index("nextAttemptAt"), index("ttl", expireAfterSeconds=0)],
)
# Seconds before each retry: about three days in all.
DELAYS = (5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400)
# After this long, another server may send a delivery that was claimed and not finished.
CLAIM_SECONDS = 120
DeliveryStatus = Literal["PENDING", "DELIVERED", "FAILED"]
SUBJECTS = {
    "failed": "has failed",
    "held": "waits for approval",
    "late": "is late",
    REJECTED_ROWS: "has rejected rows",
}


class Attempt(Record):
    at: datetime = Field(default_factory=now)
    status_code: int | None = None
    error: str | None = None


class Delivery(Record):
    delivery_id: str = Field(
        validation_alias=AliasChoices("_id", "deliveryId"), description="The `webhook-id`."
    )
    instance_id: str
    webhook_id: str
    connection: str
    event: Event
    status: DeliveryStatus
    attempts: list[Attempt] = Field(default=[], description="The latest 20.")
    failures: int = Field(default=0, description="Since it was last asked for.")
    next_attempt_at: datetime | None = None
    created_at: datetime


def _delivery_id(webhook: Webhook, event_id: str) -> str:
    return "msg_" + hashlib.sha256(f"{event_id}/{webhook.webhook_id}".encode()).hexdigest()[:32]


def _queue(wanted: Sequence[tuple[Webhook, Event]]) -> list[str]:
    """An event that is offered twice is queued once."""
    ids, writes = [], []
    for webhook, one in wanted:
        ids.append(_delivery_id(webhook, one.id))
        values = webhook.model_dump(include={"instance_id", "webhook_id", "connection"})
        values |= {"event": one.model_dump(), "status": "PENDING", "nextAttemptAt": now()}
        values |= {"createdAt": now(), "ttl": now() + retention()}
        writes.append(UpdateOne({"_id": ids[-1]}, {"$setOnInsert": values}, upsert=True))
    if writes:
        DELIVERIES().bulk_write(writes)
    return ids


def queue_deliveries(events: Sequence[Event]) -> list[str]:
    tenants = list({one.instance_id for one in events})
    for found in WEBHOOKS.table().find({"instanceId": {"$in": tenants}, "status": "ACTIVE"} | LIVE):
        hook = Webhook.model_validate(found)
        _queue([(hook, one) for one in events if one.instance_id == hook.instance_id and hook.wants(one)])
    return [one.id for one in events]


def queue_digests() -> None:
    """Each webhook that wants one gets a digest a day. After an outage it gets the latest only."""
    wanting = {"events": {"$in": ["digest", DIGEST]}, "status": "ACTIVE"} | LIVE
    for webhook in map(Webhook.model_validate, WEBHOOKS.table().find(wanting)):
        due = digest.last_due(webhook)
        event_id = f"digest-{webhook.instance_id}-{webhook.webhook_id}-{due.date()}"
        if due >= webhook.created_at and not DELIVERIES().find_one({"_id": _delivery_id(webhook, event_id)}):
            try:
                _queue([(webhook, Event.model_validate(digest.digest(webhook, due) | {"_id": event_id}))])
            except Exception:
                log.exception("Could not make the digest of %s", webhook.instance_id)


def _email(one: Event) -> tuple[str, str]:
    """Its subject, and its text, which ends in a link to the console."""
    subject, text = digest.digest_email(one) if one.type == DIGEST else _event_email(one)
    if run := one.data.get("runRequestId"):
        screen = f"runs/{run}"
    else:
        screen = "schedules" if one.data.get("scheduleId") else "suppliers" if one.type == DIGEST else ""
    if address := settings().base_url.rstrip("/"):
        text = f"{text.rstrip()}\n\n{address}/v1/console#/{one.instance_id}/{screen}"
    return subject, text


def _event_email(one: Event) -> tuple[str, str]:
    data = one.data
    what = SUBJECTS.get(alert_of(one) or "") or one.type
    subject = " ".join(filter(None, (f"[Feedmill] {one.instance_id}:", data.get("jobId"), what)))
    lines = [f"{name}: {value}" for name, value in data.items() if isinstance(value, str | int | float)]
    if alert_of(one) == REJECTED_ROWS:
        lines += [f"{name}: {data['result'].get(name)}" for name in ("totalRecords", "failedRecords")]
    lines += [f"held: {hold.get('message')}" for hold in data.get("holds", ())]
    return subject, "\n".join([f"event: {one.type}", *lines])


def _attempt(delivery: Delivery, webhook: Webhook) -> tuple[bool, Attempt]:
    from feedmill.connectors import webhooks_and_mail

    try:
        connection = granted(webhook.connection, delivery.instance_id)
        webhooks_and_mail.check(connection, webhook.to)
        if connection.kind == "smtp":
            refused = webhooks_and_mail.mail(
                connection, delivery.delivery_id, webhook.to, *_email(delivery.event)
            )
            return True, Attempt(error=f"Refused for {', '.join(refused)}" if refused else None)
        body = to_json(delivery.event.model_dump(include={"id", "type", "timestamp", "data"}))
        status = webhooks_and_mail.post(connection, delivery.delivery_id, body)
    except FeedmillError as error:
        return False, Attempt(error=error.message)
    except Exception as error:
        return False, Attempt(error=f"The connection cannot be used ({type(error).__name__})")
    return 200 <= status < 300, Attempt(status_code=status)


def _send(delivery: Delivery) -> None:
    where = WEBHOOKS.where(delivery.instance_id, (delivery.webhook_id,)) | {"status": "ACTIVE"}
    if found := WEBHOOKS.table().find_one(where):
        done, attempt = _attempt(delivery, Webhook.model_validate(found))
    else:
        done, attempt = False, Attempt(error="The webhook is switched off or deleted")
    if gone := attempt.status_code == 410:
        disabled = event("webhook.disabled", delivery.instance_id, webhookId=delivery.webhook_id)
        off = {"status": "INACTIVE", "updatedAt": now(), "updatedBy": "feedmill"}
        WEBHOOKS.table().update_one(where, {"$set": off} | push_events(disabled))
    again = found and not done and not gone and delivery.failures < len(DELAYS)
    values = {
        "status": "DELIVERED" if done else "PENDING" if again else "FAILED",
        "nextAttemptAt": now(DELAYS[delivery.failures]) if again else None,
        "failures": delivery.failures + (not done),
    }
    logged = {"attempts": {"$each": [attempt.model_dump()], "$slice": -20}}
    DELIVERIES().update_one({"_id": delivery.delivery_id}, {"$set": values, "$push": logged})


def _drain(destination: Document) -> None:
    try:
        while found := DELIVERIES(journal=False).find_one_and_update(
            destination | {"nextAttemptAt": {"$lte": now()}},
            {"$set": {"nextAttemptAt": now(CLAIM_SECONDS)}},
            sort=order("nextAttemptAt"),
        ):
            _send(Delivery.model_validate(found))
    except Exception as error:
        log.warning("Alerts wait: %s", type(error).__name__)


_senders: dict[tuple[str, str], threading.Thread] = {}


def send_due() -> list[threading.Thread]:
    """Each tenant's connection has a thread of its own, so a slow one delays only itself."""
    due: list[Document] = [
        {"$match": {"nextAttemptAt": {"$lte": now()}}},
        {"$group": {"_id": {"instanceId": "$instanceId", "connection": "$connection"}}},
    ]
    started = []
    for destination in (found["_id"] for found in DELIVERIES().aggregate(due)):
        key = destination["instanceId"], destination["connection"]
        if key not in _senders or not _senders[key].is_alive():
            _senders[key] = threading.Thread(target=_drain, args=(destination,), daemon=True)
            _senders[key].start()
            started.append(_senders[key])
    return started


def notice_late() -> None:
    """Send one `batch.schedule.late` event for each time that a schedule has missed."""
    unsaid = overdue() | {"$expr": {"$ne": ["$lateFor", "$nextRunTime"]}}
    for found in SCHEDULES.table().find(unsaid):
        ids = {name: found[name] for name in SCHEDULES.id_fields}
        late = event("batch.schedule.late", found["instanceId"], **ids, dueAt=found["nextRunTime"])
        SCHEDULES.table().update_one(
            {"_id": found["_id"]} | unsaid, {"$set": {"lateFor": found["nextRunTime"]}} | push_events(late)
        )


def list_deliveries(
    tenant: str, webhook_id: str, status: DeliveryStatus | None, paging: Paging
) -> Listing[Delivery]:
    where = given(instanceId=tenant, webhookId=webhook_id, status=status)
    where["createdAt"] = {"$gte": WEBHOOKS.get(tenant, webhook_id).created_at}
    return listing(DELIVERIES, Delivery, where, "-createdAt", paging)


def send_again(tenant: str, webhook_id: str, delivery_id: str) -> None:
    asked = DELIVERIES().update_one(
        {"_id": delivery_id, "instanceId": tenant, "webhookId": webhook_id},
        {"$set": {"status": "PENDING", "failures": 0, "nextAttemptAt": now()}},
    )
    if not asked.matched_count:
        raise NotFound(f"Delivery '{delivery_id}' does not exist", code="WEBHOOK_DELIVERY_NOT_FOUND")


def send_test(actor: Actor, webhook_id: str) -> Delivery:
    test = Event.model_validate(event("webhook.test", actor.tenant, requestedBy=actor.name))
    [queued] = _queue([(WEBHOOKS.get(actor.tenant, webhook_id), test)])
    return Delivery.model_validate(DELIVERIES().find_one({"_id": queued}))
