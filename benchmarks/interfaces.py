"""A shop's week through the command line, the client, /v1 and the console, in a small and a large catalog."""

import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import data
from benchmarks.cases import OURS, Results, Wanted
from benchmarks.measure import Bench, Measure
from feedmill.client import Client
from tests.console.browser import Console, chromium

Steps = Iterator[tuple[str, Callable[[], object]]]
LINK = 'link="https://shop.example/" & [productId]'
BY_EAN = {
    "profileId": "supplier",
    "records": [
        {
            "entity": "prices",
            "fields": {
                "skuId": {"column": "EAN", "match": "gtin"},
                "currency": {"constant": "USD"},
                "amount": {"formula": "CEILING([Cost] * 1.8, 1) - 0.01"},
            },
        }
    ],
}


def _shop_export(rows: int) -> pd.DataFrame:
    digits = (4 * 10**11 + np.arange(rows))[:, None] // 10 ** np.arange(12)[::-1] % 10
    eans = (4 * 10**11 + np.arange(rows)) * 10 + -(digits @ np.resize([1, 3], 12)) % 10
    return data.shopify_products(rows).assign(**{"Variant Barcode": eans, "Status": "active"})


def _week(bench: Bench, console: Console, rows: int) -> Steps:
    """Each step is done before the next is asked for."""
    tenant, shop = bench.empty().tenant, _shop_export(rows)
    client = Client(tenant, bench.stack.url, token := bench.stack.token(tenant))
    sku, product, seen = shop["Variant SKU"][0], shop["Handle"][0], {}

    def command(*arguments: object) -> Callable[[], object]:
        return partial(bench.stack.cli, *arguments, "--instance", tenant, check=True)

    def counted(count: int, read: Callable[[], object]) -> Callable[[], None]:
        def check() -> None:
            assert len(read()) == count

        return check

    path = bench.file(f"shop-{rows}.csv", lambda: shop)
    yield "CLI: import a Shopify export", command("import", "catalog", path, "-p", "currency=EUR")
    yield "CLI: the same again", command("import", "catalog", path, "-p", "currency=EUR")
    began = datetime.now(UTC).isoformat()

    stock = pd.DataFrame({"skuId": shop["Variant SKU"], "onHand": np.arange(rows) % 50})
    place = {"locationCode": "MAIN", "entity": "inventoryPositions"}
    yield "client: import a frame of stock", lambda: client.import_frame("inventory", stock, parameters=place)

    client.post("/profiles", BY_EAN)
    costs = pd.DataFrame({"EAN": shop["Variant Barcode"].astype(str), "Cost": shop["Variant Price"]})
    supplier = {"dry_run": True, "profile": "supplier", "parameters": {"sender": "acme"}}
    yield (
        "client: check a supplier's prices",
        lambda: seen.update(run=client.import_frame("prices", costs, **supplier)),
    )
    yield "client: its preview", counted(rows, lambda: client.preview(seen["run"]).query("field == 'amount'"))
    yield "client: its approval", lambda: seen.update(run=client.approve(seen["run"]))
    yield "client: all SKUs", counted(rows, lambda: client.records("skus"))
    prices = partial(client.changes, entity="prices")
    yield (
        "client: all changes of prices",
        counted(2 * rows, lambda: [one for page in prices() for one in page.items]),
    )

    yield "CLI: find", command("find", "linen")
    yield "CLI: show", command("show", sku)
    yield "CLI: trace", command("trace", "prices", sku)
    tenth = ("--where", 'AND([product.brand] = "wool", [currency] = "EUR")', "--set", "amount=[amount] * 0.9")
    yield "CLI: edit a brand's prices", command("edit", "prices", *tenth)
    for channel, name, columns in (
        ("google", "google.xml", ("--column", LINK)),
        ("meta", "meta.csv", ("--column", LINK)),
        ("shopify", "shopify.csv", ()),
        ("woocommerce", "woocommerce.csv", ()),
        ("custom", "custom.xlsx", ("--column", "id=[skuId]", "--column", "price=[price]")),
    ):
        saved = ("-o", bench.folder / name, "-p", "currency=EUR")
        yield f"CLI: export to {channel}", command("export", channel, *saved, *columns)

    run = f"/batches/pim-price-import/jobs/pim-price-import/history/{seen['run'].id}"
    yield (
        "/v1: a run's last changes",
        counted(100, lambda: client.get(f"{run}/changes", page=rows // 100, pageSize=100)["items"]),
    )

    def visit(screen: str) -> None:
        console.open(f"{tenant}/{screen}")
        console.page.reload()
        console.loaded()

    console.use_token(token)
    visit("overview")
    screens = {
        "catalog": "catalog",
        "product": f"catalog/product?productId={product}",
        "run": f"runs/{seen['run'].id}",
    }
    for name, screen in (screens | {name: name for name in ("channels", "suppliers")}).items():
        yield f"console: the {name} screen", partial(visit, screen)
    yield "CLI: preview a rollback", command("rollback", began, "--dry-run")


def interfaces(bench: Bench, wanted: Wanted, sizes: tuple[int, ...] = (100, 40_000)) -> Results:
    with chromium() as browser:
        for rows in sizes:
            for work, act in _week(bench, Console(browser, bench.stack.url), rows):
                time.sleep(0.7)  # for the last DAG run to end
                began = time.perf_counter()
                act()
                yield f"{work}, {rows:,} SKUs", OURS, Measure(time.perf_counter() - began)
