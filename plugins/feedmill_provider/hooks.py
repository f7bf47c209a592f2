"""A Feedmill client from an Airflow connection."""

from airflow.sdk import BaseHook
from asgiref.sync import sync_to_async

from feedmill.client import Client, FeedmillError


class FeedmillHook(BaseHook):
    """The connection's host is the server's URL, its password an API key, and its login the tenant."""

    conn_name_attr = "feedmill_conn_id"
    default_conn_name = "feedmill_default"
    conn_type = "feedmill"
    hook_name = "Feedmill"

    def __init__(self, feedmill_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.feedmill_conn_id = feedmill_conn_id

    def get_conn(self) -> Client:
        connection = self.get_connection(self.feedmill_conn_id)
        # Without both, the client would fall back on the worker's environment.
        if not (connection.host and connection.password):
            raise FeedmillError(f"The connection {self.feedmill_conn_id} needs a URL and an API key")
        url = connection.host if "://" in connection.host else f"https://{connection.host}"
        port = f":{connection.port}" if connection.port else ""
        return Client(connection.login, url.rstrip("/") + port, connection.password)

    async def aget_conn(self) -> Client:
        # Not `aget_connection`, which finds no stored connection under `airflow dags test`.
        return await sync_to_async(self.get_conn)()

    def test_connection(self) -> tuple[bool, str]:
        try:
            with self.get_conn() as client:
                return True, f"Connected as {client.get('/me')['name']}"
        except FeedmillError as error:
            return False, error.message
