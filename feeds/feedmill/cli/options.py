"""Options and arguments that several commands share."""

import re
from collections.abc import Collection
from typing import Annotated

import typer

Instance = Annotated[
    str | None,
    typer.Option(
        envvar="FEEDMILL_INSTANCE", help="The tenant. By default the token's own, or `default` without one."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]


def one_of(value: str, known: Collection[str], name: str) -> str:
    if value not in known:
        raise typer.BadParameter(f"{value!r} is not one of {', '.join(known)}", param_hint=name)
    return value


def tenant_id(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", value, re.ASCII):
        raise typer.BadParameter(
            f"{value!r} is not up to 64 letters, digits, '.', '-' and '_'", param_hint="--instance"
        )
    return value
