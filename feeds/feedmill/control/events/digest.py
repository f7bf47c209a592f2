"""The daily digest: what a tenant's jobs did in a day, and what needs a person."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from feedmill.control.events.webhooks import DIGEST, Webhook
from feedmill.control.metrics.job_metrics import IS_CHANNEL, SUMS
from feedmill.control.metrics.suppliers import suppliers
from feedmill.control.outbox import Event, event
from feedmill.control.runs.state.record import HISTORY
from feedmill.control.storage import given, now, order
from feedmill.stores.mongo.connection import Document

MOST_LISTED = 50


def last_due(webhook: Webhook) -> datetime:
    """The latest time at which the webhook's digest was due, in its own zone."""
    local = now().astimezone(ZoneInfo(webhook.timezone))
    today = local.replace(hour=webhook.digest_hour, minute=0, second=0, microsecond=0, fold=0)
    return today if today <= local else today - timedelta(days=1)


def _jobs(runs: Document) -> list[Document]:
    """The figures of each job that has done something. Those that have problems come first."""
    sums = {
        "completed": SUMS["successCount"],
        "failed": SUMS["failureCount"],
        "rows": SUMS["rows"],
        "rejectedRows": SUMS["rejectedRows"],
        "leftOut": {"$last": {"$cond": [IS_CHANNEL, {"$ifNull": ["$result.failedRecords", 0]}, 0]}},
    }
    steps: list[Document] = [
        {"$match": runs | {"status": {"$in": ["COMPLETED", "FAILED"]}, "result.noNewFile": {"$ne": True}}},
        {"$sort": {"endTime": 1}},
        {"$group": {"_id": {"batchId": "$batchId", "jobId": "$jobId"}} | sums},
        {"$sort": {"failed": -1, "rejectedRows": -1, "leftOut": -1, "_id": 1}},
    ]
    return [found.pop("_id") | found for found in HISTORY().aggregate(steps)]


def digest(webhook: Webhook, until: datetime) -> Document:
    """The event for the day that ends at this time. Like every event, it holds no row data."""
    tenant, only = webhook.instance_id, given(batchId=webhook.batch_id, jobId=webhook.job_id)
    since = until - timedelta(days=1)
    runs = {"instanceId": tenant, "dryRun": False} | only
    held = HISTORY().find(
        runs | {"status": "AWAITING_APPROVAL"},
        {"_id": False, "batchId": True, "jobId": True, "runRequestId": True},
        sort=order("startTime"),
    )
    late = [
        {"sender": supplier.sender} | job.model_dump(include={"batch_id", "job_id", "next_file_due_at"})
        for supplier in suppliers(tenant)
        for job in supplier.jobs
        if job.late and only.items() <= job.model_dump().items()
    ]
    jobs = _jobs(runs | {"endTime": {"$gte": since.astimezone(UTC), "$lt": until.astimezone(UTC)}})
    return event(DIGEST, tenant, since=since, until=until, jobs=jobs, held=list(held), late=late)


def _job_line(job: Document) -> str:
    runs = f"{job['completed']:,} completed" + (f", {job['failed']:,} FAILED" if job["failed"] else "")
    rows = f"{job['rows']:,} rows" + (f", {job['rejectedRows']:,} REJECTED" if job["rejectedRows"] else "")
    left_out = f"; its last run left out {job['leftOut']:,}" if job.get("leftOut") else ""
    return f"{job['batchId']}/{job['jobId']}: {runs}; {rows}{left_out}"


def digest_email(sent: Event) -> tuple[str, str]:
    """Its subject and text."""
    jobs, held, late = (sent.data[name] for name in ("jobs", "held", "late"))
    problems = {
        "failed": sum(job["failed"] for job in jobs),
        "held": len(held),
        "late": len(late),
        "rejected rows": sum(job["rejectedRows"] for job in jobs),
        "items left out": sum(job.get("leftOut", 0) for job in jobs),
    }
    summary = ", ".join(f"{what}: {count:,}" for what, count in problems.items() if count) or "no problems"
    sections = {
        "Waiting for approval": [
            f"{run['batchId']}/{run['jobId']}: run {run['runRequestId']}" for run in held
        ],
        "Late": [f"{one['sender']}, for {one['jobId']}: due at {one['nextFileDueAt']}" for one in late],
        f"Runs from {sent.data['since']} to {sent.data['until']}": [*map(_job_line, jobs)] or ["None"],
    }
    lines = []
    for title, items in sections.items():
        more = [f"and {len(items) - MOST_LISTED:,} more"] if len(items) > MOST_LISTED else []
        lines += [title, *(f"  {item}" for item in [*items[:MOST_LISTED], *more]), ""] if items else []
    return f"[Feedmill] {sent.instance_id}: daily digest ({summary})", "\n".join(lines)
