"""GDPR through the command line and the real scheduler, whose logs and tables are searched too."""

import json

import psutil

from benchmarks.gdpr import seed
from tests.api.site import ok
from tests.customers import Customer, collection, stored, traces, unpacked
from tests.e2e.test_runs import reaches, until


def test_no_marker_outlives_an_export_and_an_erasure(stack, stack_stores, tenant, tmp_path):
    def gdpr(*arguments):
        return stack.json("gdpr", *arguments, "--instance", tenant)["result"]

    ada, guest = Customer(tenant, "u1", deleted=31), Customer(tenant, guest=True)
    spared = Customer(tenant, deleted=29)
    Customer(f"{tenant}-other", "u1", deleted=31)
    before = stored(tenant, userId=spared.id), stored(f"{tenant}-other")

    gdpr("export", "--email", ada.email, "-o", tmp_path / "ada.xlsx")
    assert f"shipTo-{ada.marker}" in unpacked((tmp_path / "ada.xlsx").read_bytes()).decode()
    home = stack.home.path
    assert {"users", "gdpr-export.xlsx"} < traces(ada.marker, home / "files")

    assert gdpr("erase", "--email", guest.email)["erased"]["orders"] == 1
    assert gdpr("sweep", "--retention-days", 30)["exportsDeleted"] == 1

    assert (stored(tenant, userId=spared.id), stored(f"{tenant}-other")) == before
    for marker in (ada.marker, ada.secret, guest.marker):
        assert not traces(marker, home)
    # The same search does reach Airflow's tables.
    assert "airflow.db" in {name.partition("-")[0] for name in traces(tenant, home, [])}


def test_a_sweep_whose_lane_is_killed_still_finishes(stack, stack_stores, tenant):
    seed(tenant, users := 400)
    with stack.client(tenant) as api, stack.login() as operator:
        scheduler = psutil.Process(stack.json("status")["pids"]["airflow-scheduler"])
        body = {"parameters": {"retentionDays": 30}}
        run = ok(api.post("/batches/gdpr-delete/jobs/gdpr-delete/execute", json=body), 202)
        path = f"/api/v2/dags/gdpr_delete/dagRuns/{run['dagRunId']}/taskInstances/apply/0"
        pid = until(lambda: operator.get(path).json().get("pid"))
        lane = next(child for child in scheduler.children(recursive=True) if child.pid == pid)
        until(lambda: collection("lists").count_documents({"instanceId": tenant}) < users)
        lane.kill()
        assert collection("users").find_one({"instanceId": tenant, "erasedAt": None})
        result = reaches(api, run)["result"]
    assert (result["verified"], result["usersAnonymized"], result["erased"]["orders"]) == (
        True,
        users,
        2 * users,
    )
    assert "@example.com" not in str(stored(tenant))


def test_the_trigger_form_takes_no_email(stack, tenant):
    with stack.login() as operator:
        for dag in ("gdpr_export", "gdpr_delete"):
            form = operator.get(f"/api/v2/dags/{dag}/details").json()["params"]
            assert ("userId" in form, "email" in form) == (True, False)
        body = {"logical_date": None, "conf": {"instanceId": tenant, "userId": "ada@example.com"}}
        assert operator.post("/api/v2/dags/gdpr_export/dagRuns", json=body).status_code == 400


def test_the_sample_customers_can_be_swept(stack, tenant):
    stack.cli("gdpr", "samples", "--instance", tenant, check=True)
    shown = stack.cli("gdpr", "sweep", "--retention-days", 30, "--dry-run", "--instance", tenant, check=True)
    assert "- users userId=U-2" in shown.stdout
    assert "legal hold: U-3" in shown.stdout
    assert json.loads(stack.cli("gdpr", "receipts", "--instance", tenant, "--json").stdout) == []
