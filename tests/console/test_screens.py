"""Jobs, schedules and GDPR, and how every screen holds up."""

import uuid

import pytest
from playwright.sync_api import expect

from feedmill.control.runs.state.record import HISTORY
from feedmill.stores.mongo.connection import database
from feedmill_airflow.roles import PERSONAS
from tests.api.site import CATALOG

SCREENS = ("overview", "catalog", "import", "export", "runs", "trace", "jobs", "schedules", "privacy")
SCREENS += ("channels", "channels/edit", "sources", "alerts", "keys")


def test_a_batch_a_job_and_a_schedule_are_made_changed_and_deleted(console, visit, merchant):
    job = "/batches/partners/jobs/nightly-catalog"

    def press_in(table, name):
        console.rows(table).get_by_role("button", name=name, exact=True).click()

    visit("jobs")
    console.press("New batch")
    console.enter({"Name": "Partners"})
    console.press("Create batch")
    console.page.locator("section", has_text="Partners").get_by_role("button", name="New job").click()
    console.enter({"Name": "Nightly catalog"})
    console.field("Feed").select_option("PIM_CATALOG_EXPORT")
    console.press("Create job")
    expect(console.rows("Jobs of Partners").get_by_role("button", name="Run", exact=True)).to_be_visible()
    expect(console.rows("Jobs of Catalog edit").get_by_role("button", name="Run")).to_have_count(0)
    expect(console.page.locator("main h2").first).to_have_text("Partners")
    press_in("Jobs of Partners", "Edit")
    console.front.get_by_text("Parameters").click()
    console.field("Format").select_option("csv")
    console.press("Save")
    expect(console.page.locator("dialog")).to_have_count(0)
    assert merchant.api.get(job).json()["jobParams"]["format"] == "csv"

    console.follow("Schedules")
    console.press("New schedule")
    console.field("Job").select_option(label="Nightly catalog")
    console.enter({"Name": "New year", "When": "cron(0 25 1 1 ? *)"})
    expect(console.front.get_by_role("status")).to_contain_text("25")
    console.enter({"When": "cron(30 4 1 1 ? *)", "Time zone": "Europe/Paris"})
    expect(console.front.get_by_role("listitem")).to_contain_text(["4:30"] * 5)
    assert console.barriers() == []
    console.press("Create schedule")
    press_in("Schedules", "Pause")
    console.sees("Paused")
    press_in("Schedules", "Resume")
    expect(console.rows("Schedules")).to_contain_text("3:30")

    press_in("Schedules", "Edit")
    console.press("Delete")
    console.sees("It will not fire again")
    console.press("Delete")
    console.sees("No schedules yet")


def test_editing_a_job_changes_the_values_that_its_runs_will_use(console, visit, merchant):
    merchant.api.patch(CATALOG, json={"jobParams": {"errorThreshold": 3}}).raise_for_status()
    visit("jobs")
    console.rows("Jobs of Catalog import").get_by_role("button", name="Edit").click()
    expect(console.field("Most bad rows, in percent")).to_have_value("3")
    console.front.get_by_text("Parameters").click()
    console.enter({"Most bad rows, in percent": "0", "Sync scope": "all"})
    # Someone else's change, while the dialog is open.
    merchant.api.patch(CATALOG, json={"jobParams": {"approval": "always"}}).raise_for_status()
    console.press("Save")
    expect(console.page.locator("dialog")).to_have_count(0)
    saved = merchant.api.get(CATALOG).json()["jobParams"]
    assert (saved["errorThreshold"], saved["syncScope"], saved["approval"]) == (0, "all", "always")

    console.page.locator("section", has_text="Object import").get_by_role("button", name="New job").click()
    console.enter({"Name": "Catalog import", "ID": "twin"})
    console.field("Feed").select_option(label="Object import")
    console.press("Create job")
    expect(console.page.locator("dialog")).to_have_count(0)
    assert merchant.api.get("/batches/object-import/jobs/twin").json()["tolerationPolicy"] == "STRICT"
    console.follow("Schedules")
    console.press("New schedule")
    console.field("Job").select_option(label="Catalog import (object-import / twin)")
    console.enter({"Name": "No file"})
    console.press("Create schedule")
    console.sees("This import has no file to read")


