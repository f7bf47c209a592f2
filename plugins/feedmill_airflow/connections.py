"""Finds a connection in Airflow, from a task or from the API server."""

import json

from airflow.sdk import Connection as AirflowConnection
from airflow.sdk.exceptions import AirflowNotFoundException

from feedmill.stores.connections import Connection


def find(connection_id: str) -> Connection | None:
    try:
        found = AirflowConnection.get(connection_id)
    except AirflowNotFoundException:
        return None
    return Connection(
        id=connection_id,
        kind=found.conn_type or "",
        host=found.host or "",
        port=found.port,
        schema=found.schema or "",
        login=found.login or "",
        password=found.password or "",
        extra=json.loads(found.extra or "{}"),
    )
