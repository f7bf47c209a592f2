"""Runs the commands of docs/chains.md against /v1 in this process, and then the chain that they make."""

import os
import re
from pathlib import Path

from feedmill.stores.sql.migrations import migrate
from tests.api.site import anyone, api, app
from tests.cli.test_supplier_guide import feedmill
from tests.control.chains.test_chains import Nightly
from tests.control.rig import rig
from tests.remote_servers import LOOPBACK, sftp

__all__ = ["anyone", "api", "app", "feedmill", "rig", "sftp"]

GUIDE = Path(__file__).parents[2].joinpath("docs/chains.md").read_text().replace("\\\n", "")


def test_the_guide_makes_a_chain_that_the_commands_show(feedmill, api, rig, sftp):
    migrate()
    rig.grant("acme", "sftp", sftp.extra, host=LOOPBACK, port=sftp.port, login="shop")
    *_, before = [feedmill(command) for command in re.findall(r"^feedmill (.+)", GUIDE, re.M)]
    assert re.search(r"acme-catalog +due by", before)
    assert re.search(r"channel-export/google +after inventory-import/acme-stock +no run yet", before)
    assert "pim-price-import/acme-prices" in feedmill("jobs list inventory-import")

    feedmill("jobs update channel-export google --set status=INACTIVE -p onSaleChange=")
    (sftp.folder / "catalog.csv").write_text("productId,name\nP1,Tee\n")
    os.utime(sftp.folder / "catalog.csv", (1e9, 1e9))  # An old file needs no time to settle.
    feedmill("jobs run pim-catalog-import acme-catalog")
    catalog, prices, stock = (run["runRequestId"] for run in Nightly(api, rig).settle())
    assert f"Started by run {catalog} of acme-catalog\nIt started run {stock}" in feedmill(
        f"runs show {prices}"
    )
    assert "It will start google: Job 'google' is switched off" in feedmill(f"runs show {stock}")
    assert re.search(r"acme +acme-catalog +catalog.csv +\S+ +COMPLETED +1 +0 +0", feedmill("suppliers"))
    assert "after acme-prices" in feedmill("runs list --since 1h")
    assert catalog not in feedmill("runs list --since 0m") + feedmill("runs list --since 2999-01-01")
    feedmill("jobs delete channel-export google")
