"""The client as commands use it: with a progress bar for uploads and downloads on a terminal."""

import sys

from feedmill.cli.options import tenant_id
from feedmill.cli.output import plain
from feedmill.client import Client, Transfer

BAR_WIDTH = 20


def connect(instance: str | None) -> Client:
    """A client of FEEDMILL_URL, or else of this machine's stack."""
    return Client(instance and tenant_id(instance), progress=show_transfer if sys.stderr.isatty() else None)


def show_transfer(transfer: Transfer) -> None:
    """Redraw one line, and erase it at the end. The cursor stays at its start, ready for any message."""
    name, done, total = transfer
    line = ""
    if total and done < total:
        bar = ("━" * (BAR_WIDTH * done // total)).ljust(BAR_WIDTH, "·")
        line = f"{plain(name)[:30]} {bar} {done / 1e6:,.0f} of {total / 1e6:,.0f} MB"
    print(f"\x1b[K{line}", end="\r", file=sys.stderr, flush=True)
