from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

from feedmill.control.definitions.batches import JOBS
from feedmill.control.operations.deletion import delete_definition
from feedmill.control.operations.reconciler import reconcile
from feedmill.control.runs.commands import actions
from feedmill.control.runs.state.record import HISTORY, get_run
from feedmill.control.scheduling import schedules
from feedmill.control.scheduling.schedules import SCHEDULES, NewSchedule
from feedmill.control.scheduling.ticks import Tick, follow
from feedmill.model.errors import Conflict
from feedmill.stores.files import files

IDS = ("counting", "counting")
DAY = timedelta(days=1)


def make(rig, ids=IDS, **fields):
    body = NewSchedule(**{"repeatInterval": "cron(30 0 * * ? *)"} | fields)
    return schedules.create(rig.airflow, rig.actor, *ids, body)


def tick(schedule, days=0, **more):
    time = schedule.next_run_time + days * DAY
    return replace(Tick(schedule.dag_id, str(time), time, time), **more)


def finish(rig):
    reconcile(rig.airflow)
    rig.airflow.drain()


def runs(rig):
    return list(HISTORY().find({"instanceId": rig.actor.tenant}).sort("startTime"))


def test_a_tick_starts_one_run_however_often_it_comes_and_ends_with_it(rig):
    schedule = make(rig, timezone="Asia/Tokyo", parameters={"note": "stock-{date}"})
    with ThreadPoolExecutor(5) as pool:
        assert {one.kind for one in pool.map(follow, [tick(schedule)] * 5)} == {"waiting"}
    finish(rig)
    assert follow(tick(schedule)).kind == "completed"
    [run] = runs(rig)
    # Half past midnight in Tokyo is still the day before in UTC.
    assert run["jobConfig"]["note"] == f"stock-{(schedule.next_run_time + DAY).date()}"
    assert (run["scheduleId"], run["logicalDate"]) == (schedule.schedule_id, schedule.next_run_time)
    after = SCHEDULES.get(rig.actor.tenant, *schedule.ids)
    assert (after.last_run_time, after.next_run_time) == (run["startTime"], schedule.next_run_time + DAY)
    # Airflow offers the tick again once its records have expired.
    HISTORY().delete_one({"_id": run["_id"]})
    assert (follow(tick(schedule)).kind, runs(rig)) == ("skipped", [])


def test_a_tick_that_meets_a_running_job_is_recorded_as_skipped(rig):
    schedule = make(rig)
    rig.execute()
    assert follow(tick(schedule)).kind == "skipped"
    finish(rig)
    assert follow(tick(schedule)).kind == "skipped"
    record = get_run(rig.actor.tenant, tick(schedule).run_id)
    assert (record.status, record.error_code) == ("STOPPED", "BATCH_SCHEDULE_SKIPPED")
    assert rig.story(record) == ["skipped"]
    with pytest.raises(Conflict, match="backfill"):
        actions.retry(rig.airflow, rig.actor, record)


def test_the_days_of_a_backfill_wait_their_turn_even_while_the_schedule_is_paused(rig):
    schedule = make(rig)
    schedules.set_state(rig.actor, schedule, "PAUSED")
    days = [tick(schedule, day, asked_by="ann", backfill=True) for day in (-30, -29, -28)]
    assert (follow(days[0], may_start=False).kind, runs(rig)) == ("waiting", [])
    for done in range(3):
        assert [follow(day).kind for day in days] == ["completed"] * done + ["waiting"] * (3 - done)
        finish(rig)
    assert [(run["logicalDate"], run["status"]) for run in runs(rig)] == [(d.time, "COMPLETED") for d in days]
    assert {(run["backfilled"], run["timezone"]) for run in runs(rig)} == {(True, "UTC")}


@pytest.mark.parametrize("removed", [True, False], ids=["none", "missing"])
def test_a_tick_without_its_file_leaves_a_failed_record(rig, removed):
    job, dated = ("pim-catalog-import",) * 2, files().url(f"imports/{rig.actor.tenant}/in/{{date}}.csv")
    JOBS.update(rig.actor, job, {"jobParams": {"fileUrl": dated}})
    schedule = make(rig, job)
    if removed:
        JOBS.update(rig.actor, job, {"jobParams": {"fileUrl": None}})
    follow(tick(schedule))
    finish(rig)
    assert follow(tick(schedule)).kind == "failed"
    record = get_run(rig.actor.tenant, tick(schedule).run_id)
    assert (record.status, record.error_message[:8], rig.story(record)[-1]) == (
        "FAILED",
        "fileUrl:",
        "failed",
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda rig, one: schedules.set_state(rig.actor, one, "PAUSED"),
        lambda rig, one: schedules.set_state(rig.actor, one, "STOPPED"),
        lambda rig, one: delete_definition(JOBS, rig.actor, *IDS),
        lambda rig, one: SCHEDULES.update(rig.actor, one.ids, {"repeatInterval": "cron(31 * * * ? *)"}),
        lambda rig, one: SCHEDULES.update(rig.actor, one.ids, {"endDate": "2020-01-01"}),
    ],
    ids=["paused", "stopped", "deleted", "retimed", "ended"],
)
def test_a_tick_of_an_outdated_timetable_starts_nothing(rig, change):
    schedule = make(rig)
    change(rig, schedule)
    assert (follow(tick(schedule)).kind, runs(rig)) == ("skipped", [])


def test_after_downtime_only_the_latest_tick_runs(rig):
    schedule = make(rig)
    back = schedule.next_run_time + 2.5 * DAY
    kinds = [follow(tick(schedule, day, seen=back)).kind for day in (-1, 0, 1, 2)]
    assert (kinds, len(runs(rig))) == (["skipped"] * 3 + ["waiting"], 1)
