"""Schedules, their states and their backfills."""

from datetime import datetime
from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Path, Query, Response

from feedmill.control.cron.timing import Expression, Timing, moment
from feedmill.control.operations.deletion import delete_definition
from feedmill.control.paging import Listing
from feedmill.control.scheduling import backfills, schedules
from feedmill.control.scheduling.backfills import Backfill, NewBackfill
from feedmill.control.scheduling.responses import ShownSchedule, shown, shown_page
from feedmill.control.scheduling.schedules import SCHEDULES, NewSchedule, ScheduleStatus, State
from feedmill.control.storage import Id, Record, given, now
from feedmill.model.timezones import Zone
from feedmill_api.access import Airflow, Paged
from feedmill_api.patches import patch_of
from feedmill_api.paths import JOB, BatchId, JobId
from feedmill_api.routes.batches import Creator, Deleter, Updater, Viewer
from feedmill_api.routes.runs import Executor

router = APIRouter(tags=["Schedules"])

SCHEDULE = JOB + "/schedules/{scheduleId}"
ScheduleId = Annotated[str, Path(alias="scheduleId", examples=["nightly"])]
InBatch = Annotated[Id | None, Query(alias="batchId")]
InJob = Annotated[Id | None, Query(alias="jobId")]
Count = Annotated[int, Query(ge=1, le=1000)]
SchedulePatch = patch_of(NewSchedule)


async def _ids(batch: BatchId, job: JobId, schedule: ScheduleId) -> tuple[str, str, str]:
    return batch, job, schedule


Ids = Annotated[tuple[str, str, str], Depends(_ids)]


class StateChange(Record):
    state: State
    instance_id: Id | None = None
    batch_id: Id | None = None
    job_id: Id | None = None


class BackfillPreview(Record):
    logical_dates: list[datetime]


class Preview(Record):
    next: list[datetime]


class StartedSchedule(ShownSchedule):
    """An ONDEMAND schedule, with the status in which its run was accepted."""

    status: Literal["INITIATED"]  # type: ignore[assignment]


@router.post(
    JOB + "/schedules",
    status_code=201,
    response_model=ShownSchedule,
    responses={202: {"model": StartedSchedule, "description": "An ONDEMAND schedule has started its run."}},
)
def create_schedule(
    actor: Creator, batch: BatchId, job: JobId, airflow: Airflow, body: NewSchedule
) -> ShownSchedule | Response:
    """An ONDEMAND schedule starts a run, and answers 202 with the run's `runRequestId` and `status`."""
    schedule = shown(airflow, schedules.create(airflow, actor, batch, job, body))
    if schedule.status == "SCHEDULED":
        return schedule
    started = StartedSchedule.model_validate(schedule.model_dump() | {"status": "INITIATED"})
    return Response(started.model_dump_json(), 202, media_type="application/json")


@router.get(JOB + "/schedules")
def list_job_schedules(
    actor: Viewer,
    batch: BatchId,
    job: JobId,
    airflow: Airflow,
    paging: Paged,
    status: ScheduleStatus | None = None,
    state: State | None = None,
) -> Listing[ShownSchedule]:
    return shown_page(
        airflow, SCHEDULES.page(actor.tenant, (batch, job), paging, given(status=status, state=state))
    )


@router.get(SCHEDULE)
def get_schedule(actor: Viewer, ids: Ids, airflow: Airflow) -> ShownSchedule:
    return shown(airflow, SCHEDULES.get(actor.tenant, *ids))


@router.patch(SCHEDULE)
def update_schedule(actor: Updater, ids: Ids, airflow: Airflow, body: SchedulePatch) -> ShownSchedule:  # type: ignore[valid-type]
    """`parameters` is merged into what is stored, where a null removes a parameter."""
    return shown(airflow, schedules.update(airflow, actor, ids, body))


@router.delete(SCHEDULE)
def delete_schedule(actor: Deleter, ids: Ids, airflow: Airflow) -> ShownSchedule:
    return shown(airflow, delete_definition(SCHEDULES, actor, *ids))


@router.post(SCHEDULE + "/backfills", status_code=202)
def backfill_schedule(actor: Executor, ids: Ids, airflow: Airflow, body: NewBackfill) -> Backfill:
    """Run the job for each of the schedule's times in a past period, one after the other."""
    return backfills.backfill(airflow, actor, SCHEDULES.get(actor.tenant, *ids), body)


@router.post(SCHEDULE + "/backfills/preview")
def preview_backfill(actor: Viewer, ids: Ids, body: NewBackfill) -> BackfillPreview:
    """The times that such a backfill would run. Nothing is started."""
    return BackfillPreview(logical_dates=backfills.times_of(SCHEDULES.get(actor.tenant, *ids), body))


@router.post(SCHEDULE + "/backfills/cancel")
def cancel_backfill(actor: Executor, ids: Ids, airflow: Airflow) -> ShownSchedule:
    """Drop the times that have not started. A run that has started goes on."""
    backfills.cancel(airflow, found := SCHEDULES.get(actor.tenant, *ids))
    return shown(airflow, found)


@router.get(SCHEDULE + "/preview")
def preview_schedule_change(
    actor: Viewer,
    ids: Ids,
    expression: Annotated[Expression | None, Query(description="By default, its own.")] = None,
    timezone: Zone | None = None,
    count: Count = 5,
) -> Preview:
    """The next times of this schedule while it is active, as it is or with another expression or zone."""
    found = SCHEDULES.get(actor.tenant, *ids)
    return Preview(next=list(islice(schedules.times_after_change(found, expression, timezone), count)))


@router.post("/schedules/{scheduleId}/state")
def change_schedule_state(
    actor: Updater,
    schedule: ScheduleId,
    airflow: Airflow,
    body: StateChange,
    batch: InBatch = None,
    job: InJob = None,
) -> ShownSchedule:
    """`batchId` and `jobId` are needed only where several jobs use this id. STOPPED is final.

    Pausing also cancels a backfill, and resuming also switches on a DAG that was paused in Airflow.
    """
    found = schedules.named(actor.tenant, schedule, body.batch_id or batch, body.job_id or job)
    return shown(airflow, schedules.change_state(airflow, actor, found, body.state))


@router.get("/schedules")
def list_schedules(
    actor: Viewer,
    airflow: Airflow,
    paging: Paged,
    batch: InBatch = None,
    job: InJob = None,
    status: ScheduleStatus | None = None,
    state: State | None = None,
    overdue: bool | None = None,
) -> Listing[ShownSchedule]:
    """The schedules of all the tenant's jobs."""
    filters = given(batchId=batch, jobId=job, status=status, state=state)
    return shown_page(airflow, schedules.list_schedules(actor.tenant, filters, overdue, paging))


@router.get("/schedules/preview")
def preview_schedule(
    _: Viewer,
    expression: Annotated[Expression, Query(examples=["cron(0 2 * * ? *)"])],
    after: Annotated[str | None, Query(max_length=50, description="By default, now.")] = None,
    count: Count = 5,
    timezone: Zone = "UTC",
) -> Preview:
    """The next times of an expression, in UTC. A rate counts from `after`."""
    since = moment(after, "after", timezone) if after else now().replace(microsecond=0)
    timing = Timing(expression=expression, timezone=timezone, anchor=since, since=since)
    return Preview(next=list(islice(timing.ticks(), count)))
