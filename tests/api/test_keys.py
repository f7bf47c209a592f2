"""API keys: what they open, what a limit to jobs closes, and how they end."""

import re

import pytest

from feedmill.control.definitions.api_keys import KEYS
from feedmill.control.storage import now
from feedmill_api import job_limits
from feedmill_api.caller import PRIVILEGES, Caller
from tests.api.site import CATALOG, JOB, bearer, client_with, ok, refusal, upload
from tests.api.test_access import AREAS

EXPORT = "/batches/pim-catalog-export/jobs/pim-catalog-export"
LIMITED = (403, "KEY_LIMITED_TO_JOBS")
HAT = b"productId,name\nP1,Hat\n"


@pytest.fixture
def key(api):
    """Make a key, and give a client that holds it."""

    def make(name="erp", privileges=PRIVILEGES, *jobs, **more):
        limit = [job.removeprefix("/batches/").replace("/jobs/", "/") for job in jobs] or None
        made = ok(api.post("/keys", json={"name": name, "privileges": privileges, "jobs": limit} | more), 201)
        holder = client_with(api.app, {"Authorization": f"Bearer {made['token']}"})
        holder.made, holder.path = made, f"/keys/{made['keyId']}"
        return holder

    return make


def execute(client, job, **parameters):
    return client.post(f"{job}/execute", json={"parameters": parameters})


def test_a_key_acts_under_its_name_until_it_is_revoked_or_expires(api, key, rig, tenant):
    erp = key("erp", ["uploadBatchFile", "executeBatch", "viewBatchHistory"])
    other = key("other", expiresAt=now(60).isoformat())
    assert ok(api.get(erp.path))["lastUsedAt"] is None
    run = ok(execute(erp, CATALOG, fileUrl=upload(erp, HAT)["fileUrl"]), 202)
    rig.airflow.drain()
    [write] = ok(erp.get("/trace", params={"entity": "products", "productId": "P1"}))["items"]
    assert run["triggeredBy"] == write["triggeredBy"] == "key:erp"
    assert ok(api.get(erp.path))["lastUsedAt"] is not None
    assert refusal(erp.get("/batches")) == refusal(erp.get("/runs?instanceId=other")) == (403, "FORBIDDEN")

    seen = api.get("/keys").text + api.get("/events").text + str(list(KEYS().find({"instanceId": tenant})))
    assert "key.created" in seen and erp.made["token"][4:] not in seen
    assert "tokenHash" not in api.get("/keys").text
    assert ok(api.delete(erp.path))["status"] == "REVOKED"
    assert refusal(erp.get("/runs")) == (401, "UNAUTHORIZED")
    ok(other.get("/runs"))
    KEYS().update_one({"keyId": other.made["keyId"]}, {"$set": {"expiresAt": now(-1)}})
    assert (other.get("/runs").status_code, ok(api.get(other.path))["status"]) == (401, "EXPIRED")
    ok(key("erp").get("/runs"))
    assert erp.get("/runs").status_code == 401


def test_a_key_has_no_more_than_its_maker(api, key, rig, tenant, monkeypatch):
    def making(client, headers=None, **body):
        asked = {"name": "new", "privileges": ["viewBatch"]} | body
        return client.post("/keys", json=asked, headers=headers).status_code

    assert making(api, bearer([tenant], ["createBatch"])) == 403
    erp = key()
    assert (making(erp), making(api, name="erp"), making(api, jobs=["no/such"])) == (403, 409, 404)
    for wrong in ({"privileges": ["all"]}, {"jobs": []}, {"job": "a/b"}, {"expiresAt": "2020-01-01"}):
        assert making(api, **wrong) == 422

    # Its maker is not a second person, either way round.
    rig.job(jobParams={"jobType": "COUNTING", "hold": True, "approval": "second"})
    for starts, approves in ((api, erp), (erp, api)):
        run = f"{JOB}/history/{ok(execute(starts, JOB), 202)['runRequestId']}"
        rig.airflow.drain()
        assert "second person" in approves.post(f"{run}/approve").json()["message"]
        ok(api.post(f"{run}/reject"))

    KEYS().update_one({"keyId": erp.made["keyId"]}, {"$set": {"account": "7"}})
    accounts = {"7": Caller("ann", frozenset(["viewBatch"]), frozenset([tenant]))}
    monkeypatch.setattr(api.app.state, "find_account", accounts.get)
    assert ok(erp.get("/me"))["privileges"] == ["viewBatch"]
    assert ok(api.get("/keys"))["items"][0]["status"] == "ACTIVE"
    accounts["7"] = Caller("ann", frozenset(PRIVILEGES), frozenset(["elsewhere"]))
    assert erp.get("/me").status_code == 401
    assert ok(api.get(f"/keys/{erp.made['keyId']}"))["status"] == "SUSPENDED"
    accounts.clear()
    assert erp.get("/me").status_code == 401
    assert ok(api.get("/keys"))["items"][0]["status"] == "SUSPENDED"


