"""Start, watch and end DAG runs from inside the API server.

Airflow keeps these calls stable only within a minor version, so all of them are here.
"""

import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from airflow.api.common.mark_tasks import set_dag_run_state_to_failed
from airflow.api.common.trigger_dag import trigger_dag
from airflow.assets.manager import asset_manager
from airflow.configuration import conf as configuration
from airflow.exceptions import DagRunAlreadyExists
from airflow.models import DagModel, DagRun, DagTag, TaskInstance
from airflow.models.asset import AssetEvent, AssetModel
from airflow.models.backfill import AlreadyRunningBackfill, Backfill, ReprocessBehavior, _create_backfill
from airflow.models.dagbag import DBDagBag
from airflow.utils.session import create_session
from airflow.utils.state import State, TaskInstanceState
from airflow.utils.types import DagRunTriggeredByType
from sqlalchemy import Connection, case, event, false, func, or_, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session, SessionTransaction

from feedmill.connectors.connections import ConnectionStore
from feedmill.control.cron.timing import Timing
from feedmill.control.orchestrator import BackfillProgress
from feedmill.control.storage import now
from feedmill.model.errors import Conflict, Transient
from feedmill_airflow.connection_store import AirflowConnectionStore
from feedmill_airflow.dags import TAG
from feedmill_airflow.emails import remove_emails
from feedmill_airflow.event_log import forget_events
from feedmill_airflow.wakeup import wake_scheduler

# Airflow notices too, but by default only after five minutes.
SILENT_SECONDS = 30
# How long a request waits for a new or changed schedule to be parsed.
PARSE_SECONDS = 25


def _dag_run(dag_id: str, dag_run_id: str) -> Any:
    return select(DagRun).where(DagRun.dag_id == dag_id, DagRun.run_id == dag_run_id)


def _unfinished(dag_id: str) -> Any:
    return select(DagRun.run_id).where(DagRun.dag_id == dag_id, DagRun.state.in_(State.unfinished_dr_states))


def _backfill_runs(dag_ids: Sequence[str]) -> Any:
    """A condition for the DAG runs of backfills that Airflow has not closed."""
    unclosed = select(Backfill.id).where(Backfill.dag_id.in_(dag_ids), Backfill.completed_at.is_(None))
    return DagRun.dag_id.in_(dag_ids) & DagRun.backfill_id.in_(unclosed)


def _parsed(dag_id: str, timing: Timing) -> DagModel:
    limit = time.monotonic() + PARSE_SECONDS
    while time.monotonic() < limit:
        with create_session() as session:
            found = session.get(DagModel, dag_id)
            if found and not found.is_stale and found.timetable_description == str(timing):
                return found
        time.sleep(0.25)
    raise Transient("Airflow has not loaded this schedule yet; try again shortly")


def _free_celery_slots(task_ids: Sequence[str]) -> None:
    """The executor counts a task against its parallelism until Celery has a result for it.

    A dead worker gives none, and Airflow's timeouts no longer look at a task that has been failed.
    """
    if task_ids and "CeleryExecutor" in configuration.get("core", "executor"):
        from airflow.providers.celery.executors.celery_executor import app

        for task_id in task_ids:
            app.backend.mark_as_revoked(task_id)


def lock_before_savepoints() -> None:
    """A backfill reads, then writes, in a savepoint. SQLite fails that at once beside another writer.

    Writing first makes it wait its turn, for backfills from Airflow's own form too.
    """

    @event.listens_for(Session, "after_begin")
    def lock(session: Session, transaction: SessionTransaction, connection: Connection) -> None:
        if transaction.nested and connection.dialect.name == "sqlite":
            connection.execute(update(Backfill).where(false()).values(is_paused=False))


