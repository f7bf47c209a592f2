"""One DAG for each schedule. It knows when to fire, and asks the store for all the rest."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, BaseSensorOperator, get_parsing_context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException
from pydantic import TypeAdapter

from feedmill.control.cron.timing import Timing
from feedmill.control.runs.state.ending import OUTAGES
from feedmill.control.scheduling import ticks
from feedmill.control.storage import now
from feedmill_airflow.dags import TAG
from feedmill_airflow.timetable import ScheduleTimetable, plain

TIMINGS = TypeAdapter(dict[str, Timing])

DOC = """
## A schedule of Feedmill

Each DAG run starts one run of the schedule's job, and ends as that run does. The task's log names the run
and the feed's DAG run that does the work; stop it there. A tick that meets a running job is skipped.

A backfill or a trigger waits until the job is free, and `{date}` in a parameter becomes its logical date.
Change or pause the schedule through `/v1` or `feedmill schedules`.
"""


class RunJob(BaseSensorOperator):
    """Frees its worker between polls, since the run that it waits for needs a worker."""

    def poke(self, context: Any) -> bool:
        dag_run = context["dag_run"]
        started = plain(dag_run.start_date) if dag_run.start_date else now()
        # Poll often at first, and less often as the run goes on.
        self.poke_interval = min(max((now() - started).total_seconds() / 4, 3), 120)
        asked = dag_run.run_type != "scheduled"
        tick = ticks.Tick(
            dag_run.dag_id,
            # A backfill repeats a day by clearing its DAG run.
            f"{dag_run.run_id}/{dag_run.clear_number}" if dag_run.run_type == "backfill" else dag_run.run_id,
            plain(dag_run.logical_date or dag_run.run_after),
            seen=now() if context["task_reschedule_count"] else started,
            asked_by=(dag_run.triggering_user_name or "airflow") if asked else None,
            backfill=dag_run.run_type == "backfill",
        )
        try:
            outcome = ticks.follow(tick, may_start=not tick.backfill or _is_first(context["ti"]))
        except OUTAGES as error:
            outcome = ticks.TickOutcome("waiting", f"A store is not available ({type(error).__name__})")
        if outcome.kind == "failed":
            raise AirflowFailException(outcome.message)
        if outcome.kind == "skipped":
            raise AirflowSkipException(outcome.message)
        self.log.info(outcome.message)
        return outcome.kind == "completed"


def _is_first(task: Any) -> bool:
    """Airflow may run a backfill's days at once, but an older file must not be applied over a newer one."""
    return not task.get_previous_dagrun(state="running")


def schedule_dag(dag_id: str, timing: Timing | None) -> DAG:
    with DAG(
        dag_id,
        description="Starts the runs of a schedule",
        doc_md=DOC,
        tags=[TAG, "schedule"],
        schedule=ScheduleTimetable(timing) if timing else None,
        catchup=False,
        is_paused_upon_creation=False,
        # More than one, so that a tick that meets a running job is seen, and recorded.
        max_active_runs=16,
        default_args={"owner": "feedmill", "retries": 3, "retry_delay": timedelta(seconds=2)},
    ) as dag:
        RunJob(task_id="run", mode="reschedule", timeout=timedelta(days=365), do_xcom_push=False)
    return dag


def schedule_dags(file: str) -> dict[str, DAG]:
    """The DAGs listed next to this bundle file. A task needs no timing, so workers do not read the list."""
    if wanted := get_parsing_context().dag_id:
        return {wanted: schedule_dag(wanted, None)}
    listed = Path(file).with_suffix(".json")
    timings = TIMINGS.validate_json(listed.read_bytes()) if listed.exists() else {}
    return {dag_id: schedule_dag(dag_id, timing) for dag_id, timing in timings.items()}
