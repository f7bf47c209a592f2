"""`feedmill import`."""

from pathlib import Path
from typing import Annotated

import typer

from feedmill.cli.connection import connect
from feedmill.cli.options import Catalog, DryRun, ErrorFile, Instance, Json, Parameters, keep_apart, pairs
from feedmill.cli.run_progress import finish

app = typer.Typer()


@app.command("import")
def import_file(
    feed: Annotated[str, typer.Argument(help="catalog, categories, prices, inventory or objects.")],
    file: Annotated[
        Path,
        typer.Argument(
            exists=True, dir_okay=False, help="CSV, a workbook, XML, JSON or Parquet; also packed."
        ),
    ],
    instance: Instance = None,
    catalog: Catalog = None,
    profile: Annotated[str | None, typer.Option(help="How the file's columns map to ours.")] = None,
    dry_run: DryRun = False,
    errors: ErrorFile = None,
    parameter: Parameters = None,
    as_json: Json = False,
) -> None:
    """Check a file and import it.

    Exits with 0 if all rows are in, 1 if it failed, 3 if rows were rejected, 4 if it waits for approval.
    """
    keep_apart(file, errors)
    parameters, client = pairs(parameter), connect(instance)
    run = client.import_file(
        feed, file, dry_run=dry_run, catalog=catalog, profile=profile, parameters=parameters, wait=False
    )
    finish(client, run, as_json, errors)
