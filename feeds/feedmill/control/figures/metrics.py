"""How a job's runs have gone, overall and by day."""

from datetime import date
from typing import Any

from pydantic import Field

from feedmill.control.jobs.batches import JOBS
from feedmill.control.records import Period, Record
from feedmill.control.runs.history import HISTORY
from feedmill.control.scheduling.ticks import SKIPPED
from feedmill.stores.mongo import Document


class Figures(Record):
    total_runs: int = 0
    success_count: int = 0
    failure_count: int = 0
    stopped_count: int = 0
    success_rate: float | None = Field(
        default=None, description="The percentage of ended runs that completed."
    )
    average_duration: float | None = Field(default=None, description="Seconds, over ended runs.")
    p95_duration: float | None = Field(default=None, alias="p95Duration")
    rows_per_second: float | None = Field(default=None, description="Over completed runs.")


class Day(Figures):
    date: date


class Metrics(Figures):
    by_day: list[Day] = Field(description="By the UTC day on which runs started.")


def _sum(status: str, value: object = 1) -> Document:
    return {"$sum": {"$cond": [{"$eq": ["$status", status]}, value, 0]}}


SUMS = {
    "totalRuns": {"$sum": 1},
    "successCount": _sum("COMPLETED"),
    "failureCount": _sum("FAILED"),
    "stoppedCount": _sum("STOPPED"),
    "rows": _sum("COMPLETED", "$result.totalRecords"),
    "seconds": _sum("COMPLETED", "$duration"),
    "averageDuration": {"$avg": "$duration"},
    "p95": {"$percentile": {"input": "$duration", "p": [0.95], "method": "approximate"}},
}


def figures(sums: Document) -> dict[str, Any]:
    ended = sums["successCount"] + sums["failureCount"] + sums["stoppedCount"]
    return sums | {
        "successRate": round(100 * sums["successCount"] / ended, 2) if ended else None,
        "averageDuration": sums["averageDuration"] and round(sums["averageDuration"], 3),
        "p95Duration": sums["p95"][0],
        "rowsPerSecond": round(sums["rows"] / sums["seconds"], 1) if sums["seconds"] else None,
    }


def metrics(tenant: str, batch_id: str, job_id: str, period: Period) -> Metrics:
    JOBS.get(tenant, batch_id, job_id)
    where = {"instanceId": tenant, "batchId": batch_id, "jobId": job_id} | period.of("startTime")
    where["errorCode"] = {"$ne": SKIPPED}
    day = {"$dateToString": {"date": "$startTime", "format": "%Y-%m-%d"}}
    groups = {
        "all": [{"$group": {"_id": None} | SUMS}],
        "days": [{"$group": {"_id": day} | SUMS}, {"$sort": {"_id": 1}}],
    }
    found = next(HISTORY().aggregate([{"$match": where}, {"$facet": groups}]))
    days = [figures(sums) | {"date": sums["_id"]} for sums in found["days"]]
    return Metrics.model_validate((figures(found["all"][0]) if found["all"] else {}) | {"byDay": days})
