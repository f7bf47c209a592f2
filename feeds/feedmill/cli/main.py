"""The `feedmill` command. `--help` imports every module below, so they put slow imports inside commands."""

import typer

from feedmill import server_is_installed
from feedmill.cli import (
    alerts,
    channels,
    demo,
    exports,
    gdpr,
    imports,
    jobs,
    keys,
    operating,
    profiles,
    records,
    runs,
    schedules,
    sources,
    stack,
    suppliers,
    trace,
)
from feedmill.cli.output import PROGRAM, run


def application() -> typer.Typer:
    root = typer.Typer(
        help="Checked, previewed and undoable commerce feeds.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
    )
    # An app with a name is a group, like `feedmill runs`.
    for module in (
        alerts,
        channels,
        demo,
        exports,
        gdpr,
        imports,
        jobs,
        keys,
        operating,
        profiles,
        records,
        runs,
        schedules,
        sources,
        stack,
        suppliers,
        trace,
    ):
        if server_is_installed() or module not in (demo, operating, stack):
            root.add_typer(module.app)
    return root


def main() -> None:
    run(application(), PROGRAM)
