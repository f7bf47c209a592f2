import uuid
from datetime import UTC, datetime

from feedmill.control.definitions.batches import BATCHES, JOBS, NewBatch, NewJob
from feedmill.control.metrics.overview import overview
from feedmill.control.operations.deletion import delete_definition
from feedmill.control.paging import Period
from feedmill.control.runs.state.record import HISTORY


def ran(tenant, job, day, status, rows=0, dry_run=False, rejected=0):
    HISTORY().insert_one(
        {"runRequestId": uuid.uuid4().hex, "instanceId": tenant, "batchId": "b", "jobId": job}
        | {"status": status, "startTime": datetime(2026, 3, day, tzinfo=UTC), "duration": 2 * day}
        | {
            "dryRun": dry_run,
            "result": {"totalRecords": rows, "failedRecords": rejected},
            "errorMessage": f"Day {day}",
        }
    )


def test_days_add_up_the_real_runs_of_one_tenant_in_the_period(stores, tenant):
    ran(tenant, "prices", 1, "COMPLETED", 1000)
    ran(tenant, "prices", 2, "COMPLETED", 10)
    ran(tenant, "stock", 2, "COMPLETED", 5)
    ran(tenant, "stock", 3, "FAILED", 7)
    ran(tenant, "stock", 3, "COMPLETED", 100, dry_run=True)
    ran(f"{tenant}-other", "stock", 3, "COMPLETED", 100)
    found = overview(tenant, Period(datetime(2026, 3, 2, tzinfo=UTC)))
    assert (found.total_runs, found.rows, found.success_rate) == (3, 15, 66.67)
    days = [(day.date.day, day.rows, day.success_rate, day.average_duration) for day in found.by_day]
    assert days == [(2, 15, 100, 4), (3, 0, 0, 6)]


def test_a_job_is_failing_until_a_later_run_completes_or_it_is_deleted(rig, tenant):
    BATCHES.create(rig.actor, (), NewBatch(batchId="b", name="B"))
    for job in ("stock", "prices"):
        JOBS.create(rig.actor, ("b",), NewJob(jobId=job, name=job, jobParams={"jobType": "COUNTING"}))
    for day, status in enumerate(("FAILED", "COMPLETED", "FAILED", "STOPPED"), 1):
        ran(tenant, "stock", day, status)
    ran(tenant, "prices", 2, "COMPLETED")
    ran(tenant, "prices", 1, "FAILED")
    failing = overview(tenant, Period()).failing
    assert [(job.job_id, job.failure_count, job.error_message) for job in failing] == [("stock", 2, "Day 3")]
    delete_definition(JOBS, rig.actor, "b", "stock")
    assert overview(tenant, Period()).failing == []


def test_rejected_rows_are_counted_by_the_readers_days(stores, tenant):
    ran(tenant, "prices", 2, "COMPLETED", 40, rejected=3)
    found = overview(tenant, Period(), "America/New_York")
    assert (found.rejected_rows, [(day.date.day, day.rejected_rows) for day in found.by_day]) == (3, [(1, 3)])


def test_a_skipped_tick_is_no_run(stores, tenant):
    ran(tenant, "stock", 1, "STOPPED")
    HISTORY().update_one({"instanceId": tenant}, {"$set": {"errorCode": "BATCH_SCHEDULE_SKIPPED"}})
    ran(tenant, "stock", 1, "COMPLETED")
    found = overview(tenant, Period())
    assert (found.total_runs, found.success_rate) == (1, 100)
