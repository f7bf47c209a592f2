"""The command line, through HTTP, the real scheduler and real MongoDB."""

import gzip
import json
import re

import httpx
import pytest

from tests.docs.reader import follow, on_stack
from tests.domains.channels.specifications import checked_items

HEADER = "productId,name,status\n"
GOOD = "".join(f"P-{number},Product {number},ACTIVE\n" for number in range(20))


@pytest.fixture
def feedmill(stack, tenant):
    return lambda *arguments: stack.cli(*arguments, env={"FEEDMILL_INSTANCE": tenant})


@pytest.fixture
def send(feedmill, tmp_path):
    def send(rows, *options):
        (tmp_path / "my products.csv").write_text(HEADER + rows)
        return feedmill("import", "catalog", tmp_path / "my products.csv", *options)

    return send


def record(done, code=0):
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout)


def suggested(verb, done):
    """The arguments of a command that the output suggests."""
    return re.search(rf"feedmill (runs {verb} .*)", done.stdout)[1].split()


def test_the_demo_prints_the_login_and_the_readmes_commands_then_run_as_typed(stack, tmp_path):
    done = stack.cli("demo", check=True)
    assert " 0 rejected" in done.stdout
    assert "Warning" not in done.stdout
    assert re.search(r"categoryAssociations +\d", done.stdout)
    assert stack.url in done.stdout
    assert stack.home.secret("admin_password") in done.stdout
    address = done.stdout.splitlines()[-1].removeprefix("Google feed: ")
    published = httpx.get(address).content
    assert checked_items("google", "xml", published)["TEE-MOSS-M"]["price"] == "59.00 USD"
    one_off = ("-o", tmp_path / "feed.tsv.gz", "-p", "currency=EUR", "--column", 'link="https://a.example/"')
    exported = stack.cli("export", "google", "--instance", "demo", *one_off)
    assert (exported.returncode, "0017: price: There is no price" in exported.stdout) == (3, True)
    saved = gzip.decompress((tmp_path / "feed.tsv.gz").read_bytes())
    assert list(checked_items("google", "tsv", saved)) == ["TEE-MOSS-M"]
    assert address in stack.cli("channels", "list", "--instance", "demo", check=True).stdout
    assert httpx.get(address).content == published

    dry, applied, shown, republished = follow("README.md", on_stack(stack), tmp_path, {})
    assert "amount: 55 → 49" in dry
    assert "To undo it: feedmill runs undo" in applied
    assert "Merino tee" in shown
    assert "3 left out" in republished


def test_rejected_rows_exit_with_3_and_are_shown_and_saved(send, tmp_path):
    done = send(GOOD + "P-X,Odd,[bold]\x1b[2J\n", "--errors", tmp_path / "rejected.csv")
    assert done.returncode == 3
    assert "Rows: 21 (20 good, 1 rejected)" in done.stdout
    assert re.search(r"row 22: status: .*\[bold\]", done.stdout)
    assert "\x1b" not in done.stdout
    assert (tmp_path / "rejected.csv").read_text().splitlines()[1].startswith("P-X,Odd,")


def test_a_failed_run_exits_with_1_and_still_gives_its_error_file(send, feedmill, tmp_path):
    run = record(
        send("P-1,,ACTIVE\nP-2,Two,ACTIVE\n", "--json", "--errors", tmp_path / "rejected.csv"), code=1
    )
    assert run["status"] == "FAILED"
    assert "name: Required field is missing" in (tmp_path / "rejected.csv").read_text()
    shown = feedmill("runs", "show", run["runRequestId"], "--errors", tmp_path / "rejected.xlsx").stdout
    assert "row 2: name: Required" in shown
    assert "so name it .csv" in shown
    assert (shown.count("Send the whole file again"), "import that file" in shown) == (1, False)
    assert record(feedmill("runs", "retry", run["runRequestId"], "--json"), code=1)["attemptNumber"] == 2


def test_a_dry_run_prints_a_diff_that_can_be_approved_and_undone(send, feedmill, stack, tenant):
    first = record(send(GOOD, "--json", "-p", "chunkSize=5"))
    assert (first["result"]["created"], first["totalChunks"]) == (20, 4)

    dry = send("P-1,Renamed,ACTIVE\nP-NEW,New,DRAFT\n", "--dry-run")
    assert dry.returncode == 0
    assert re.search(r"~ products productId=P-1 \(.*row 2\)\n    name: Product 1 → Renamed\n", dry.stdout)
    assert "+ products productId=P-NEW" in dry.stdout

    show = ("runs", "show", *suggested("approve", dry)[2:])
    viewer = {"FEEDMILL_TOKEN": stack.token(tenant, ["viewBatchHistory"])}
    assert "To apply it: run it again without --dry-run" in stack.cli(*show, env=viewer).stdout

    applied = record(feedmill(*suggested("approve", dry), "--json"))
    assert f"applied in run {applied['runRequestId']}" in feedmill(*show).stdout
    assert (applied["result"]["created"], applied["result"]["updated"]) == (1, 1)
    preview = record(feedmill("runs", "undo", applied["runRequestId"], "--dry-run", "--json"))
    assert preview["dryRun"]
    undone = record(feedmill("runs", "undo", applied["runRequestId"], "--json"))
    assert (undone["result"]["deleted"], undone["result"]["updated"]) == (1, 1)
    assert record(feedmill("runs", "list", "--limit", "1", "--json"))[0]["undoOf"] == applied["runRequestId"]


