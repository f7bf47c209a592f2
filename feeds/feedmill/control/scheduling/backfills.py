"""Run a schedule's job for its times in a past period, as a backfill of its DAG."""

from datetime import datetime, time
from itertools import islice

from pydantic import ConfigDict, Field

from feedmill.control.actor import Actor
from feedmill.control.cron.timing import moment
from feedmill.control.orchestrator import Orchestrator
from feedmill.control.runs.commands.start import draft
from feedmill.control.scheduling.schedules import Schedule
from feedmill.control.storage import Id, Record, now
from feedmill.model.errors import BadInput, Conflict

MAX_RUNS = 1000


class NewBackfill(Record):
    # Unknown fields are refused: ignoring a `dryRun` would write for real.
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"from": "2026-08-01", "to": "2026-08-03"}]}
    )

    instance_id: Id | None = None
    start: str = Field(alias="from", max_length=50, description="An ISO day or time, in the schedule's zone.")
    end: str = Field(alias="to", max_length=50, description="Included, and a day is included whole.")


class Backfill(Record):
    backfill_id: int = Field(description="Airflow's.")
    dag_id: str
    logical_dates: list[datetime] = Field(description="Each gets a run, in this order.")


def times_of(schedule: Schedule, asked: NewBackfill) -> list[datetime]:
    if schedule.state == "STOPPED" or not (schedule.timing and schedule.dag_id):
        raise Conflict("A STOPPED or ONDEMAND schedule cannot be backfilled", code="BATCH_BACKFILL_REFUSED")
    first = moment(asked.start, "from", schedule.timezone)
    last = moment(asked.end, "to", schedule.timezone, time.max)
    if last < first:
        raise BadInput("to: Must not be before from")
    times = list(islice(schedule.timing.between(first, min(last, now())), MAX_RUNS + 1))
    if not times:
        raise BadInput(f"from: {schedule.repeat_interval} has no past time in this period")
    if len(times) > MAX_RUNS:
        raise BadInput(f"to: The period is over the limit of {MAX_RUNS:,} runs; split it")
    return times


def backfill(orchestrator: Orchestrator, actor: Actor, schedule: Schedule, asked: NewBackfill) -> Backfill:
    times = times_of(schedule, asked)
    assert schedule.timing
    assert schedule.dag_id
    # Report now any error that would fail every run of the backfill.
    draft(actor, schedule.batch_id, schedule.job_id, schedule.parameters)
    made = orchestrator.backfill(schedule.dag_id, schedule.timing, times[0], times[-1], actor.name)
    return Backfill(backfill_id=made, dag_id=schedule.dag_id, logical_dates=times)


def cancel(orchestrator: Orchestrator, schedule: Schedule) -> None:
    if not (schedule.dag_id and orchestrator.backfills([schedule.dag_id])):
        raise Conflict("This schedule has no unfinished backfill", code="BATCH_BACKFILL_NOT_RUNNING")
    orchestrator.cancel_backfill(schedule.dag_id)
