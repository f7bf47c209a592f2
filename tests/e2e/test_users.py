"""Users and tokens, against Airflow's real auth manager."""

import re
import time
import uuid

import httpx
import pytest

PASSWORD = "a password for tests"


def add(stack, *options):
    name = f"user-{uuid.uuid4().hex[:8]}"
    stack.cli("users", "add", name, *options, env={"FEEDMILL_PASSWORD": PASSWORD}, check=True)
    return name


def listing(client, tenant):
    return client.get("/v1/batches", params={"instanceId": tenant}).status_code


def creating(client, tenant):
    body = {"instanceId": tenant, "batchId": f"b-{uuid.uuid4().hex[:8]}", "name": "A batch"}
    return client.post("/v1/batches", json=body).status_code


def soon(condition):
    """Users are cached for a few seconds."""
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.5)


def holder(stack, tenant, *options):
    token = stack.cli("token", "--instance", tenant, *options, check=True).stdout.strip()
    return httpx.Client(base_url=stack.url, headers={"Authorization": f"Bearer {token}"}, timeout=60)


def log_in_by_form(browser, name, password):
    csrf = re.search(r'name="csrf_token"[^>]* value="([^"]+)"', browser.get("/auth/login/").text)[1]
    return browser.post("/auth/login/", data={"username": name, "password": password, "csrf_token": csrf})


@pytest.fixture(scope="module")
def member(stack):
    """A user with every privilege, in two tenants."""
    return add(stack, "--role", "administrator", "--instance", "north", "--instance", "south")


def test_a_token_works_at_once_for_its_tenant_and_privileges_alone(stack, tenant):
    full, viewer = holder(stack, tenant), holder(stack, tenant, "--privileges", "viewBatch")
    assert [creating(full, tenant), listing(full, "another")] == [201, 403]
    assert [listing(viewer, tenant), creating(viewer, tenant)] == [200, 403]
    assert full.get("/api/v2/dags").status_code == 403


def test_a_token_is_refused_for_a_misspelt_privilege(stack, tenant):
    done = stack.cli("token", "--instance", tenant, "--privileges", "viewBatches")
    assert (done.returncode, done.stdout) == (2, "")
    assert "viewBatchHistory" in done.stderr


def test_a_member_reaches_their_tenants_and_the_operator_all(stack, member, tenant):
    client = stack.login(member, PASSWORD)
    assert [listing(client, name) for name in ("north", "south", tenant)] == [200, 200, 403]
    assert listing(stack.login(), tenant) == 200


def test_a_member_sees_no_run_dag_or_user_through_airflow(stack, member):
    client, operator = stack.login(member, PASSWORD), stack.login()
    dag = operator.get("/api/v2/dags").json()["dags"][0]["dag_id"]
    known = {"{dag_id}": dag}
    paths = [*operator.get("/openapi.json").json()["paths"], "/ui/dags", "/ui/dashboard/dag_stats"]
    paths = {re.sub(r"{dag_id}", value, path) for path in paths for value in (*known.values(), "~")}
    paths |= {f"/api/v2/dags/{name}/dagRuns/~/taskInstances" for name in (dag, "~")}
    paths |= {"/auth/fab/v1/users", "/auth/fab/v1/roles"}

    answered = {
        path for path in paths if "{" not in path and "/auth/log" not in path and client.get(path).is_success
    }

    assert len(paths) > 50
    assert answered == {"/api/v2/monitor/health", "/api/v2/version"}


def test_a_changed_or_removed_user_loses_access_without_logging_in_again(stack, tenant):
    name = add(stack, "--role", "operations", "--instance", tenant)
    client = stack.login(name, PASSWORD)
    assert creating(client, tenant) == 201

    stack.cli("users", "update", name, "--role", "analyst", check=True)
    soon(lambda: creating(client, tenant) == 403)
    assert listing(client, tenant) == 200
    assert {"name": name, "roles": ["analyst"], "instances": [tenant]} in stack.json("users", "list")

    stack.cli("users", "remove", name, check=True)
    add(stack, "--role", "analyst", "--instance", tenant)
    soon(lambda: listing(client, tenant) == 401)


def test_a_user_needs_a_tenant_or_to_be_named_an_operator(stack):
    done = stack.cli("users", "add", "nobody", "--role", "analyst")
    assert done.returncode == 2
    assert "--operator" in done.stderr


def test_the_login_form_gives_a_cookie_that_v1_takes(stack, member):
    browser = httpx.Client(base_url=stack.url, timeout=60, follow_redirects=True)
    assert listing(browser, "north") == 401
    log_in_by_form(browser, member, PASSWORD)
    assert [listing(browser, "north"), listing(browser, "another")] == [200, 403]


def test_failed_logins_are_limited(stack, member):
    # From an address of its own, since the limit is for each address and other tests log in too.
    transport = httpx.HTTPTransport(local_address=f"127.0.0.{2 + uuid.uuid4().int % 250}")
    client = httpx.Client(base_url=stack.url, timeout=60, transport=transport)
    wrong = {"username": member, "password": "wrong"}
    assert [client.post("/auth/token", json=wrong).status_code for _ in range(6)] == [401] * 5 + [429]
    assert [log_in_by_form(client, member, "wrong").status_code for _ in range(6)][-1] == 429
