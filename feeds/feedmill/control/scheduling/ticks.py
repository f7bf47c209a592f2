"""What a DAG run of a schedule does: start one run of the job, or record why not, and wait for its end."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from feedmill.control.actor import Actor
from feedmill.control.cron.timing import INSTANT, Timing
from feedmill.control.definitions.batches import JOBS
from feedmill.control.runs.commands.refusal import SKIPPED, record_refusal
from feedmill.control.runs.commands.start import draft, run_id_of, start
from feedmill.control.runs.state.record import ENDED, RunState, find
from feedmill.control.scheduling.schedules import ON_AIRFLOW, SCHEDULES, Schedule
from feedmill.model.errors import FeedmillError, NotFound, Transient


@dataclass(frozen=True)
class Tick:
    """One firing of a schedule, which is one run of the schedule's DAG."""

    dag_id: str
    # The run's id is derived from this, so a repeated tick finds the same run.
    name: str
    time: datetime
    # When Airflow started the tick, which may be well after `time`.
    seen: datetime
    # Who asked for it, by a backfill or a trigger. Such a tick waits for a busy job, and is not skipped.
    asked_by: str | None = None
    backfill: bool = False

    @property
    def run_id(self) -> str:
        return run_id_of(self.dag_id, self.name)


@dataclass(frozen=True)
class TickOutcome:
    kind: Literal["waiting", "completed", "skipped", "failed"]
    # For Airflow's log, so it holds ids and codes only.
    message: str


def follow(tick: Tick, may_start: bool = True) -> TickOutcome:
    """Poll this until the outcome is not `waiting`. It starts a run only if `may_start` is true."""
    found = SCHEDULES.table().find_one(ON_AIRFLOW | {"dagId": tick.dag_id})
    schedule = Schedule.model_validate(found) if found else None
    state = find({"runRequestId": tick.run_id})
    if schedule and schedule.timing:
        if not state and (tick.asked_by or _is_due(schedule, schedule.timing, tick)):
            state = _start(schedule, schedule.timing, tick) if may_start else None
            if not state:
                return TickOutcome("waiting", "The job is busy")
        if state:
            _note(schedule, schedule.timing, tick, state)
    if not state:
        return TickOutcome(
            "skipped", "The schedule has been paused, changed or removed, or a later time is due"
        )
    message = f"Run {state.run_request_id} is {state.status} ({state.error_code or state.dag_run_id})"
    if state.status not in ENDED:
        return TickOutcome("waiting", message)
    if state.error_code == SKIPPED:
        return TickOutcome("skipped", message)
    return TickOutcome("completed" if state.status == "COMPLETED" else "failed", message)


def _is_due(schedule: Schedule, timing: Timing, tick: Tick) -> bool:
    """Check against the stored schedule, since Airflow's copy of the timing may be out of date."""
    fresh = schedule.next_run_time and tick.time >= schedule.next_run_time
    return bool(fresh) and timing.due(tick.time - INSTANT, tick.seen) == tick.time


def _start(schedule: Schedule, timing: Timing, tick: Tick) -> RunState | None:
    actor = Actor(tick.asked_by or "schedule", schedule.instance_id)
    # `{date}` is the day in the schedule's own zone.
    local = tick.time.astimezone(timing.zone)
    try:
        state = draft(
            actor,
            schedule.batch_id,
            schedule.job_id,
            schedule.parameters,
            schedule_id=schedule.schedule_id,
            logical_date=local,
            run_id=tick.run_id,
        )
        state.timezone, state.backfilled = schedule.timezone, tick.backfill
        return start(state)
    except Transient:
        raise
    except NotFound:  # Its job is being deleted, and so is the schedule.
        return None
    except FeedmillError as error:
        if tick.asked_by and error.code in ("BATCH_JOB_ALREADY_RUNNING", "BATCH_CIRCUIT_OPEN"):
            return None
        record_refusal(
            JOBS.get(actor.tenant, *schedule.ids[:2]),
            schedule.parameters,
            local,
            error,
            run_request_id=tick.run_id,
            triggered_by=actor.name,
            backfilled=tick.backfill,
            **schedule.model_dump(include={"schedule_id", "business_id", "timezone"}),
        )
        return find({"runRequestId": tick.run_id})


def _note(schedule: Schedule, timing: Timing, tick: Tick, state: RunState) -> None:
    last, coming = schedule.last_run_time, schedule.next_run_time
    if state.error_code != SKIPPED and (not last or last < state.start_time):
        ran = {"lastRunTime": state.start_time, "runRequestId": state.run_request_id}
        SCHEDULES.table().update_one(schedule.where, {"$set": ran})
    if not tick.asked_by and coming and coming <= tick.time:
        unchanged = {"timing": timing.model_dump(), "nextRunTime": {"$lte": tick.time}}
        SCHEDULES.table().update_one(
            schedule.where | unchanged, {"$set": {"nextRunTime": timing.next(tick.time)}}
        )