def test_a_key_for_one_job_is_refused_on_every_other_route_and_job(key, rig):
    run = rig.run(stages=[]).run_request_id
    erp = key("erp", PRIVILEGES, JOB)
    rows = [row for area in AREAS for row in area.ROWS if row.guard in ("tenant", "caller")]
    assert {(row.method, row.path) for row in rows} >= job_limits.ROUTES

    def call(row, batch, job):
        ids = {"batchId": batch, "jobId": job, "runRequestId": run}
        path = re.sub(r"{(\w+)}", lambda found: ids.get(found[1], "x"), row.path)
        return erp.request(row.method, path, json=row.body, params=row.query)

    let_in = {row.path for row in rows if "KEY_LIMITED" not in call(row, "counting", "counting").text}
    assert let_in == {path for _, path in job_limits.ROUTES}
    assert {path for path in let_in if "{jobId}" not in path} == {
        *("/me", "/feeds", "/feeds/{name}/template", "/batch-uploads", "/runs", "/runs/{runRequestId}")
    }
    for row in rows:
        if (row.method, row.path) not in job_limits.ROUTES:
            assert refusal(call(row, "counting", "counting")) == LIMITED, row
        elif "{jobId}" in row.path:
            assert refusal(call(row, "counting", "x")) == refusal(call(row, "x", "counting")) == LIMITED, row


def test_a_key_for_one_job_cannot_redirect_it_or_see_other_runs(api, key, rig):
    ok(api.patch(CATALOG, json={"jobParams": {"sender": "erp", "locale": "de-DE"}}))
    erp = key("erp", PRIVILEGES, CATALOG, EXPORT)
    theirs, own = upload(api, HAT)["fileUrl"], upload(erp, HAT)["fileUrl"]
    remote = {"connection": "hook", "pattern": "*"}
    changes = {"catalogId": "outlet", "catalog_id": "outlet", "sender": "acme", "mode": "sync", "priority": 9}
    changes |= {"approval": "never", "profile": "shopify", "locale": "en-US", "fetchFrom": remote}
    for name, value in (changes | {"fileUrl": theirs, "jobType": "PRICE_IMPORT"}).items():
        assert refusal(execute(erp, CATALOG, **{"fileUrl": own, name: value})) == LIMITED, name
    for name, value in {"catalogId": "outlet", "deliverTo": {"connection": "hook"}}.items():
        assert refusal(execute(erp, EXPORT, **{name: value})) == LIMITED

    prices = "/batches/pim-price-import/jobs/pim-price-import"
    other = ok(execute(api, prices, fileUrl=theirs), 202)["runRequestId"]
    mine = ok(execute(erp, CATALOG, fileUrl=own, sender="erp", encoding="utf-8"), 202)
    assert mine["waitingFor"] and other not in str(mine) and "price" not in str(mine["waitingFor"])
    export = ok(execute(erp, EXPORT, format="csv"), 202)
    rig.airflow.drain()
    listed = {run["runRequestId"] for run in ok(erp.get("/runs"))["items"]}
    assert listed == {mine["runRequestId"], export["runRequestId"]}
    assert ok(erp.get("/runs?jobId=pim-price-import"))["total"] == 0
    for path in (f"/runs/{other}", f"{CATALOG}/history/{other}", f"{CATALOG}/history/{other}/errors"):
        assert erp.get(path).status_code == 404


def test_a_key_for_one_job_says_only_how_its_own_file_is_read(api, key, rig):
    channel, theirs = "/batches/channel-export/jobs/channel-export", upload(api, HAT)["fileUrl"]
    ok(api.patch(channel, json={"jobParams": {"channel": "google"}}))
    ok(api.patch(CATALOG, json={"jobParams": {"fileUrl": theirs}}))
    erp = key("erp", PRIVILEGES, CATALOG, channel)
    own = upload(erp, HAT)["fileUrl"]
    # For a channel, the locale is the language of the published feed.
    assert refusal(execute(erp, channel, fileUrl=own, locale="fr-FR")) == LIMITED
    assert refusal(execute(erp, CATALOG, fileUrl=theirs, locale="de-DE")) == LIMITED
    ok(execute(erp, CATALOG, fileUrl=own, locale="de-DE"), 202)
