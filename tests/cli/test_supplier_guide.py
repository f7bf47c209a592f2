"""Runs the commands of docs/suppliers.md against /v1 in this process."""

import json
import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from feedmill.cli.demo import SAMPLES
from feedmill.cli.main import application
from feedmill.stores.sql.migrations import migrate
from tests.api.site import anyone, app, token
from tests.control.rig import rig
from tests.shop import Shop

__all__ = ["anyone", "app", "rig"]

GUIDE = Path(__file__).parents[2].joinpath("docs/suppliers.md").read_text()


@pytest.fixture
def feedmill(anyone, rig, tenant, monkeypatch):
    """Runs a command in the samples' folder, and gives what it printed."""
    anyone.event_hooks["response"] = [lambda _: rig.airflow.drain()]
    monkeypatch.setattr("httpx.Client", lambda **_: anyone)
    monkeypatch.chdir(SAMPLES / "supplier")
    env = {
        "FEEDMILL_URL": "http://testserver",
        "FEEDMILL_TOKEN": token([tenant]),
        "FEEDMILL_INSTANCE": tenant,
    }

    def run(command, exit_code=0):
        done = CliRunner().invoke(application(), shlex.split(command), env=env, catch_exceptions=False)
        assert done.exit_code == exit_code, done.output
        return done.stdout

    return run


def test_the_guide_takes_a_supplier_from_first_file_to_nightly_job(feedmill, rig, tenant):
    migrate()
    rig.grant("acme", "sftp", {"folder": "/outbox"})
    printed = [feedmill(each) for each in re.findall(r"^feedmill (.+)", GUIDE.replace("\\\n", ""), re.M)]
    shown = re.search(r"^acme-week-1, row 5.+?(?=```)", GUIDE, re.M | re.S)[0]
    assert set(shown.splitlines()) <= set(printed[0].splitlines())
    assert "Rows: 5 (5 good of which 1 filtered, 0 rejected)" in printed[3]
    assert "Warning" not in printed[3]

    shop = Shop(tenant)
    products, prices = shop.stored("products"), shop.stored("prices")
    assert {
        key: (each["name"], each["status"], prices[f"{key}/EUR//1/"]["amount"])
        for key, each in products.items()
    } == {
        "ACME-0017": ("Café Mug", "ACTIVE", "13.99"),
        "ACME-0018": ("Tent Peg", "ACTIVE", "1.99"),
        "ACME-0021": ("Head Torch", "ACTIVE", "24.99"),
        "ACME-0034": ("Dry Bag", "INACTIVE", "11.99"),
        "ACME-0041": ("Camp Stove", "ACTIVE", "43.99"),
    }
    stock = Shop(tenant, "INVENTORY_MULTI_SHEET_IMPORT").stored("inventoryPositions")
    assert {key.partition("/")[0]: each["onHand"] for key, each in stock.items()} == {
        "ACME-0017": "120",
        "ACME-0018": "0",
    }
    assert "nightly" in feedmill("schedules list")


def test_saving_again_replaces_the_whole_profile(feedmill, tmp_path):
    feedmill("profiles save acme.json")
    shown = json.loads(feedmill("profiles show acme"))
    assert shown["records"][1]["fields"]["gtin"] == {"column": ["EAN"]}
    path = tmp_path / "acme.json"
    plain = {"profileId": "acme", "name": "acme", "records": shown["records"][1:2]}
    unpivot = {"columns": ["S"], "name": "Size", "value": "Qty"}
    for profile in (shown | {"headers": {"Nr": "Art. no"}, "unpivot": unpivot}, plain):
        path.write_text(json.dumps(profile))
        assert feedmill(f"profiles save {path}") == "Replaced the profile acme\n"
        assert json.loads(feedmill("profiles show acme")) == profile
    assert re.search(r"^acme +acme +false\n.+^shopify ", feedmill("profiles list"), re.M | re.S)
    feedmill("profiles save acme-stock.json")
    tried = feedmill("profiles try acme-stock acme-stock.csv --feed inventory -p locationCode=A", exit_code=3)
    assert "No stored SKU has the gtin '2000000000176'" in tried
