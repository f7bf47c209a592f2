"""Airflow's LocalExecutor, made quick for short tasks and quiet when there are none."""

import os
import time
from importlib import import_module
from pathlib import Path

from airflow.executors.local_executor import LocalExecutor
from airflow.sdk.listener import get_listener_manager
from airflow.utils.session import create_session
from sqlalchemy import text

from feedmill.deployment import GATE, locked
from feedmill.domains import feeds
from feedmill.engine.mapping.profile_registry import BUILT_IN
from feedmill.settings import settings
from feedmill_airflow.wakeup import Sleeper

# Imported once, before the workers fork, and not again by each task. None of them starts a thread.
PRELOADED = (
    "airflow.sdk.execution_time.supervisor",
    "airflow.sdk.execution_time.task_runner",
    "connectorx",
    "feedmill_airflow.dags",
    "jinja2.ext",
    "openpyxl",
    "pandas",
    "pyarrow.acero",
    "pyarrow.compute",
    "pyarrow.csv",
    "pyarrow.dataset",
    "pyarrow.parquet",
    "pymongo.synchronous.auth",
    "pymysql",
)

# A run counts once it is due by the database's clock, as for the scheduler. SQLite's has whole seconds.
UNFINISHED = text(
    "SELECT r.id, r.state, t.state, count(*) FROM dag_run r "
    "LEFT JOIN task_instance t ON t.dag_id = r.dag_id AND t.run_id = r.run_id "
    "WHERE r.state IN ('queued', 'running') AND r.run_after <= CURRENT_TIMESTAMP "
    "GROUP BY r.id, r.state, t.state"
)


def _fill_caches() -> None:
    """Work that each task would otherwise repeat. None of it starts a thread or opens a connection."""
    feeds()
    settings()
    get_listener_manager()
    for layout in BUILT_IN.values():
        layout.knows("")  # compiles its patterns


class WarmLocalExecutor(LocalExecutor):
    """Holds the scheduler's loop until a run or task changes state, for a second at most.

    A turn of that loop costs some fifty times what looking for a change does. So this gives the response
    of a very short `scheduler_idle_sleep_time` at the cost of a long one.
    """

    _seen: object = None

    def start(self) -> None:
        for module in PRELOADED:
            import_module(module)
        _fill_caches()
        self._sleeper = Sleeper()
        if gate := os.environ.get(GATE):
            with locked(Path(gate)):
                pass
        super().start()

    def sync(self) -> None:
        deadline = time.monotonic() + 1
        while True:
            super().sync()
            with create_session(scoped=False) as session:
                before, self._seen = self._seen, set(session.execute(UNFINISHED))
            if self._seen != before or self.event_buffer or time.monotonic() > deadline:
                return
            self._sleeper.sleep(0.04 if self._seen else 0.1)
