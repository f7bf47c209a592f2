"""`feedmill gdpr`."""

from typing import Annotated, Any, NoReturn

import typer

from feedmill.cli.connection import connect
from feedmill.cli.exports import Output, ending_of
from feedmill.cli.options import Instance, Json, Limit, Parameters, pairs, tenant_id
from feedmill.cli.output import confirm, print_json, say, show_list, table
from feedmill.cli.run_progress import exit_code, follow, report
from feedmill.client import Client, Run
from feedmill.model.errors import Forbidden

app = typer.Typer(name="gdpr", help="Export and erase personal data.", no_args_is_help=True)

UserId = Annotated[str | None, typer.Option("--user-id", "--user", help="The person's userId.")]
Email = Annotated[str | None, typer.Option(help="The person's email. It also finds a guest.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be erased, and stop.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
LINKS = {".xlsx": "downloadUrl", ".json": "jsonUrl"}


def _person(user_id: str | None, email: str | None) -> dict[str, str | None]:
    if not (user_id or email):
        raise typer.BadParameter("name the person with --user-id or --email")
    return {"userId": user_id, "email": email}


def _run(client: Client, job: str, parameters: dict[str, Any], as_json: bool) -> Run:
    run = follow(client, client.run_job(job, job, parameters, wait=False))
    report(client, run, as_json)
    if not as_json:
        counts = run.result.get("erased") or run.result.get("exported") or {}
        table([(name, f"{count:,}") for name, count in counts.items() if count], "  ")
    return run


@app.command()
def export(
    output: Output,
    user_id: UserId = None,
    email: Email = None,
    instance: Instance = None,
    parameter: Parameters = None,
    as_json: Json = False,
) -> None:
    """Save all that is stored about one person, as .xlsx or .json."""
    link = LINKS[ending_of(output, *LINKS)]
    parameters = pairs(parameter, **_person(user_id, email))
    run = _run(client := connect(instance), "gdpr-export", parameters, as_json)
    if code := exit_code(run):
        raise typer.Exit(code)
    if not run["result"].get(link):
        raise Forbidden("The export is ready, but downloading it needs the privilege foundation:gdprDownload")
    client.download(run["result"][link], output)
    output.chmod(0o600)
    say(f"Saved to {output}. No later erasure reaches this copy.", err=as_json)


def _erase(instance: str | None, parameters: dict[str, Any], as_json: bool) -> NoReturn:
    run = _run(connect(instance), "gdpr-delete", parameters, as_json)
    if not as_json and run.result.get("verified") and run.result["successRecords"]:
        which = f"--run {run['runRequestId']} --instance {run['instanceId']}"
        say(f"Verified by reading the stores again. For the receipts: feedmill gdpr receipts {which}")
    raise typer.Exit(exit_code(run))


@app.command()
def erase(
    user_id: UserId = None,
    email: Email = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    instance: Instance = None,
    parameter: Parameters = None,
    as_json: Json = False,
) -> None:
    """Erase one person now, and close their account. It cannot be undone."""
    parameters = pairs(parameter, **_person(user_id, email), dryRun=dry_run or None)
    if not (dry_run or yes):
        confirm(f"Erase {user_id or email} for good?")
    _erase(instance, parameters, as_json)


@app.command()
def sweep(
    retention_days: Annotated[int, typer.Option(min=0, help="How long a deleted user is kept.")],
    dry_run: DryRun = False,
    yes: Yes = False,
    instance: Instance = None,
    parameter: Parameters = None,
    as_json: Json = False,
) -> None:
    """Erase the users who were deleted longer ago than the retention period. It cannot be undone."""
    if not (dry_run or yes):
        confirm(f"Erase for good all users who were deleted over {retention_days:,} days ago?")
    _erase(instance, pairs(parameter, retentionDays=retention_days, dryRun=dry_run or None), as_json)


@app.command()
def receipts(
    user_id: UserId = None,
    run: Annotated[str | None, typer.Option(help="Only those of this run.")] = None,
    limit: Limit = 50,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """List the receipts of erasures, newest first."""
    found = connect(instance).items("/gdpr/receipts", limit, userId=user_id, runRequestId=run)
    columns = ("receiptId", "userId", "basis", "status", "guestRecordsLeft", "verifiedAt", "requestedBy")
    show_list(found, columns, as_json)


@app.command("map")
def print_map(instance: Instance = None) -> None:
    """Print the map of personal data, as a start for your own."""
    print_json(connect(instance).get("/gdpr/map"))


@app.command()
def samples(instance: Annotated[str, typer.Option(help="The tenant.")] = "demo") -> None:
    """Put sample customers into this machine's stack, to try the other commands on."""
    from feedmill.local.home import Home
    from feedmill.local.sample_customers import add_sample_customers

    table([(name, f"{count:,}") for name, count in add_sample_customers(Home(), tenant_id(instance)).items()])
