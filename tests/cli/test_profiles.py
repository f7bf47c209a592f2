import json
import re

from feedmill.cli.demo import SAMPLES
from tests.api.site import anyone, app
from tests.cli.in_process import feedmill
from tests.control.rig import rig

__all__ = ["anyone", "app", "feedmill", "rig"]


def test_saving_again_replaces_the_whole_profile(feedmill, tmp_path, monkeypatch):
    monkeypatch.chdir(SAMPLES / "supplier")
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
