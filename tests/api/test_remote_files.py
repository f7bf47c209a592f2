import io
import itertools
import os
import time
import zipfile
from types import SimpleNamespace

import asyncssh
import pytest

from feedmill.connectors import remote_folders
from feedmill.control.operations.reconciler import reconcile
from feedmill.control.runs.state.record import HISTORY
from feedmill.control.worker import fetching
from tests.api.site import CATALOG, ok, refusal, upload
from tests.remote_servers import LOOPBACK, SESSION, moto, plain_aws, sftp, tls, web  # noqa: F401

EXPORT = "/batches/pim-catalog-export/jobs/pim-catalog-export"
STATIC = {"Last-Modified": "Fri, 01 Jan 2027 00:00:00 GMT"}
every_kind = pytest.mark.parametrize("host", ["sftp", "https", "s3"], indirect=True)
over_https = pytest.mark.parametrize("host", ["https"], indirect=True)


def products(name):
    return f"productId,name\nP1,{name}\n".encode()


@pytest.fixture
def host(request, rig, tenant):
    """The connection `drop`, with `put` and `held`, which lists its files."""
    kind, clock = getattr(request, "param", "sftp"), itertools.count(int(time.time()) - 100)
    if kind == "sftp":
        server = request.getfixturevalue("sftp")
        rig.grant("drop", "sftp", server.extra, host=LOOPBACK, port=server.port, login="shop")

        def put(name, content):
            (server.folder / name).write_bytes(content)
            os.utime(server.folder / name, (moment := next(clock), moment))

        yield SimpleNamespace(
            put=put,
            held=lambda: {one.name: one.read_bytes() for one in server.folder.iterdir()},
            server=server,
        )
    elif kind == "s3":
        request.getfixturevalue("plain_aws")
        url = request.getfixturevalue("moto")
        rig.grant("drop", "aws", {"endpoint_url": url, "folder": "s3://{instanceId}/drop"})
        bucket = SESSION.resource("s3", "us-east-1", endpoint_url=url).create_bucket(Bucket=tenant)
        yield SimpleNamespace(
            put=lambda name, content: bucket.put_object(Key=f"drop/{name}", Body=content),
            held=lambda: {one.key[5:]: one.get()["Body"].read() for one in bucket.objects.all()},
        )
    else:
        held, secure = {}, request.getfixturevalue("tls")

        def answer(asked):
            name = asked.path.removeprefix("/drop/")
            if asked.method == "PUT":
                held[name] = asked.body
            found = held.get(name, (404, b""))
            return (200, found, STATIC) if isinstance(found, bytes) else found

        with web(answer, secure) as server:
            rig.grant("drop", "http", {"folder": "drop", "ca_file": secure.ca_file}, host=server.url)
            yield SimpleNamespace(put=held.__setitem__, held=lambda: held, tls=secure)


@pytest.fixture
def run(api, rig):
    def execute(job=CATALOG, **parameters):
        started = ok(api.post(f"{job}/execute", json={"parameters": parameters}), 202)
        rig.airflow.drain()
        return ok(api.get(f"/runs/{started['runRequestId']}"))

    return execute


@pytest.fixture
def fetch(run):
    def fetched(pattern="a.csv", parameters=None, **more):
        source = {"connection": "drop", "pattern": pattern, "settleSeconds": 0} | more
        return run(fetchFrom=source, **(parameters or {}))

    return fetched


def took(run):
    assert run["status"] == "COMPLETED", run["errorMessage"]
    return run["source"] and run["source"]["path"]


@every_kind
def test_a_file_is_imported_once_and_again_when_it_changes(host, fetch):
    assert fetch()["result"]["warnings"] == ["No file matches 'a.csv'"]
    host.put("a.csv", products("Hat"))
    assert fetch()["result"]["created"] == 1
    assert took(fetch()) is None
    host.put("a.csv", products("Hat"))
    assert fetch(required=True)["errorCode"] == "BATCH_NO_NEW_FILE"
    host.put("a.csv", products("Cap"))
    assert fetch()["result"]["updated"] == 1
    assert took(fetch(again=True)) == "a.csv"


@every_kind
def test_an_export_is_delivered_whole_over_the_last(host, run, api):
    run(fileUrl=upload(api, products("Hat"))["fileUrl"])
    host.put("out.zip", b"old")
    done = run(EXPORT, format="csv", deliverTo={"connection": "drop", "path": "out.zip"})
    assert done["result"]["delivered"] == {"connection": "drop", "path": "out.zip"}
    assert host.held() == {"out.zip": api.get(done["result"]["downloadUrl"]).content}
    assert b"Hat" in zipfile.ZipFile(io.BytesIO(host.held()["out.zip"])).read("products.csv")


