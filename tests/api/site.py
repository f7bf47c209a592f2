"""The /v1 app in this process, on the rig's stores, with tokens that spell out their caller."""

import json
from functools import cache

import pytest
from fastapi.testclient import TestClient

from feedmill.stores.sql.migrations import migrate
from feedmill_api.app import create_app
from feedmill_api.caller import PRIVILEGES, Caller

JOB = "/batches/counting/jobs/counting"
CATALOG = "/batches/pim-catalog-import/jobs/pim-catalog-import"


async def identify(request):
    bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
    try:
        tenants, privileges = json.loads(bearer or bytes.fromhex(request.cookies["_token"]))
    except (KeyError, ValueError):
        return None
    return Caller("ann", frozenset(privileges), tenants and frozenset(tenants), by_cookie=not bearer)


def token(tenants, privileges=PRIVILEGES):
    return json.dumps([tenants, list(privileges)])


def bearer(tenants, privileges=PRIVILEGES):
    return {"Authorization": f"Bearer {token(tenants, privileges)}"}


def client_with(app, headers=None):
    return TestClient(app, base_url="http://testserver/v1", root_path="/v1", headers=headers)


def ok(reply, status=200):
    assert reply.status_code == status, reply.text
    return reply.json()


def refusal(reply):
    assert reply.json().keys() == {"errorCode", "message", "details"}
    return reply.status_code, reply.json()["errorCode"]


def upload(client, content, name="catalog.csv"):
    made = ok(client.post("/batch-uploads", json={"fileName": name, "fileSize": len(content)}), 201)
    assert client.put(made["presignedUrl"], content=content).status_code == 200
    return made


@pytest.fixture(scope="session")
def app():
    return create_app(identify, None)


@cache
def create_tables():
    """Once for this worker's stage, as `feedmill migrate` does before a server starts."""
    migrate()


@pytest.fixture
def anyone(app, rig):
    """A client with no token. Without `with`, the app starts no reconciler."""
    create_tables()
    app.state.orchestrator = rig.airflow
    return client_with(app)


@pytest.fixture
def api(anyone, tenant):
    """A client with every privilege in one tenant."""
    return client_with(anyone.app, bearer([tenant]))
