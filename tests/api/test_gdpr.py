import time

import pytest

from feedmill.control.outbox import EVENTS
from feedmill.control.scheduling import schedules
from feedmill.control.worker import tasks
from feedmill.domains.privacy.data_map import DataMap
from feedmill.domains.privacy.declarations import DEFAULT_MAP, GDPR_EXPORT
from feedmill.model.errors import BadInput
from feedmill.stores.mongo.connection import database
from feedmill_api.caller import PRIVILEGES
from tests.api.site import bearer, ok, refusal
from tests.customers import Customer, traces

EXPORT, DELETE = (f"/batches/gdpr-{name}/jobs/gdpr-{name}" for name in ("export", "delete"))


@pytest.fixture
def run(api, rig):
    def run(job, headers=None, **parameters):
        started = ok(api.post(f"{job}/execute", json={"parameters": parameters}, headers=headers), 202)
        rig.airflow.drain()
        return ok(api.get(f"/runs/{started['runRequestId']}"))

    return run


def without(tenant, privilege):
    return bearer([tenant], set(PRIVILEGES) - {privilege})


@pytest.mark.parametrize("guest", [False, True], ids=["user", "guest"])
def test_an_email_is_never_stored(api, run, rig, tenant, tmp_path, guest):
    ada, key = Customer(tenant, guest=guest), {"Idempotency-Key": "once"}
    job = {"jobId": "ada", "name": "Request", "jobParams": {"email": ada.email}}
    ok(api.post("/batches/gdpr-export/jobs", json=job), 201)
    ok(api.patch("/batches/gdpr-export/jobs/ada", json={"jobParams": {"email": ada.email.upper()}}))
    schedule = {"name": "Request", "parameters": {"email": ada.email}}
    yearly = {"scheduleId": "yearly", "status": "SCHEDULED", "repeatInterval": "rate(365 days)"}
    for kind in (yearly, {"scheduleId": "now", "status": "ONDEMAND"}):
        body = schedules.NewSchedule.model_validate(schedule | kind)
        schedules.create(rig.airflow, rig.actor, "gdpr-export", "gdpr-export", body)
    assert run("/batches/gdpr-export/jobs/ada")["result"]["exported"]["orders"] == 1 + (not guest)
    assert run(EXPORT, email=f"x{ada.email}")["errorCode"] == "GDPR_PERSON_NOT_FOUND"
    for bad in ({"email": ada.marker}, {"email": [ada.email]}, {"userId": ada.email}, {"Email": ada.email}):
        reply = api.post(f"{EXPORT}/execute", json={"parameters": bad})
        assert (reply.status_code, ada.marker in reply.text) == (422, False)
    assert ok(api.get("/events"))["total"]
    assert traces(ada.marker, tmp_path, ["foundation"]) == {"gdpr-export.xlsx", "gdpr-export.json"}

    erased = run(DELETE, key, email=ada.email)
    assert (erased["status"], erased["result"]["verified"]) == ("COMPLETED", True)
    assert not traces(ada.marker, tmp_path)
    assert run(DELETE, key, email=ada.email)["runRequestId"] == erased["runRequestId"]
    reused = (
        api.post(f"{DELETE}/execute", json={"parameters": {"email": f"{n}@example.com"}}, headers=key)
        for n in range(2)
    )
    assert 409 in [reply.status_code for reply in reused]


def test_a_name_that_is_given_as_a_user_id_is_not_stored(api, run, tenant, tmp_path):
    name = f"Lovelace{tenant[2:]}"
    ok(api.patch(EXPORT, json={"jobParams": {"userId": f"Ada {name}"}}))
    assert run(DELETE, userId=f"Ada {name}")["errorCode"] == "GDPR_PERSON_NOT_FOUND"
    assert not traces(name, tmp_path, ["foundation"])


def test_each_feed_and_the_download_need_their_own_privilege(api, run, tenant):
    body = {"parameters": {"userId": Customer(tenant).id}}
    for job, privilege in ((EXPORT, "gdprExport"), (DELETE, "gdprDelete")):
        assert api.post(f"{job}/execute", json=body, headers=without(tenant, privilege)).status_code == 403
    path = f"/runs/{run(EXPORT, **body['parameters'])['runRequestId']}"
    result = ok(api.get(path, headers=without(tenant, "gdprDownload")))["result"]
    assert (result["downloadUrl"], result["jsonUrl"], len(result["outputFiles"])) == (None, None, 1)
    result = ok(api.get(path))["result"]
    assert len(result["outputFiles"]) == 3
    for headers in (without(tenant, "gdprDownload"), bearer([f"{tenant}-other"])):
        assert refusal(api.get(result["downloadUrl"], headers=headers)) == (403, "FORBIDDEN")
    assert api.get(result["downloadUrl"]).content.startswith(b"PK")


