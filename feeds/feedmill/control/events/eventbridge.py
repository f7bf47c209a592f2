"""Send every event to an EventBridge bus, when one is set."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

from pydantic import Field

from feedmill.control.outbox import Event
from feedmill.model.errors import FeedmillError
from feedmill.settings import Environment, aws_region

# A call takes 10 entries and 1 MB.
ENTRIES = 10
ENTRY_BYTES = 95_000
OWN_SOURCE = "feedmill"
# The foundation service starts a job of its own on this event, so on a shared bus it has another name.
RENAMED = {"batch.job.initiated": {"Source": OWN_SOURCE, "DetailType": "feedmill.job.initiated"}}


class Bus(Environment):
    name: str = Field(default="", validation_alias="EVENT_BUS_NAME")
    enabled: bool = Field(default=True, validation_alias="ENABLE_EVENT_BRIDGE")


@cache
def _client() -> Any:
    import boto3
    from botocore.config import Config

    config = Config(connect_timeout=3, read_timeout=10, retries={"total_max_attempts": 2})
    return boto3.Session(region_name=aws_region()).client("events", config=config)


def _entry(event: Event, bus: str) -> dict[str, Any]:
    detail: dict[str, Any] = {"id": event.id, "type": event.type, "data": event.data}
    if len(json.dumps(detail)) > ENTRY_BYTES:
        # EventBridge would always refuse an event this large. The event log has all of it.
        small = {name: value for name, value in event.data.items() if len(json.dumps(value)) < 2000}
        detail |= {"data": small, "truncated": True}
    return {
        "EventBusName": bus,
        "Source": event.source,
        "DetailType": event.type,
        "Time": event.timestamp,
        "Detail": json.dumps(detail),
    } | RENAMED.get(event.type, {})


def _look_for(bus: str) -> bool:
    """Raises if the bus does not exist. False if we may not ask, which is a permission of its own."""
    try:
        _client().describe_event_bus(Name=bus)
    except _client().exceptions.ClientError as error:
        if not error.response["Error"]["Code"].startswith("AccessDenied"):
            raise
        return False
    return True


def put_events(events: Sequence[Event]) -> list[str]:
    bus = Bus().name
    # PutEvents reports success for a bus that does not exist, and drops the events.
    _look_for(bus)
    taken = []
    for start in range(0, len(events), ENTRIES):
        sent = events[start : start + ENTRIES]
        answers = _client().put_events(Entries=[_entry(event, bus) for event in sent])["Entries"]
        taken += [
            event.id for event, answer in zip(sent, answers, strict=True) if not answer.get("ErrorCode")
        ]
    return taken


def send_test_event() -> bool:
    """Raises unless the bus takes it. Returns whether the bus was also seen to exist."""
    bus = Bus().name
    entry = {"EventBusName": bus, "Source": OWN_SOURCE, "DetailType": "feedmill.test", "Detail": "{}"}
    try:
        exists = _look_for(bus)
        refusal = _client().put_events(Entries=[entry])["Entries"][0].get("ErrorCode")
    except _client().exceptions.ClientError as error:
        refusal = error.response["Error"]["Code"]
    if refusal:
        raise FeedmillError(f"EventBridge answered {refusal}")
    return exists


def enabled() -> bool:
    bus = Bus()
    return bool(bus.name) and bus.enabled
