"""The `feedmill` command. `--help` imports every module below, so they put slow imports inside commands."""

import typer

from feedmill.cli import (
    demo,
    exports,
    gdpr,
    imports,
    jobs,
    operating,
    profiles,
    records,
    runs,
    schedules,
    stack,
    trace,
)
from feedmill.cli.output import run


def application() -> typer.Typer:
    root = typer.Typer(
        help="Checked, previewed and undoable commerce feeds.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
    )
    # An app with a name is a group, like `feedmill runs`.
    for module in (
        demo,
        exports,
        gdpr,
        imports,
        jobs,
        operating,
        profiles,
        records,
        runs,
        schedules,
        stack,
        trace,
    ):
        root.add_typer(module.app)
    return root


def main() -> None:
    run(application(), "feedmill")
