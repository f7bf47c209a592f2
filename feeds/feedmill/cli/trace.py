"""`feedmill trace`, `changes` and `rollback`, which all rest on the journal."""

from typing import Annotated, Literal

import typer

from feedmill.cli.connection import connect
from feedmill.cli.options import Catalog, DryRun, Instance, Json, Limit, Wait, one_of
from feedmill.cli.output import print_json, say
from feedmill.cli.run_progress import finish, print_changes
from feedmill.client import Resource

app = typer.Typer()


@app.command()
def trace(
    entity: Annotated[str, typer.Argument(help="Such as products, prices or inventoryPositions.")],
    key: Annotated[list[str], typer.Argument(help="Any of the key's parts, in order or as COLUMN=VALUE.")],
    instance: Instance = None,
    catalog: Catalog = None,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """List what runs changed in the records that have these key parts, newest first."""
    client = connect(instance)
    keys = {each["name"]: each["key"] for feed in client.items("/feeds") for each in feed.get("entities", ())}
    columns = keys[one_of(entity, keys, "ENTITY")]
    if len(key) > len(columns):
        raise typer.BadParameter(f"the key of {entity} is {', '.join(columns)}", param_hint="KEY")
    named = [part for part in key if "=" in part and part.partition("=")[0] in columns]
    parts = dict(part.split("=", 1) for part in named)
    rest = [column for column in columns if column not in parts]
    parts |= zip(rest, (part for part in key if part not in named), strict=False)
    found = client.items("/trace", limit, entity=entity, catalogId=catalog, **parts)
    if as_json:
        print_json(found)
        return
    if not found:
        say("No run in the history has changed this record.")
    for change in found:
        say(_origin(change))
        print_changes({"items": [change], "total": 1})


def _origin(change: Resource) -> str:
    about = [
        change["writtenAt"],
        f"run {change['runRequestId']} by {change['uploadedBy'] or change['triggeredBy']}",
        change["approvedBy"] and f"approved by {change['approvedBy']}",
        change["sender"] and f"from {change['sender']}",
        change["fileName"],
    ]
    return "  ".join(filter(None, about))


@app.command()
def changes(
    after: Annotated[
        str | None,
        typer.Option(help="The cursor that an earlier call printed, or `latest`. By default the start."),
    ] = None,
    entity: Annotated[str | None, typer.Option(help="Only these, such as prices.")] = None,
    catalog: Annotated[str | None, typer.Option(help="Only this catalog's.")] = None,
    limit: Limit = 100,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """List what runs have written, oldest first, and the cursor to go on from."""
    pages = list(connect(instance).changes(after, entity=entity, catalog=catalog, limit=limit))
    items, after = [item for page in pages for item in page.items], pages[-1].cursor
    if as_json:
        print_json({"items": items, "next": after})
        return
    print_changes({"items": items, "total": len(items)})
    say(f"{'' if items else 'No changes. '}To go on from here: --after {after}")


@app.command()
def rollback(
    to: Annotated[str, typer.Argument(help="Such as 2026-08-07T10:00+02:00. Without an offset, UTC.")],
    store: Annotated[Literal["catalog", "inventory"], typer.Option(help="What to roll back.")] = "catalog",
    catalog: Catalog = None,
    dry_run: DryRun = False,
    wait: Wait = True,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Take back all that runs have written to a catalog, or the inventory, since a moment."""
    client = connect(instance)
    run = client.rollback(to, store=store, catalog=catalog, dry_run=dry_run, wait=False)
    finish(client, run, as_json, wait=wait)
