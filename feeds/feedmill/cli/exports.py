"""`feedmill export` and `feedmill template`."""

from pathlib import Path
from typing import Annotated

import typer

from feedmill.cli.connection import connect
from feedmill.cli.options import Catalog, Instance, Json, Parameters, in_a_folder, one_of, pairs
from feedmill.cli.output import say
from feedmill.cli.run_progress import exit_code, follow, report
from feedmill.client import Client
from feedmill.client.client import export_path

app = typer.Typer()

Output = Annotated[
    Path, typer.Option("--output", "-o", dir_okay=False, callback=in_a_folder, help="Where to save it.")
]


def ending_of(path: Path, *endings: str) -> str:
    if path.suffix.lower() not in endings:
        raise typer.BadParameter(f"'{path.name}' must end in {' or '.join(endings)}", param_hint="--output")
    return path.suffix.lower()


def save_export(
    client: Client, feed: str, output: Path, parameters: dict[str, object], as_json: bool = False
) -> None:
    run = follow(client, client.start_export(feed, output, parameters))
    report(client, run, as_json)
    if run.status == "COMPLETED":
        client.download(run.result["downloadUrl"], saved := export_path(run, output))
        say(f"Saved {saved}", err=as_json)
    if code := exit_code(run):
        raise typer.Exit(code)


@app.command()
def export(
    feed: Annotated[str, typer.Argument(help="catalog, inventory, or a channel such as google.")],
    output: Output,
    instance: Instance = None,
    catalog: Catalog = None,
    since: Annotated[str | None, typer.Option(help="Only what changed from this ISO day or time on.")] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="NAME=FORMULA", help="A column of a channel's file.")
    ] = None,
    parameter: Parameters = None,
    as_json: Json = False,
) -> None:
    """Export to a workbook or a zip of CSV files, which imports back as it is, or make a channel's file."""
    parameters = pairs(parameter, catalogId=catalog, since=since)
    for name, _, formula in (each.partition("=") for each in column or ()):
        parameters["fields"] = parameters.get("fields", {}) | {name.strip(): formula}
    save_export(connect(instance), feed, output, parameters, as_json)


@app.command()
def template(
    feed: Annotated[str, typer.Argument(help="catalog, categories, prices or inventory.")],
    output: Output,
    instance: Annotated[str | None, typer.Option(hidden=True)] = None,
) -> None:
    """Save an empty workbook with notes and drop-downs. It needs no server."""
    from feedmill.domains import feeds
    from feedmill.engine.export.template import template as workbook

    ending_of(output, ".xlsx")
    described = {each.name: each.describe() for each in feeds().values() if each.direction == "import"}
    known = {name: each["entities"] for name, each in described.items() if each.get("entities")}
    output.write_bytes(workbook(known[one_of(feed, known, "FEED")]))
    say(f"Saved {output}")
