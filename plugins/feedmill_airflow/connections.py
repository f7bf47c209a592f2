"""Finds a connection in Airflow, from a task or from the API server."""

from typing import Any

from airflow.sdk import Connection as AirflowConnection
from airflow.sdk.exceptions import AirflowNotFoundException, ErrorType

from feedmill.connectors.connections import Connection
from feedmill.model.errors import Transient


def find(connection_id: str) -> Connection | None:
    """None only if there is no such connection. Raises Transient if Airflow cannot tell."""
    try:
        found = AirflowConnection.get(connection_id)
    except Exception as error:
        if isinstance(error, AirflowNotFoundException) and _confirmed_missing(connection_id):
            return None
        raise Transient(f"Airflow could not look up the connection '{connection_id}'") from None
    return as_plain_data(found)


def as_plain_data(found: Any) -> Connection:
    """From the SDK's connection, or a row of Airflow's table."""
    return Connection(
        id=found.conn_id,
        kind=found.conn_type or "",
        host=found.host or "",
        port=found.port,
        schema=found.schema or "",
        login=found.login or "",
        password=found.password or "",
        extra=found.extra_dejson,
    )


def _confirmed_missing(connection_id: str) -> bool:
    """Ask each secrets backend again, since `Connection.get` also says "not found" when one of them fails.

    No public API tells the two apart, so this uses the internals of the pinned Airflow version.
    """
    from airflow.sdk.execution_time import task_runner
    from airflow.sdk.execution_time.comms import ErrorResponse, GetConnection
    from airflow.sdk.execution_time.secrets import ExecutionAPISecretsBackend
    from airflow.sdk.execution_time.supervisor import ensure_secrets_backend_loaded

    def lacks_it(backend: Any) -> bool:
        if not isinstance(backend, ExecutionAPISecretsBackend):
            return backend.get_connection(conn_id=connection_id) is None
        # This backend hides its own failures too, so the task asks its supervisor directly.
        reply = task_runner.SUPERVISOR_COMMS.send(GetConnection(conn_id=connection_id))
        return isinstance(reply, ErrorResponse) and reply.error == ErrorType.CONNECTION_NOT_FOUND

    try:
        return all(map(lacks_it, ensure_secrets_backend_loaded()))
    except Exception:
        return False
