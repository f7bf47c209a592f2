"""How a job's runs have gone, overall and by day."""

from datetime import date

from pydantic import Field

from feedmill.control.definitions.batches import JOBS
from feedmill.control.paging import Period
from feedmill.control.runs.commands.refusal import SKIPPED
from feedmill.control.runs.state.record import HISTORY
from feedmill.control.storage import Record
from feedmill.domains.channels.feed import CHANNEL_EXPORT
from feedmill.stores.mongo.connection import Document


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


# A channel's `failedRecords` are the items that it left out. Each of its runs leaves the same ones out again.
IS_CHANNEL = {"$eq": ["$jobConfig.jobType", CHANNEL_EXPORT.job_type]}
SUMS = {
    "totalRuns": {"$sum": 1},
    "successCount": _sum("COMPLETED"),
    "failureCount": _sum("FAILED"),
    "stoppedCount": _sum("STOPPED"),
    "rows": _sum("COMPLETED", "$result.totalRecords"),
    "rejectedRows": _sum("COMPLETED", {"$cond": [IS_CHANNEL, 0, "$result.failedRecords"]}),
    "seconds": _sum("COMPLETED", "$duration"),
    "averageDuration": {"$avg": "$duration"},
    "p95": {"$percentile": {"input": "$duration", "p": [0.95], "method": "approximate"}},
}


def _figures(sums: Document) -> Document:
    ended = sums["successCount"] + sums["failureCount"] + sums["stoppedCount"]
    return sums | {
        "successRate": round(100 * sums["successCount"] / ended, 2) if ended else None,
        "averageDuration": sums["averageDuration"] and round(sums["averageDuration"], 3),
        "p95Duration": sums["p95"][0],
        # An outside job may report counts that are not integers.
        "rows": int(sums["rows"]),
        "rejectedRows": int(sums["rejectedRows"]),
        "rowsPerSecond": round(sums["rows"] / sums["seconds"], 1) if sums["seconds"] else None,
    }


def measure(where: Document, period: Period, zone: str = "UTC", **more: list[Document]) -> Document:
    """The figures of these runs, with `byDay` and with what each further pipeline finds, newest first."""
    day = {"$dateToString": {"date": "$startTime", "format": "%Y-%m-%d", "timezone": zone}}
    groups: Document = {
        "all": [{"$group": {"_id": None} | SUMS}],
        "days": [{"$group": {"_id": day} | SUMS}, {"$sort": {"_id": 1}}],
    }
    runs = where | period.of("startTime") | {"errorCode": {"$ne": SKIPPED}}
    found = next(
        HISTORY().aggregate([{"$match": runs}, {"$sort": {"startTime": -1}}, {"$facet": groups | more}])
    )
    days = [_figures(sums) | {"date": sums["_id"]} for sums in found["days"]]
    return found | (_figures(found["all"][0]) if found["all"] else {}) | {"byDay": days}


def metrics(tenant: str, batch_id: str, job_id: str, period: Period) -> Metrics:
    JOBS.get(tenant, batch_id, job_id)
    return Metrics.model_validate(
        measure({"instanceId": tenant, "batchId": batch_id, "jobId": job_id}, period)
    )
