"""A remote file that lacks its usual last line end may have been cut off inside its last cell."""

from tests.api.site import upload
from tests.api.test_objects import JOB, service  # noqa: F401
from tests.api.test_remote_files import fetch, host, products, run  # noqa: F401
from tests.remote_servers import LOOPBACK, sftp  # noqa: F401
from tests.services import many


def reasons(done):
    return [hold["reason"] for hold in done["result"].get("holds", [])]


def test_it_is_held_where_the_source_s_files_have_always_had_one(host, fetch, run, api):  # noqa: F811
    host.put("a.csv", products("Hat"))
    assert [fetch()["status"] for _ in "ab"] == ["COMPLETED"] * 2
    host.put("a.csv", products("Bonnet")[:-3])
    held = fetch()
    assert (held["status"], reasons(held)) == ("AWAITING_APPROVAL", ["cut"])
    assert held["result"]["holds"][0]["examples"] == ["a, row 2: P1,Bonn"]
    uploaded = upload(api, products("Cap").rstrip(), "a.csv")["fileUrl"]
    assert run(fileUrl=uploaded)["status"] == "COMPLETED"


def test_it_is_ordinary_where_an_earlier_file_had_none(host, fetch):  # noqa: F811
    for content in (products("Hat").rstrip(), products("Cap"), products("Fez").rstrip()):
        host.put("a.csv", content)
        assert fetch()["status"] == "COMPLETED"


def test_an_object_import_is_held_too(host, run, service, rig, monkeypatch):  # noqa: F811
    rig.grant("shop_service", "http", {}, host=LOOPBACK, port=service.server_port)
    monkeypatch.setattr("feedmill.connectors.connections.lookup", lambda: rig.connections.get)
    source = {"connection": "drop", "pattern": "a.csv", "settleSeconds": 0}
    host.put("a.csv", many(1).encode())
    assert run(JOB, fetchFrom=source)["status"] == "COMPLETED"
    host.put("a.csv", many(2).encode()[:-3])
    held = run(JOB, fetchFrom=source)
    assert (held["status"], reasons(held)) == ("AWAITING_APPROVAL", ["cut"])
