"""Stop a run whose DAG run an operator has ended. Other ends are left to `finalize` and the reconciler."""

from typing import Any

from airflow.listeners import hookimpl


def _ended(dag_run: Any, msg: str) -> None:
    # Only the API server sends this message. The scheduler forks, so it must open no connection.
    if "manually set" in msg:
        from feedmill.control.runs.commands.actions import stop_from_airflow

        stop_from_airflow(dag_run.dag_id, dag_run.run_id)


@hookimpl
def on_dag_run_failed(dag_run: Any, msg: str) -> None:
    _ended(dag_run, msg)


@hookimpl
def on_dag_run_success(dag_run: Any, msg: str) -> None:
    _ended(dag_run, msg)
