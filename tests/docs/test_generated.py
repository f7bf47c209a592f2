"""The pages that come from the code. Run with UPDATE_DOCS=1 to write them again."""

import json
import os

import pytest
import typer

from feedmill.cli.main import application
from feedmill.domains import feeds
from feedmill.domains.catalog.entities import PIM
from feedmill.domains.inventory.entities import INVENTORY
from feedmill.engine.export.template import reference
from tests.docs.reader import ROOT

MARK = "<!-- The rest is generated: UPDATE_DOCS=1 pytest tests/docs/test_generated.py -->\n\n"
# The intro of each page covers these.
IDENTIFIER = "Identifier, up to 191 characters; case and leading zeros count"
COMMON_OPTIONS = {"--instance", "--json", "--wait"}
COMMON_PARAMETERS = ("chunkSize", "mapMaxConcurrency", "hold")
# Each section lists the parameters of these job types.
JOB_TYPES = {
    "Imports": ["CATALOG_IMPORT", "CATEGORY_IMPORT", "PRICE_IMPORT", "INVENTORY_MULTI_SHEET_IMPORT"],
    "Channels": ["CHANNEL_EXPORT"],
}


def table(header, rows):
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:], ""])


def columns():
    catalog, inventory = (
        reference([each.describe() for each in schema.entities]) for schema in (PIM, INVENTORY)
    )
    page = f"## Catalog\n\n{catalog}\n## Inventory\n\n{inventory}"
    return page.replace(IDENTIFIER, "Identifier")


def usage(name, command):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    words = [(each.metavar or each.name.upper(), each.required) for each in arguments]
    return " ".join([name, *(word if required else f"[{word}]" for word, required in words)])


def command_row(name, command):
    summary = " ".join(command.help.split("\n\n")[0].split())
    if hasattr(command, "commands"):
        return f"`{name}`", summary, ", ".join(f"`{usage(*each)}`" for each in command.commands.items())
    options = [min(each.opts, key=len) for each in command.params if each.param_type_name == "option"]
    shown = ", ".join(f"`{option}`" for option in options if option not in COMMON_OPTIONS)
    return f"`{usage(name, command)}`", summary, shown


def cli():
    commands = sorted(typer.main.get_command(application()).commands.items())
    return table(("command", "does", "options, or subcommands"), (command_row(*each) for each in commands))


def _code(value):
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def parameter_row(name, schema):
    default = schema.get("default")
    if choices := schema.get("enum"):
        values = choices
    else:
        values = [] if default is None or isinstance(default, dict | list) else [default]
    shown = (f"**{_code(value)}**" if value == default else _code(value) for value in values)
    return f"`{name}`", ", ".join(shown), schema["description"]


def parameters():
    sections = []
    for title, job_types in JOB_TYPES.items():
        schemas = {}
        for job_type in job_types:
            schemas = feeds()[job_type].params.model_json_schema()["properties"] | schemas
        names = sorted(name for name in schemas if not name.startswith(COMMON_PARAMETERS))
        rows = [parameter_row(name, schemas[name]) for name in names]
        sections.append(f"## {title}\n\n" + table(("parameter", "default, in bold", "meaning"), rows))
    return "\n".join(sections)


@pytest.mark.parametrize("generate", [columns, cli, parameters])
def test_a_generated_page_follows_the_code(generate):
    page = ROOT / f"docs/{generate.__name__}.md"
    expected = page.read_text().partition(MARK)[0] + MARK + generate()
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(expected)
    assert page.read_text() == expected, "Run this test with UPDATE_DOCS=1"