def test_a_delivery_that_breaks_off_leaves_the_old_file_and_is_retried(host, run, rig, monkeypatch):
    def cut_off(self, source, path):
        with self.open(path, "wb") as file:
            file.write(b"PK")
        raise EOFError

    host.put("out.xlsx", b"old")
    with monkeypatch.context() as broken:
        broken.setattr("paramiko.SFTPClient.put", cut_off)
        first = run(EXPORT, deliverTo={"connection": "drop", "path": "out.xlsx"})
    assert (first["status"], first["attemptNumber"], host.held()) == ("PENDING", 2, {"out.xlsx": b"old"})
    assert rig.finish(rig.wake(SimpleNamespace(run_request_id=first["runRequestId"]))).status == "COMPLETED"
    assert zipfile.is_zipfile(io.BytesIO(host.held()["out.xlsx"]))
    assert "/drop/out.xlsx" not in host.server.opened


def test_waiting_files_go_in_oldest_first_by_a_run_each(host, fetch, rig, tenant):
    for name in ("c.csv", "a.CSV", "b.csv", ".hidden.csv", "d.csv.part", "notes.txt"):
        host.put(name, products(name))
    fetch("*.csv*")
    for _ in range(3):
        reconcile(rig.airflow)
        rig.airflow.drain()
    runs = HISTORY().find({"instanceId": tenant}, sort=[("startTime", 1)])
    assert [(run["source"]["path"], run["status"]) for run in runs] == [
        (name, "COMPLETED") for name in ("c.csv", "a.CSV", "b.csv")
    ]
    host.put("copy.csv", products("b.csv"))
    assert took(fetch("*.csv")) is None


def test_newest_leaves_older_files_alone(host, fetch):
    host.put("b.csv", products("Old"))
    host.put("a.csv", products("New"))
    assert [took(fetch("*.csv", pick="newest")) for _ in range(2)] == ["a.csv", None]


def test_a_bad_file_fails_each_run_until_a_newer_one_comes(host, fetch):
    host.put("a.csv", b"productId,name\n,\x00")
    assert [fetch("*.csv")["status"] for _ in range(2)] == ["FAILED", "FAILED"]
    host.put("b.csv", products("Hat"))
    assert [took(fetch("*.csv")) for _ in range(2)] == ["b.csv", None]


def test_a_dry_run_uses_up_no_file_until_it_is_approved(host, fetch, api, rig):
    host.put("a.csv", products("Hat"))
    dry = [fetch(parameters={"dryRun": True}) for _ in range(2)]
    assert list(map(took, dry)) == ["a.csv", "a.csv"]
    assert api.post(f"{CATALOG}/history/{dry[1]['runRequestId']}/approve").is_success
    rig.airflow.drain()
    assert took(fetch()) is None


def test_files_wait_behind_a_held_one_and_a_rejected_one_stays_out(host, fetch, api):
    host.put("a.csv", products("Hat"))
    held = fetch("*.csv", {"approval": "always"})
    host.put("b.csv", products("Cap"))
    assert "waits for approval" in fetch("*.csv")["result"]["warnings"][0]
    ok(api.post(f"{CATALOG}/history/{held['runRequestId']}/reject"))
    assert took(fetch("*.csv")) == "b.csv"


@pytest.mark.parametrize("host", ["sftp", "https"], indirect=True)
@pytest.mark.parametrize("when", ["waiting", "reading"])
def test_a_file_that_grows_is_left_for_a_later_run(host, fetch, monkeypatch, when):
    def grow(*_):
        host.put("a.csv", products("Hat") + b"P2,Cap\n")
        yield products("Hat")

    host.put("a.csv", products("Hat"))
    with monkeypatch.context() as writing:
        if when == "waiting":
            writing.setattr(fetching, "time", SimpleNamespace(time=time.time, sleep=lambda _: next(grow())))
        else:
            writing.setattr(remote_folders.SftpFolder, "read", grow)
            writing.setattr(remote_folders.HttpsFolder, "read", grow)
        assert fetch()["result"]["warnings"] == ["'a.csv' is still being written"]
    assert fetch()["result"]["created"] == 2