def test_overview_and_runs_agree_and_back_returns_to_the_same_page(console, visit, merchant, stack_stores):
    rows = "productId,name\n" + "".join(f"P{n},{'Mug' * (n > 2)}\n" for n in range(40))
    merchant.send(rows)
    merchant.send(rows, errorThreshold=0)
    check = merchant.send(rows, errorThreshold=0, dryRun=True)
    stored = HISTORY().find_one({"runRequestId": check["runRequestId"]}, {"_id": 0, "outbox": 0})
    HISTORY().insert_many([stored | {"runRequestId": str(uuid.uuid4())} for _ in range(20)])
    visit("overview")
    expect(console.page.locator(".figures div", has_text="Bad rows")).to_have_text("Bad rows3")
    console.page.locator(".figures").get_by_role("link", name="1").click()
    expect(console.rows("Runs").locator(".badge")).to_have_text(["Failed"])

    console.field("Kind").select_option("true")
    console.press("Next")
    expect(console.rows("Runs").locator(".badge")).to_have_text(["Check failed"])
    console.follow("catalog.csv")
    console.page.go_back()
    console.sees("21–21 of 21")


def test_with_large_text_no_button_covers_a_badge(console, visit):
    visit("jobs")
    console.loaded()
    # As a browser's minimum font size does, which leaves the layout's measures as they are.
    console.page.evaluate("document.body.style.fontSize = '22px'")
    row = console.rows("Jobs of Catalog import")
    badge = row.locator(".badge").bounding_box()
    lefts = [control.bounding_box()["x"] for control in row.locator("button, .button").all()]
    assert min(lefts) >= badge["x"] + badge["width"]


def test_a_person_is_exported_and_erased_with_a_receipt(console, visit, stack_stores, tenant):
    users = database("user").users
    users.insert_one({"instanceId": tenant, "userId": "u-1", "email": "ada@example.com", "firstName": "Ada"})
    visit("privacy", PERSONAS["compliance"])
    console.press("Export data")
    console.enter({"User ID or email": "ada@example.com"})
    console.press("Export data")
    assert b"Ada" in console.download("Download JSON")

    console.follow("GDPR")
    expect(console.rows("Exports")).to_contain_text("1 time")
    console.press("Erase a person")
    console.enter({"User ID or email": "ada@example.com"})
    console.press("Show who would be erased")
    expect(console.rows("Changes")).to_contain_text("u-1")
    assert users.count_documents({"instanceId": tenant, "firstName": "Ada"}) == 1
    console.press("Erase")
    console.sees("This cannot be undone")
    console.press("Erase")
    console.sees("Completed")
    # So it erased just the people whom the dry run had shown.
    expect(console.page.locator(".facts")).to_contain_text("Checked in")
    console.follow("GDPR")
    expect(console.rows("Receipts")).to_contain_text("Erased")
    assert users.count_documents({"instanceId": tenant, "firstName": "Ada"}) == 0


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_no_screen_has_a_serious_barrier_or_is_too_wide(console, visit, merchant, tenant, scheme, width):
    # Two causes, one of them twice, so that the screen has its filter with their long texts.
    rows = "P1,One,,\nP2,Two,?,\nP3,Three,?,\nP4,Four,,soon\n"
    run = merchant.send(f"productId,name,status,launchDate\n{rows}", errorThreshold=90)
    console.page.emulate_media(color_scheme=scheme)
    console.page.set_viewport_size({"width": width, "height": 800})
    visit("overview")
    for place in (f"runs/{run['runRequestId']}", *SCREENS):
        console.open(f"{tenant}/{place}")
        console.loaded()
        assert console.page.get_by_role("alert").all_inner_texts() == []
        assert console.barriers() == [], place
        assert console.page.evaluate("document.documentElement.scrollWidth") <= width, place
