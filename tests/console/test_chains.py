"""A nightly chain, set up in the console of an empty tenant, and run by the real scheduler."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import httpx
import psutil
from playwright.sync_api import expect

from feedmill_airflow.roles import PERSONAS
from tests.api.site import ok
from tests.console.test_sources import add_sftp_source
from tests.drills.workloads import zipped
from tests.remote_servers import sftp, until  # noqa: F401

FILES = {
    "catalog.zip": zipped(
        products=["productId,name,status,brand,description", "P1,Tee,ACTIVE,Acme,A cotton tee"],
        skus=["skuId,productId,status,gtin", "S1,P1,ACTIVE,4006381333931"],
        media=["productId,url", "P1,https://shop.example/tee.jpg"],
    ),
    "prices.csv": b"skuId,currency,amount\nS1,EUR,19.90\nS1,USD,ask\n",
    "stock.csv": b"skuId,onHand\nS1,7\n",
}
JOBS = ["catalog", "prices", "stock", "google"]


def add_job(console, name, feed, after, settings, choices=()):
    console.page.locator("section", has_text="nightly").get_by_role("button", name="New job").click()
    console.field("Feed").select_option(feed)
    console.front.get_by_text("Parameters", exact=True).click()
    console.enter({"Name": name} | settings)
    for label, value in choices:
        console.field(label).select_option(value)
    if after:
        console.field("Run after").select_option(label=f"{after} (nightly/{after})")
    console.press("Create job")
    expect(console.rows("Jobs of Nightly").filter(has_text=after and f"After nightly/{after}")).to_have_count(
        1
    )


def set_up(console):
    def fetching(pattern):
        return {"Fetch from": "acme", "Files": pattern, "Unchanged for, in seconds": "0", "Sender": "acme"}

    console.follow("Jobs")
    console.press("New batch")
    console.enter({"Name": "Nightly"})
    console.press("Create batch")
    add_job(
        console,
        "catalog",
        "CATALOG_IMPORT",
        None,
        fetching("catalog*") | {"A file is due every … hours": "26"},
    )
    add_job(
        console,
        "prices",
        "PRICE_IMPORT",
        "catalog",
        fetching("prices*") | {"Most bad rows, in percent": "50"},
    )
    add_job(
        console, "stock", "INVENTORY_MULTI_SHEET_IMPORT", "prices", fetching("stock*") | {"Location": "W1"}
    )
    link = r'{"link": "\"https://shop.example/\" & [productId]"}'
    add_job(
        console,
        "google",
        "CHANNEL_EXPORT",
        "stock",
        {"Currency": "EUR", "Fields": link},
        [("Channel", "google")],
    )

    console.follow("Schedules")
    console.press("New schedule")
    console.field("Job").select_option("batches/nightly/jobs/catalog")
    console.enter({"Name": "Tonight"})
    console.enter({"When": f"at({datetime.now(UTC) + timedelta(seconds=8):%FT%T})"})
    console.press("Create schedule")
    expect(console.rows("Schedules")).to_contain_text("Tonight")


def test_files_reach_a_published_feed_once_although_the_scheduler_is_killed(
    console,
    visit,
    merchant,
    stack,
    sftp,  # noqa: F811
    tenant,
):
    def runs():
        return ok(merchant.api.get("/runs"))["items"][::-1]

    def completed():
        return [run["jobId"] for run in runs() if run["status"] == "COMPLETED"]

    scheduler = psutil.Process(stack.json("status")["pids"]["airflow-scheduler"])
    for name, content in FILES.items():
        (sftp.folder / name).write_bytes(content)
    visit("sources", PERSONAS["operations"])
    add_sftp_source(console, sftp)
    set_up(console)

    until(completed, 240, pause=0.2)
    try:
        for process in [scheduler, *scheduler.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        until(lambda: len(runs()) == 2, pause=0.2)
        assert completed() == ["catalog"]
    finally:
        stack.cli("up", check=True)
    until(lambda: "google" in completed(), 240, pause=0.5)

    catalog, _, _, google = done = runs()
    assert [run["startedBy"]["runRequestId"] for run in done[1:]] == [run["runRequestId"] for run in done[:3]]
    feed = httpx.get(google["result"]["feedUrl"]).text
    assert "19.90 EUR" in feed and "in_stock" in feed

    console.follow("Suppliers")
    files = console.rows("Files of acme")
    expect(files.first).to_contain_text(re.compile("catalog.zip.*On time"))
    expect(console.rows("Chain of acme")).to_contain_text([re.compile(f"^{job}.*Completed") for job in JOBS])
    expect(console.rows("Chain of acme").locator("[data-title='Runs after']")).to_have_text(
        ["It comes first", *JOBS[:3]]
    )
    expect(files.nth(1).locator("[data-title=Rejected]")).to_have_text("1")
    assert console.barriers() == []
    console.follow("prices.csv")
    console.sees("Then started")
    console.follow("A run of catalog")
    console.sees(catalog["runRequestId"])

    with stack.login() as airflow:

        def updates(uri):
            [asset] = ok(airflow.get("/api/v2/assets", params={"uri_pattern": uri}))["assets"]
            events = ok(airflow.get("/api/v2/assets/events", params={"asset_id": asset["id"]}))
            return sorted(event["extra"]["jobId"] for event in events["asset_events"])

        until(lambda: updates(f"feedmill://{tenant}/jobs/nightly/google"), pause=0.5)
        assert updates(f"feedmill://{tenant}/catalog/master") == ["catalog", "prices"]
        assert updates(f"feedmill://{tenant}/inventory") == ["stock"]
        tasks = ok(airflow.get(f"/api/v2/dags/chains_{tenant}/tasks"))["tasks"]
    names = {task["task_id"]: task["task_display_name"] for task in tasks}
    drawn = {(names[task["task_id"]], names[one]) for task in tasks for one in task["downstream_task_ids"]}
    assert drawn == set(pairwise(f"nightly/{job}" for job in JOBS))
    assert [run["jobId"] for run in runs()] == JOBS
    ok(merchant.api.delete("/batches/nightly"))
