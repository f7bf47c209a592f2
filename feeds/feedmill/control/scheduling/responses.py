"""Schedules as users read them: with what keeps each from running, and its backfill's progress."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from feedmill.connectors.connections import own_or_granted
from feedmill.control.cron.timing import Timing
from feedmill.control.definitions import parameters
from feedmill.control.definitions.batches import BATCHES, JOBS, Job
from feedmill.control.orchestrator import BackfillProgress, Orchestrator
from feedmill.control.paging import Listing
from feedmill.control.scheduling.schedules import OVERDUE_SECONDS, Schedule
from feedmill.control.storage import checked, now
from feedmill.control.transfers import uploads
from feedmill.control.transfers.remote import RemoteSource
from feedmill.model.errors import BadInput, Forbidden, Transient

Blocker = Literal["JOB_INACTIVE", "NO_FILE", "DAG_PAUSED"]


class ShownSchedule(Schedule):
    timing: Timing | None = Field(default=None, exclude=True)
    overdue: bool = Field(
        description=f"Its next time passed over {OVERDUE_SECONDS} seconds ago, and did not fire."
    )
    blocked_by: Blocker | None = Field(
        description="Why an ACTIVE schedule will not run. It then has no next time."
    )
    backfill: BackfillProgress | None = Field(description="Its unfinished backfill.")


def _has_no_file(schedule: Schedule, job: Job) -> bool:
    """Whether its import has lost its `fileUrl` or `fetchFrom`, or the upload or source that it names."""
    config = parameters.merged(job.job_params, schedule.parameters)
    feed = parameters.find_feed(config)
    if not feed or not parameters.takes_file(feed):
        return False
    try:
        if config.get("fetchFrom"):
            own_or_granted(checked(RemoteSource, config["fetchFrom"]).connection, job.instance_id)
        elif "{date}" not in str(config.get("fileUrl")):  # A day's file may come later.
            uploads.size_of(uploads.key_of(job.instance_id, config.get("fileUrl")))
    except Transient:  # Schedules must stay readable while connections or files cannot be looked up.
        return False
    except (BadInput, Forbidden):
        return BATCHES.get(job.instance_id, job.batch_id).on_airflow
    return False


def _blocker(schedule: Schedule, job: Job | None, paused_dags: set[str]) -> Blocker | None:
    if schedule.state != "ACTIVE" or not schedule.dag_id:
        return None
    if job and job.status != "ACTIVE":
        return "JOB_INACTIVE"
    if job and _has_no_file(schedule, job):
        return "NO_FILE"
    return "DAG_PAUSED" if schedule.dag_id in paused_dags else None


def _all_shown(orchestrator: Orchestrator, schedules: Sequence[Schedule]) -> list[ShownSchedule]:
    if not schedules:
        return []
    dag_ids = [schedule.dag_id for schedule in schedules if schedule.dag_id]
    paused, backfills = orchestrator.paused(dag_ids), orchestrator.backfills(dag_ids)
    where = JOBS.where(schedules[0].instance_id, ()) | {"jobId": {"$in": [one.job_id for one in schedules]}}
    jobs = {(job.batch_id, job.job_id): job for job in map(Job.model_validate, JOBS.table().find(where))}
    records = []
    for schedule in schedules:
        blocker = _blocker(schedule, jobs.get(schedule.ids[:2]), paused)
        coming = schedule.next_run_time
        fields: dict[str, Any] = dict(schedule) | {"next_run_time": None if blocker else coming}
        records.append(
            ShownSchedule.model_construct(
                **fields,
                overdue=bool(coming and coming < now(-OVERDUE_SECONDS)),
                blocked_by=blocker,
                backfill=backfills.get(schedule.dag_id or ""),
            )
        )
    return records


def shown(orchestrator: Orchestrator, schedule: Schedule) -> ShownSchedule:
    return _all_shown(orchestrator, [schedule])[0]


def shown_page(orchestrator: Orchestrator, page: Listing[Schedule]) -> Listing[ShownSchedule]:
    items = _all_shown(orchestrator, page.items)
    return Listing(items=items, total=page.total, page=page.page, page_size=page.page_size)
