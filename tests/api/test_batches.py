import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from feedmill.control.definitions.batches import BATCHES
from feedmill.settings import settings
from feedmill.stores.mongo.connection import database
from tests.api.site import CATALOG, JOB, bearer, ok, refusal, upload

TEMPLATE = {
    "batchId": "pim-catalog-import",
    "name": "Our catalog",
    "serviceType": "pim-import",
    "executionType": "STEP_FUNCTION",
    "jobEndpoint": "${FOUNDATION_LAMBDA_ARN}",
    "jobRequiredFields": ["jobType", "instanceId", "catalogId", "fileUrl"],
}


def new_job(api, **job):
    return api.post("/batches/pim-catalog-import/jobs", json={"jobId": "j", "name": "J"} | job)


def test_every_feed_has_a_ready_batch_and_job(api):
    feeds = ok(api.get("/feeds?pageSize=100"))["items"]
    batches = ok(api.get("/batches?pageSize=100"))
    assert {batch["batchId"] for batch in batches["items"]} == {feed["batchId"] for feed in feeds}
    assert ok(api.get(CATALOG))["jobParams"]["jobType"] == "CATALOG_IMPORT"


@pytest.mark.parametrize("seen", [False, True])
def test_an_untouched_ready_batch_gives_way_once(api, seen):
    if seen:
        ok(api.get(CATALOG))
    ok(api.post("/batches", json=TEMPLATE), 201)
    assert refusal(api.post("/batches", json=TEMPLATE)) == (409, "BATCH_ALREADY_EXISTS")
    assert ok(api.get("/batches/pim-catalog-import"))["name"] == "Our catalog"
    parameters = {"fileUrl": upload(api, b"x")["fileUrl"]}
    refused = api.post(f"{CATALOG}/execute", json={"parameters": parameters})
    assert ok(refused, 422)["message"] == "catalogId: Required field is missing"
    ok(api.post(f"{CATALOG}/execute", json={"parameters": parameters | {"catalogId": "master"}}), 202)


def test_a_ready_job_that_was_changed_does_not_give_way(api):
    ok(api.patch(CATALOG, json={"errorThreshold": 5}))
    assert refusal(new_job(api, jobId="pim-catalog-import")) == (409, "BATCH_JOB_ALREADY_EXISTS")


def test_a_delete_cascades_stays_and_frees_the_id(api, rig, tenant):
    ok(new_job(api), 201)
    assert ok(api.delete("/batches/pim-catalog-import"))["isDeleted"]
    assert refusal(api.get(CATALOG)) == (404, "BATCH_NOT_FOUND")
    ok(api.post("/batches", json=TEMPLATE), 201)
    assert ok(api.get("/batches/pim-catalog-import/jobs"))["total"] == 0
    assert BATCHES.table().count_documents({"instanceId": tenant, "batchId": "pim-catalog-import"}) == 2
    types = ["batch.job.created", "batch.job.deleted", "batch.job.deleted", "batch.deleted", "batch.created"]
    assert [event.type for event in rig.events()] == types


def test_a_patch_changes_only_what_it_names(api):
    ok(new_job(api, errorThreshold=3, jobParams={"chunkSize": 5, "mode": "sync", "a.b": "$c"}), 201)
    path = "/batches/pim-catalog-import/jobs/j"
    job = ok(api.patch(path, json={"jobParams": {"chunkSize": 7, "mode": None}, "status": "INACTIVE"}))
    assert (job["errorThreshold"], job["jobParams"]["chunkSize"], job["jobParams"]["a.b"]) == (3, 7, "$c")
    assert "mode" not in job["jobParams"]
    assert ok(api.get("/events?type=batch.job.updated"))["items"][0]["data"]["updatedFields"] == [
        "status",
        "jobParams",
    ]
    assert refusal(api.post(f"{path}/execute")) == (409, "BATCH_JOB_INACTIVE")
    assert (
        api.patch(path, json={"jobId": "k"}).status_code
        == api.patch(path, json={"name": None}).status_code
        == 422
    )
    assert ok(api.get("/batches/pim-catalog-import/jobs?status=INACTIVE"))["items"] == [job]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"jobType": "NOPE"}, "jobType: 'NOPE' is not a job type"),
        ({"chunkSize": 0}, "chunkSize: Input should be greater"),
        ({"mode": "merge"}, "mode: Input should be"),
        ({"dryrun": True}, "dryrun: Unknown name; write 'dryRun'"),
        ({"retryPolicy": {"maxRetries": -1}}, "retryPolicy.maxRetries: "),
        ({"fileUrl": "/etc/passwd"}, "fileUrl: Must be an upload's fileUrl"),
    ],
)
def test_parameters_are_checked_when_a_job_is_saved(api, parameters, message):
    assert ok(new_job(api, jobParams=parameters), 422)["message"].startswith(message)


