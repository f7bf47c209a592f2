import os
import subprocess

import pytest

from feedmill.local.programs import conda, debian
from feedmill.model.errors import FeedmillError


def test_a_user_who_is_not_root_is_given_the_command_to_run(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(FeedmillError, match=r"sudo apt-get install .* some-package$"):
        debian("some-package", "a-program-that-is-not-there")


def test_emulation_can_be_forced_on_any_machine(monkeypatch):
    monkeypatch.setenv("FEEDMILL_EMULATE", "true")
    command = conda("mongodb=7.0").command("mongod", "--version")
    assert "qemu" in command[0]
    assert "db version v7.0" in subprocess.run(command, capture_output=True, text=True).stdout
