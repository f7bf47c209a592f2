from datetime import datetime, timedelta

import pytest

from feedmill.control.scheduling.schedules import SCHEDULES, timings
from feedmill.control.storage import now
from tests.api.site import CATALOG, JOB, bearer, ok, refusal, upload

ALL = f"{JOB}/schedules"
ONE = f"{ALL}/nightly"
NIGHTLY = {"scheduleId": "nightly", "name": "Nightly", "repeatInterval": "cron(0 2 * * ? *)"}


def make(api, job=JOB, **fields):
    return ok(api.post(f"{job}/schedules", json=NIGHTLY | fields), 201)


def move(api, state, **more):
    return api.post("/schedules/nightly/state", json={"state": state} | more)


def test_a_schedule_lives_through_its_states_and_announces_each(api, rig):
    made = make(api)
    assert (made["status"], made["state"], made["lastRunTime"]) == ("SCHEDULED", "ACTIVE", None)
    assert made["nextRunTime"].endswith("T02:00:00Z")
    assert ok(api.get(ONE)) == made == ok(api.get(ALL))["items"][0]
    assert "T03:00" in ok(api.patch(ONE, json={"repeatInterval": "cron(0 3 * * ? *)"}))["nextRunTime"]
    assert ok(move(api, "PAUSED"))["nextRunTime"] is None
    assert ok(move(api, "ACTIVE"))["nextRunTime"] == ok(move(api, "ACTIVE"))["nextRunTime"] is not None
    assert made["dagId"] in timings()
    ok(move(api, "STOPPED"))
    assert made["dagId"] not in timings()
    for reply in (move(api, "ACTIVE"), api.patch(ONE, json={"state": "PAUSED"})):
        assert refusal(reply) == (409, "BATCH_SCHEDULE_STOPPED")
    ok(api.delete(ONE))
    assert refusal(api.get(ONE)) == (404, "BATCH_SCHEDULE_NOT_FOUND")
    events = rig.events()
    verbs = [event.type.removeprefix("batch.schedule.") for event in events]
    assert verbs == ["created", "updated", *["state_changed"] * 3, "deleted"]
    assert {event.data["eventBridgeRuleName"] for event in events} == {made["eventBridgeRuleName"]}
    assert (events[2].data["previousState"], events[2].data["newState"]) == ("ACTIVE", "PAUSED")
    assert make(api)["dagId"] != made["dagId"]


def test_rule_names_are_short_and_differ_between_tenants(api, tenant):
    names = {make(api, scheduleId="n" * 100)["eventBridgeRuleName"]}
    api.headers.update(bearer([f"{tenant}-other"]))
    names.add(make(api, scheduleId="n" * 100)["eventBridgeRuleName"])
    assert [len(name) for name in names] == [64, 64]


def test_dates_are_read_in_the_schedules_zone_and_the_last_day_is_whole(api):
    made = make(api, timezone="asia/tokyo", startDate="2090-01-05", endDate="2090-01-05")
    assert (made["startDate"], made["nextRunTime"]) == ("2090-01-04T15:00:00Z", "2090-01-04T17:00:00Z")
    assert ok(api.patch(ONE, json={"repeatInterval": "rate(2 days)"}))["nextRunTime"] == made["startDate"]


def test_an_edit_or_a_pause_does_not_shift_a_rate(api):
    made = make(api, repeatInterval="rate(1 hour)")
    ahead = datetime.fromisoformat(made["nextRunTime"]) - datetime.fromisoformat(made["createdAt"])
    assert abs(ahead - timedelta(hours=1)) < timedelta(seconds=30)
    assert ok(api.patch(ONE, json={"endDate": "9999-12-31", "state": "PAUSED"}))["state"] == "PAUSED"
    assert ok(move(api, "ACTIVE"))["nextRunTime"] == made["nextRunTime"]


@pytest.mark.parametrize(
    "fields",
    [
        {"repeatInterval": None},
        {"repeatInterval": "cron(0 2 * * *)"},
        {"repeatInterval": "cron(0 2 30 2 ? *)"},
        {"repeatInterval": "at(2020-01-01T00:00:00)"},
        {"repeatInterval": "rate(1 day)", "status": "ONDEMAND"},
        {"timezone": "../UTC"},
        {"startDate": "soon"},
        {"endDate": "2030-01-01", "startDate": "2030-01-02"},
    ],
    ids=str,
)
def test_a_bad_schedule_is_refused_by_the_name_of_its_field(api, fields):
    reply = api.post(ALL, json=NIGHTLY | fields)
    assert (reply.status_code, reply.json()["message"].split(":")[0]) == (422, next(iter(fields)))


def test_parameters_are_checked_when_a_schedule_is_saved(api):
    assert refusal(api.post(ALL, json=NIGHTLY | {"parameters": {"chunkSize": "many"}}))[0] == 422
    make(api)
    assert refusal(api.patch(ONE, json={"parameters": {"jobType": "GDPR_DELETE"}}))[0] == 422


def test_ondemand_runs_at_once_and_a_refused_one_leaves_no_schedule(api, rig):
    made = ok(api.post(ALL, json={"status": "ONDEMAND", "parameters": {"stages": [7]}}), 202)
    assert (made["dagId"], made["eventBridgeRuleName"], made["nextRunTime"]) == (None, None, None)
    assert refusal(api.post(ALL, json={"status": "ONDEMAND"})) == (409, "BATCH_JOB_ALREADY_RUNNING")
    rig.airflow.drain()
    run = ok(api.get(f"{JOB}/history/{made['runRequestId']}"))
    assert (run["scheduleId"], run["result"]["successRecords"]) == (made["scheduleId"], 7)
    assert (made["status"], ok(api.get(ALL))["items"]) == ("INITIATED", [made | {"status": "ONDEMAND"}])


