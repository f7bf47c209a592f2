"""`feedmill suppliers`."""

import typer

from feedmill.cli.connection import connect
from feedmill.cli.options import Instance, Json
from feedmill.cli.output import print_json, say, table
from feedmill.client import Resource

app = typer.Typer()

COLUMNS = ("sender", "job", "last file", "received", "status", "rows", "rejected", "protected", "next file")
FILE_FIELDS = ("name", "receivedAt", "status", "rows", "rejectedRows", "protected")


def _row(sender: str, job: Resource) -> list[object]:
    due = job["nextFileDueAt"]
    next_file = f"LATE since {due}" if job["late"] else due and f"due by {due}"
    return [sender, job["jobId"], *map((job["lastFile"] or {}).get, FILE_FIELDS), next_file]


def _step(step: Resource) -> list[object]:
    state = "switched off" if step["switchedOff"] else step["status"] or "no run yet"
    after, waits = step["after"], step["waitingFor"]
    name = f"{step['batchId']}/{step['jobId']}"
    return [name, after and f"after {after}", state, waits and f"A run waits: {waits}"]


@app.command()
def suppliers(instance: Instance = None, as_json: Json = False) -> None:
    """List each sender's last file, whether the next is late, and its chain."""
    found = connect(instance).items("/suppliers")
    if as_json:
        print_json(found)
        return
    table([COLUMNS, *(_row(supplier["sender"], job) for supplier in found for job in supplier["jobs"])])
    for supplier in found:
        if supplier["chain"]:
            say("", f"The chain of {supplier['sender']}:")
            table([_step(step) for step in supplier["chain"]], indent="  ")