def test_a_download_is_recorded_and_its_link_ends_soon_or_with_the_person(
    api, anyone, run, tenant, monkeypatch
):
    ada = Customer(tenant)
    done = run(EXPORT, userId=ada.id)
    link = done["result"]["jsonUrl"]
    assert ok(anyone.get(link))["data"]["users"][0]["email"] == ada.email
    assert refusal(anyone.get(link.replace(".json?", ".xlsx?"))) == (403, "LINK_INVALID")
    assert refusal(anyone.get(link[:-1] + chr(ord(link[-1]) + 1))) == (403, "LINK_INVALID")
    then = time.time() + 901
    with monkeypatch.context() as later:
        later.setattr(time, "time", lambda: then)
        assert refusal(anyone.get(link)) == (403, "LINK_EXPIRED")
    run(DELETE, userId=ada.id)
    assert refusal(anyone.get(link)) == (404, "GDPR_EXPORT_GONE")
    gone = ok(api.get(f"/runs/{done['runRequestId']}"))
    assert (done["filesRemoved"], gone["filesRemoved"]) == (False, True)
    assert (gone["result"]["downloadUrl"], gone["result"]["jsonUrl"]) == (None, None)

    (record,) = ok(api.get("/gdpr/exports", params={"userId": ada.id}))["items"]
    assert [(one["file"], one["by"]) for one in record["downloads"]] == [("gdpr-export.json", "ann")]
    assert record["removedAt"]
    (event,) = ok(api.get("/events", params={"type": "gdpr.export.downloaded"}))["items"]
    assert (event["data"]["runRequestId"], event["data"]["downloadedBy"]) == (done["runRequestId"], "ann")
    assert "token=" not in str(list(EVENTS().find({"instanceId": tenant})))


def test_a_receipt_outlives_the_history(api, run, tenant):
    ada = Customer(tenant, deleted=31)
    done = run(DELETE, retentionDays=30)
    assert refusal(api.post(f"{DELETE}/history/{done['runRequestId']}/undo")) == (409, "BATCH_UNDO_REFUSED")
    database().batch_history.delete_many({"instanceId": tenant})
    (receipt,) = ok(api.get("/gdpr/receipts", params={"runRequestId": done["runRequestId"]}))["items"]
    told = [receipt[name] for name in ("userId", "status", "requestedBy", "basis", "retentionDays")]
    assert told == [ada.id, "ERASED", "ann", "retention", 30]
    for search, found in ((ada.id, 1), (done["runRequestId"], 1), (receipt["receiptId"], 1), ("other", 0)):
        assert ok(api.get("/gdpr/receipts", params={"search": search}))["total"] == found
    assert ok(api.get("/gdpr/receipts", params={"status": "FAILED"}))["total"] == 0
    assert not any("expireAfterSeconds" in index for index in database().gdpr_receipts.list_indexes())


def test_a_sweep_needs_its_retention_and_a_retry_finishes_whom_it_could_not_erase(api, run, rig, tenant):
    assert "retentionDays" in api.post(f"{DELETE}/execute").json()["message"]
    people = [Customer(tenant, name, deleted=31) for name in "abc"]
    rule = {"$or": [{"_id": {"$ne": people[0].user["_id"]}}, {"firstName": {"$exists": True}}]}
    database("user").command("collMod", "users", validator=rule)
    try:
        failed = run(DELETE, retentionDays=30, chunkSize=2)
    finally:
        database("user").command("collMod", "users", validator={})
    assert (failed["status"], failed["failedChunks"], failed["result"]["successRecords"]) == ("FAILED", 1, 2)
    path = f"{DELETE}/history/{failed['runRequestId']}"
    assert ok(api.get(f"{path}/errors"))["items"][0]["key"] == "a"
    ok(api.post(f"{path}/retry"))
    rig.airflow.drain()
    done = ok(api.get(path))
    assert (done["status"], done["result"]["successRecords"], done["result"]["listsDeleted"]) == (
        "COMPLETED",
        3,
        3,
    )


def test_with_approval_always_nobody_is_erased_until_someone_approves(api, run, rig, tenant):
    ada = Customer(tenant)
    held = run(DELETE, userId=ada.id, approval="always")
    assert (held["status"], ada.user["email"]) == ("AWAITING_APPROVAL", ada.email)
    path = f"{DELETE}/history/{held['runRequestId']}"
    assert [each["key"] for each in ok(api.get(f"{path}/changes"))["items"]] == [{"userId": ada.id}]
    ok(api.post(f"{path}/approve"))
    rig.airflow.drain()
    assert (ok(api.get(path))["result"]["verified"], "firstName" in ada.user) == (True, False)


def test_the_served_map_can_be_supplied_as_it_is(api):
    assert DataMap.model_validate(ok(api.get("/gdpr/map"))).model_dump() == DEFAULT_MAP.model_dump()


def test_a_trigger_in_airflow_may_not_name_an_email(rig, tenant):
    with pytest.raises(BadInput, match="email: Airflow keeps"):
        tasks.adopt(GDPR_EXPORT, "manual", {"instanceId": tenant, "email": "ada@example.com"}, "admin")
