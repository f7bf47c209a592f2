"""Every release must pass these with every frozen set. A set is never changed or removed."""

import json
import uuid
from pathlib import Path

import pytest
from alembic.script import ScriptDirectory
from fastapi.testclient import TestClient

from feedmill.control.operations.migrate import migrate
from feedmill.settings import settings
from feedmill.stores import format_versions
from feedmill.stores.files import files
from feedmill.stores.mongo.connection import database
from feedmill.stores.sql import migrations
from feedmill.stores.sql.connection import address, connected
from feedmill_api.app import create_app
from tests.api.site import bearer, identify, ok, refusal
from tests.control.rig import Threads
from tests.stored.frozen import SERVICES, TENANT, Site, freeze, path_of, thaw

HERE = Path(__file__).parent
REVISION = ScriptDirectory(str(Path(migrations.__file__).parent)).get_current_head()
CURRENT = HERE / f"documents{format_versions.DOCUMENTS}-sql{REVISION}-plans{format_versions.PLANS}.zip"


@pytest.fixture
def site(stores, monkeypatch):
    """The API on databases that do not exist yet."""
    monkeypatch.setenv("STAGE", f"stored{uuid.uuid4().hex[:8]}")
    settings.cache_clear()
    app = create_app(identify, Threads())
    yield Site(TestClient(app, base_url="http://testserver/v1", root_path="/v1", headers=bearer([TENANT])))
    for service in (*SERVICES, "user", "oms"):
        database().client.drop_database(database(service))
    with connected(address()._replace(database=None)) as server:
        server.exec_driver_sql(f"DROP DATABASE IF EXISTS {address().database}")


def cut_to(old, new):
    """Leave out the fields and columns that later releases have added, and links, which are kept as null."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: cut_to(old[name], new[name]) for name in old.keys() & new.keys()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(cut_to, old, new))
    return None if old is None and str(new).startswith("http://testserver") else new


def test_the_present_formats_have_a_frozen_set(servers, request):
    if not CURRENT.exists():
        site = request.getfixturevalue("site")
        migrate()
        freeze(site, CURRENT)
        pytest.fail(f"{CURRENT.name} was missing and has been written. Commit it, and keep the older ones")


@pytest.mark.parametrize("frozen", sorted(HERE.glob("*.zip")), ids=lambda path: path.stem)
def test_what_a_release_stored_is_read_traced_exported_approved_and_undone(frozen, site, tmp_path):
    expected = thaw(frozen, tmp_path)
    migrate()
    for path, answer in expected["answers"].items():
        found = site.get(path)
        if path == "/batches":  # A later release may have more feeds.
            ids = {batch["batchId"] for batch in answer["items"]}
            found["items"] = [batch for batch in found["items"] if batch["batchId"] in ids]
            found["total"] = len(found["items"])
        if path == "/runs":
            for old, new in zip(answer["items"], found["items"], strict=True):
                if new["filesRemoved"]:  # The first release still linked to the files of an erased person.
                    old["result"]["outputFiles"] = [None]
        assert cut_to(answer, found) == answer, path
    runs = site.get("/runs")["items"]
    assert cut_to(expected["exports"], site.exports()) == expected["exports"]
    if published := expected.get("published"):  # The first release had no channels, chains or keys.
        assert site.api.get(published["feedUrl"]).text == published["feed"]
        ok(site.api.get("/batches", headers={"Authorization": f"Bearer {published['key']}"}))
        chained = site.follow_chains()
        assert (chained["status"], chained["result"]["feedUrl"]) == ("COMPLETED", published["feedUrl"])
        assert chained["runRequestId"] not in {run["runRequestId"] for run in runs}
    [errors] = [link for run in runs if (link := run["result"].get("errorFileUrl"))]
    assert "HAT" in site.api.get(errors).text

    [held] = [run for run in runs if run["status"] == "AWAITING_APPROVAL"]
    assert site.act(f"{path_of(held)}/approve")["result"]["created"] == 1
    for run in (run for run in runs if run["batchId"] in ("pim-catalog-import", "inventory-import")):
        undone = site.act(f"{path_of(run)}/undo")
        assert (undone["status"], undone["result"]["conflicts"]) == ("COMPLETED", 0)
    left = [row for sheets in site.exports().values() for rows in sheets.values() for row in rows]
    assert all("~undone" in row.get("transactionId", "") for row in left)


def test_a_newer_format_is_refused_by_name(site, tmp_path):
    answers = thaw(CURRENT, tmp_path)["answers"]
    for run in answers["/runs"]["items"]:
        if run["batchId"] in ("inventory-import", "gdpr-delete"):
            key = f"results/{TENANT}/{run['runRequestId']}/plan.json"
            files().write(key, json.dumps({"format": format_versions.PLANS + 1}).encode())
            assert refusal(site.api.get(f"{path_of(run)}/changes")) == (409, "STORED_FORMAT_TOO_NEW")

    with connected() as connection:
        connection.exec_driver_sql("UPDATE feedmill_version SET version_num = '999'")
        connection.commit()
    with pytest.raises(
        format_versions.NewerFormat, match=f"MySQL database .* has format 999, .* up to {REVISION}"
    ):
        migrations.migrate()

    for service in reversed(SERVICES):
        database(service)["feedmill_version"].update_one({}, {"$set": {"format": 999}})
        with pytest.raises(format_versions.NewerFormat, match=f"{database(service).name} has format 999"):
            migrate()
