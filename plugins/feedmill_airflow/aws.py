"""AWS clients from Airflow's connections. Only what calls AWS loads this module, which is slow to import."""

import json
from typing import Any

from airflow.providers.amazon.aws.hooks.base_aws import AwsBaseHook
from airflow.sdk import Connection as AirflowConnection

from feedmill.connectors.connections import Connection


def client(connection: Connection, service: str, region: str | None) -> Any:
    """The hook is handed the connection whose grant was checked.

    Left to itself it would look the id up again, and if that failed, use the worker's own credentials.
    """

    class Hook(AwsBaseHook):
        @classmethod
        def get_connection(cls, conn_id: str) -> AirflowConnection:
            return AirflowConnection(
                conn_id=conn_id,
                conn_type=connection.kind,
                login=connection.login or None,
                password=connection.password or None,
                extra=json.dumps(connection.extra),
            )

    return Hook(connection.id, client_type=service, region_name=region).get_conn()
