# ruff: noqa: F811

import pytest

from feedmill.stores.mongo.connection import database
from tests.api.site import anyone, api, app, ok  # noqa: F401
from tests.cli.in_process import feedmill  # noqa: F401
from tests.control.rig import rig  # noqa: F401


@pytest.mark.parametrize("command", ["gdpr erase --user-id u1", "gdpr sweep --retention-days 3"])
def test_a_person_at_a_terminal_is_asked_before_an_erasure(feedmill, api, tenant, monkeypatch, command):
    database("user").users.insert_one({"instanceId": tenant, "userId": "u1", "email": "u1@example.com"})
    monkeypatch.setattr("feedmill.cli.output._at_terminal", lambda: True)
    feedmill(command, exit_code=1, typed="n")
    assert ok(api.get("/runs"))["total"] == 0
    for more, typed in (("--dry-run", None), ("", "y"), ("--yes", None)):
        feedmill(f"{command} {more}", typed=typed)
    assert ok(api.get("/runs"))["total"] == 3
