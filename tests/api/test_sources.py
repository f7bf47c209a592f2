"""A tenant's own sources, against servers that these tests start on loopback."""

# ruff: noqa: F811

import gzip
import logging
import socket
from pathlib import Path

import asyncssh
import pytest

from feedmill.connectors import allow_list
from tests.api.site import CATALOG, bearer, ok, refusal
from tests.api.test_remote_files import EXPORT, products, run, took  # noqa: F401
from tests.remote_servers import LOOPBACK, SFTP_PASSWORD, self_signed, sftp, web  # noqa: F401

NOT_ALLOWED = (403, "SOURCE_HOST_NOT_ALLOWED")


@pytest.fixture
def allow(monkeypatch):
    def allowed(*entries):
        monkeypatch.setenv("FEEDMILL_SOURCE_HOSTS", ", ".join(entries))

    allowed()
    return allowed


@pytest.fixture
def bystander():
    """The port of a server that must see no connection."""
    with socket.create_server((LOOPBACK, 0)) as server:
        yield server.getsockname()[1]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def sftp_source(server, **more):
    address = {"sourceId": "acme", "type": "sftp", "host": LOOPBACK, "port": server.port, "folder": "/drop"}
    return (
        address
        | {"username": "shop", "password": SFTP_PASSWORD, "hostKey": server.extra["host_key"].strip()}
        | more
    )


def fetching(pattern):
    return {"fetchFrom": {"connection": "acme", "pattern": pattern, "settleSeconds": 0}}


def test_an_sftp_source_is_pinned_tested_fetched_from_and_delivered_to(api, run, sftp, allow, caplog):
    caplog.set_level(logging.DEBUG, "feedmill")
    replies = []
    api.event_hooks["response"].append(lambda reply: replies.append(reply.read().decode()))
    allow(f"{LOOPBACK}:{sftp.port}")
    offered = ok(api.post("/sources/host-key", json={"host": LOOPBACK, "port": sftp.port}))
    assert offered["fingerprint"] == asyncssh.import_public_key(sftp.extra["host_key"]).get_fingerprint()
    assert "hostKey" in api.post("/sources", json=sftp_source(sftp, hostKey=None)).json()["message"]
    made = ok(api.post("/sources", json=sftp_source(sftp, hostKey=offered["hostKey"])), 201)
    assert (made["secrets"], made["fingerprint"]) == (["password"], offered["fingerprint"])
    assert ok(api.get("/sources"))["items"] == [made]

    contents = {
        "a.xml": b"<items><item><productId>X</productId><name>Hat</name></item></items>",
        "b.jsonl": b'{"productId": "J1", "name": "Cap"}\n{"productId": "J2", "name": "Fez"}\n',
        "c.csv.gz": gzip.compress(products("Tee")),
    }
    for name, content in contents.items():
        (sftp.folder / name).write_bytes(content)
    found = ok(api.post("/connections/test", json=fetching("*.XML")))
    assert [(one["path"], one["size"]) for one in found["files"]] == [("a.xml", len(contents["a.xml"]))]
    assert sftp.opened == []
    for name, created in zip(contents, (1, 2, 1), strict=True):
        done = run(**fetching(name))
        assert (took(done), done["result"]["created"]) == (name, created)
    to = {"deliverTo": {"connection": "acme", "path": "out.zip"}}
    assert run(EXPORT, format="csv", **to)["status"] == "COMPLETED"
    assert ok(api.post("/connections/test", json=to))["total"] == 4
    assert refusal(api.post("/connections/test", json=fetching("no/*"))) == (422, "CONNECTION_TEST_FAILED")

    key = sftp.extra["private_key"]
    assert "privateKey" in api.patch("/sources/acme", json={"privateKey": key[:-60]}).json()["message"]
    assert ok(api.patch("/sources/acme", json={"privateKey": key, "password": None}))["secrets"] == [
        "privateKey"
    ]
    assert ok(api.post("/connections/test", json=fetching("*")))["total"] == 4
    other = asyncssh.generate_private_key("ssh-ed25519").export_public_key().decode().strip()
    assert refusal(api.patch("/sources/acme", json={"hostKey": other})) == (422, "SOURCE_SECRET_REQUIRED")
    ok(api.patch("/sources/acme", json={"hostKey": other, "privateKey": key}))
    assert offered["fingerprint"] in api.post("/connections/test", json=fetching("*")).json()["message"]

    ok(api.delete("/sources/acme"))
    assert refusal(api.post(f"{CATALOG}/execute", json={"parameters": fetching("*")}))[0] == 403
    ok(api.get("/events"))
    for secret in (SFTP_PASSWORD, key.splitlines()[2]):
        assert secret not in "".join(replies) + caplog.text


