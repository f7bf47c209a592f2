"""Commands for an Airflow that Feedmill was installed into. They work on the one-machine stack too."""

import os
import subprocess
from collections.abc import Sequence
from typing import Annotated

import typer

from feedmill.cli.options import Json
from feedmill.cli.output import say
from feedmill.model.errors import FeedmillError

app = typer.Typer()


def _take_stack_settings() -> None:
    from feedmill.local.home import Home

    os.environ.update(Home().recall("environment"))


def _with_airflow(command: Sequence[str]) -> int:
    from feedmill.local.state import QUIET

    return subprocess.call(command, env=os.environ | QUIET)


@app.command()
def migrate(
    create_bucket: Annotated[
        bool, typer.Option("--create-bucket", help="Also create S3_BUCKET_NAME, if it does not exist.")
    ] = False,
) -> None:
    """Create or upgrade all tables, indexes and roles. Safe to repeat."""
    _take_stack_settings()
    from feedmill.control.operations import health
    from feedmill.control.operations.migrate import migrate as migrate_stores
    from feedmill.local.state import AIRFLOW, USERS
    from feedmill.stores.files import S3FileStore, files

    if create_bucket and isinstance(store := files(), S3FileStore):
        store.create()
    if down := [f"{name}: {fault}" for name, fault in health.faults(30).items() if fault]:
        raise FeedmillError("\n".join(["Nothing was migrated", *down]))
    for what, command in (("tables", [*AIRFLOW, "db", "migrate"]), ("roles", [*USERS, "set-up"])):
        say(f"Airflow's {what}")
        if _with_airflow(command):
            raise FeedmillError(f"Airflow's {what} could not be migrated; `feedmill doctor` may say why")
    say("Feedmill's tables and indexes")
    migrate_stores()
    say("Up to date")


@app.command()
def doctor(as_json: Json = False) -> None:
    """Name what is missing or mistuned on this server. Exits with 1 if Feedmill cannot work as it is."""
    _take_stack_settings()
    from feedmill.local.state import DOCTOR

    raise typer.Exit(_with_airflow([*DOCTOR, *(["--json"] if as_json else [])]))
