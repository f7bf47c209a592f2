import json
import re
import subprocess

import pytest

from tests.production.topology import ROOT, compose, services


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("compose")


@pytest.fixture(scope="module")
def described(programs, folder):
    return services(folder)


def test_every_lasting_service_has_a_health_check_and_ports_stay_on_loopback(described):
    assert [name for name, service in described.items() if "healthcheck" not in service] == ["migrate"]
    assert {port["host_ip"] for service in described.values() for port in service.get("ports", ())} == {
        "127.0.0.1"
    }
    assert "volumes" not in described["worker"]


def test_no_password_has_a_default(described, folder, tmp_path):
    made = dict(line.split("=", 1) for line in (folder / ".env").read_text().splitlines())
    uses = re.findall(r"\$\{(\w+)(:?.)", (ROOT / "docker/compose.yaml").read_text())
    assert {use for use in uses if re.search("PASSWORD|SECRET|KEY|TOKEN", use[0])} == {
        (name, ":?") for name in made
    }
    assert len(set(made.values())) == len(made)
    assert all(value in json.dumps(described) for value in made.values())

    (tmp_path / ".env").touch()
    refused = compose(tmp_path / ".env")
    assert refused.returncode
    assert "run ./new-env" in refused.stderr


def test_new_passwords_are_private_and_never_replace_those_in_use(described, folder):
    before = (folder / ".env").read_text()
    assert subprocess.run([ROOT / "docker/new-env", folder / ".env"], capture_output=True).returncode
    assert ((folder / ".env").read_text(), (folder / ".env").stat().st_mode & 0o777) == (before, 0o600)


def test_the_image_starts_from_the_pinned_airflow():
    [pinned] = re.findall(r"^apache-airflow==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    assert f"FROM apache/airflow:slim-{pinned}\n" in (ROOT / "docker/Dockerfile").read_text()
