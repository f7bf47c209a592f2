"""How all of a tenant's jobs have gone. Dry runs are left out, since finding a bad file is their purpose."""

from datetime import datetime

from pydantic import Field

from feedmill.control.figures.metrics import SUMS, Day, Figures, figures
from feedmill.control.jobs.batches import JOBS
from feedmill.control.records import Period, Record
from feedmill.control.runs.history import HISTORY
from feedmill.stores.mongo import Document

MOST_FAILING = 20


class OverviewDay(Day):
    rows: int = Field(description="Of completed runs.")


class Failing(Record):
    """A job whose last run to complete or fail has failed."""

    batch_id: str
    job_id: str
    failure_count: int
    run_request_id: str
    start_time: datetime
    error_message: str | None = None


class Overview(Figures):
    rows: int = Field(default=0, description="Of completed runs.")
    by_day: list[OverviewDay] = Field(description="By the UTC day on which runs started.")
    failing: list[Failing]


def overview(tenant: str, period: Period) -> Overview:
    day = {"$dateToString": {"date": "$startTime", "format": "%Y-%m-%d"}}
    fields = ("batchId", "jobId", "runRequestId", "startTime", "errorMessage", "status")
    latest = {name: {"$first": f"${name}"} for name in fields}
    groups: Document = {
        "all": [{"$group": {"_id": None} | SUMS}],
        "days": [{"$group": {"_id": day} | SUMS}, {"$sort": {"_id": 1}}],
        "failing": [
            {"$match": {"status": {"$in": ["COMPLETED", "FAILED"]}}},
            {"$group": {"_id": ["$batchId", "$jobId"], "failureCount": SUMS["failureCount"]} | latest},
            {"$match": {"status": "FAILED"}},
            {"$sort": {"startTime": -1}},
            {"$limit": MOST_FAILING},
        ],
    }
    where = {"instanceId": tenant, "dryRun": False} | period.of("startTime")
    found = next(HISTORY().aggregate([{"$match": where}, {"$sort": {"startTime": -1}}, {"$facet": groups}]))
    days = [figures(sums) | {"date": sums["_id"]} for sums in found["days"]]
    whole = figures(found["all"][0]) if found["all"] else {}
    return Overview.model_validate(whole | {"byDay": days, "failing": found["failing"]})


def tenants_in_use() -> list[str]:
    return sorted(JOBS.table().distinct("instanceId"))
