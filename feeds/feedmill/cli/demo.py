"""`feedmill demo`: the sample shop, through /v1 and Airflow."""

import shlex
import shutil
import tempfile
from pathlib import Path

import typer

import feedmill
from feedmill.cli.exports import save_export
from feedmill.cli.output import say
from feedmill.cli.run_progress import exit_code, follow, report
from feedmill.cli.stack import print_addresses
from feedmill.client import Client, route
from feedmill.client.local_stack import local_token

app = typer.Typer()

TENANT = "demo"
# A folder of CSV files for each of these feeds, in the order of import.
SAMPLES = Path(feedmill.__file__).with_name("samples")
FEEDS = ("catalog", "prices", "inventory")
LINK = '"https://shop.example/products/" & ENCODEURL([productId])'
JOB_ID = "google-shopping"
GOOGLE_JOB = {
    "jobId": JOB_ID,
    "name": "Google Shopping",
    "jobParams": {"channel": "google", "currency": "USD", "fields": {"link": LINK}},
}


@app.command()
def demo() -> None:
    """Start the stack, import and export a sample shop, and publish its Google feed.

    The shop is the tenant `demo`. The stack stays up.
    """
    from feedmill.local import stack, state
    from feedmill.local.home import Home

    say("Starting the stack", err=True)
    stack.up(Home())
    # Never the server that FEEDMILL_URL names.
    client = Client(TENANT, state.started_with(Home())["CALLBACK_BASE_URL"], local_token(TENANT))
    for name in FEEDS:
        say("", f"Importing the sample {name} from {SAMPLES / name}")
        with tempfile.TemporaryDirectory() as folder:
            file = shutil.make_archive(f"{folder}/{name}", "zip", SAMPLES / name)
            run = follow(client, client.import_file(name, file, wait=False))
        report(client, run, as_json=False)
        if code := exit_code(run):
            raise typer.Exit(code)
    say("", "Exporting the catalog")
    save_export(client, "catalog", Home().path / "demo-catalog.xlsx", {})
    say("", "Publishing a Google feed")
    address = publish_google_feed(client)
    say("")
    print_addresses()
    prices = shlex.quote(str(SAMPLES / "spring-prices.csv"))
    say("", f"Next: feedmill import prices {prices} --instance {TENANT} --dry-run")
    say("To stop the stack: feedmill down", "", f"Google feed: {address}")


def publish_google_feed(client: Client) -> str:
    batch = client.feed("channel", "export")["batchId"]
    jobs = route("batches", batch, "jobs")
    if all(job["jobId"] != JOB_ID for job in client.items(jobs)):
        client.post(jobs, GOOGLE_JOB)
    # The demo may be run again over a shop that has been played with.
    run = follow(client, client.run_job(batch, JOB_ID, {"approval": "never"}, wait=False))
    report(client, run, as_json=False)
    if run.status != "COMPLETED":
        raise typer.Exit(exit_code(run))
    return str(run.result["feedUrl"])
