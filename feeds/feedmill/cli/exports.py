"""`feedmill export` and `feedmill template`."""

from pathlib import Path
from typing import Annotated

import typer

from feedmill.cli.connection import connect
from feedmill.cli.options import Catalog, Instance, Json, Parameters, in_a_folder, one_of, pairs
from feedmill.cli.output import say
from feedmill.cli.run_progress import exit_code, follow, report
from feedmill.client import Client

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
    if code := exit_code(run):
        raise typer.Exit(code)
    client.download(run.result["downloadUrl"], output)
    say(f"Saved {output}", err=as_json)


@app.command()
def export(
    feed: Annotated[str, typer.Argument(help="catalog or inventory.")],
    output: Output,
    instance: Instance = None,
    catalog: Catalog = None,
    since: Annotated[str | None, typer.Option(help="Only what changed from this ISO day or time on.")] = None,
    parameter: Parameters = None,
    as_json: Json = False,
) -> None:
    """Export to a workbook or a zip of CSV files. Either imports back as it is."""
    save_export(connect(instance), feed, output, pairs(parameter, catalogId=catalog, since=since), as_json)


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
