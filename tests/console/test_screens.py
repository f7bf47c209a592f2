"""Jobs, schedules and GDPR, and how every screen holds up."""

import pytest
from playwright.sync_api import expect

from feedmill.stores.mongo import database
from feedmill_airflow.roles import PERSONAS
from tests.api.site import CATALOG

SCREENS = ("overview", "import", "export", "runs", "trace", "jobs", "schedules", "privacy")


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
    console.press("Save")
    expect(console.page.locator("dialog")).to_have_count(0)
    saved = merchant.api.get(CATALOG).json()["jobParams"]
    assert (saved["errorThreshold"], saved["syncScope"]) == (0, "all")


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


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 380)])
def test_no_screen_has_a_serious_barrier_or_is_too_wide(console, visit, merchant, tenant, scheme, width):
    run = merchant.send("productId,name,status\nP1,One,\nP2,Two,?\n", errorThreshold=50)
    console.page.emulate_media(color_scheme=scheme)
    console.page.set_viewport_size({"width": width, "height": 800})
    visit("overview")
    for place in (f"runs/{run['runRequestId']}", *SCREENS):
        console.open(f"{tenant}/{place}")
        console.loaded()
        assert console.page.get_by_role("alert").all_inner_texts() == []
        assert console.barriers() == [], place
        assert console.page.evaluate("document.documentElement.scrollWidth") <= width, place
