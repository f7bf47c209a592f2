"""Commands for the machine that the stack runs on."""

import os
from importlib import import_module
from typing import Annotated

import typer

from feedmill.cli.options import Json, one_of, tenant_id
from feedmill.cli.output import print_json, say, table
from feedmill.client.local_stack import local_token

app = typer.Typer()
PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True, "allow_interspersed_args": False}


@app.command()
def up() -> None:
    """Start what is not running, and return when it is ready."""
    from feedmill.local import stack
    from feedmill.local.home import Home

    stack.up(Home())
    print_addresses()


def print_addresses() -> None:
    from feedmill.local.home import Home
    from feedmill.local.state import started_with

    home = Home()
    url = started_with(home)["CALLBACK_BASE_URL"]
    table(
        [
            ("Console", f"{url}/v1/console"),
            ("API", f"{url}/v1/docs"),
            ("Airflow", url),
            ("Login", f"admin / {home.secret('admin_password')}"),
        ]
    )


@app.command()
def down() -> None:
    """Stop the stack. Its data stays."""
    from feedmill.local import stack
    from feedmill.local.home import Home

    stack.down(Home())
    say("Stopped")


@app.command()
def status(as_json: Json = False) -> None:
    """Show what is running. With --json, also the databases' addresses and passwords."""
    from feedmill.local import state
    from feedmill.local.home import Home

    home = Home()
    found, running = state.status(home), state.pids(home)
    if as_json:
        print_json(found)
        return
    chosen = home.recall("chosen")
    outside = {"mongodb": "MONGODB_URI" in chosen, "mysql": "FEEDMILL_MYSQL_URL" in chosen}
    rows = [(name, found[name]) for name in ("home", "apiUrl", "stage")]
    for name in state.SERVICES:
        idle = "configured elsewhere" if outside.get(name) else "stopped"
        rows.append((name, f"running, process {running[name]}" if name in running else idle))
    if state.TRIGGERER in running:
        rows.append((state.TRIGGERER, f"running, process {running[state.TRIGGERER]}"))
    table(rows)


@app.command()
def token(
    instance: Annotated[str, typer.Option(envvar="FEEDMILL_INSTANCE", help="The tenant.")],
    privileges: Annotated[str | None, typer.Option(help="Separated by commas. All, unless listed.")] = None,
    hours: Annotated[float, typer.Option(min=0, max=24 * 366, help="How long it lasts.")] = 24,
    name: Annotated[
        str | None, typer.Option(help="Who its runs show as. By default your login name.")
    ] = None,
) -> None:
    """Print a bearer token for one tenant."""
    listed = None
    if privileges is not None:
        # By name, since the core does not depend on the API. That module is only declarations.
        known = import_module("feedmill_api.caller").PRIVILEGES
        names = (name.strip().removeprefix("foundation:") for name in privileges.split(","))
        listed = [one_of(name, known, "--privileges") for name in names if name]
    say(local_token(tenant_id(instance), listed, hours, name))


@app.command(context_settings=PASS_ON, add_help_option=False)
def airflow(context: typer.Context) -> None:
    """Run Airflow's own command line against this stack."""
    from feedmill.local.state import AIRFLOW

    _become([*AIRFLOW, *context.args])


@app.command(context_settings=PASS_ON, add_help_option=False)
def users(context: typer.Context) -> None:
    """Add, list, update and remove users."""
    from feedmill.local.state import QUIET, USERS

    _become([*USERS, *context.args], **QUIET)


def _become(command: list[str], **env: str) -> None:
    from feedmill.local.home import Home
    from feedmill.local.state import server_environment

    os.execve(command[0], command, server_environment(Home()) | env)
