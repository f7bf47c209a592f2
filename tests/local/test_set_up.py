from feedmill.local import airflow
from feedmill.local.home import Home


def test_up_sets_the_roles_up_again_when_they_change_and_the_version_does_not(tmp_path, monkeypatch):
    steps = []
    monkeypatch.setattr(airflow.LocalService, "run", lambda _, command, env: steps.append(command[-1]))
    home, env = Home(tmp_path), {airflow.METADATA: "sqlite://"}
    (tmp_path / "airflow").mkdir()
    airflow.set_up(home, env)
    airflow.set_up(home, env)
    assert steps == ["migrate", "set-up"]

    for package, name in airflow.ROLE_SOURCES.items():
        (tmp_path / name).write_text((airflow.files(package) / name).read_text() + "# A new privilege.\n")
    monkeypatch.setattr(airflow, "files", lambda package: tmp_path)
    airflow.set_up(home, env)
    assert steps == ["migrate", "set-up"] * 2
