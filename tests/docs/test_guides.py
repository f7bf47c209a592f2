"""Each guide's commands run as typed, and do what it says."""

import gzip
import json
import os
import re
import shutil

import paramiko
import pytest

from feedmill.cli.demo import FEEDS, GOOGLE_JOB, SAMPLES
from feedmill.stores.sql.migrations import migrate
from tests.api.site import anyone, api, app, ok
from tests.cli.in_process import feedmill
from tests.control.chains.test_chains import nightly
from tests.control.rig import rig
from tests.docs.reader import ROOT, follow, on_stack
from tests.remote_servers import LOOPBACK, SFTP_PASSWORD, mail_server, sftp, tls, until
from tests.shop import Shop

__all__ = ["anyone", "api", "app", "feedmill", "nightly", "rig", "sftp", "tls"]


@pytest.fixture
def guide(request, tenant, tmp_path):
    """Follows the guide that the test is named after, in the test's tenant."""
    page = f"docs/guides/{request.node.name.removeprefix('test_').replace('_', '-')}.md"
    its_tenant = "my-shop" if "my-shop" in (ROOT / page).read_text() else "demo"
    return lambda feedmill, replacing=None: follow(
        page, feedmill, tmp_path, {its_tenant: tenant} | (replacing or {})
    )


def import_samples(feedmill, folder, feeds):
    migrate()
    for feed in feeds:
        feedmill(f"import {feed} {shutil.make_archive(folder / feed, 'zip', SAMPLES / feed)}")


def test_every_guide_has_a_test():
    guides = {f"test_{page.stem.replace('-', '_')}" for page in (ROOT / "docs/guides").iterdir()}
    assert guides <= globals().keys()


def test_first_import(guide, feedmill, tenant):
    *_, traced, _ = guide(feedmill)
    assert "products_errors.csv" in traced
    products = Shop(tenant).stored("products")
    assert (len(products), "SOCKS" in products) == (10, False)


def test_supplier(guide, feedmill, tenant):
    migrate()
    assert "Warning" not in guide(feedmill)[3]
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


def test_sale(guide, feedmill, api, tenant, tmp_path):
    import_samples(feedmill, tmp_path, ("catalog", "prices"))
    ok(api.post("/batches/channel-export/jobs", json=GOOGLE_JOB), 201)
    before = Shop(tenant).stored("prices")
    previewed, *_ = guide(feedmill)
    assert "2030-07-05T22:00:00" in previewed
    assert Shop(tenant).stored("prices") == before
    feedmill("jobs delete channel-export google-shopping")  # Or later tests would look for its sales.


def test_channel(guide, feedmill, tmp_path):
    import_samples(feedmill, tmp_path, FEEDS)
    assert "token=" in guide(feedmill)[3]
    assert "https://shop.example/p/TEE-MOSS-M" in (tmp_path / "meta.csv").read_text()
    lines = gzip.decompress((tmp_path / "search.jsonl.gz").read_bytes()).splitlines()
    assert {"id": "TEE-MOSS-M", "net": 49.17} in map(json.loads, lines)


def test_nightly_chain(guide, feedmill, nightly, sftp, tmp_path, monkeypatch):
    import_samples(feedmill, tmp_path, ["catalog"])
    monkeypatch.setenv("FEEDMILL_SOURCE_HOSTS", f"{LOOPBACK}:{sftp.port}")
    for name, rows in {
        "catalog": "productId,name\nTEE,Tee\n",
        "prices": "skuId,currency,amount\nTEE-MOSS-M,EUR,50\n",
        "stock": "skuId,onHand\nTEE-MOSS-M,7\n",
    }.items():
        (sftp.folder / f"{name}.csv").write_text(rows)
        os.utime(sftp.folder / f"{name}.csv", (1e9, 1e9))  # An old file needs no time to settle.
    nightly.settle()
    runs = []

    def and_wait(command, exit_code, env):
        printed = feedmill(command, exit_code, env, typed=SFTP_PASSWORD)
        runs.extend(nightly.settle() if command.startswith("jobs run") else ())
        return printed

    fingerprint = paramiko.PKey.from_type_string(
        "ssh-ed25519", paramiko.PublicBlob.from_string(sftp.extra["host_key"]).key_blob
    ).fingerprint
    ours = f"{LOOPBACK} --port {sftp.port} --fingerprint {fingerprint} --folder /drop"
    *_, suppliers = guide(and_wait, {"sftp.acme.example --folder /outbox": ours})

    assert [(run["jobId"], run["status"]) for run in runs] == [
        (job, "COMPLETED") for job in ("acme-catalog", "acme-prices", "acme-stock", "google")
    ]
    assert runs[-1]["result"]["published"]
    assert re.search(r"acme +acme-catalog +catalog.csv +\S+ +COMPLETED +1 +0 +0", suppliers)
    assert re.search(r"channel-export/google +after inventory-import/acme-stock +COMPLETED", suppliers)
    assert "pim-price-import/acme-prices" in feedmill("jobs list inventory-import")
    catalog, prices, stock, _ = (run["runRequestId"] for run in runs)
    shown = feedmill(f"runs show {prices}")
    assert f"Started by run {catalog} of acme-catalog\nIt started run {stock}" in shown
    assert "after acme-prices" in feedmill("runs list --since 1h")
    assert catalog not in feedmill("runs list --since 0m") + feedmill("runs list --since 2999-01-01")

    feedmill("jobs update channel-export google --set status=INACTIVE -p onSaleChange=")
    (sftp.folder / "stock.csv").write_text("skuId,onHand\nTEE-MOSS-M,16\n")
    os.utime(sftp.folder / "stock.csv", (2e8 + 1e9, 2e8 + 1e9))
    feedmill("jobs run inventory-import acme-stock")
    [again] = nightly.settle()
    shown = feedmill(f"runs show {again['runRequestId']}")
    assert "It will start google: Job 'google' is switched off" in shown
    feedmill("jobs delete channel-export google")


def test_production(guide, stack, tenant, tls):
    with mail_server(tls, login=("feedmill", "secret")) as mail:
        ours = {
            "smtp.shop.example --conn-port 465": f"{LOOPBACK} --conn-port {mail.port}",
            "$SMTP_PASSWORD": "secret",
            '"from_email"': f'"ca_file": "{tls.ca_file}", "from_email"',
            # Users and connections are not the tenant's own, and the stack is shared.
            "add buyer": f"add buyer-{tenant}",
            "add ops": f"add ops-{tenant}",
            " mail --": f" mail-{tenant} --",
        }
        *_, key = guide(on_stack(stack), ours)
        assert until(lambda: mail.received)[0].rcpt_tos == ["team@shop.example"]
    client = stack.client(tenant)
    client.delete("/webhooks/team").raise_for_status()
    me = client.get("/me", headers={"Authorization": f"Bearer {key.strip()}"})
    assert ok(me)["jobs"] == ["pim-price-import/erp-prices"]
