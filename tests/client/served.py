"""The /v1 app on a loopback port, with threads in Airflow's place, for clients that use real HTTP."""

import socket
from threading import Thread

import pytest
import uvicorn
from anyio import to_thread
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Mount

from feedmill.client import Client
from feedmill.stores.sql.migrations import migrate
from tests.api.site import token


class Served:
    def __init__(self, app, rig, port):
        self.site, self.rig = Starlette(routes=[Mount("/v1", app)]), rig
        self.url, self.token = f"http://127.0.0.1:{port}", token([rig.actor.tenant])
        # While it is false, runs stay PENDING. Another process sets it at /working/on and /working/off.
        self.working = True
        # For each of these ends of a path, the next request is carried out, but its reply is lost.
        self.lose = []

    def client(self, **options):
        return Client(None, self.url, self.token, **options)

    async def __call__(self, scope, receive, send):
        async def discard(_):
            pass

        if scope["path"].startswith("/working/"):
            self.working = scope["path"].endswith("/on")
            await Response()(scope, receive, send)
            return
        if self.working and "/runs/" in scope["path"]:
            await to_thread.run_sync(self.rig.airflow.drain)
        if lost := [end for end in self.lose if scope["path"].endswith(end)]:
            self.lose.remove(lost[0])
            await self.site(scope, receive, discard)
            await Response(status_code=502)(scope, receive, send)
        else:
            await self.site(scope, receive, send)


@pytest.fixture
def served(app, rig, monkeypatch):
    migrate()
    app.state.orchestrator = rig.airflow
    monkeypatch.setattr("feedmill.client.api.RETRY_PAUSES", (0, 0))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        site = Served(app, rig, listener.getsockname()[1])
        monkeypatch.setenv("CALLBACK_BASE_URL", site.url)
        server = uvicorn.Server(uvicorn.Config(site, lifespan="off", log_config=None, access_log=False))
        (thread := Thread(target=server.run, args=([listener],))).start()
        yield site
        server.should_exit = True
        thread.join()