def test_an_id_that_two_jobs_use_must_be_qualified(api):
    make(api), make(api, CATALOG, state="PAUSED")
    assert refusal(move(api, "PAUSED")) == (409, "BATCH_SCHEDULE_AMBIGUOUS")
    assert ok(move(api, "PAUSED", jobId="counting"))["batchId"] == "counting"


def test_deleting_a_job_deletes_its_schedules(api, rig):
    make(api), make(api, scheduleId="other")
    ok(api.delete(JOB))
    assert (ok(api.get("/schedules"))["total"], rig.events()[-1].data["cascadedSchedules"]) == (0, 2)


def test_a_schedule_that_has_not_fired_in_time_is_overdue(api):
    late, _ = make(api), make(api, scheduleId="other")
    SCHEDULES.table().update_one({"dagId": late["dagId"]}, {"$set": {"nextRunTime": now(-600)}})
    for overdue, name in ((True, "nightly"), (False, "other")):
        found = ok(api.get("/schedules", params={"overdue": overdue}))["items"]
        assert [(one["scheduleId"], one["overdue"]) for one in found] == [(name, overdue)]


def test_a_backfill_includes_both_days_and_has_a_limit(api):
    make(api, state="PAUSED")

    def backfill(first, last):
        return api.post(f"{ONE}/backfills", json={"from": first, "to": last})

    days = ok(backfill("2025-01-01", "2025-01-03"), 202)["logicalDates"]
    assert days == [f"2025-01-0{day}T02:00:00Z" for day in (1, 2, 3)]
    assert "limit of 1,000" in ok(backfill("1980-01-01", "2025-01-03"), 422)["message"]
    assert "no past time" in ok(backfill("2090-01-01", "2090-01-03"), 422)["message"]


def test_a_preview_gives_times_or_says_what_is_wrong(api):
    def preview(expression, **more):
        return api.get("/schedules/preview", params={"expression": expression} | more)

    found = ok(preview("cron(30 2 * * ? *)", after="2027-03-27", count=2, timezone="Europe/Paris"))
    assert found == {"next": ["2027-03-27T01:30:00Z", "2027-03-28T01:30:00Z"]}
    assert ok(preview("cron(0 0 30 2 ? *)")) == {"next": []}
    assert "expression: '61' is no minute" in ok(preview("cron(61 0 * * ? *)"), 422)["message"]


def test_a_schedule_says_that_it_will_not_run_and_resuming_switches_its_dag_on(api, rig):
    def outlook():
        (one,) = ok(api.get("/schedules"))["items"]
        return one["blockedBy"], one["nextRunTime"]

    made = make(api)
    ok(api.patch(JOB, json={"status": "INACTIVE"}))
    assert outlook() == ("JOB_INACTIVE", None)
    ok(api.patch(JOB, json={"status": "ACTIVE"}))
    assert outlook() == (None, made["nextRunTime"])

    rig.airflow.paused_dags.add(made["dagId"])
    SCHEDULES.table().update_one({"dagId": made["dagId"]}, {"$set": {"nextRunTime": now(-600)}})
    # Sending back what was read is no order to resume.
    ok(api.patch(ONE, json={"name": "Renamed", "state": "ACTIVE"}))
    assert outlook() == ("DAG_PAUSED", None)
    ok(move(api, "ACTIVE"))
    assert outlook() == (None, made["nextRunTime"])


def test_a_backfill_is_previewed_in_the_schedules_zone_and_ended_by_a_cancel_or_a_pause(api):
    make(api, timezone="Europe/Paris")
    period = {"from": "2025-12-28", "to": "2025-12-30"}
    times = ok(api.post(f"{ONE}/backfills/preview", json=period))["logicalDates"]
    assert times == [f"2025-12-{day}T01:00:00Z" for day in (28, 29, 30)]
    assert refusal(api.post(f"{ONE}/backfills/cancel")) == (409, "BATCH_BACKFILL_NOT_RUNNING")
    for end in (lambda: api.post(f"{ONE}/backfills/cancel"), lambda: move(api, "PAUSED")):
        assert ok(api.post(f"{ONE}/backfills", json=period), 202)["logicalDates"] == times
        assert ok(api.get(ONE))["backfill"] == {"backfillId": 1, "total": 3, "ended": 0}
        assert ok(end())["backfill"] is None


def test_the_preview_of_a_saved_rate_keeps_its_rhythm(api):
    made = make(api, repeatInterval="rate(6 hours)", startDate="2025-01-01T00:17:00Z")
    assert ok(api.get(f"{ONE}/preview"))["next"][0] == made["nextRunTime"]
    changed = ok(api.get(f"{ONE}/preview", params={"expression": "rate(7 hours)"}))["next"][0]
    assert ok(api.patch(ONE, json={"repeatInterval": "rate(7 hours)"}))["nextRunTime"] == changed


def test_a_schedule_that_would_fail_at_each_tick_cannot_be_active(api):
    assert "no file to read" in ok(api.post(f"{CATALOG}/schedules", json=NIGHTLY), 422)["message"]
    sweep = api.post("/batches/gdpr-delete/jobs/gdpr-delete/schedules", json=NIGHTLY)
    assert "retentionDays" in ok(sweep, 422)["message"]
    make(api, CATALOG, state="PAUSED")
    assert "no file to read" in ok(move(api, "ACTIVE"), 422)["message"]
    ok(api.patch(CATALOG, json={"jobParams": {"fileUrl": upload(api, b"productId\n")["fileUrl"]}}))
    ok(move(api, "ACTIVE"))
