"""Schedules: what users write, and the states that they pass through."""

import hashlib
import re
import secrets
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any, Literal

from pydantic import ConfigDict, Field, model_validator
from pymongo import ReturnDocument

from feedmill.control.actor import Actor
from feedmill.control.cron.expressions import At, parse
from feedmill.control.cron.timing import EARLIEST, Expression, Timing, moment
from feedmill.control.definitions import parameters
from feedmill.control.definitions.batches import BATCHES, JOBS
from feedmill.control.definitions.crud import (
    LIVE,
    Definition,
    DefinitionKind,
    Stamps,
    definition_table,
    touched,
)
from feedmill.control.orchestrator import Orchestrator
from feedmill.control.outbox import event, push_events
from feedmill.control.paging import Listing, Paging, listing
from feedmill.control.runs.commands.queue import dispatch
from feedmill.control.runs.commands.start import requested, runnable, start
from feedmill.control.storage import Id, Record, given, now
from feedmill.model.errors import BadInput, Conflict, FeedmillError, NotFound
from feedmill.model.timezones import Zone
from feedmill.settings import settings
from feedmill.stores.mongo.connection import Document

ScheduleStatus = Literal["SCHEDULED", "ONDEMAND"]
State = Literal["ACTIVE", "PAUSED", "STOPPED"]
OVERDUE_SECONDS = 120
# EventBridge's limit.
RULE_NAME_LENGTH = 64
END_OF_DAY = time(23, 59, 59, 999000)


class _Written(Definition):
    schedule_id: Id = Field(default_factory=lambda: secrets.token_hex(8), description="By default, random.")
    name: str = Field(default="", max_length=200, description="By default, the id.")
    status: ScheduleStatus = Field(default="SCHEDULED", description="ONDEMAND runs the job once, at once.")
    state: State = "ACTIVE"
    repeat_interval: Expression | None = Field(default=None, description="cron(...), rate(...) or at(...)")
    timezone: Zone | None = Field(default="UTC", description="Such as Europe/Paris.")
    parameters: dict[str, Any] = Field(default={}, description="These override the job's `jobParams`.")


class NewSchedule(_Written):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"scheduleId": "nightly", "repeatInterval": "cron(0 2 * * ? *)"}]}
    )

    start_date: str | None = Field(default=None, max_length=50, description="An ISO day or time.")
    end_date: str | None = Field(default=None, max_length=50, description="A day is included whole.")

    @model_validator(mode="before")
    @classmethod
    def _no_stray_dry_run(cls, values: Any) -> Any:
        """Other unknown fields are ignored, but ignoring `dryRun` would write for real."""
        if isinstance(values, dict) and "dryRun" in values:
            raise ValueError("dryRun belongs inside `parameters`")
        return values


