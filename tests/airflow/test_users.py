from typer.testing import CliRunner

from feedmill_airflow import users


def test_a_tenant_id_that_fits_no_role_name_is_refused_before_airflow_is_opened(monkeypatch):
    monkeypatch.delattr(users, "_security")
    done = CliRunner().invoke(users.app, ["add", "ann", "--role", "analyst", "--instance", "t" * 58])
    assert (done.exit_code, "at most 57 characters" in done.output) == (2, True)
    assert "tenant:" + "t" * 57 in users._role_names(["analyst"], ["t" * 57], operator=False)
