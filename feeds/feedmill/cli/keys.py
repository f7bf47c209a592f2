"""`feedmill keys`."""

from typing import Annotated

import typer

from feedmill.cli import output
from feedmill.cli.connection import connect
from feedmill.cli.options import Instance, Json
from feedmill.client import route

app = typer.Typer(
    name="keys", help="API keys: tokens for programs, which can be revoked.", no_args_is_help=True
)

COLUMNS = ("keyId", "name", "status", "privileges", "jobs", "expiresAt", "lastUsedAt", "createdBy")


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Its runs show as key:NAME.")],
    privileges: Annotated[str, typer.Option(help="Such as executeBatch,uploadBatchFile,viewBatchHistory.")],
    job: Annotated[
        list[str] | None, typer.Option(metavar="BATCH/JOB", help="Limit it to this job. May be repeated.")
    ] = None,
    expires_at: Annotated[str | None, typer.Option(help="An ISO day or time. By default never.")] = None,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Make a key, and print its token. That cannot be shown again."""
    limits = {
        "privileges": privileges.replace(",", " ").split(),
        "jobs": job or None,
        "expiresAt": expires_at,
    }
    key = connect(instance).post("/keys", {"name": name} | limits)
    if as_json:
        output.print_json(key)
    else:
        output.say(f"Made the key {key['keyId']}. Keep its token, which is shown only now:", err=True)
        output.say(key["token"])


@app.command("list")
def list_keys(instance: Instance = None, as_json: Json = False) -> None:
    """List the keys, with their last use."""
    output.show_list(connect(instance).items("/keys"), COLUMNS, as_json)


@app.command()
def revoke(key: Annotated[str, typer.Argument(help="Its id or name.")], instance: Instance = None) -> None:
    """Revoke a key. Its next request fails."""
    client = connect(instance)
    named = {one["name"]: one["keyId"] for one in client.items("/keys") if one["status"] != "REVOKED"}
    revoked = client.call("DELETE", route("keys", key if key in named.values() else named.get(key, key)))
    output.say(f"Revoked the key {revoked['name']}")
