"""The `feedmill` command. Each module of this package that has an `app` adds its commands.

All of them are imported for `--help`, so they import anything slow inside their commands.
"""

import pkgutil
from importlib import import_module

import typer

import feedmill.cli
from feedmill.cli.output import run


def application() -> typer.Typer:
    root = typer.Typer(
        help="Checked, previewed and undoable commerce feeds.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
    )
    for module in pkgutil.iter_modules(feedmill.cli.__path__, "feedmill.cli."):
        # An app with a name is a group, like `feedmill runs`.
        if commands := getattr(import_module(module.name), "app", None):
            root.add_typer(commands)
    return root


def main() -> None:
    run(application(), "feedmill")
