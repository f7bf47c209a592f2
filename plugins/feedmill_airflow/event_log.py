"""Airflow's `log` table gains several rows for each task, and keeps them when their DAG run is deleted."""

from collections.abc import Sequence
from datetime import datetime

from airflow.models import DagTag, Log
from airflow.utils.session import create_session
from sqlalchemy import delete, select

from feedmill_airflow.dags import TAG

# Rows in one transaction, since each one locks SQLite for the scheduler.
BATCH = 500


def forget_events(dag_run_ids: Sequence[str], before: datetime) -> None:
    """Delete the rows of these runs, and all older ones of our DAGs."""
    ours = select(Log.id).where(Log.dag_id.in_(select(DagTag.dag_id).where(DagTag.name == TAG)))
    # Two queries, so that the one that runs every time can use the index on `dttm`.
    for expired in (Log.run_id.in_(dag_run_ids), Log.dttm < before):
        while True:
            with create_session() as session:
                if not (ids := session.scalars(ours.where(expired).limit(BATCH)).all()):
                    break
                session.execute(delete(Log).where(Log.id.in_(ids)))
