"""Start, watch and end DAG runs from inside the API server.

Airflow keeps these calls stable only within a minor version, so all of them are here.
"""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from airflow.api.common.mark_tasks import set_dag_run_state_to_failed
from airflow.api.common.trigger_dag import trigger_dag
from airflow.configuration import conf as configuration
from airflow.exceptions import DagRunAlreadyExists
from airflow.models import DagRun, DagTag, TaskInstance
from airflow.models.dagbag import DBDagBag
from airflow.utils.session import create_session
from airflow.utils.state import State, TaskInstanceState
from airflow.utils.types import DagRunTriggeredByType
from sqlalchemy import or_, select
from sqlalchemy.exc import IntegrityError

from feedmill.control.records import now
from feedmill_airflow.dags import TAG

# Airflow notices too, but by default only after five minutes.
SILENT_SECONDS = 30


def _dag_run(dag_id: str, dag_run_id: str) -> Any:
    return select(DagRun).where(DagRun.dag_id == dag_id, DagRun.run_id == dag_run_id)


class InProcess:
    def trigger(self, dag_id: str, dag_run_id: str, conf: dict[str, str]) -> None:
        # The second error is that of two triggers at the same moment.
        with suppress(DagRunAlreadyExists, IntegrityError):
            trigger_dag(dag_id, run_id=dag_run_id, conf=conf, triggered_by=DagRunTriggeredByType.REST_API)

    def state(self, dag_id: str, dag_run_id: str) -> Literal["missing", "alive", "lost"]:
        silent = select(TaskInstance.id).where(
            TaskInstance.dag_id == dag_id,
            TaskInstance.run_id == dag_run_id,
            TaskInstance.state == TaskInstanceState.RUNNING,
            TaskInstance.last_heartbeat_at < now(-SILENT_SECONDS),
        )
        with create_session() as session:
            if not (found := session.scalar(_dag_run(dag_id, dag_run_id))):
                return "missing"
            return "lost" if found.state in State.finished_dr_states or session.scalar(silent) else "alive"

    def cancel(self, dag_id: str, dag_run_id: str) -> None:
        with create_session() as session:
            found = session.scalar(_dag_run(dag_id, dag_run_id))
            unfinished = found and found.state not in State.finished_dr_states
            if unfinished and (dag := DBDagBag().get_dag_for_run(found, session)):
                set_dag_run_state_to_failed(dag=dag, run_id=dag_run_id, commit=True, session=session)

    def forget(self, dag_run_ids: Sequence[str], before: datetime) -> None:
        logs = Path(configuration.get("logging", "base_log_folder")).expanduser()
        expired = select(DagRun).where(
            DagRun.dag_id.in_(select(DagTag.dag_id).where(DagTag.name == TAG)),
            DagRun.state.in_(State.finished_dr_states),
            or_(DagRun.run_id.in_(dag_run_ids), DagRun.end_date < before),
        )
        while True:
            # In small transactions, since each one locks SQLite for the scheduler.
            with create_session() as session:
                if not (found := session.scalars(expired.limit(20)).all()):
                    return
                for dag_run in found:
                    shutil.rmtree(
                        logs / f"dag_id={dag_run.dag_id}/run_id={dag_run.run_id}", ignore_errors=True
                    )
                    session.delete(dag_run)
