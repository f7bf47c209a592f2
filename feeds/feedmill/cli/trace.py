"""`feedmill trace`."""

from typing import Annotated

import typer

from feedmill.cli.client import Client
from feedmill.cli.options import Catalog, Instance, Json, Limit, one_of
from feedmill.cli.output import print_json, say
from feedmill.cli.run_progress import print_changes

app = typer.Typer()


@app.command()
def trace(
    entity: Annotated[str, typer.Argument(help="Such as products, prices or inventoryPositions.")],
    key: Annotated[list[str], typer.Argument(help="The key's parts, in order or as COLUMN=VALUE.")],
    instance: Instance = None,
    catalog: Catalog = None,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """List the runs that changed one record, newest first."""
    client = Client(instance)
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
        about = [
            change["endTime"],
            f"run {change['runRequestId']} by {change['triggeredBy']}",
            change["fileName"],
        ]
        say("  ".join(filter(None, about)))
        print_changes({"items": [change], "total": 1})
