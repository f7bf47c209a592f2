"""What runs need of Airflow, which this package does not import."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, Protocol

from feedmill.connectors.connections import ConnectionStore
from feedmill.control.cron.timing import Timing
from feedmill.control.storage import Record


class BackfillProgress(Record):
    backfill_id: int
    total: int
    ended: int


class Orchestrator(Protocol):
    """Starts, watches and cancels DAG runs. The Airflow plugin implements it."""

    connections: ConnectionStore

    def trigger(self, dag_id: str, dag_run_id: str, conf: dict[str, str]) -> None:
        """Start a DAG run, unless it exists."""

    def state(self, dag_id: str, dag_run_id: str) -> Literal["missing", "alive", "lost"]:
        """`lost` will do no more work: it has ended, or a task of it has gone silent."""

    def cancel(self, dag_id: str, dag_run_id: str) -> None:
        """Fail a DAG run that has not ended, which kills its tasks."""

    def forget(self, dag_run_ids: Sequence[str], before: datetime) -> None:
        """Delete these DAG runs, and all of ours that ended before a time, with their logs.

        Also remove any email that an operator has left in a trigger.
        """

    def backfill(self, dag_id: str, timing: Timing, first: datetime, last: datetime, user: str) -> int:
        """Run a schedule's DAG for these times, one by one, once Airflow has this timing. Returns an id."""

    def backfills(self, dag_ids: Sequence[str]) -> dict[str, BackfillProgress]:
        """The unfinished backfills of these DAGs, by DAG id."""

    def cancel_backfill(self, dag_id: str) -> None:
        """Drop what is left of a DAG's backfill, if it has one. A run that it has started goes on."""

    def update_assets(self, uris: Sequence[str], extra: dict[str, Any]) -> None:
        """Add an event to each of these assets that a DAG names, unless it has one for that runRequestId."""

    def paused(self, dag_ids: Sequence[str]) -> set[str]:
        """Those of these DAGs that are switched off in Airflow."""

    def unpause(self, dag_id: str) -> None:
        """Switch a DAG on."""
