"""`feedmill runs`."""

import sys
from typing import Annotated

import typer

from feedmill.cli.client import Client, Resource, run_route
from feedmill.cli.corrections import correct
from feedmill.cli.options import ErrorFile, Instance, Json, Limit, Wait
from feedmill.cli.output import say, show_list
from feedmill.cli.run_progress import describe_holds, finish, report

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
        run["backfilled"] and f"for {run['logicalDate']}",
    ]
    said = ", ".join(str(note) for note in notes if note)
    return run | {
        "file": str(run["jobConfig"].get("fileUrl") or "").rpartition("/")[2],
        "status": f"{run['status']} ({said})" if said else run["status"],
        "rows": result.get("totalRecords"),
        "rejected": result.get("failedRecords"),
        "by": run["triggeredBy"],
    }


def _act(client: Client, run_id: str, action: str, body: Resource | None = None) -> Resource:
    """The run that results: the same one, or a new one of the same job."""
    return dict(client.post(run_route(client.run(run_id), action), body))


def _at_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


@app.command("list")
def list_runs(
    status: Annotated[str | None, typer.Option(help="Such as FAILED or AWAITING_APPROVAL.")] = None,
    decision: Annotated[str | None, typer.Option(help="APPROVED, REJECTED, EXPIRED or SUPERSEDED.")] = None,
    dry_run: Annotated[
        bool | None, typer.Option("--dry-run/--no-dry-run", help="Only dry runs, or none.")
    ] = None,
    limit: Limit = 20,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """List the latest runs."""
    filters = {
        "status": status and status.upper(),
        "decision": decision and decision.upper(),
        "dryRun": dry_run,
    }
    runs = Client(instance).items("/runs", limit, **filters)
    show_list(runs if as_json else list(map(_line, runs)), COLUMNS, as_json)


@app.command()
def show(run_id: RunId, errors: ErrorFile = None, instance: Instance = None, as_json: Json = False) -> None:
    """Show a run's counts and errors, and the changes of one that is a dry run or held."""
    client = Client(instance)
    report(client, client.run(run_id), as_json, errors)


@app.command()
def stop(run_id: RunId, instance: Instance = None, as_json: Json = False) -> None:
    """Stop a run. What it has applied stays."""
    client = Client(instance)
    finish(client, _act(client, run_id, "stop"), as_json, wait=False)


@app.command()
def reject(run_id: RunId, comment: Comment = None, instance: Instance = None, as_json: Json = False) -> None:
    """Drop the plan of a held run or a dry run."""
    client = Client(instance)
    finish(client, _act(client, run_id, "reject", {"comment": comment}), as_json, wait=False)


@app.command()
def retry(run_id: RunId, wait: Wait = True, instance: Instance = None, as_json: Json = False) -> None:
    """Apply what a failed or stopped run left undone. One that wrote nothing starts again."""
    client = Client(instance)
    finish(client, _act(client, run_id, "retry"), as_json, wait=wait)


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
    client = Client(instance)
    run = client.run(run_id)
    undecided = run["status"] == "AWAITING_APPROVAL" or (run["dryRun"] and not run["appliedIn"])
    if undecided and (holds := describe_holds(run, "Needs approval")):
        say(*holds, err=as_json)
        if not yes and _at_terminal():
            typer.confirm("Apply it?", abort=True, err=True)
    finish(client, _act(client, run_id, "approve", {"comment": comment}), as_json, wait=wait)


@app.command()
def undo(
    run_id: RunId,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change, and stop.")] = False,
    wait: Wait = True,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Reverse an import, as a new run."""
    client = Client(instance)
    finish(client, _act(client, run_id, "undo", {"dryRun": dry_run}), as_json, wait=wait)


app.command()(correct)
