import email
import email.policy
import logging
import threading

import pytest
from standardwebhooks import Webhook

from feedmill.control import registry
from feedmill.control.events import alerts
from feedmill.control.operations import event_relay
from feedmill.control.scheduling.schedules import SCHEDULES
from feedmill.control.storage import now
from feedmill.model.errors import BadInput
from tests.api.site import JOB, ok, refusal
from tests.remote_servers import LOOPBACK, mail_server, tls, until, web  # noqa: F401

SECRET = "whsec_bm90IGEgcmVhbCBzZWNyZXQ="


def subscribe(api, rig, server, name="ops", **more):
    rig.grant(name, "http", {"secret": SECRET}, host=f"{server.url}/private-path")
    ok(api.post("/webhooks", json={"webhookId": name, "connection": name} | more), 201)


def send(rig, wait=True):
    """As if every retry were due."""
    event_relay.relay(rig.actor.tenant)
    event_relay.deliver(registry.ALERTS)
    alerts.DELIVERIES().delete_many({"instanceId": {"$ne": rig.actor.tenant}})
    alerts.DELIVERIES().update_many({"status": "PENDING"}, {"$set": {"nextAttemptAt": now(-1)}})
    for sender in alerts.send_due() if wait else ():
        sender.join()


def log(api, name="ops"):
    return ok(api.get(f"/webhooks/{name}/deliveries"))["items"]


def fail(rig):
    def refuse():
        raise BadInput("The file is\nempty")

    rig.script.on_plan = refuse
    return rig.run()


def test_failed_held_and_late_feeds_are_sent_signed_and_once(api, rig, caplog):
    caplog.set_level(logging.DEBUG, "feedmill")
    caplog.set_level(logging.INFO)
    with web(lambda _: (204, b"")) as server:
        subscribe(api, rig, server)
        subscribe(api, rig, server, "narrow", jobId="another")
        rig.run(stages=[])
        rig.run(hold=True)
        fail(rig)
        ok(api.post(f"{JOB}/schedules", json={"repeatInterval": "rate(1 hour)"}), 201)
        SCHEDULES.table().update_one({"instanceId": rig.actor.tenant}, {"$set": {"nextRunTime": now(-600)}})
        for _ in range(2):
            alerts.notice_late()
            send(rig)
            registry.ALERTS.take(rig.events())
    heard = [Webhook(SECRET).verify(one.body, one.headers) for one in server.requests]
    assert sorted(one["type"].rpartition(".")[2] for one in heard) == ["awaiting_approval", "failed", "late"]
    assert [one["status"] for one in log(api)] == ["DELIVERED"] * 3
    kept = str(log(api)) + str(rig.events()) + api.get("/webhooks").text + caplog.text
    assert "private-path" not in kept and SECRET not in kept


def test_a_retry_keeps_its_id_and_only_2xx_succeeds(api, rig):
    with web(lambda _: (200, b"")) as other:
        replies = [(500, b""), None, (307, b"", {"Location": other.url}), (200, b"")]
        with web(lambda _: replies.pop(0)) as server:
            subscribe(api, rig, server)
            fail(rig)
            for _ in range(5):
                send(rig)
    [delivery] = log(api)
    assert [one["statusCode"] for one in delivery["attempts"]] == [500, None, 307, 200]
    assert {one.headers["webhook-id"] for one in server.requests} == {delivery["deliveryId"]}
    assert (delivery["status"], other.requests) == ("DELIVERED", [])


def test_retries_end_and_can_be_asked_for_again(api, rig, monkeypatch):
    monkeypatch.setattr(alerts, "DELAYS", (5,))
    replies = [(503, b""), (503, b""), (200, b"")]
    with web(lambda _: replies.pop(0)) as server:
        subscribe(api, rig, server)
        delivery = ok(api.post("/webhooks/ops/test"), 202)["deliveryId"]
        for _ in range(3):
            send(rig)
        assert (log(api)[0]["status"], len(server.requests)) == ("FAILED", 2)
        assert api.post(f"/webhooks/ops/deliveries/{delivery}/retry").status_code == 204
        send(rig)
    assert log(api)[0]["status"] == "DELIVERED"


def test_410_switches_the_webhook_off(api, rig):
    with web(lambda _: (410, b"")) as server:
        subscribe(api, rig, server)
        for _ in range(2):
            fail(rig)
            send(rig)
    assert (ok(api.get("/webhooks/ops"))["status"], len(server.requests)) == ("INACTIVE", 1)


def test_a_webhook_that_hangs_delays_no_other(api, rig):
    released = threading.Event()
    with web(lambda _: released.wait(60) and (200, b"")) as slow, web(lambda _: (200, b"")) as quick:
        subscribe(api, rig, slow, "slow")
        subscribe(api, rig, quick)
        for _ in range(2):
            fail(rig)
        send(rig, wait=False)
        senders = alerts.send_due()
        until(lambda: [one["status"] for one in log(api)] == ["DELIVERED"] * 2 and slow.requests)
        assert (alerts.send_due(), len(slow.requests)) == ([], 1)
        released.set()
        for sender in senders:
            sender.join()


def test_a_grant_is_checked_when_saving_and_when_sending(api, rig):
    with web(lambda _: (200, b"")) as server:
        for body, status in (({"connection": "none"}, 403), ({"connection": "hook", "url": server.url}, 422)):
            assert refusal(api.post("/webhooks", json={"webhookId": "ops"} | body))[0] == status
        subscribe(api, rig, server)
        rig.connections["ops"].extra["instances"] = []
        fail(rig)
        send(rig)
    assert ("not granted" in log(api)[0]["attempts"][0]["error"], server.requests) == (True, [])


@pytest.mark.parametrize("implicit", [False, True], ids=["starttls", "tls"])
def test_email_goes_encrypted_to_granted_addresses(api, rig, tls, implicit, monkeypatch):  # noqa: F811
    monkeypatch.setattr(alerts.settings(), "base_url", "https://feeds.test/")
    with mail_server(tls, implicit, first_replies=["451 Later"]) as mail:
        extra = {"from_email": "feeds@a.test", "recipients": ["@shop.test"], "ca_file": tls.ca_file}
        rig.grant("mail", "smtp", extra | {"disable_ssl": not implicit}, host=LOOPBACK, port=mail.port)
        for address, status in (("a@other.test", 403), ("a@shop.test\nBcc: b", 422), ("Ann@Shop.test", 201)):
            ok(
                api.post("/webhooks", json={"webhookId": "ops", "connection": "mail", "to": [address]}),
                status,
            )
        run = fail(rig)
        send(rig)
        send(rig)
    assert [one["error"] for one in log(api)[0]["attempts"]] == ["'mail' answered 451", None]
    letter = email.message_from_bytes(mail.received[-1].content, policy=email.policy.default)
    assert mail.received[-1].rcpt_tos == ["Ann@Shop.test"]
    assert letter["Subject"] == f"[Feedmill] {rig.actor.tenant}: counting has failed"
    link = f"https://feeds.test/v1/console#/{rig.actor.tenant}/runs/{run.run_request_id}"
    assert letter.get_content().splitlines()[-1] == link