def test_lists_are_paged(api):
    for number in range(5):
        ok(api.post("/batches", json={"batchId": f"b{number}", "name": "B", "serviceType": "own"}), 201)
    pages = [ok(api.get(f"/batches?serviceType=own&pageSize=2&page={page}")) for page in (1, 2, 3, 4)]
    assert [batch["batchId"] for page in pages for batch in page["items"]] == ["b4", "b3", "b2", "b1", "b0"]
    assert {page["total"] for page in pages} == {5}
    assert api.get("/batches?pageSize=1001").status_code == 422
    assert ok(api.get("/batches", params={"serviceType": '{"$ne": null}'}))["total"] == 0


@pytest.mark.parametrize(
    ("metadata", "status"),
    [
        ('{"a": "%s"}' % ("x" * 2**20), 413),
        ('{"a":' * 30 + "1" + "}" * 30, 422),
        ("[" * 100_000, 422),
        ('{"$where": 1}', 422),
        ('{"a\\u0000": 1}', 422),
        ('{"a": "\\ud800"}', 422),
        ('{"a": 18446744073709551616}', 422),
        ('{"a": NaN}', 422),
        ('{"a": 1e999}', 422),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_body_that_cannot_be_kept_is_refused(api, metadata, status):
    body = f'{{"batchId": "b", "name": "B", "metadata": {metadata}}}'
    assert (
        refusal(api.post("/batches", content=body, headers={"Content-Type": "application/json"}))[0] == status
    )


def test_a_store_that_is_down_is_a_503(api, monkeypatch):
    with socket.socket() as closed, monkeypatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        patch.setenv("MONGODB_URI", f"mongodb://127.0.0.1:{closed.getsockname()[1]}/")
        settings.cache_clear()
        reply = api.get("/batches")
        database().client.close()
    settings.cache_clear()
    assert refusal(reply) == (503, "SERVICE_UNAVAILABLE")


def test_a_job_and_its_schedule_can_be_switched_off_when_their_grant_is_gone(api, rig):
    rig.grant("supplier", "sftp", {"folder": "/"})
    source = {"fetchFrom": {"connection": "supplier", "pattern": "*.csv"}, "connectorId": "erp"}
    ok(api.patch(CATALOG, json={"jobParams": source}))
    ok(
        api.post(
            f"{CATALOG}/schedules",
            json={"scheduleId": "s", "repeatInterval": "rate(1 day)", "state": "PAUSED"},
        ),
        201,
    )
    del rig.connections["supplier"]
    assert ok(api.patch(f"{CATALOG}/schedules/s", json={"state": "PAUSED"}))["state"] == "PAUSED"
    assert ok(api.post("/events", json={"type": "app.disabled", "data": source}), 202)["jobs"] == 1
    assert ok(api.patch(CATALOG, json={"status": "INACTIVE"}))["status"] == "INACTIVE"
    assert api.patch(CATALOG, json={"status": "ACTIVE"}).status_code == 403


def test_patches_at_the_same_moment_all_take_effect(api):
    ok(api.get(JOB))
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: ok(api.patch(JOB, json={"metadata": {f"k{n}": n}})), range(6)))
    assert ok(api.get(JOB))["metadata"] == {f"k{n}": n for n in range(6)}


def test_patches_cannot_grow_a_record_without_end(api):
    grown = [api.patch(JOB, json={"metadata": {f"k{n}": "x" * 900_000}}) for n in range(3)]
    assert [reply.status_code for reply in grown] == [200, 200, 422]
    assert ok(api.patch(JOB, json={"metadata": {"k0": None, "k1": None}}))["metadata"] == {}


def test_a_job_of_an_outside_batch_needs_its_feeds_privilege_since_the_batch_can_change(api, tenant):
    ok(api.post("/batches", json={"batchId": "b", "name": "B", "executionType": "LAMBDA"}), 201)
    editor = bearer([tenant], ["createBatch", "updateBatch"])
    job = {"jobId": "j", "name": "J", "jobParams": {"jobType": "GDPR_DELETE"}}
    assert api.post("/batches/b/jobs", json=job, headers=editor).status_code == 403
    ok(api.post("/batches/b/jobs", json=job), 201)
    sweep = {"repeatInterval": "rate(1 day)", "parameters": {"retentionDays": 0}}
    assert api.post("/batches/b/jobs/j/schedules", json=sweep, headers=editor).status_code == 403


def test_a_misspelt_name_is_refused_and_a_record_can_be_sent_back_whole(api):
    job = ok(api.get(CATALOG))
    for body, meant in (
        ({"errorTreshold": 0}, "errorThreshold"),
        ({"jobParams": {"aproval": "always"}}, "approval"),
        ({"jobParams": {"catalog": "staging"}}, "catalogId"),
    ):
        assert f"write '{meant}'" in ok(api.patch(CATALOG, json=body), 422)["message"]
    assert api.post("/batches", json={"batchId": "b", "name": "B", "maxRuntimes": 5}).status_code == 422
    assert ok(api.patch(CATALOG, json=job | {"jobParams": {"ticket": "A-1"}}))["jobParams"]["ticket"] == "A-1"
