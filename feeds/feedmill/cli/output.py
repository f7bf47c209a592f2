"""What the commands print. Control characters in text from files and servers are escaped."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import typer

from feedmill import server_is_installed
from feedmill.model.errors import FeedmillError, UsageError

# The client's own wheel names its command differently, so as to share no file with the full package.
PROGRAM = "feedmill" if server_is_installed() else "feedmill-client"
# Control characters, and those that reorder the text around them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(plain, value))
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | bool) else value
    return "" if value is None else _UNSAFE.sub(lambda found: repr(found[0])[1:-1], str(text))


def say(*lines: str, err: bool = False) -> None:
    for line in lines:
        typer.echo(plain(line), err=err)


def table(rows: Sequence[Sequence[object]], indent: str = "") -> None:
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    say(*(indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def show(item: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(item)
    else:
        table([(name, value) for name, value in item.items() if value not in (None, "", [], {})])


def show_list(items: Sequence[Mapping[str, Any]], columns: Sequence[str], as_json: bool) -> None:
    if as_json:
        print_json(items)
    else:
        table([columns, *([item.get(column) for column in columns] for item in items)])


def run(app: typer.Typer, name: str) -> None:
    """Run a command, and end an expected error with its message and exit code 1, or 2 for wrong usage."""
    # A traceback that shows local variables would show passwords.
    app.pretty_exceptions_enable = False
    try:
        app(prog_name=name)
    except (FeedmillError, OSError) as error:
        say(*f"Error: {error}".split("\n"), err=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except ModuleNotFoundError as error:
        if server_is_installed() or not str(error.name).startswith("feedmill"):
            raise
        sys.exit("Error: This command needs the full feedmill package, and only the client is installed")


def _at_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def confirm(question: str) -> None:
    """Ask a person at a terminal, and end the command unless they agree. A script is not asked."""
    if _at_terminal():
        typer.confirm(plain(question), abort=True, err=True)
