"""An operations user sets up a source, a job that fetches from it, and an alert."""

import asyncssh
from playwright.sync_api import expect

from feedmill_airflow.roles import PERSONAS
from tests.api.site import CATALOG
from tests.remote_servers import LOOPBACK, SFTP_PASSWORD, sftp, web  # noqa: F401


def add_sftp_source(console, server, name="acme"):
    """On the Sources screen."""
    console.press("New source")
    console.enter({"Name": name, "Host": LOOPBACK, "Port": str(server.port), "Folder": "/drop"})
    console.enter({"Username": "shop", "Password": SFTP_PASSWORD})
    console.press("Get host key")
    console.sees(asyncssh.import_public_key(server.extra["host_key"]).get_fingerprint())
    console.press("Pin this key")
    console.press("Create source")
    expect(console.rows("Sources").filter(has_text=name)).to_be_visible()


def test_a_job_fetches_from_a_source_that_its_tenant_added(console, visit, merchant, stack, sftp):  # noqa: F811
    (sftp.folder / "monday.csv").write_text("productId,name\nP1,Hat\n")
    visit("sources", PERSONAS["operations"])
    add_sftp_source(console, sftp)
    console.press("Edit")
    expect(console.field("Password")).to_have_value("")
    assert console.barriers() == []
    console.enter({"Username": "other"})
    console.press("Save")
    console.sees("Enter this again")
    console.enter({"Username": "shop", "Folder": "/"})
    console.press("Save")
    expect(console.page.locator("dialog")).to_have_count(0)

    def press_on_job(name):
        console.follow("Jobs")
        console.rows("Jobs of Catalog import").get_by_role("button", name=name, exact=True).click()

    press_on_job("Edit")
    console.enter({"Fetch from": "acme", "Files": "drop/*.xml", "Unchanged for, in seconds": "0"})
    console.press("Test")
    console.sees("nothing matches")
    console.enter({"Files": "drop/*.csv"})
    console.press("Test")
    expect(console.rows("Matching files")).to_contain_text("drop/monday.csv")
    assert console.barriers() == []
    console.press("Save")
    saved = {"connection": "acme", "pattern": "drop/*.csv", "pick": "oldest", "settleSeconds": 0}
    expect(console.page.locator("dialog")).to_have_count(0)
    assert merchant.api.get(CATALOG).json()["jobParams"]["fetchFrom"] == saved

    for title, text in (("monday.csv", "created 1 record"), ("Catalog import", "has been taken before")):
        press_on_job("Run")
        console.press("Run")
        console.sees(text)
        expect(console.page.locator("h1")).to_have_text(title)
    console.sees("No new file")

    console.follow("Schedules")
    console.press("New schedule")
    console.field("Job").select_option(label="Catalog export")
    console.enter({"Name": "Out", "When": "cron(0 0 1 1 ? *)", "Deliver to": "acme", "Path": "drop/"})
    console.press("Test")
    console.sees("The folder holds 1 file")
    console.press("Create schedule")
    expect(console.rows("Schedules")).to_contain_text("Out")
    [schedule] = merchant.api.get("/schedules").json()["items"]
    assert schedule["parameters"] == {"deliverTo": {"connection": "acme", "path": "drop/"}}
    merchant.api.delete(f"/batches/{schedule['batchId']}/jobs/{schedule['jobId']}/schedules/out")

    console.follow("Sources")
    console.press("Delete")
    console.press("Delete")
    console.sees("No sources yet")
    kept = [path for path in stack.home.path.rglob("*") if path.suffix in (".log", ".db", ".db-wal")]
    assert kept and not [path for path in kept if SFTP_PASSWORD.encode() in path.read_bytes()]


def test_an_alert_is_made_tested_and_changed(console, visit, merchant, stack, tenant):
    with web(lambda asked: (200, b"")) as server:
        extra = f'{{"instances": ["{tenant}"], "secret": "whsec_c2VjcmV0"}}'
        hook = {"connection_id": tenant, "conn_type": "http", "host": server.url, "extra": extra}
        stack.login().post("/api/v2/connections", json=hook).raise_for_status()
        visit("alerts", PERSONAS["operations"])
        console.press("New alert")
        expect(console.front.locator("datalist option", has_text="webhook")).to_have_attribute(
            "value", tenant
        )
        console.enter({"Name": "Ops", "Send through": tenant})
        assert console.barriers() == []
        console.press("Create alert")
        console.press("Send a test")
        console.sees("Answered 200")
        assert b"webhook.test" in server.requests[0].body
        console.press("Send again")
        console.sees("2 attempts")
    console.press("Close")
    console.press("Edit")
    console.field("A schedule is late").uncheck()
    console.press("Save")
    expect(console.page.locator("dialog")).to_have_count(0)
    assert merchant.api.get("/webhooks/ops").json()["events"] == ["failed", "held"]