class Schedule(Stamps, _Written):  # type: ignore[misc]
    """When a job runs, and with which parameters. A repeating one has a DAG of its own."""

    batch_id: Id
    job_id: Id
    timezone: str = "UTC"
    start_date: datetime | None = None
    end_date: datetime | None = None
    event_bridge_rule_name: str | None = None
    dag_id: str | None = None
    last_run_time: datetime | None = None
    # The first tick that has not fired. An earlier one never fires again.
    next_run_time: datetime | None = None
    run_request_id: str | None = Field(default=None, description="The latest run that it started.")
    timing: Timing | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_dates(cls, values: Any) -> Any:
        if isinstance(values, dict):
            values = values | {"timezone": (zone := values.get("timezone") or "UTC")}
            for name, default in (("startDate", time.min), ("endDate", END_OF_DAY)):
                if isinstance(values.get(name), str):
                    found = moment(values[name], name, zone, default)
                    values[name] = found.replace(microsecond=found.microsecond // 1000 * 1000)
        return values

    @property
    def ids(self) -> tuple[str, str, str]:
        return self.batch_id, self.job_id, self.schedule_id

    @property
    def where(self) -> Document:
        return SCHEDULES.where(self.instance_id, self.ids)


def _check_parameters(actor: Actor, schedule: Schedule) -> None:
    """Only a schedule that is not active may still lack something, such as an import's file."""
    own = JOBS.get(actor.tenant, *schedule.ids[:2]).job_params
    config = parameters.merged(own, schedule.parameters)
    parameters.permit(actor, config)
    parameters.refuse_job_only(own, schedule.parameters)
    if BATCHES.get(actor.tenant, schedule.batch_id).on_airflow:
        feed = parameters.check(actor, config, whole=False)
        if schedule.state == "ACTIVE":
            if parameters.lacks_file(feed, config):
                raise BadInput(
                    "fileUrl: This import has no file to read at each time. "
                    "Give the job or the schedule a fileUrl, or a fetchFrom"
                )
            parameters.check(actor, config, whole=True)
        schedule.parameters = feed.conceal(actor.tenant, schedule.parameters)


def _retime(schedule: Schedule, expression: str) -> None:
    before, active = schedule.timing, schedule.state == "ACTIVE"
    kept = before if before and before.expression == expression else None
    timing = Timing(
        expression=expression,
        timezone=schedule.timezone,
        anchor=schedule.start_date or (kept.anchor if kept else now().replace(microsecond=0)),
        start=schedule.start_date,
        end=schedule.end_date,
        since=(before.since if before and before.since else now()) if active else None,
    )
    if timing != before:
        schedule.timing = timing.model_copy(update={"since": now() if active else None})
        schedule.next_run_time = schedule.timing.next()
    if not kept:
        first = now() if isinstance(parse(expression), At) else EARLIEST
        if not next(timing.between(first), None):
            raise BadInput(f"repeatInterval: {expression} names a time that has passed or does not exist")


def times_after_change(schedule: Schedule, expression: str | None, zone: str | None) -> Iterator[datetime]:
    """The times at which it would fire if it were active, with this expression and zone."""
    changed = schedule.model_copy(update={"state": "ACTIVE", "timezone": zone or schedule.timezone})
    if expression := expression or schedule.repeat_interval:
        _retime(changed, expression)
    return changed.timing.ticks(now()) if changed.timing else iter(())


def _prepare(actor: Actor, schedule: Schedule) -> Schedule:
    _check_parameters(actor, schedule)
    schedule.name = schedule.name.strip() or schedule.schedule_id
    if schedule.start_date and schedule.end_date and schedule.end_date < schedule.start_date:
        raise BadInput("endDate: Must not be before startDate")
    if schedule.status == "ONDEMAND":
        if schedule.repeat_interval:
            raise BadInput("repeatInterval: An ONDEMAND schedule runs once; use SCHEDULED to repeat")
        return schedule
    if not schedule.repeat_interval:
        raise BadInput("repeatInterval: Required field is missing, unless the status is ONDEMAND")
    _retime(schedule, schedule.repeat_interval)
    if not schedule.dag_id:
        # The random suffix keeps a reused schedule id from inheriting the old schedule's DAG runs.
        words = re.sub(r"\W", "_", f"{actor.tenant[:40]}_{schedule.schedule_id[:40]}")
        schedule.dag_id = f"schedule_{words}_{secrets.token_hex(6)}"
        rule = "-".join((settings().stage, "fnd", *schedule.ids))
        unique = hashlib.sha256("/".join((actor.tenant, *schedule.ids)).encode()).hexdigest()[:12]
        schedule.event_bridge_rule_name = f"{rule[: RULE_NAME_LENGTH - len(unique) - 1]}-{unique}"
    return schedule


SCHEDULES: DefinitionKind[Schedule] = DefinitionKind(
    noun="schedule",
    prefix="batch.schedule",
    table=definition_table(
        "batch_schedules", "batchId jobId scheduleId", "instanceId state isDeleted", "dagId"
    ),
    model=Schedule,
    parent=JOBS,
    announced=("name", "status", "state", "repeatInterval"),
    always_announced=("eventBridgeRuleName",),
    prepare=_prepare,
)
# The schedules that have a DAG. A paused one keeps it, for backfills.
ON_AIRFLOW: Document = {"dagId": {"$gt": ""}, "state": {"$ne": "STOPPED"}} | LIVE


def create(
    orchestrator: Orchestrator, actor: Actor, batch_id: str, job_id: str, body: NewSchedule
) -> Schedule:
    runnable(actor.tenant, batch_id, job_id)
    if body.status == "SCHEDULED":
        return SCHEDULES.create(actor, (batch_id, job_id), body)
    if body.state != "ACTIVE" or body.start_date:
        raise BadInput("status: ONDEMAND runs at once; to run later, use SCHEDULED with at(...)")
    state = requested(actor, batch_id, job_id, body.parameters)
    schedule = SCHEDULES.create(actor, (batch_id, job_id), body)
    state.schedule_id = schedule.schedule_id
    try:
        start(state)
    except FeedmillError:
        # Remove the schedule, so that the same request can be sent again when the job is free.
        SCHEDULES.mark_deleted(actor, SCHEDULES.get(actor.tenant, *schedule.ids).model_dump())
        raise
    schedule.last_run_time, schedule.run_request_id = state.start_time, state.run_request_id
    SCHEDULES.table().update_one(
        schedule.where, {"$set": schedule.model_dump(include={"last_run_time", "run_request_id"})}
    )
    dispatch(orchestrator, state)
    return schedule


def update(orchestrator: Orchestrator, actor: Actor, ids: tuple[str, str, str], patch: Record) -> Schedule:
    changes = patch.model_dump(exclude_unset=True)
    before = SCHEDULES.get(actor.tenant, *ids)
    if changes.get("status", before.status) != before.status:
        raise BadInput(f"status: This schedule is {before.status}, which cannot change; create another")
    if state := changes.pop("state", None):
        _check_move(before, state)
    # A pause alone must work, even if the parameters no longer pass their checks.
    after = SCHEDULES.update(actor, ids, changes) if changes.keys() - {"instanceId"} else before
    return change_state(orchestrator, actor, after, state) if state and state != after.state else after


def _check_move(schedule: Schedule, state: State) -> None:
    if schedule.state == "STOPPED" != state:
        raise Conflict(
            f"Schedule '{schedule.schedule_id}' is STOPPED, which is final; create another",
            code="BATCH_SCHEDULE_STOPPED",
        )


def change_state(orchestrator: Orchestrator, actor: Actor, schedule: Schedule, state: State) -> Schedule:
    """Set the state, and make Airflow agree: resuming switches the DAG on, and pausing ends a backfill."""
    if not (dag_id := schedule.dag_id):
        return set_state(actor, schedule, state)
    if state != "ACTIVE":
        schedule = set_state(actor, schedule, state)
        orchestrator.cancel_backfill(dag_id)
        return schedule
    if not orchestrator.paused([dag_id]):
        return set_state(actor, schedule, state)
    _check_move(schedule, state)
    # By way of PAUSED, so that a time that passed while the DAG was off does not fire.
    schedule = set_state(actor, set_state(actor, schedule, "PAUSED"), state)
    orchestrator.unpause(dag_id)
    return schedule


def set_state(actor: Actor, schedule: Schedule, state: State) -> Schedule:
    while schedule.state != state:
        _check_move(schedule, state)
        after = schedule.model_copy(update={"state": state})
        if state == "ACTIVE":
            _check_parameters(actor, after)
        if after.repeat_interval:
            _retime(after, after.repeat_interval)
        named = schedule.model_dump(include={"batch_id", "job_id", "schedule_id", "event_bridge_rule_name"})
        moved = event(
            "batch.schedule.state_changed",
            actor.tenant,
            **named,
            previousState=schedule.state,
            newState=state,
        )
        values = after.model_dump(include={"state", "timing", "next_run_time"})
        if saved := SCHEDULES.table().find_one_and_update(
            schedule.where | {"updatedAt": schedule.updated_at},
            {"$set": values | touched(actor, schedule.updated_at)} | push_events(moved),
            return_document=ReturnDocument.AFTER,
        ):
            return Schedule.model_validate(saved)
        schedule = SCHEDULES.get(actor.tenant, *schedule.ids)
    return schedule


def named(tenant: str, schedule_id: str, batch_id: str | None, job_id: str | None) -> Schedule:
    """Find a schedule by its id. The batch and job are needed if several jobs use that id."""
    where = given(instanceId=tenant, scheduleId=schedule_id, batchId=batch_id, jobId=job_id) | LIVE
    found = [Schedule.model_validate(one) for one in SCHEDULES.table().find(where, limit=20)]
    if not found:
        raise NotFound(f"Schedule '{schedule_id}' does not exist", code="BATCH_SCHEDULE_NOT_FOUND")
    if len(found) > 1:
        raise Conflict(
            f"Several jobs have a schedule '{schedule_id}'; add batchId and jobId",
            code="BATCH_SCHEDULE_AMBIGUOUS",
            details=[{"batchId": one.batch_id, "jobId": one.job_id} for one in found],
        )
    return found[0]


def overdue() -> Document:
    """A filter for the schedules, of every tenant, that should have fired by now."""
    return {"state": "ACTIVE", "nextRunTime": {"$lt": now(-OVERDUE_SECONDS)}} | LIVE


def list_schedules(tenant: str, filters: Document, late: bool | None, paging: Paging) -> Listing[Schedule]:
    where = filters | SCHEDULES.where(tenant, ())
    if late is not None:
        where["$and" if late else "$nor"] = [overdue()]
    return listing(SCHEDULES.table, Schedule, where, "-createdAt -_id", paging)


def timings() -> dict[str, Timing]:
    """The timing of every schedule that has a DAG, by the DAG's id."""
    found = SCHEDULES.table().find(ON_AIRFLOW, {"_id": 0, "dagId": 1, "timing": 1})
    return {one["dagId"]: Timing.model_validate(one["timing"]) for one in found}