class AirflowOrchestrator:
    """The Orchestrator of the API server, which works directly on Airflow's database."""

    connections: ConnectionStore = AirflowConnectionStore()

    def trigger(self, dag_id: str, dag_run_id: str, conf: dict[str, str]) -> None:
        # IntegrityError means that another server triggered the same run at the same moment.
        with suppress(DagRunAlreadyExists, IntegrityError):
            # A second back, or the run would wait for SQLite's clock, which has whole seconds.
            by = DagRunTriggeredByType.REST_API
            trigger_dag(dag_id, run_id=dag_run_id, conf=conf, run_after=now(-1), triggered_by=by)
        wake_scheduler()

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
        handed_out = select(TaskInstance.external_executor_id).where(
            TaskInstance.dag_id == dag_id,
            TaskInstance.run_id == dag_run_id,
            TaskInstance.state.in_([TaskInstanceState.QUEUED, TaskInstanceState.RUNNING]),
        )
        with create_session() as session:
            found = session.scalar(_dag_run(dag_id, dag_run_id))
            unfinished = found and found.state not in State.finished_dr_states
            if not (unfinished and (dag := DBDagBag().get_dag_for_run(found, session))):
                return
            task_ids = list(filter(None, session.scalars(handed_out)))
            set_dag_run_state_to_failed(dag=dag, run_id=dag_run_id, commit=True, session=session)
        _free_celery_slots(task_ids)

    def forget(self, dag_run_ids: Sequence[str], before: datetime) -> None:
        remove_emails()
        forget_events(dag_run_ids, before)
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

    def backfill(self, dag_id: str, timing: Timing, first: datetime, last: datetime, user: str) -> int:
        if _parsed(dag_id, timing).is_paused:
            raise Conflict("An operator has paused this schedule in Airflow", code="BATCH_BACKFILL_REFUSED")
        with create_session() as session:
            # The scheduler takes up to half a minute to notice that the last one has ended.
            begun = Backfill.backfill_dag_run_associations.any()
            busy = _unfinished(dag_id).where(DagRun.backfill_id == Backfill.id).exists()
            ended = (Backfill.dag_id == dag_id, Backfill.completed_at.is_(None), begun, ~busy)
            session.execute(update(Backfill).where(*ended).values(completed_at=now()))
        try:
            return _create_backfill(
                dag_id=dag_id,
                from_date=first,
                to_date=last,
                max_active_runs=1,
                reverse=False,
                dag_run_conf=None,
                triggering_user_name=user,
                reprocess_behavior=ReprocessBehavior.COMPLETED,
                run_on_latest_version=True,
            ).id
        except AlreadyRunningBackfill:
            raise Conflict(
                "This schedule has an unfinished backfill", code="BATCH_BACKFILL_ALREADY_RUNNING"
            ) from None

    def backfills(self, dag_ids: Sequence[str]) -> dict[str, BackfillProgress]:
        finished = func.count(case((DagRun.state.in_(State.finished_dr_states), 1)))
        counts = select(DagRun.dag_id, DagRun.backfill_id, func.count(), finished)
        with create_session() as session:
            found = session.execute(
                counts.where(_backfill_runs(dag_ids)).group_by(DagRun.dag_id, DagRun.backfill_id)
            )
            return {
                dag_id: BackfillProgress(backfill_id=backfill_id, total=total, ended=ended)
                for dag_id, backfill_id, total, ended in found
                if backfill_id and ended < total
            }

    def cancel_backfill(self, dag_id: str) -> None:
        self._fail_unfinished(dag_id, _backfill_runs([dag_id]))
        with create_session() as session:
            unclosed = update(Backfill).where(Backfill.dag_id == dag_id, Backfill.completed_at.is_(None))
            session.execute(unclosed.values(is_paused=True, completed_at=now()))

    def update_assets(self, uris: Sequence[str], extra: dict[str, Any]) -> None:
        named = select(AssetModel).where(AssetModel.uri.in_(uris), AssetModel.active.has())
        with create_session() as session:
            for asset in session.scalars(named).all():
                # Only a crash repeats an update, so its first event would be among the latest.
                latest = select(AssetEvent.extra).where(AssetEvent.asset_id == asset.id)
                latest = latest.order_by(AssetEvent.timestamp.desc()).limit(100)
                if extra not in session.scalars(latest).all():
                    asset_manager.register_asset_change(asset=asset, extra=extra, session=session)

    def paused(self, dag_ids: Sequence[str]) -> set[str]:
        with create_session() as session:
            return set(
                session.scalars(
                    select(DagModel.dag_id).where(DagModel.dag_id.in_(dag_ids), DagModel.is_paused)
                )
            )

    def unpause(self, dag_id: str) -> None:
        with create_session() as session:
            session.execute(update(DagModel).where(DagModel.dag_id == dag_id).values(is_paused=False))

    def _fail_unfinished(self, dag_id: str, *conditions: Any) -> None:
        with create_session() as session:
            # In one statement, since a backfill may have left a thousand.
            queued = update(DagRun).where(DagRun.dag_id == dag_id, DagRun.state == State.QUEUED, *conditions)
            session.execute(queued.values({DagRun._state: State.FAILED, DagRun.end_date: now()}))
            unfinished = session.scalars(_unfinished(dag_id).where(*conditions)).all()
        for dag_run_id in unfinished:
            self.cancel(dag_id, dag_run_id)

    def timetables(self, bundle: str) -> dict[str, str | None]:
        """The description of the timetable of each live DAG in a bundle."""
        described = select(DagModel.dag_id, DagModel.timetable_description)
        with create_session() as session:
            found = session.execute(described.where(DagModel.bundle_name == bundle, ~DagModel.is_stale))
            return {dag_id: description for dag_id, description in found}  # noqa: C416

    def descriptions(self, bundle: str, file: str) -> dict[str, str | None]:
        """The description of each live DAG of one file."""
        described = select(DagModel.dag_id, DagModel.description).where(DagModel.relative_fileloc == file)
        with create_session() as session:
            found = session.execute(described.where(DagModel.bundle_name == bundle, ~DagModel.is_stale))
            return {dag_id: description for dag_id, description in found}  # noqa: C416

    def retire(self, dag_ids: Iterable[str]) -> None:
        """Left to itself, Airflow goes on scheduling a DAG for minutes after it has left its file."""
        for dag_id in dag_ids:
            self._fail_unfinished(dag_id)
            with create_session() as session:
                session.execute(update(DagModel).where(DagModel.dag_id == dag_id).values(is_stale=True))
