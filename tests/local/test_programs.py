import os
import shutil
import subprocess
import sys

import pytest

from feedmill.local.programs import conda, debian
from feedmill.model.errors import FeedmillError


@pytest.mark.skipif(not shutil.which("apt-get"), reason="Needs Debian")
def test_a_user_who_is_not_root_is_given_the_command_to_run(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(FeedmillError, match=r"sudo apt-get install .* some-package$"):
        debian("some-package", "a-program-that-is-not-there")


def test_emulation_can_be_forced_on_any_machine(programs, monkeypatch):
    monkeypatch.setenv("FEEDMILL_EMULATE", "true")
    command = conda("mongodb=7.0").command("mongod", "--version")
    assert "qemu" in command[0]
    assert "db version v7.0" in subprocess.run(command, capture_output=True, text=True).stdout


def test_an_install_leaves_none_of_rattlers_threads_in_its_caller(programs, tmp_path):
    script = (
        "import sys; from feedmill.local.programs import conda; print(conda('tzdata').prefix, *sys.modules)"
    )
    env = os.environ | {"FEEDMILL_CACHE": str(tmp_path), "FEEDMILL_EMULATE": "false"}
    prefix, *loaded = subprocess.check_output([sys.executable, "-c", script], env=env, text=True).split()
    assert (tmp_path / prefix / "share/zoneinfo/UTC").exists()
    assert "rattler" not in loaded


def test_a_package_that_conda_forge_lacks_is_named(programs, monkeypatch, tmp_path):
    monkeypatch.setenv("FEEDMILL_CACHE", str(tmp_path))
    with pytest.raises(FeedmillError, match=r"Could not install tzdata=0\.0\.1 .*No candidates"):
        conda("tzdata=0.0.1")
