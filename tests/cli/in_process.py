"""The `feedmill` command, against /v1 in this process."""

import shlex

import pytest
from typer.testing import CliRunner

from feedmill.cli.main import application
from tests.api.site import token


@pytest.fixture
def feedmill(anyone, rig, tenant, monkeypatch):
    """Runs a command line, checks its exit code, and gives what it printed."""
    anyone.event_hooks["response"] = [lambda _: rig.airflow.drain()]
    monkeypatch.setattr("httpx.Client", lambda **_: anyone)
    server = {"FEEDMILL_URL": "http://testserver", "FEEDMILL_TOKEN": token([tenant])}

    def run(command, exit_code=0, env=None, typed=None):
        arguments, env = shlex.split(command), server | (env or {})
        done = CliRunner().invoke(application(), arguments, typed, env, catch_exceptions=False)
        assert done.exit_code == exit_code, f"{command}\n{done.output}"
        return done.stdout

    return run
