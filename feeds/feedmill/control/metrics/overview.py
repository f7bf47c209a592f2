"""How all of a tenant's jobs have gone. Dry runs are left out, since finding a bad file is their purpose."""

from datetime import datetime

from pydantic import Field

from feedmill.control.definitions.batches import JOBS
from feedmill.control.metrics.job_metrics import SUMS, Day, Figures, measure
from feedmill.control.paging import Period
from feedmill.control.storage import Record
from feedmill.stores.mongo.connection import Document

MOST_FAILING = 20


class OverviewDay(Day):
    rows: int = Field(description="Of completed runs.")
    rejected_rows: int


class Failing(Record):
    """A job that still exists, and whose last run to complete or fail has failed."""

    batch_id: str
    job_id: str
    failure_count: int
    run_request_id: str
    start_time: datetime
    error_message: str | None = None


class Overview(Figures):
    rows: int = Field(default=0, description="Of completed runs.")
    rejected_rows: int = Field(default=0, description="Those of `rows` that were left out for their errors.")
    by_day: list[OverviewDay] = Field(description="By the day, in `timezone`, on which runs started.")
    failing: list[Failing]


def overview(tenant: str, period: Period, zone: str = "UTC") -> Overview:
    live = JOBS.table().find(JOBS.where(tenant, ()), {"batchId": 1, "jobId": 1})
    jobs = [[job["batchId"], job["jobId"]] for job in live]
    fields = ("batchId", "jobId", "runRequestId", "startTime", "errorMessage", "status")
    latest = {name: {"$first": f"${name}"} for name in fields}
    failing: list[Document] = [
        {"$match": {"status": {"$in": ["COMPLETED", "FAILED"]}}},
        {"$group": {"_id": ["$batchId", "$jobId"], "failureCount": SUMS["failureCount"]} | latest},
        {"$match": {"status": "FAILED", "$expr": {"$in": ["$_id", jobs]}}},
        {"$sort": {"startTime": -1}},
        {"$limit": MOST_FAILING},
    ]
    return Overview.model_validate(
        measure({"instanceId": tenant, "dryRun": False}, period, zone, failing=failing)
    )


def tenants_in_use() -> list[str]:
    return sorted(JOBS.table().distinct("instanceId"))
