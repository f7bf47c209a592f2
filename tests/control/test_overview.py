import uuid
from datetime import UTC, datetime

from feedmill.control.figures.overview import overview
from feedmill.control.records import Period
from feedmill.control.runs.history import HISTORY


def ran(tenant, job, day, status, rows=0, dry_run=False):
    HISTORY().insert_one(
        {"runRequestId": uuid.uuid4().hex, "instanceId": tenant, "batchId": "b", "jobId": job}
        | {"status": status, "startTime": datetime(2026, 3, day, tzinfo=UTC), "duration": 2 * day}
        | {"dryRun": dry_run, "result": {"totalRecords": rows}, "errorMessage": f"Day {day}"}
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


def test_a_job_is_failing_until_a_later_run_completes(stores, tenant):
    for day, status in enumerate(("FAILED", "COMPLETED", "FAILED", "STOPPED"), 1):
        ran(tenant, "stock", day, status)
    ran(tenant, "prices", 2, "COMPLETED")
    ran(tenant, "prices", 1, "FAILED")
    failing = overview(tenant, Period()).failing
    assert [(job.job_id, job.failure_count, job.error_message) for job in failing] == [("stock", 2, "Day 3")]


def test_a_skipped_tick_is_no_run(stores, tenant):
    ran(tenant, "stock", 1, "STOPPED")
    HISTORY().update_one({"instanceId": tenant}, {"$set": {"errorCode": "BATCH_SCHEDULE_SKIPPED"}})
    ran(tenant, "stock", 1, "COMPLETED")
    found = overview(tenant, Period())
    assert (found.total_runs, found.success_rate) == (1, 100)
