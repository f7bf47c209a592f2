"""`feedmill schedules`."""

from typing import Annotated

import typer

from feedmill.cli import output
from feedmill.cli.connection import connect
from feedmill.cli.jobs import File, changes, known_fields, with_file
from feedmill.cli.options import Batch, Fields, Instance, Job, Json, Limit, Parameters, pairs
from feedmill.client import Resource, job_route, route

app = typer.Typer(name="schedules", help="Run jobs at set times.", no_args_is_help=True)

Schedule = Annotated[str, typer.Argument(metavar="SCHEDULE")]
Expression = Annotated[str, typer.Argument(help="Such as 'cron(0 2 * * ? *)' or 'rate(6 hours)'.")]
Timezone = Annotated[str | None, typer.Option(help="Such as Europe/Paris. By default UTC.")]
COLUMNS = (
    "batchId",
    "jobId",
    "scheduleId",
    "repeatInterval",
    "state",
    "timezone",
    "lastRunTime",
    "nextRunTime",
    "note",
)
BLOCKERS = {
    "JOB_INACTIVE": "Will not run: its job is switched off",
    "NO_FILE": "Will not run: it has no file to read",
    "DAG_PAUSED": "Will not run: paused in Airflow",
}


def _note(schedule: Resource) -> str:
    if backfill := schedule["backfill"]:
        return f"Backfill: {backfill['ended']:,} of {backfill['total']:,} runs have ended"
    return BLOCKERS.get(schedule["blockedBy"], "Overdue" if schedule["overdue"] else "")


@app.command("list")
def list_schedules(
    overdue: Annotated[bool, typer.Option("--overdue", help="Only those that should have fired.")] = False,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """List the schedules."""
    found = connect(instance).items("/schedules", overdue=overdue or None)
    output.show_list(found if as_json else [one | {"note": _note(one)} for one in found], COLUMNS, as_json)


@app.command()
def show(
    batch: Batch, job: Job, schedule: Schedule, instance: Instance = None, as_json: Json = False
) -> None:
    """Show a schedule."""
    output.show(connect(instance).get(job_route(batch, job, "schedules", schedule)), as_json)


@app.command()
def create(
    batch: Batch,
    job: Job,
    schedule: Schedule,
    expression: Expression,
    timezone: Timezone = None,
    parameter: Parameters = None,
    file: File = None,
    field: Fields = None,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Add a schedule to a job."""
    fields, client = known_fields(field, "schedule"), connect(instance)
    body = fields | pairs(None, scheduleId=schedule, repeatInterval=expression, timezone=timezone)
    body = {"parameters": with_file(client, parameter, file)} | body
    output.show(client.post(job_route(batch, job, "schedules"), body), as_json)


@app.command()
def update(
    batch: Batch,
    job: Job,
    schedule: Schedule,
    expression: Annotated[str | None, typer.Argument(help="A new cron or rate expression.")] = None,
    timezone: Timezone = None,
    parameter: Parameters = None,
    file: File = None,
    field: Fields = None,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Change the given parameters and fields. A blank value removes one."""
    fields = known_fields(field, "schedule") | pairs(None, repeatInterval=expression, timezone=timezone)
    client = connect(instance)
    body = changes(fields, "parameters", with_file(client, parameter, file))
    output.show(client.call("PATCH", job_route(batch, job, "schedules", schedule), body), as_json)


@app.command()
def delete(batch: Batch, job: Job, schedule: Schedule, instance: Instance = None) -> None:
    """Delete a schedule."""
    connect(instance).call("DELETE", job_route(batch, job, "schedules", schedule))
    output.say(f"Deleted the schedule {schedule}")


def _add_state_command(name: str, state: str, text: str) -> None:
    @app.command(name, help=text)
    def change(
        batch: Batch, job: Job, schedule: Schedule, instance: Instance = None, as_json: Json = False
    ) -> None:
        body = {"state": state, "batchId": batch, "jobId": job}
        output.show(connect(instance).post(route("schedules", schedule, "state"), body), as_json)


_add_state_command("pause", "PAUSED", "Fire no more until resumed, and cancel a backfill.")
_add_state_command("resume", "ACTIVE", "Fire again. Missed times are not made up.")
_add_state_command("stop", "STOPPED", "End a schedule for good.")


@app.command()
def backfill(
    batch: Batch,
    job: Job,
    schedule: Schedule,
    start: Annotated[str, typer.Option("--from", help="An ISO date or time.")],
    end: Annotated[str, typer.Option("--to", help="An ISO date or time, which is included.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the times, and start nothing.")] = False,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Run the job for each of the schedule's times in a past period, read in the schedule's zone."""
    path = job_route(batch, job, "schedules", schedule, "backfills", *["preview"] * dry_run)
    output.show(connect(instance).post(path, {"from": start, "to": end}), as_json)


@app.command()
def cancel_backfill(batch: Batch, job: Job, schedule: Schedule, instance: Instance = None) -> None:
    """Drop the times of a backfill that have not started."""
    connect(instance).post(job_route(batch, job, "schedules", schedule, "backfills", "cancel"))
    output.say("Cancelled the backfill. A run that it has started goes on.")


@app.command()
def preview(
    expression: Expression,
    timezone: Timezone = None,
    count: Limit = 5,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Print the next times that an expression fires."""
    found = connect(instance).get("/schedules/preview", expression=expression, timezone=timezone, count=count)
    if as_json:
        output.print_json(found)
    else:
        output.say(*found["next"])