def test_a_host_off_the_list_sees_no_connection(api, run, allow, bystander, sftp):
    there = {"host": LOOPBACK, "port": bystander}
    sources = (sftp_source(sftp, **there), {"sourceId": "acme", "type": "https"} | there)
    for entries in ([], [LOOPBACK, f"{LOOPBACK}:{sftp.port}"], [f"https://{LOOPBACK}:{bystander}"]):
        allow(*entries)
        assert refusal(api.post("/sources/host-key", json=there)) == NOT_ALLOWED
        assert {refusal(api.post("/sources", json=source)) for source in sources} == {NOT_ALLOWED}

    for source in sources:
        allow(f"{LOOPBACK}:{bystander}")
        ok(api.post("/sources", json=source), 201)
        allow()
        assert ok(api.get("/sources/acme"))["allowed"] is False
        assert refusal(api.post("/connections/test", json=fetching("a.csv"))) == NOT_ALLOWED
        assert run(**fetching("a.csv"))["errorCode"] == NOT_ALLOWED[1]
        assert "not an allowed host" in run(EXPORT, deliverTo={"connection": "acme"})["errorMessage"]
        # A listed name does not open the private address that it resolves to.
        allow(f"localhost:{bystander}")
        ok(api.patch("/sources/acme", json={"host": "localhost", "password": "again"}))
        assert "private address" in api.post("/connections/test", json=fetching("a.csv")).json()["message"]
        ok(api.delete("/sources/acme"))


def test_an_https_source_keeps_its_secrets_for_its_own_host(
    api, run, allow, bystander, tmp_path, monkeypatch
):
    secure = self_signed(tmp_path, "localhost")

    def answer(asked):
        name = asked.path.removeprefix("/feeds/").partition("?")[0]
        if name == "shrinks.csv":
            allow()
        to = {
            "away.csv": f"https://{LOOPBACK}:{bystander}/a.csv",
            "shrinks.csv": "a.csv",
            "moved.csv": "a.csv",
        }
        return (302, b"", {"Location": to[name]}) if name in to else (200, products("Hat"))

    with web(answer, secure) as server:
        port = server.server_port
        allow(f"localhost:{port}", f"{LOOPBACK}:{port}", f"{LOOPBACK}:{bystander}")
        monkeypatch.setenv("HTTPS_PROXY", f"http://{LOOPBACK}:{bystander}")
        monkeypatch.setenv("no_proxy", "")
        certificate = Path(secure.ca_file).read_text().partition("-----BEGIN PRIVATE")[0]
        source = {"sourceId": "acme", "type": "https", "host": "LocalHost", "port": port, "folder": "/feeds"}
        secrets = {"password": "t0ken", "query": "?key=k3y"}
        ok(api.post("/sources", json=source | secrets | {"caCertificate": certificate}), 201)
        assert took(run(**fetching("moved.csv"))) == "moved.csv"
        first = server.requests[0]
        assert (first.path, first.headers["host"]) == ("/feeds/moved.csv?key=k3y", f"localhost:{port}")
        assert first.headers["authorization"] == "Bearer t0ken"
        assert run(EXPORT, deliverTo={"connection": "acme", "path": "out.xlsx"})["status"] == "COMPLETED"
        assert server.requests[-1].body.startswith(b"PK")
        assert "redirects away" in run(**fetching("away.csv"))["errorMessage"]

        moves = ({"host": LOOPBACK}, {"port": bystander}, {"folder": "x"}, {"username": "x"})
        for move in (*moves, {"caCertificate": None}, {"host": LOOPBACK, "password": "new"}):
            assert refusal(api.patch("/sources/acme", json=move)) == (422, "SOURCE_SECRET_REQUIRED")
        # The certificate is checked against the name, and this one is not for the address.
        ok(api.patch("/sources/acme", json={"host": LOOPBACK} | secrets))
        assert "not trusted" in api.post("/connections/test", json=fetching("a.csv")).json()["message"]
        ok(api.patch("/sources/acme", json={"host": "localhost"} | secrets))
        assert refusal(api.post("/connections/test", json=fetching("shrinks.csv"))) == NOT_ALLOWED
        assert "shrinks.csv" in server.requests[-1].path


