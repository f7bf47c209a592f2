"""Options and arguments that several commands share."""

import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

Instance = Annotated[
    str | None,
    typer.Option(
        envvar="FEEDMILL_INSTANCE", help="The tenant. By default the token's own, or `default` without one."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]
Catalog = Annotated[str | None, typer.Option(help="The catalog within the tenant. By default `master`.")]
Parameters = Annotated[
    list[str] | None,
    typer.Option("--parameter", "-p", metavar="KEY=VALUE", help="A parameter of the feed. May be repeated."),
]
Fields = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="FIELD=VALUE", help="Any other field of the API. May be repeated."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would change, and stop.")]
Wait = Annotated[bool, typer.Option(help="Follow the run to its end.")]
Limit = Annotated[int, typer.Option(min=1, help="The most to print.")]
Batch = Annotated[str, typer.Argument(metavar="BATCH")]
Job = Annotated[str, typer.Argument(metavar="JOB")]


def in_a_folder(path: Path | None) -> Path | None:
    # Checked first, not after a long run.
    if path and not path.parent.is_dir():
        raise typer.BadParameter(f"the folder '{path.parent}' does not exist")
    return path


ErrorFile = Annotated[
    Path | None,
    typer.Option("--errors", dir_okay=False, callback=in_a_folder, help="Save the rejected rows here."),
]


def pairs(given: Sequence[str] | None, **named: object) -> dict[str, Any]:
    """KEY=VALUE options, and those of `named` that are set.

    Only true, false, lists and objects are read as JSON. The server reads numbers, so `0017` stays as typed.
    """
    found: dict[str, Any] = {}
    for pair in given or ():
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise typer.BadParameter(f"{pair!r} is not KEY=VALUE")
        try:
            found[key] = json.loads(value) if value in ("true", "false") or value[:1] in ("[", "{") else value
        except ValueError as error:
            raise typer.BadParameter(f"the value of {key} is not valid JSON: {error}") from error
    return found | {key: value for key, value in named.items() if value is not None}


def keep_apart(file: Path | None, errors: Path | None) -> None:
    if file and errors and errors.is_file() and errors.samefile(file):
        raise typer.BadParameter("it would replace the file that is imported", param_hint="--errors")


def one_of(value: str, known: Collection[str], name: str) -> str:
    if value not in known:
        raise typer.BadParameter(f"{value!r} is not one of {', '.join(known)}", param_hint=name)
    return value


def tenant_id(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,99}", value, re.ASCII):
        raise typer.BadParameter(
            f"{value!r} is not up to 100 letters, digits, '.', '-' and '_'", param_hint="--instance"
        )
    return value
