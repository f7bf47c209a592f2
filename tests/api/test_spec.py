"""Requests and replies as the feed service's and the object import's own clients write and read them."""

import pytest

from feedmill.control.jobs.batches import BATCHES
from feedmill.control.runs.history import get_run
from feedmill.formats.limits import Limits
from feedmill.model.errors import BadInput
from tests.api.site import JOB, ok, refusal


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
    assert refusal(api.patch(batch, json={"maxFileSize": 2**30 + 1}))[0] == 422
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