def test_a_tenant_reaches_no_other_connection_and_no_extra(api, rig, tenant, allow, sftp):
    allow(f"{LOOPBACK}:{sftp.port}")
    rig.grant("granted", "sftp", sftp.extra, host=LOOPBACK, port=sftp.port)
    rig.grant("acme", "sftp", sftp.extra | {"instances": ["other"]}, host=LOOPBACK, port=sftp.port)
    operators = dict(rig.connections)
    assert refusal(api.post("/sources", json=sftp_source(sftp, sourceId="granted")))[0] == 409
    for name in ("granted", "acme"):
        assert {
            api.request(how, f"/sources/{name}", json={}).status_code for how in ("GET", "PATCH", "DELETE")
        } == {404}
    ok(api.post("/sources", json=sftp_source(sftp)), 201)
    assert refusal(api.post("/sources", json=sftp_source(sftp)))[0] == 409
    for name in ("extra", "key_file", "proxy_command", "instances", "owner", "ca_file", "headers"):
        assert refusal(api.post("/sources", json=sftp_source(sftp, sourceId="b", **{name: "x"})))[0] == 422
        assert refusal(api.patch("/sources/acme", json={name: "x"}))[0] == 422
    listed = ok(api.get("/connections"))["items"]
    assert {one["connection"]: (one["uses"], one["own"]) for one in listed} == {
        "acme": (["files"], True),
        "granted": (["files"], False),
        "hook": (["webhook"], False),
    }
    # Only remote files go by the allow-list, so nothing else takes a source.
    assert refusal(api.post("/webhooks", json={"webhookId": "w", "connection": "acme"}))[0] == 403

    stranger = bearer([f"{tenant}-other"])
    assert ok(api.get("/connections", headers=stranger))["items"] == []
    for name, status in (("acme", 403), (f"feedmill:{tenant}:acme", 422)):
        test = {"fetchFrom": {"connection": name, "pattern": "*"}}
        assert api.post("/connections/test", json=test, headers=stranger).status_code == status
    ok(api.post("/sources", json=sftp_source(sftp, username="other"), headers=stranger), 201)
    assert ok(api.get("/sources/acme"))["username"] == "shop"
    assert operators.items() <= rig.connections.items()


def test_what_an_entry_of_the_list_covers(allow):
    """Only text is compared here. Nothing is looked up or connected to."""
    allow("Files.Example.com", "*.acme.test:2222", "192.0.2.0/24:*", "[2001:db8::1]:22")
    covered = [("files.example.com", 22), ("files.example.com", 443), ("a.b.acme.test", 2222)]
    assert all(allow_list.is_listed(*one) for one in [*covered, ("192.0.2.9", 1), ("2001:db8::1", 22)])
    others = [("files.example.com", 80), ("x.files.example.com", 22), ("notacme.test", 2222)]
    assert not any(allow_list.is_listed(*one) for one in [*others, ("a.acme.test", 22), ("192.0.3.1", 1)])
    assert not any(map(allow_list.is_public, (LOOPBACK, "::1", "::ffff:127.0.0.1", "64:ff9b::7f00:1")))
