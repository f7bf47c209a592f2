"""What people are told of their suppliers: the list, the alert for rejected rows, and the daily digest."""

from datetime import timedelta

from feedmill.control import registry
from feedmill.control.events import alerts, digest
from feedmill.control.events.webhooks import WEBHOOKS
from feedmill.control.operations import event_relay
from feedmill.control.outbox import Event
from feedmill.control.runs.state.record import HISTORY
from feedmill.control.storage import now
from feedmill.control.transfers.uploads import key_of
from feedmill.stores.files import files
from tests.api.site import CATALOG, ok
from tests.control.importer import CATALOG as JOB


def test_a_supplier_is_listed_and_its_problems_are_reported(api, rig, importer, tenant, monkeypatch):
    for name in ("rejectedRows", "completed", "digest"):
        hook = {"webhookId": name, "connection": "hook", "events": [name], "timezone": "Asia/Tokyo"}
        ok(api.post("/webhooks", json=hook), 201)
    feed = {"jobType": "PIM_CATALOG_EXPORT", "after": f"{JOB}/{JOB}"}
    body = {"jobId": "feed", "name": "Feed", "status": "INACTIVE", "jobParams": feed}
    ok(api.post(f"/batches/{JOB}/jobs", json=body), 201)
    promised = {
        "jobId": "new",
        "name": "New",
        "jobParams": {"sender": "zed", "expectEveryHours": "0.000000001"},
    }
    ok(api.post(f"/batches/{JOB}/jobs", json=promised), 201)

    def acme():
        found = next(one for one in ok(api.get("/suppliers"))["items"] if one["sender"] == "acme")
        [job] = found["jobs"]
        return job | found

    def move(run, hours_back):
        moment = now(-hours_back * 3600)
        HISTORY().update_one({"runRequestId": run.run_request_id}, {"$set": {"startTime": moment}})

    importer.send(JOB, "productId,name\nP1,Ours\n", sender="erp", priority=1)
    bad = "productId,name,status\nP1,Theirs,\nP2,Cap,nonsense\n"
    runs = [
        importer.send(JOB, text, sender="acme", errorThreshold=50) for text in ["productId\nP1\n"] * 2 + [bad]
    ]
    importer.send(JOB, bad, sender="acme", errorThreshold=50, dryRun=True)
    held = importer.send(JOB, "productId,name\nP3,Bag\n", approval="always")

    last = acme()["lastFile"]
    assert [last[name] for name in ("runRequestId", "name", "rows", "rejectedRows", "protected")] == [
        *(runs[-1].run_request_id, "file.csv", 2, 1, 1)
    ]
    assert [(step["jobId"], step["status"], step["switchedOff"]) for step in acme()["chain"]] == [
        (JOB, "AWAITING_APPROVAL", False),
        ("feed", None, True),
    ]
    assert acme()["nextFileDueAt"] is None, "Three files within a minute show no rhythm"
    for since_last, late in ((29, False), (31, True)):
        for days, run in enumerate(reversed(runs)):
            move(run, since_last + 24 * days)
        assert acme()["late"] is late
    listed = [(one["sender"], one["late"]) for one in ok(api.get("/suppliers"))["items"]]
    assert listed == [("acme", True), ("zed", True), ("erp", False)]

    def sent(name):
        return [one["event"] for one in ok(api.get(f"/webhooks/{name}/deliveries"))["items"]]

    event_relay.relay(tenant)
    event_relay.deliver(registry.ALERTS)
    [rejected] = sent("rejectedRows")
    assert (rejected["data"]["runRequestId"], len(sent("completed"))) == (runs[-1].run_request_id, 5)
    subject, text = alerts._email(Event.model_validate(rejected))
    assert subject.endswith("has rejected rows") and "failedRecords: 1" in text

    alerts.queue_digests()
    assert sent("digest") == [], "Its first hour has not come"
    monkeypatch.setattr(digest, "now", lambda: now() + timedelta(days=1))
    assert digest.last_due(WEBHOOKS.get(tenant, "digest")).isoformat().endswith("T07:00:00+09:00")
    for _ in range(2):
        alerts.queue_digests()
    [daily] = sent("digest")
    subject, text = alerts._email(Event.model_validate(daily))
    assert subject == f"[Feedmill] {tenant}: daily digest (held: 1, late: 2, rejected rows: 1)"
    assert held.run_request_id in text and f"{JOB}/{JOB}: 4 completed; 5 rows, 1 REJECTED" in text
    alerts.DELIVERIES().delete_many({"instanceId": tenant})


def test_a_schedule_says_that_its_job_has_lost_its_file(api, rig, importer, tenant):
    def blocker():
        [schedule] = ok(api.get("/schedules"))["items"]
        assert bool(schedule["nextRunTime"]) != bool(schedule["blockedBy"])
        return schedule["blockedBy"]

    url = importer.upload("productId\nP1\n")
    ok(api.patch(CATALOG, json={"jobParams": {"fileUrl": url}}))
    ok(api.post(f"{CATALOG}/schedules", json={"repeatInterval": "rate(1 day)"}), 201)
    assert blocker() is None
    files().delete(key_of(tenant, url).rpartition("/")[0])
    assert blocker() == "NO_FILE"
    ok(api.patch(CATALOG, json={"jobParams": {"fileUrl": None}}))
    assert blocker() == "NO_FILE"
    rig.grant("drop", "sftp", {"folder": "/drop"})
    ok(api.patch(CATALOG, json={"jobParams": {"fetchFrom": {"connection": "drop", "pattern": "*.csv"}}}))
    assert blocker() is None
    del rig.connections["drop"]
    assert blocker() == "NO_FILE"
