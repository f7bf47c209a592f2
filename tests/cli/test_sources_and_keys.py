"""`feedmill sources`, `keys` and `alerts`, against the /v1 app in this process."""

# ruff: noqa: F811

import json
import re

import pytest
from typer.testing import CliRunner

from feedmill.cli.main import application
from feedmill.client import Client
from tests.api.site import anyone, api, app, token  # noqa: F401
from tests.control.rig import rig  # noqa: F401
from tests.remote_servers import LOOPBACK, SFTP_PASSWORD, sftp  # noqa: F401


@pytest.fixture
def feedmill(api, tenant, monkeypatch):
    client = Client(None, "http://testserver", token([tenant]))
    client._http = api
    for module in ("alerts", "keys", "sources"):
        monkeypatch.setattr(f"feedmill.cli.{module}.connect", lambda _: client)
    return lambda line, typed=None: CliRunner().invoke(application(), line, typed, catch_exceptions=False)


def test_a_source_is_saved_only_with_the_right_fingerprint(feedmill, sftp, monkeypatch):
    monkeypatch.setenv("FEEDMILL_SOURCE_HOSTS", f"{LOOPBACK}:{sftp.port}")
    (sftp.folder / "a.csv").write_text("x")
    create = f"sources create acme sftp {LOOPBACK} --port {sftp.port} --username shop --ask password"
    for given, why in (
        ("", "repeat this with --fingerprint"),
        (" --fingerprint SHA256:x", "Nothing was saved"),
    ):
        with pytest.raises(Exception, match=why) as refused:
            feedmill(create + given, SFTP_PASSWORD)
    assert json.loads(feedmill("sources list --json").stdout) == []
    fingerprint = re.search(r"SHA256:[\w+/]+", str(refused.value))[0]
    made = feedmill(f"{create} --fingerprint {fingerprint}", SFTP_PASSWORD + "\n")
    assert fingerprint in made.output and SFTP_PASSWORD not in made.output
    feedmill("sources update acme --folder /drop")
    assert "a.csv" in feedmill("sources test acme *.csv").stdout
    assert "hook" in feedmill("sources list --granted").stdout
    feedmill("sources delete acme")
    assert "acme" not in feedmill("sources list").stdout


def test_a_key_is_made_and_revoked(feedmill, anyone):
    made = feedmill("keys create erp --privileges viewBatch,executeBatch --job counting/counting")
    holder = {"Authorization": f"Bearer {made.stdout.strip()}"}
    assert anyone.get("/me", headers=holder).json()["jobs"] == ["counting/counting"]
    feedmill("keys revoke erp")
    assert anyone.get("/me", headers=holder).status_code == 401
    assert "REVOKED" in feedmill("keys list").stdout


def test_an_alert_is_made_changed_and_tested(feedmill, tenant):
    feedmill("alerts create ops hook --on failed --set jobId=nightly")
    assert feedmill("alerts update ops --set colour=red").exit_code == 2
    changed = json.loads(feedmill("alerts update ops --on held --set jobId= --json").stdout)
    assert (changed["events"], changed["jobId"]) == (["held"], None)
    queued = feedmill("alerts test ops").stdout
    assert f"alerts deliveries ops --instance {tenant}" in queued
    delivery = re.search(r"msg_\w+", queued)[0]
    assert feedmill(f"alerts resend ops {delivery}").exit_code == 0
    assert "webhook.test" in feedmill("alerts deliveries ops").stdout
    feedmill("alerts delete ops")
    assert "ops" not in feedmill("alerts list").stdout
