"""`feedmill sources`. No secret is an argument, since other users and the shell's history would see it."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from feedmill.cli import output
from feedmill.cli.connection import connect
from feedmill.cli.options import Instance, Json, one_of, pairs
from feedmill.client import Client, FeedmillError, Resource, route

app = typer.Typer(name="sources", help="The tenant's own SFTP and HTTPS servers.", no_args_is_help=True)

TYPED_SECRETS = ("password", "passphrase", "query")
COLUMNS = ("sourceId", "type", "host", "port", "folder", "username", "secrets", "allowed")

Source = Annotated[str, typer.Argument(metavar="SOURCE")]
Port = Annotated[int | None, typer.Option(help="By default 22 or 443.")]
Folder = Annotated[str | None, typer.Option(help="Jobs can reach only what is below it.")]
Username = Annotated[str | None, typer.Option(help="Without one, an HTTPS password is a bearer token.")]
Ask = Annotated[
    list[str] | None,
    typer.Option(help="password, passphrase or query: ask for it, or read a line of input. May be repeated."),
]
PrivateKey = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="SFTP: log in with this.")]
Authority = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, help="HTTPS: trust this PEM file.")
]
Fingerprint = Annotated[
    str | None, typer.Option(help="SFTP: pin the server's host key if it has this fingerprint, SHA256:…")
]


def _secret(name: str) -> str:
    if sys.stdin.isatty():
        return str(typer.prompt(name.capitalize(), hide_input=True, err=True))
    if not (line := sys.stdin.readline().rstrip("\r\n")):
        raise typer.BadParameter(f"the input has no line for the {name}", param_hint="--ask")
    return line


def _login(ask: list[str] | None, private_key: Path | None, ca_certificate: Path | None) -> Resource:
    files = {"privateKey": private_key, "caCertificate": ca_certificate}
    texts = {name: path.read_text(errors="replace") for name, path in files.items() if path}
    return texts | {name: _secret(one_of(name, TYPED_SECRETS, "--ask")) for name in ask or ()}


def _host_key(client: Client, source: Resource, fingerprint: str | None) -> str:
    """The key that the server shows, if it has the given fingerprint or the user accepts it."""
    offered = client.post("/sources/host-key", {"host": source["host"], "port": source.get("port")})
    shows = f"{source['host']} shows the host key {offered['fingerprint']}"
    if fingerprint is None and sys.stdin.isatty():
        typer.confirm(output.plain(f"{shows}. Is that the one its owner gave you?"), abort=True, err=True)
    elif fingerprint is None:
        raise FeedmillError(f"{shows}. If its owner gave you the same, repeat this with --fingerprint")
    elif fingerprint.strip() != offered["fingerprint"]:
        raise FeedmillError(f"{shows}, and not {fingerprint}. Nothing was saved")
    return str(offered["hostKey"])


@app.command()
def create(
    source: Source,
    type: Annotated[str, typer.Argument(help="sftp or https.")],
    host: Annotated[str, typer.Argument(help="It must be on the operator's allow-list.")],
    port: Port = None,
    folder: Folder = None,
    username: Username = None,
    ask: Ask = None,
    private_key: PrivateKey = None,
    ca_certificate: Authority = None,
    fingerprint: Fingerprint = None,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Add a source. For SFTP, this shows the server's fingerprint and pins its key."""
    body = pairs(None, sourceId=source, host=host, port=port, folder=folder, username=username)
    body["type"], client = one_of(type.lower(), ("sftp", "https"), "TYPE"), connect(instance)
    if body["type"] == "sftp":
        body["hostKey"] = _host_key(client, body, fingerprint)
    output.show(client.post("/sources", body | _login(ask, private_key, ca_certificate)), as_json)


@app.command()
def update(
    source: Source,
    host: Annotated[str | None, typer.Option(help="It must be on the operator's allow-list.")] = None,
    port: Port = None,
    folder: Folder = None,
    username: Username = None,
    ask: Ask = None,
    private_key: PrivateKey = None,
    ca_certificate: Authority = None,
    fingerprint: Fingerprint = None,
    remove: Annotated[list[str] | None, typer.Option(help="A field to remove, such as password.")] = None,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Change a source. Another address, username or host key needs its secrets again."""
    client, path = connect(instance), route("sources", source)
    body = dict.fromkeys(remove or ()) | pairs(None, host=host, port=port, folder=folder, username=username)
    if fingerprint:
        body["hostKey"] = _host_key(client, client.get(path) | body, fingerprint)
    output.show(client.call("PATCH", path, body | _login(ask, private_key, ca_certificate)), as_json)


@app.command("list")
def list_sources(
    granted: Annotated[bool, typer.Option("--granted", help="Also the operators' connections.")] = False,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """List the sources."""
    path, columns = ("/connections", ("connection", "uses", "own")) if granted else ("/sources", COLUMNS)
    output.show_list(connect(instance).items(path), columns, as_json)


@app.command()
def show(source: Source, instance: Instance = None, as_json: Json = False) -> None:
    """Show a source, without its secrets."""
    output.show(connect(instance).get(route("sources", source)), as_json)


@app.command()
def delete(source: Source, instance: Instance = None) -> None:
    """Delete a source and its secrets. Jobs that use it will fail."""
    connect(instance).call("DELETE", route("sources", source))
    output.say(f"Deleted the source {source}")


@app.command()
def test(
    source: Annotated[str, typer.Argument(help="A source, or a connection that an operator granted.")],
    pattern: Annotated[str, typer.Argument(help="Such as 'stock/*.csv'.")] = "*",
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Log in, and list the files that match. Exits with 1 if there is none."""
    found = connect(instance).post(
        "/connections/test", {"fetchFrom": {"connection": source, "pattern": pattern}}
    )
    if as_json:
        output.print_json(found)
    elif found["total"]:
        output.show_list(found["files"], ("path", "size", "modified"), as_json)
    if not found["total"]:
        raise FeedmillError(f"No file matches '{found['pattern']}'")
    if (more := found["total"] - len(found["files"])) and not as_json:
        output.say(f"and {more:,} older files")