def test_a_held_run_exits_with_4_and_can_be_rejected(send, feedmill):
    held = send(GOOD, "-p", "approval=always")
    assert held.returncode == 4
    assert "Held: This run is set to wait for approval" in held.stdout
    rejected = feedmill(*suggested("reject", held), "--comment", "Old list").stdout
    assert re.search(r"Was held: .*\nRejected by \S+ at \S+ \(Old list\)", rejected)
    listed = feedmill("runs", "list", "--decision", "rejected").stdout
    assert re.search(r"\.csv +STOPPED \(rejected\) +20 +0 +\S+ ", listed)
    assert feedmill("runs", "stop", *suggested("reject", held)[2:]).returncode == 1
    another = record(send(GOOD, "-p", "approval=always", "--json"), code=4)
    assert record(feedmill("runs", "stop", another["runRequestId"], "--json"))["status"] == "STOPPED"


def test_an_unknown_feed_or_a_refused_parameter_is_named(send, feedmill):
    unknown = feedmill("import", "catalogue", __file__)
    assert unknown.returncode == 2
    assert "catalog, " in unknown.stderr
    refused = send(GOOD, "-p", "mode=merge")
    assert refused.returncode == 1
    assert "mode: " in refused.stderr


def test_another_server_is_reached_by_its_address_and_a_token(stack, tenant, tmp_path):
    (tmp_path / "products.csv").write_text(HEADER + GOOD)
    env = {"FEEDMILL_HOME": str(tmp_path), "FEEDMILL_URL": stack.url, "FEEDMILL_TOKEN": stack.token(tenant)}
    done = stack.cli("import", "catalog", tmp_path / "products.csv", "--catalog", "outlet", "--json", env=env)
    assert (record(done)["instanceId"], record(done)["jobConfig"]["catalogId"]) == (tenant, "outlet")


def test_a_job_is_made_changed_run_and_deleted(feedmill, tmp_path):
    (tmp_path / "products.csv").write_text(HEADER + GOOD)
    assert "pim-catalog-import" in feedmill("jobs", "list").stdout
    job = ("pim-catalog-import", "nightly")
    record(feedmill("jobs", "create", *job, "--file", tmp_path / "products.csv", "--json"))
    changed = record(
        feedmill("jobs", "update", *job, "-p", "mode=create", "--set", "errorThreshold=0", "--json")
    )
    assert (changed["errorThreshold"], changed["jobParams"]["mode"]) == (0, "create")
    assert record(feedmill("jobs", "run", *job, "--json"))["result"]["created"] == 20
    assert "errorThreshold" in feedmill("jobs", "update", *job, "--set", "errorTreshold=5").stderr
    changed = feedmill("jobs", "update", *job, "-p", "mode=", "--json")
    assert record(changed)["jobParams"].keys() == {"jobType", "instanceId", "fileUrl"}

    assert feedmill("jobs", "delete", *job).returncode == 0
    assert "nightly" not in feedmill("jobs", "list").stdout


def test_a_schedule_is_made_changed_paused_and_deleted(feedmill):
    job = ("pim-catalog-export", "pim-catalog-export")
    record(feedmill("schedules", "create", *job, "yearly", "cron(0 2 29 2 ? *)", "--json"))
    assert record(feedmill("schedules", "pause", *job, "yearly", "--json"))["state"] == "PAUSED"
    assert re.search(r"export +yearly +cron\(0 2 29 2 \? \*\) +PAUSED", feedmill("schedules", "list").stdout)
    assert "-02-29T02:00:00" in feedmill("schedules", "preview", "cron(0 2 29 2 ? *)").stdout
    period = ("--from", "2024-01-01", "--to", "2024-12-31")
    assert "2024-02-29T02" in feedmill("schedules", "backfill", *job, "yearly", *period, "--dry-run").stdout
    assert "no unfinished backfill" in feedmill("schedules", "cancel-backfill", *job, "yearly").stderr

    changed = record(feedmill("schedules", "update", *job, "yearly", "-p", "format=csv", "--json"))
    assert changed["parameters"] == {"format": "csv"}
    assert feedmill("schedules", "delete", *job, "yearly").returncode == 0
    assert record(feedmill("schedules", "list", "--json")) == []
