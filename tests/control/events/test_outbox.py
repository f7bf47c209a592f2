import json

import boto3
import pytest
from botocore.stub import Stubber
from pymongo.collection import Collection
from pymongo.errors import AutoReconnect

from feedmill.control import registry
from feedmill.control.definitions.batches import BATCHES, NewBatch
from feedmill.control.events import eventbridge
from feedmill.control.operations import event_relay
from feedmill.control.outbox import EVENTS


def make_batches(rig, count):
    for number in range(count):
        BATCHES.create(rig.actor, (), NewBatch(batchId=f"b{number}", name="B"))


@pytest.mark.parametrize("step", ["bulk_write", "update_many"])
def test_a_relay_that_dies_loses_and_doubles_nothing(rig, monkeypatch, step):
    def die(*_, **__):
        raise AutoReconnect

    make_batches(rig, 2)
    with monkeypatch.context() as broken, pytest.raises(AutoReconnect):
        broken.setattr(Collection, step, die)
        event_relay.relay(rig.actor.tenant)
    assert [event.data["batchId"] for event in rig.events()] == ["b0", "b1"]


def test_what_the_bus_did_not_take_is_sent_again(rig, monkeypatch):
    monkeypatch.setenv("EVENT_BUS_NAME", "shop")
    monkeypatch.setattr(event_relay, "REDELIVERY_SECONDS", -1)
    client, sent = boto3.client("events"), []
    monkeypatch.setattr(eventbridge, "_client", lambda: client)
    client.meta.events.register(
        "provide-client-params.*.PutEvents", lambda params, **_: sent.append(params["Entries"])
    )
    make_batches(rig, 11)
    event_relay.relay(rig.actor.tenant)
    taken, throttled = {"EventId": "1"}, {"ErrorCode": "ThrottlingException"}
    with Stubber(client) as bus:
        bus.add_client_error("describe_event_bus", "ResourceNotFoundException")
        event_relay.deliver(registry.EVENTBRIDGE)
        assert sent == []
        bus.add_response("describe_event_bus", {})
        bus.add_response("put_events", {"FailedEntryCount": 1, "Entries": [taken, throttled, *[taken] * 8]})
        bus.add_response("put_events", {"Entries": [taken]})
        bus.add_response("describe_event_bus", {})
        bus.add_response("put_events", {"Entries": [taken]})
        event_relay.deliver(registry.EVENTBRIDGE)
        bus.assert_no_pending_responses()
    assert [len(entries) for entries in sent] == [10, 1, 1]
    again = sent[-1][0]
    assert (again["Source"], again["DetailType"]) == ("foundation-service", "batch.created")
    assert again == sent[0][1]
    assert json.loads(again["Detail"])["data"]["instanceId"] == rig.actor.tenant
    assert not EVENTS().count_documents({"instanceId": rig.actor.tenant, "undelivered": "eventbridge"})


def test_put_events_alone_is_enough_and_no_other_system_is_told_to_start_our_run(rig, monkeypatch):
    monkeypatch.setenv("EVENT_BUS_NAME", "shop")
    client, sent = boto3.client("events"), []
    monkeypatch.setattr(eventbridge, "_client", lambda: client)
    client.meta.events.register(
        "provide-client-params.*.PutEvents", lambda params, **_: sent.extend(params["Entries"])
    )
    rig.execute()
    [initiated] = [event for event in rig.events() if event.type == "batch.job.initiated"]
    with Stubber(client) as bus:
        bus.add_client_error("describe_event_bus", "AccessDeniedException")
        bus.add_response("put_events", {"Entries": [{"EventId": "1"}]})
        assert registry.EVENTBRIDGE.take([initiated]) == [initiated.id]
    assert [(one["Source"], one["DetailType"]) for one in sent] == [("feedmill", "feedmill.job.initiated")]
    EVENTS().delete_many({"instanceId": rig.actor.tenant})
