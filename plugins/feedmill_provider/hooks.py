"""A Feedmill client from an Airflow connection."""

import asyncio

from airflow.sdk import BaseHook, Connection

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
        return self._client(self.get_connection(self.feedmill_conn_id))

    async def aget_conn(self) -> Client:
        # Making a client reads the system's certificates, which would block the triggerer's event loop.
        return await asyncio.to_thread(self._client, await self.aget_connection(self.feedmill_conn_id))

    def test_connection(self) -> tuple[bool, str]:
        try:
            with self.get_conn() as client:
                return True, f"Connected as {client.get('/me')['name']}"
        except FeedmillError as error:
            return False, error.message

    def _client(self, connection: Connection) -> Client:
        # Without both, the client would fall back on the worker's environment.
        if not (connection.host and connection.password):
            raise FeedmillError(f"The connection {self.feedmill_conn_id} needs a URL and an API key")
        url = connection.host if "://" in connection.host else f"https://{connection.host}"
        port = f":{connection.port}" if connection.port else ""
        return Client(connection.login, url.rstrip("/") + port, connection.password)
