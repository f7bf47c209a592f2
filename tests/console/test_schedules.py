"""What the Schedules screen says while Airflow runs, or does not run, a schedule."""

import re

from playwright.sync_api import expect

from feedmill_airflow.roles import PERSONAS
from tests.console.browser import Console
from tests.e2e.test_schedules import JOB, until


def test_a_paris_schedule_is_resumed_and_backfilled_from_new_york(browser, stack, merchant, tenant):
    daily = {"scheduleId": "s", "repeatInterval": "cron(0 2 * * ? *)", "timezone": "Europe/Paris"}
    dag = f"/api/v2/dags/{merchant.post(f'{JOB}/schedules', **daily)['dagId']}"
    console, airflow = Console(browser, stack.url, timezone="America/New_York"), stack.login()
    console.use_token(stack.token(tenant, PERSONAS["operations"]))
    console.open(f"{tenant}/schedules")
    row = console.rows("Schedules")
    console.sees("America/New_York")

    until(lambda: airflow.patch(dag, json={"is_paused": True}).is_success)
    expect(row).to_contain_text("It was paused in Airflow")
    console.press("Resume")
    expect(row).to_contain_text("Active")
    assert airflow.get(dag).json()["is_paused"] is False

    console.press("Backfill")
    console.enter({"First day": "2025-12-28", "Last day": "2025-12-30"})
    expect(console.front.get_by_role("listitem")).to_contain_text(["Dec 28", "Dec 29", "Dec 30"])
    console.enter({"Last day": "2026-02-25"})
    console.sees("60 runs")
    assert console.barriers() == []
    console.press("Backfill")
    expect(row).to_contain_text(re.compile("Backfill: [1-9] of 60 runs"))
    console.press("Cancel backfill")
    console.press("Drop the rest")
    expect(console.button("Backfill")).to_be_visible()
    left = airflow.get(f"{dag}/dagRuns", params={"state": ["queued", "running"]}).json()
    assert left["total_entries"] == 0

    console.follow("Export")
    first = console.rows("Recent exports").filter(
        has_text=re.compile(r"for Dec 28, 2025, 2:00.AM \(Europe/Paris\)")
    )
    with console.page.expect_download() as started:
        first.get_by_role("button", name="Download").click()
    assert started.value.suggested_filename == "catalog-2025-12-28-0200.xlsx"

    merchant.api.patch(JOB, json={"status": "INACTIVE"}).raise_for_status()
    console.follow("Schedules")
    expect(row).to_contain_text("Its job is switched off")
    merchant.api.delete(f"{JOB}/schedules/s")
    console.context.close()
    assert console.faults == []
