"""`feedmill jobs`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from feedmill.cli import output
from feedmill.cli.connection import connect
from feedmill.cli.options import (
    Batch,
    ErrorFile,
    Fields,
    Instance,
    Job,
    Json,
    Parameters,
    Wait,
    keep_apart,
    pairs,
)
from feedmill.cli.run_progress import finish
from feedmill.client import Client, Resource, job_route, route
from feedmill.model.errors import BadInput

app = typer.Typer(name="jobs", help="Jobs: a feed with saved parameters.", no_args_is_help=True)

File = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, help="Upload this file, and use it as `fileUrl`.")
]

# The fields of NewJob and NewSchedule, which the client's own wheel does not hold.
FIELDS = {
    "job": (
        "instanceId", "businessId", "name", "description", "metadata", "jobId", "status", "jobParams",
        "retryPolicy", "errorThreshold", "tolerationPolicy",
    ),
    "schedule": (
        "instanceId", "businessId", "name", "description", "metadata", "scheduleId", "status", "state",
        "repeatInterval", "timezone", "parameters", "startDate", "endDate",
    ),
}  # fmt: skip


def with_file(client: Client, parameter: list[str] | None, file: Path | None) -> Resource:
    return pairs(parameter) | ({"fileUrl": client.upload(file)["fileUrl"]} if file else {})


def known_fields(given: list[str] | None, kind: Literal["job", "schedule"]) -> Resource:
    """The values of `--set`. They are checked here, since the server passes over an unknown field."""
    fields, names = pairs(given), FIELDS[kind]
    if unknown := sorted(fields.keys() - set(names)):
        raise BadInput(f"{', '.join(unknown)}: No such field, so nothing was saved. Use {', '.join(names)}")
    return fields


def changes(fields: Resource, within: str, parameters: Resource) -> Resource:
    """The body of a PATCH. The server merges it into what is stored, and a null removes a value."""

    def nulled(values: Resource) -> Resource:
        return {name: None if value == "" else value for name, value in values.items()}

    return nulled(fields) | ({within: nulled(parameters)} if parameters else {})


@app.command("list")
def list_jobs(
    batch: Annotated[str | None, typer.Argument(help="Only this batch's.")] = None,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """List the jobs."""
    client = connect(instance)
    batches = [batch] if batch else [found["batchId"] for found in client.items("/batches")]
    jobs = [job for each in batches for job in client.items(route("batches", each, "jobs"))]
    lines = jobs if as_json else [job | (job["chain"] or {}) for job in jobs]
    output.show_list(lines, ("batchId", "jobId", "name", "status", "after"), as_json)


@app.command()
def show(batch: Batch, job: Job, instance: Instance = None, as_json: Json = False) -> None:
    """Show a job."""
    output.show(connect(instance).get(job_route(batch, job)), as_json)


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
    fields, client = known_fields(field, "job"), connect(instance)
    body = {"jobId": job, "name": job, "jobParams": with_file(client, parameter, file)} | fields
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
    """Change parameters and fields, as with --set errorThreshold=0. A blank value removes one."""
    fields, client = known_fields(field, "job"), connect(instance)
    body = changes(fields, "jobParams", with_file(client, parameter, file))
    output.show(client.call("PATCH", job_route(batch, job), body), as_json)


@app.command()
def delete(batch: Batch, job: Job, instance: Instance = None) -> None:
    """Delete a job and its schedules."""
    connect(instance).call("DELETE", job_route(batch, job))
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
    keep_apart(file, errors)
    client = connect(instance)
    run = client.run_job(batch, job, pairs(parameter), file=file, wait=False)
    finish(client, run, as_json, errors, wait)
