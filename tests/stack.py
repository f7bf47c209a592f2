"""A real stack, as tests drive it: through the `feedmill` command and HTTP."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

from feedmill.control import tokens
from feedmill.local import state
from feedmill.local.home import Home
from feedmill.local.service import unconfigured

# These choose how servers are installed. The caller's other settings must not reach a stack under test.
INHERITED = ("FEEDMILL_CACHE", "FEEDMILL_EMULATE", "FEEDMILL_SQL_SERVER")


class Stack:
    def __init__(self, path, env=None):
        self.home = Home(path)
        self.env = env or {}

    @contextmanager
    def up(self):
        try:
            self.cli("up", check=True)
            yield self
        finally:
            self.cli("down", check=True)

    def cli(self, *arguments, env=None, check=False):
        """Run `feedmill`, and return its `returncode`, `stdout` and `stderr`."""
        outer = unconfigured() | {name: os.environ[name] for name in INHERITED if name in os.environ}
        done = subprocess.run(
            [Path(sys.executable).with_name("feedmill"), *map(str, arguments)],
            env=outer | self.env | {"FEEDMILL_HOME": str(self.home.path)} | (env or {}),
            capture_output=True,
            text=True,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.cli(*arguments, "--json", check=True).stdout)

    @property
    def settings(self):
        return state.started_with(self.home)

    @property
    def url(self):
        """Without /v1."""
        return self.settings["CALLBACK_BASE_URL"]

    def token(self, tenant, privileges=None):
        return tokens.sign(
            tokens.TenantGrant("test", tenant, privileges), self.settings["FEEDMILL_SECRET_KEY"]
        )

    def client(self, tenant, privileges=None):
        """An httpx client for one tenant, whose paths start below /v1."""
        return self._client("/v1", self.token(tenant, privileges))

    def login(self, name="admin", password=None):
        """An httpx client for a user, by default the operator. Its paths start at the server's root."""
        body = {"username": name, "password": password or self.home.secret("admin_password")}
        reply = httpx.post(f"{self.url}/auth/token", json=body, timeout=60).raise_for_status()
        return self._client("", reply.json()["access_token"])

    def _client(self, path, token):
        return httpx.Client(
            base_url=self.url + path, headers={"Authorization": f"Bearer {token}"}, timeout=60
        )
