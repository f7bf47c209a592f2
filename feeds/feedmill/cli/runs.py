"""`feedmill runs`."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from feedmill.cli.connection import connect
from feedmill.cli.corrections import correct
from feedmill.cli.options import DryRun, ErrorFile, Instance, Json, Wait
from feedmill.cli.output import confirm, say, show_list
from feedmill.cli.run_progress import finish, report
from feedmill.client import Resource
from feedmill.client.run import describe_holds

app = typer.Typer(
    name="runs", help="List, show, stop, retry, approve, correct and undo runs.", no_args_is_help=True
)

RunId = Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")]
Comment = Annotated[str | None, typer.Option(help="Why. It is kept with the decision.")]
COLUMNS = ("runRequestId", "jobId", "file", "status", "rows", "rejected", "by", "startTime", "duration")


def _line(run: Resource) -> Resource:
    """A run as `list` shows it."""
    result, decision = run.get("result") or {}, (run["approval"] or {}).get("decision")
    notes = [
        run["dryRun"] and "dry run",
        decision not in (None, "APPROVED") and str(decision).lower(),
        run.get("waitingFor") and "waits its turn",
        run["status"] == "RUNNING" and f"{run['progress']:.0f}%",
        result.get("noNewFile") and "no new file",
        run["backfilled"] and f"for {run['logicalDate']}",
    ]
    file = run["source"]["path"] if run.get("source") else run["jobConfig"].get("fileUrl")
    said = ", ".join(str(note) for note in notes if note)
    return run | {
        "file": str(file or "").rpartition("/")[2],
        "status": f"{run['status']} ({said})" if said else run["status"],
        "rows": result.get("totalRecords"),
        "rejected": result.get("failedRecords"),
        "by": f"after {cause['jobId'] or 'a sale'}" if (cause := run["startedBy"]) else run["triggeredBy"],
    }


def _moment(text: str | None) -> str | None:
    """A span such as 12h becomes the time that long ago. The server reads anything else."""
    if not (span := re.fullmatch(r"(\d{1,4}) ?([mhdw])", text or "")):
        return text
    unit = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}[span[2]]
    return (datetime.now(UTC) - timedelta(**{unit: int(span[1])})).isoformat()


@app.command("list")
def list_runs(
    status: Annotated[str | None, typer.Option(help="Such as FAILED or AWAITING_APPROVAL.")] = None,
    decision: Annotated[str | None, typer.Option(help="APPROVED, REJECTED, EXPIRED or SUPERSEDED.")] = None,
    dry_run: Annotated[
        bool | None, typer.Option("--dry-run/--no-dry-run", help="Only dry runs, or none.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(help="Only those started since: a day, a time in UTC, or 30m, 12h, 7d, 2w.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="The most to print. By default 20, or all with --since.")
    ] = None,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """List the latest runs."""
    filters = {
        "status": status and status.upper(),
        "decision": decision and decision.upper(),
        "dryRun": dry_run,
        "from": _moment(since),
    }
    runs = connect(instance).items("/runs", limit or (None if since else 20), **filters)
    show_list(runs if as_json else list(map(_line, runs)), COLUMNS, as_json)


@app.command()
def show(run_id: RunId, errors: ErrorFile = None, instance: Instance = None, as_json: Json = False) -> None:
    """Show a run's counts and errors, and the changes of one that is a dry run or held."""
    client = connect(instance)
    report(client, client.run(run_id), as_json, errors)


@app.command()
def stop(run_id: RunId, instance: Instance = None, as_json: Json = False) -> None:
    """Stop a run. What it has applied stays."""
    client = connect(instance)
    finish(client, client.stop(run_id), as_json, wait=False)


@app.command()
def reject(run_id: RunId, comment: Comment = None, instance: Instance = None, as_json: Json = False) -> None:
    """Drop the plan of a held run or a dry run."""
    client = connect(instance)
    finish(client, client.reject(run_id, comment), as_json, wait=False)


@app.command()
def retry(run_id: RunId, wait: Wait = True, instance: Instance = None, as_json: Json = False) -> None:
    """Apply what a failed or stopped run left undone. One that wrote nothing starts again."""
    client = connect(instance)
    finish(client, client.retry(run_id, wait=False), as_json, wait=wait)


@app.command()
def approve(
    run_id: RunId,
    comment: Comment = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask about the plan's holds.")] = False,
    wait: Wait = True,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Apply the plan of a held run or a dry run. Its holds are shown first, and a terminal is asked."""
    client = connect(instance)
    run = client.run(run_id)
    if run.is_undecided and (holds := describe_holds(run, "Needs approval")):
        say(*holds, err=as_json)
        if not yes:
            confirm("Apply it?")
    finish(client, client.approve(run, comment, accept_holds=True, wait=False), as_json, wait=wait)


@app.command()
def undo(
    run_id: RunId,
    dry_run: DryRun = False,
    wait: Wait = True,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Reverse an import, as a new run."""
    client = connect(instance)
    finish(client, client.undo(run_id, dry_run=dry_run, wait=False), as_json, wait=wait)


app.command()(correct)
