"""Schedules, their states and their backfills."""

from datetime import datetime
from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query, Response

from feedmill.control.records import Id, Listing, Record, given, now
from feedmill.control.scheduling import schedules
from feedmill.control.scheduling.backfills import Backfill, NewBackfill, backfill
from feedmill.control.scheduling.schedules import (
    SCHEDULES,
    NewSchedule,
    Schedule,
    ScheduleStatus,
    ShownSchedule,
    State,
)
from feedmill.control.scheduling.timing import Expression, Timing, moment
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
SchedulePatch = patch_of(NewSchedule)


class StateChange(Record):
    state: State
    instance_id: Id | None = None
    batch_id: Id | None = None
    job_id: Id | None = None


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
) -> Schedule | Response:
    """An ONDEMAND schedule starts a run, and answers 202 with the run's `runRequestId` and `status`."""
    schedule = schedules.create(airflow, actor, batch, job, body)
    if schedule.status == "SCHEDULED":
        return schedule
    started = StartedSchedule.model_validate(schedule.model_dump() | {"status": "INITIATED"})
    return Response(started.model_dump_json(), 202, media_type="application/json")


@router.get(JOB + "/schedules", response_model=Listing[ShownSchedule])
def list_job_schedules(
    actor: Viewer,
    batch: BatchId,
    job: JobId,
    paging: Paged,
    status: ScheduleStatus | None = None,
    state: State | None = None,
) -> Listing[Schedule]:
    return SCHEDULES.page(actor.tenant, (batch, job), paging, given(status=status, state=state))


@router.get(SCHEDULE, response_model=ShownSchedule)
def get_schedule(actor: Viewer, batch: BatchId, job: JobId, schedule: ScheduleId) -> Schedule:
    return SCHEDULES.get(actor.tenant, batch, job, schedule)


@router.patch(SCHEDULE, response_model=ShownSchedule)
def update_schedule(
    actor: Updater,
    batch: BatchId,
    job: JobId,
    schedule: ScheduleId,
    body: SchedulePatch,  # type: ignore[valid-type]
) -> Schedule:
    """`parameters` is merged into what is stored, where a null removes a parameter."""
    return schedules.update(actor, (batch, job, schedule), body)


@router.delete(SCHEDULE, response_model=ShownSchedule)
def delete_schedule(actor: Deleter, batch: BatchId, job: JobId, schedule: ScheduleId) -> Schedule:
    return SCHEDULES.delete(actor, batch, job, schedule)


@router.post(SCHEDULE + "/backfills", status_code=202)
def backfill_schedule(
    actor: Executor, batch: BatchId, job: JobId, schedule: ScheduleId, airflow: Airflow, body: NewBackfill
) -> Backfill:
    """Run the job for each of the schedule's times in a past period, one after the other."""
    return backfill(airflow, actor, SCHEDULES.get(actor.tenant, batch, job, schedule), body)


@router.post("/schedules/{scheduleId}/state", response_model=ShownSchedule)
def change_schedule_state(
    actor: Updater, schedule: ScheduleId, body: StateChange, batch: InBatch = None, job: InJob = None
) -> Schedule:
    """`batchId` and `jobId` are needed only where several jobs use this id. STOPPED is final."""
    found = schedules.named(actor.tenant, schedule, body.batch_id or batch, body.job_id or job)
    return schedules.set_state(actor, found, body.state)


@router.get("/schedules", response_model=Listing[ShownSchedule])
def list_schedules(
    actor: Viewer,
    paging: Paged,
    batch: InBatch = None,
    job: InJob = None,
    status: ScheduleStatus | None = None,
    state: State | None = None,
    overdue: bool | None = None,
) -> Listing[Schedule]:
    """The schedules of all the tenant's jobs."""
    filters = given(batchId=batch, jobId=job, status=status, state=state)
    return schedules.list_schedules(actor.tenant, filters, overdue, paging)


@router.get("/schedules/preview")
def preview_schedule(
    _: Viewer,
    expression: Annotated[Expression, Query(examples=["cron(0 2 * * ? *)"])],
    after: Annotated[str | None, Query(max_length=50, description="By default, now.")] = None,
    count: Annotated[int, Query(ge=1, le=1000)] = 5,
    timezone: Zone = "UTC",
) -> Preview:
    """The next times of an expression, in UTC. A rate counts from `after`."""
    since = moment(after, "after", timezone) if after else now().replace(microsecond=0)
    timing = Timing(expression=expression, timezone=timezone, anchor=since, since=since)
    return Preview(next=list(islice(timing.ticks(), count)))
