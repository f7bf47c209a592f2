import pkgutil
import re
from importlib import import_module

import pytest

from feedmill_api import routes
from feedmill_api.caller import PRIVILEGES
from tests.api import rows
from tests.api.site import JOB, bearer, ok, refusal, token


def modules(package):
    return [
        import_module(found.name) for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    ]


AREAS = modules(rows)


def test_every_route_has_a_row(app):
    # Routers are read as well as the app, to find those that the OpenAPI document leaves out.
    served = [*app.routes, *(route for module in modules(routes) for route in module.router.routes)]
    found = {
        (method, re.sub(r":\w+}", "}", route.path))
        for route in served
        for method in getattr(route, "methods", None) or ()
        if method != "HEAD"
    }
    assert found == {(row.method, row.path) for area in AREAS for row in area.ROWS}


@pytest.mark.parametrize(
    ("area", "row"),
    [pytest.param(area, row, id=f"{row.method} {row.path}") for area in AREAS for row in area.ROWS],
)
def test_a_route_lets_in_only_whom_its_row_says(area, row, api, anyone, rig, tenant, monkeypatch):
    for name, value in getattr(area, "ENVIRONMENT", {}).items():
        monkeypatch.setenv(name, value)
    ids = {"batchId": "own", "jobId": "own"}
    if "{batchId}" in row.path or "{runRequestId}" in row.path:
        ok(api.post("/batches", json={"batchId": "own", "name": "Own"}), 201)
        job = {"jobId": "own", "name": "Own", "jobParams": {"jobType": "COUNTING"}}
        ok(api.post("/batches/own/jobs", json=job), 201)
    if "{runRequestId}" in row.path:
        ids["runRequestId"] = ok(api.post("/batches/own/jobs/own/execute"), 202)["runRequestId"]
    if set(re.findall(r"{(\w+)}", row.path)) - ids.keys():
        ids |= area.ids(api, ids)

    def call(headers=None, **query):
        path = row.path.format(**ids)
        return anyone.request(
            row.method, path, headers=headers, json=row.body, params=(row.query or {}) | query
        )

    if row.guard == "public":
        assert call().status_code == 200
        return
    refused = 403 if row.guard == "link" else 401
    assert refusal(call())[0] == refusal(call({"Authorization": "Bearer bad"}))[0] == refused
    if row.guard in ("callback", "link"):
        assert refusal(call(bearer([tenant])))[0] == refused
        return
    needed = row.privileges.split()
    if needed:
        assert refusal(call(bearer([tenant], set(PRIVILEGES) - set(needed)))) == (403, "FORBIDDEN")
    if row.guard == "tenant":
        stranger = bearer([f"{tenant}-other"])
        assert refusal(call(stranger, instanceId=tenant)) == (403, "FORBIDDEN")
        own = call(stranger)
        # A PUT makes the stranger a record of their own.
        names_ours = "{" in row.path and row.method != "PUT" and row.names_record
        assert own.status_code == 404 if names_ours else f'"{tenant}"' not in own.text
    assert call(bearer([tenant], needed)).status_code in (200, 201, 202, 204, 409, row.answers)


@pytest.mark.parametrize(
    "body", [{"instanceId": "other"}, {"parameters": {"instanceId": "other"}}], ids=["body", "parameters"]
)
def test_no_part_of_a_request_names_another_tenant(anyone, tenant, body):
    for tenants in ([tenant], [tenant, "other"]):
        reply = anyone.post(f"{JOB}/execute?instanceId={tenant}", json=body, headers=bearer(tenants))
        assert refusal(reply) == (403, "FORBIDDEN")


def test_a_caller_with_several_tenants_names_one(anyone, tenant):
    assert refusal(anyone.get("/runs", headers=bearer(None)))[0] == 422
    assert refusal(anyone.get("/runs?instanceId=../x", headers=bearer(None)))[0] == 422
    made = anyone.post(
        "/batches", json={"instanceId": tenant, "batchId": "b", "name": "B"}, headers=bearer(None)
    )
    assert ok(made, 201)["instanceId"] == tenant
    assert ok(anyone.get("/me", headers=bearer(["b", "a"], ["viewBatch"])))["tenants"] == ["a", "b"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 403),
        ({"Origin": "http://elsewhere.test"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://testserver"}, 202),
        ({"Sec-Fetch-Site": "same-origin"}, 202),
    ],
)
def test_a_cookie_writes_only_from_our_own_pages(anyone, tenant, headers, status):
    anyone.cookies["_token"] = token([tenant]).encode().hex()
    assert anyone.get("/runs").status_code == 200
    assert anyone.post(f"{JOB}/execute", headers=headers).status_code == status


def test_a_feed_with_a_privilege_of_its_own_needs_it_to_run_and_for_links(api, anyone, rig, tenant):
    run = rig.run(stages=[])
    object.__setattr__(run.feed, "privilege", "gdprExport")
    without = bearer([tenant], set(PRIVILEGES) - {"gdprExport"})
    assert anyone.post(f"{JOB}/execute", headers=without).status_code == 403
    path = f"/runs/{run.run_request_id}"
    assert ok(anyone.get(path, headers=without))["result"]["outputFiles"] == []
    assert len(ok(api.get(path))["result"]["outputFiles"]) == 1
