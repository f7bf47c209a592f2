"""`feedmill runs correct`."""

import re
from typing import Annotated

import typer

from feedmill.cli.connection import connect
from feedmill.cli.options import DryRun, Instance, Json, Wait
from feedmill.cli.output import show_list
from feedmill.cli.run_progress import finish
from feedmill.client import Resource, Run, run_route

FORM = "[SHEET!]ROW:COLUMN=VALUE"
CELL = re.compile(r"(?:(?P<sheet>[^=]+)!)?(?P<row>\d+):(?P<column>[^=]+)=(?P<value>.*)", re.DOTALL)
COLUMNS = ("sheet", "row", "column", "value", "alike", "message")


def _cell(text: str) -> Resource:
    if not (match := CELL.fullmatch(text)):
        raise typer.BadParameter(f"{text!r} is not {FORM}, such as 7:amount=12.50")
    return match.groupdict() | {"row": int(match["row"])}


def _all_like(cell: Resource, bad: list[Resource]) -> Resource:
    same = [one for one in bad if all(cell[name] in (None, one[name]) for name in ("sheet", "row", "column"))]
    if len(same) != 1:
        raise typer.BadParameter(f"{cell['row']}:{cell['column']} names {len(same)} bad cells, and not one")
    return cell | {"sheet": same[0]["sheet"], "row": None, "was": same[0]["value"]}


def correct(
    run_id: Annotated[str, typer.Argument(metavar="RUN", help="A completed import with bad rows.")],
    cell: Annotated[list[str] | None, typer.Option(metavar=FORM, help="Correct one cell.")] = None,
    alike: Annotated[
        list[str] | None, typer.Option(metavar=FORM, help="Correct it, and its column's equal bad cells.")
    ] = None,
    dry_run: DryRun = False,
    wait: Wait = True,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Import a run's bad rows with some cells changed. With no change given, list the bad cells."""
    cells, examples = list(map(_cell, cell or ())), list(map(_cell, alike or ()))
    client = connect(instance)
    run = client.run(run_id)
    bad = client.items(run_route(run, "bad-cells")) if examples or not cells else []
    if not cells and not examples:
        show_list(bad, COLUMNS, as_json)
        return
    cells += [_all_like(example, bad) for example in examples]
    started = client.post(run_route(run, "corrections"), {"cells": cells, "dryRun": dry_run})
    finish(client, Run(started), as_json, wait=wait)
