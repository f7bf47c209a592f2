"""Keeps tenants' own sources in Airflow's table of connections, which encrypts passwords and extras."""

from typing import Any

from airflow.models import Connection as Row
from airflow.utils.session import create_session
from sqlalchemy import delete, select
from sqlalchemy.exc import IntegrityError

from feedmill.connectors.connections import SOURCE_PREFIX, Connection
from feedmill_airflow.connections import as_plain_data


def _row(connection: Connection) -> Row:
    return Row(
        conn_id=connection.id,
        conn_type=connection.kind,
        description="A tenant's own source. Change it in Feedmill.",
        host=connection.host,
        port=connection.port,
        schema=connection.schema,
        login=connection.login,
        password=connection.password,
        extra=connection.extra,
    )


class AirflowConnectionStore:
    def listed(self, prefix: str) -> list[Connection]:
        wanted = ~Row.conn_id.startswith(SOURCE_PREFIX) | Row.conn_id.startswith(prefix, autoescape=True)
        with create_session() as session:
            rows = session.scalars(select(Row).where(wanted).order_by(Row.conn_id))
            return [as_plain_data(row) for row in rows]

    def add(self, connection: Connection) -> bool:
        try:
            with create_session() as session:
                session.add(_row(connection))
        except IntegrityError:
            return False
        return True

    def replace(self, connection: Connection) -> bool:
        # A new row, since an update writes only the columns that differ. Two updates at once could then
        # leave one's host beside the other's password.
        with create_session() as session:
            deleted: Any = session.execute(delete(Row).where(Row.conn_id == connection.id))
            if deleted.rowcount:
                session.add(_row(connection))
            return bool(deleted.rowcount)

    def remove(self, connection_id: str) -> None:
        with create_session() as session:
            session.execute(delete(Row).where(Row.conn_id == connection_id))