@over_https
def test_the_size_limit_holds_when_no_size_is_declared(host, fetch, api):
    ok(api.patch("/batches/pim-catalog-import", json={"maxFileSize": 10_000}))
    host.put("a.csv", (200, itertools.repeat(b"x" * 4096)))
    assert "over the size limit of 10,000 bytes" in fetch()["errorMessage"]


def test_a_file_over_the_limit_is_not_opened_and_holds_up_no_newer_one(host, fetch, api):
    ok(api.patch("/batches/pim-catalog-import", json={"maxFileSize": 100}))
    host.put("a.csv", b"x" * 101)
    assert ("over the size limit" in fetch("*.csv")["errorMessage"], host.server.opened) == (True, [])
    host.put("b.csv", products("Hat"))
    assert took(fetch("*.csv")) == "b.csv"


@over_https
def test_a_redirect_stays_on_the_host(host, fetch):
    host.put("b.csv", products("Hat"))
    host.put("a.csv", (302, b"", {"Location": "/drop/b.csv"}))
    assert took(fetch()) == "a.csv"
    with web(lambda _: (200, products("Cap")), host.tls) as other:
        host.put("a.csv", (302, b"", {"Location": f"{other.url}/a.csv"}))
        assert (fetch()["errorCode"], other.requests) == ("FORBIDDEN", [])


@over_https
def test_an_unknown_certificate_and_plain_http_are_refused(host, fetch, rig, api):
    del rig.connections["drop"].extra["ca_file"]
    assert fetch()["errorMessage"] == "The certificate of 'drop' is not trusted"
    rig.grant("drop", "http", {"folder": ""}, host=rig.connections["drop"].host.replace("https", "http"))
    source = {"fetchFrom": {"connection": "drop", "pattern": "a.csv"}}
    assert refusal(api.patch(CATALOG, json={"jobParams": source}))[0] == 403


def test_another_host_key_is_refused(host, fetch, rig):
    host.put("a.csv", products("Hat"))
    other = asyncssh.generate_private_key("ssh-ed25519").export_public_key().decode()
    rig.connections["drop"].extra["host_key"] = other
    assert "host key" in fetch()["errorMessage"]
    del rig.connections["drop"].extra["host_key"]
    assert "host_key" in fetch()["errorMessage"]
    assert host.server.opened == []


def test_a_symbolic_link_does_not_lead_out_of_the_folder(host, fetch):
    (beside := host.server.folder.with_name("beside")).mkdir()
    (beside / "a.csv").write_bytes(products("Hat"))
    (host.server.folder / "up").symlink_to("../beside")
    (host.server.folder / "a.csv").symlink_to("../beside/a.csv")
    assert (took(fetch()), fetch("up/a.csv")["errorCode"], host.server.opened) == (None, "FORBIDDEN", [])


@pytest.mark.parametrize(
    "path", ["../a.csv", "/a.csv", "a/../../b.csv", "..\\a.csv", "s3://b/a.csv", "a\n.csv"]
)
def test_a_path_stays_in_the_folder(api, rig, path):
    rig.grant("drop", "sftp", {"folder": "drop"})
    for job, name, field in ((CATALOG, "fetchFrom", "pattern"), (EXPORT, "deliverTo", "path")):
        saved = api.patch(job, json={"jobParams": {name: {"connection": "drop", field: path}}})
        assert (saved.status_code, ok(saved, 422)["details"][0]["field"]) == (422, f"{name}.{field}")


def test_only_a_connection_granted_for_files_is_used_and_never_for_personal_data(api, rig):
    def save(job, connection):
        return api.patch(job, json={"jobParams": {"deliverTo": {"connection": connection}}}).status_code

    rig.grant("drop", "sftp", {"folder": "drop"})
    rig.grant("theirs", "sftp", {"folder": "drop", "instances": ["other"]})
    assert [save(EXPORT, name) for name in ("theirs", "hook", "none", "drop")] == [403, 403, 403, 200]
    assert (save("/batches/gdpr-export/jobs/gdpr-export", "drop"), save(CATALOG, "drop")) == (403, 422)


def test_an_upload_takes_the_place_of_the_fetch(api, rig, run):
    rig.grant("drop", "sftp", {"folder": "drop"})
    ok(api.patch(CATALOG, json={"jobParams": {"fetchFrom": {"connection": "drop", "pattern": "*.csv"}}}))
    assert run(fileUrl=upload(api, products("Hat"))["fileUrl"])["result"]["created"] == 1
