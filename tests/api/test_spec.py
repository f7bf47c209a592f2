"""Requests and replies as the feed service's and the object import's own clients write and read them."""

import pytest

from feedmill.control.definitions.batches import BATCHES
from feedmill.control.operations import housekeeping
from feedmill.control.runs.state.record import HISTORY, get_run
from feedmill.formats.limits import Limits
from feedmill.model.errors import BadInput
from feedmill.stores.files import files
from tests.api.site import CATALOG, JOB, ok, refusal, upload
from tests.shop import Shop


def test_retry_settings_directly_on_a_job_are_its_retry_policy(api, rig):
    job = {"jobId": "flat", "name": "Flat", "jobParams": ok(api.get(JOB))["jobParams"]}
    ok(api.post("/batches/counting/jobs", json=job | {"maxRetries": 7, "retryDelay": 5}), 201)
    ok(api.patch("/batches/counting/jobs/flat", json={"retryStrategy": "fixed"}))
    started = ok(api.post("/batches/counting/jobs/flat/execute"), 202)
    policy = get_run(rig.actor.tenant, started["runRequestId"]).retry_policy
    assert (policy.max_retries, policy.retry_delay, policy.retry_strategy) == (7, 5, "fixed")
    assert refusal(api.patch("/batches/counting/jobs/flat", json={"maxRetries": -1}))[0] == 422


def test_an_object_type_may_name_its_services_as_create_service_names(api):
    body = {"createObjectServiceName": "catalog", "createLinkServiceNames": {"variant": "linker"}}
    saved = ok(api.put("/object-types/product", json=body))
    assert (saved["service"], saved["links"]) == ("catalog", {"variant": {"service": "linker"}})
    assert refusal(api.put("/object-types/product", json=body | {"service": "other"}))[0] == 422


def test_a_size_limit_that_cannot_be_kept_is_refused_but_a_stored_one_opens(api, tenant):
    batch = "/batches/pim-catalog-import"
    assert refusal(api.patch(batch, json={"maxFileSize": 2**31 + 1}))[0] == 422
    ok(api.get(batch))
    BATCHES.table().update_many({"instanceId": tenant}, {"$set": {"maxFileSize": 5 * 2**30}})
    assert ok(api.patch(batch, json={"name": "Renamed"}))["maxFileSize"] == 5 * 2**30
    limits = Limits(5 * 2**30)
    with pytest.raises(BadInput, match="1,024 MB"):
        limits.check_size("a.csv", 2**30 + 1, sheets=1)
    with pytest.raises(BadInput, match="bytes of text"):
        limits.text.spend("a.csv", 2**31 - 1)


def test_an_ondemand_schedule_answers_as_execute_does(api):
    started = ok(api.post(f"{JOB}/schedules", json={"status": "ONDEMAND"}), 202)
    assert started["status"] == "INITIATED"
    assert ok(api.get(f"{JOB}/history/{started['runRequestId']}"))["scheduleId"] == started["scheduleId"]
    assert ok(api.get(f"{JOB}/schedules/{started['scheduleId']}"))["status"] == "ONDEMAND"


def test_a_runs_file_is_below_its_s3_key_prefix_and_expires_with_it(api, rig, tenant):
    file_url = upload(api, b"productId,name\nP1,Hat\nBAD,\n")["fileUrl"]
    ids = []
    for job, parameters in ((CATALOG, {"fileUrl": file_url}), (CATALOG.replace("import", "export"), {})):
        ids.append(ok(api.post(f"{job}/execute", json={"parameters": parameters}), 202)["runRequestId"])
        rig.airflow.drain()
    prefixes = [event.data["s3KeyPrefix"] for event in rig.events() if event.type == "batch.job.initiated"]
    assert prefixes == [f"imports/{tenant}/{ids[0]}", f"exports/{tenant}/{ids[1]}"]
    keys = [f"{prefixes[0]}/source/catalog.csv", f"{prefixes[1]}/catalog.xlsx"]
    assert all(map(files().size, keys))
    assert b"BAD" in api.get(ok(api.get(f"/runs/{ids[0]}"))["errorFileUrl"]).content

    HISTORY().delete_many({"instanceId": tenant})
    housekeeping.sweep()
    assert not any(map(files().size, keys))


def test_an_upload_outlives_a_run_that_was_given_its_id(api, rig, tenant):
    made = upload(api, b"productId,name\nP1,Hat\n")
    data = {"batchId": "pim-catalog-import", "jobId": "pim-catalog-import", "runRequestId": made["uploadId"]}
    data["jobConfig"] = {"fileUrl": made["fileUrl"]}
    assert api.post("/events", json={"type": "batch.job.initiated", "data": data}).is_success
    rig.airflow.drain()
    assert HISTORY().delete_many({"instanceId": tenant, "status": "COMPLETED"}).deleted_count == 1
    housekeeping.sweep()
    assert files().size(made["s3Key"])


def test_a_tenant_with_the_longest_id_can_write_inventory(stores, tenant):
    depot = Shop(tenant.ljust(100, "x"), "INVENTORY_MULTI_SHEET_IMPORT")
    depot.feed.migrate()
    assert depot.send(sheets={"skus": "skuId\nS1"}).counts == {"created": 1}
    assert depot.keys("skus") == [["S1"]]
