"""`feedmill jobs`."""

from pathlib import Path
from typing import Annotated

import typer

from feedmill.cli import output
from feedmill.cli.client import Client, Resource, job_route, route
from feedmill.cli.following import finish
from feedmill.cli.options import Batch, ErrorFile, Fields, Instance, Job, Json, Parameters, Wait, pairs

app = typer.Typer(name="jobs", help="Jobs: a feed with saved parameters.", no_args_is_help=True)

File = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, help="Upload this file, and use it as `fileUrl`.")
]


def with_file(client: Client, parameter: list[str] | None, file: Path | None) -> Resource:
    return pairs(parameter) | pairs(None, fileUrl=file and client.upload(file))


@app.command("list")
def list_jobs(
    batch: Annotated[str | None, typer.Argument(help="Only this batch's.")] = None,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """List the jobs."""
    client = Client(instance)
    batches = [batch] if batch else [found["batchId"] for found in client.items("/batches")]
    jobs = [job for each in batches for job in client.items(route("batches", each, "jobs"))]
    output.show_list(jobs, ("batchId", "jobId", "name", "status"), as_json)


@app.command()
def show(batch: Batch, job: Job, instance: Instance = None, as_json: Json = False) -> None:
    """Show a job."""
    output.show(Client(instance).get(job_route(batch, job)), as_json)


@app.command()
def create(
    batch: Batch,
    job: Job,
    parameter: Parameters = None,
    file: File = None,
    field: Fields = None,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Add a job to a batch. In a feed's ready batch it runs that feed, unless -p jobType names another."""
    client = Client(instance)
    job_types = {feed["batchId"]: feed["jobType"] for feed in client.items("/feeds")}
    parameters = pairs(None, jobType=job_types.get(batch)) | with_file(client, parameter, file)
    body = {"jobId": job, "name": job, "jobParams": parameters} | pairs(field)
    output.show(client.post(route("batches", batch, "jobs"), body), as_json)


@app.command()
def update(
    batch: Batch,
    job: Job,
    parameter: Parameters = None,
    file: File = None,
    field: Fields = None,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Change the given parameters and fields, as with --set errorThreshold=0 or --set status=INACTIVE."""
    client, body = Client(instance), pairs(field)
    if parameters := with_file(client, parameter, file):
        body["jobParams"] = client.get(job_route(batch, job))["jobParams"] | parameters
    output.show(client.call("PATCH", job_route(batch, job), body), as_json)


@app.command()
def delete(batch: Batch, job: Job, instance: Instance = None) -> None:
    """Delete a job and its schedules."""
    Client(instance).call("DELETE", job_route(batch, job))
    output.say(f"Deleted the job {job}")


@app.command()
def run(
    batch: Batch,
    job: Job,
    parameter: Parameters = None,
    file: File = None,
    errors: ErrorFile = None,
    wait: Wait = True,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Run a job now. Exits as `feedmill import` does."""
    client = Client(instance)
    finish(client, client.execute(batch, job, with_file(client, parameter, file)), as_json, errors, wait)
