"""`feedmill channels`."""

import typer

from feedmill.cli import output
from feedmill.cli.connection import connect
from feedmill.cli.options import Batch, Instance, Job, Json
from feedmill.client import job_route

app = typer.Typer(name="channels", help="Published feeds and their addresses.", no_args_is_help=True)


@app.command("list")
def list_channels(instance: Instance = None, as_json: Json = False) -> None:
    """List the channel jobs, each with the address of its published file."""
    jobs = connect(instance).items("/channels")
    lines = [job | job["jobParams"] | (job["published"] or {}) for job in jobs]
    columns = ("batchId", "jobId", "channel", "items", "asOf", "runRequestId", "feedUrl")
    output.show_list(jobs if as_json else lines, columns, as_json)


@app.command()
def replace_url(batch: Batch, job: Job, instance: Instance = None, as_json: Json = False) -> None:
    """Give a job's published file a new address. The old one stops answering at once."""
    output.show(connect(instance).post(job_route(batch, job, "replace-feed-url")), as_json)
