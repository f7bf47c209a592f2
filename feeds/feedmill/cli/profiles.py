"""`feedmill profiles`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from feedmill.cli import output
from feedmill.cli.connection import connect
from feedmill.cli.options import Catalog, Instance, Json, Parameters, pairs
from feedmill.client import Resource, route
from feedmill.model.errors import BadInput, FeedmillError

app = typer.Typer(name="profiles", help="Profiles: how a file's columns map to ours.", no_args_is_help=True)

# What the server adds to a saved profile.
STAMPS = ("instanceId", "createdAt", "createdBy", "updatedAt", "updatedBy", "isDeleted", "deletedAt")


@app.command("list")
def list_profiles(instance: Instance = None, as_json: Json = False) -> None:
    """List the tenant's profiles, and the built-in ones."""
    client = connect(instance)
    found = [each | {"builtIn": False} for each in client.items("/profiles")]
    found += [each | {"builtIn": True} for each in client.items("/built-in-profiles")]
    output.show_list(found, ("profileId", "name", "builtIn", "extends"), as_json)


@app.command()
def show(profile: str, instance: Instance = None, as_json: Json = False) -> None:
    """Print a saved profile as a file for `save`."""
    found = connect(instance).get(route("profiles", profile))
    output.print_json(found if as_json else _settings(found))


@app.command()
def save(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The profile, as JSON.")],
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Save a profile. It replaces a saved one that has the same profileId."""
    profile, client = _read(file), connect(instance)
    try:
        saved, verb = client.post("/profiles", profile), "Saved"
    except FeedmillError as error:
        if error.code != "PROFILE_ALREADY_EXISTS":
            raise
        path = route("profiles", profile["profileId"])
        saved, verb = client.call("PATCH", path, _replacing(client.get(path), profile)), "Replaced"
    if as_json:
        output.print_json(saved)
    else:
        output.say(f"{verb} the profile {saved['profileId']}")


@app.command("try")
def try_profile(
    profile: Annotated[str, typer.Argument(help="A saved profile's id, or a JSON file that holds one.")],
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The file to map.")],
    feed: Annotated[str, typer.Option(help="catalog, categories, prices, inventory or objects.")] = "catalog",
    instance: Instance = None,
    catalog: Catalog = None,
    parameter: Parameters = None,
    as_json: Json = False,
) -> None:
    """Show what a profile makes of a file's first rows. Nothing is saved or imported.

    Exits with 1 if the file cannot be imported, and with 3 if a row that is shown has a problem.
    """
    is_file = profile.lower().endswith(".json") or "/" in profile
    parameters = pairs(parameter, catalogId=catalog, profile=None if is_file else profile)
    body = pairs(None, parameters=parameters, profile=_read(Path(profile)) if is_file else None)
    client = connect(instance)
    body["jobType"] = client.feed(feed, "import")["jobType"]
    seen = client.post(route("batch-uploads", client.upload(file)["uploadId"], "inspect"), body)
    if as_json:
        output.print_json(seen)
    else:
        for sheet in seen["sheets"]:
            _print_sheet(sheet)
    if seen["problem"] or seen["missingParameters"]:
        raise BadInput(
            seen["problem"] or f"Give -p {seen['missingParameters'][0]}=…, which the file does not name"
        )
    rows = [row for sheet in seen["sheets"] for row in sheet["preview"]]
    if any(each["problem"] for row in rows for each in (row, *row["values"])):
        raise typer.Exit(3)


def _print_sheet(sheet: Resource) -> None:
    for row in sheet["preview"]:
        note = row["problem"] or ("filtered" if row["filtered"] else None)
        output.say(f"{sheet['name']}, row {row['row']}" + (f": {note}" if note else ""))
        lines = [
            (
                f"{each['entity']}.{each['field']}",
                "(fails)" if each["problem"] else each["value"],
                each["problem"]
                or ", ".join(f"[{name}] {cell or ''}" for name, cell in each["cells"].items()),
            )
            for each in row["values"]
        ]
        output.table(lines, indent="  ")
    if sheet["profile"] and (unused := [each["header"] for each in sheet["columns"] if not each["mapsTo"]]):
        output.say(f"These columns of {sheet['name']} fill no field: {', '.join(unused)}")


def _read(path: Path) -> Resource:
    try:
        profile = json.loads(path.read_bytes())
    except ValueError as error:
        raise BadInput(f"{path} is not valid JSON: {error}") from error
    if not isinstance(profile, dict):
        raise BadInput(f"{path} must hold one profile, as a JSON object")
    return {name: value for name, value in profile.items() if name not in STAMPS}


def _settings(profile: Resource) -> Resource:
    """A saved profile without its stamps, and without the options that are not set."""

    def used(options: Resource) -> Resource:
        return {name: value for name, value in options.items() if value not in (None, False, [], {})}

    records = [
        used(record) | {"fields": {name: used(rule) for name, rule in record["fields"].items()}}
        for record in profile["records"]
    ]
    return used({name: value for name, value in profile.items() if name not in STAMPS} | {"records": records})


def _replacing(stored: Resource, profile: Resource) -> Resource:
    """The PATCH that leaves nothing of what is stored. In it, a null removes a value."""
    patch: Resource = {
        name: [] if isinstance(value, list) else None for name, value in _settings(stored).items()
    }
    merged = {
        name: dict.fromkeys(value) | profile.get(name, {})
        for name, value in stored.items()
        if isinstance(value, dict) and name != "unpivot"
    }
    return patch | {"name": ""} | profile | merged
