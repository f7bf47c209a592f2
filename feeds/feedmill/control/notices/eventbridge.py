"""Send every event to an EventBridge bus, when one is set."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

from pydantic import Field

from feedmill.control.events import Consumer, Event
from feedmill.settings import Environment

# A call takes 10 entries and 1 MB.
ENTRIES = 10
ENTRY_BYTES = 95_000


class Bus(Environment):
    name: str = Field(default="", validation_alias="EVENT_BUS_NAME")
    enabled: bool = Field(default=True, validation_alias="ENABLE_EVENT_BRIDGE")


@cache
def _client() -> Any:
    import boto3
    from botocore.config import Config

    config = Config(connect_timeout=3, read_timeout=10, retries={"total_max_attempts": 2})
    return boto3.Session().client("events", config=config)


def _entry(event: Event, bus: str) -> dict[str, Any]:
    detail: dict[str, Any] = {"id": event.id, "type": event.type, "data": event.data}
    if len(json.dumps(detail)) > ENTRY_BYTES:
        # It would be refused for ever. Its reader finds the rest in the event log.
        small = {name: value for name, value in event.data.items() if len(json.dumps(value)) < 2000}
        detail |= {"data": small, "truncated": True}
    return {
        "EventBusName": bus,
        "Source": event.source,
        "DetailType": event.type,
        "Time": event.timestamp,
        "Detail": json.dumps(detail),
    }


def _put(events: Sequence[Event]) -> list[str]:
    bus = Bus().name
    # PutEvents reports success for a bus that does not exist, and drops the events.
    _client().describe_event_bus(Name=bus)
    taken = []
    for start in range(0, len(events), ENTRIES):
        sent = events[start : start + ENTRIES]
        answers = _client().put_events(Entries=[_entry(event, bus) for event in sent])["Entries"]
        taken += [
            event.id for event, answer in zip(sent, answers, strict=True) if not answer.get("ErrorCode")
        ]
    return taken


def _wanted() -> bool:
    bus = Bus()
    return bool(bus.name) and bus.enabled


CONSUMERS = [Consumer("eventbridge", _put, _wanted)]
