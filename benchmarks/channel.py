"""A Google feed beside pandas joins with ElementTree, and its memory at a tenth of the size."""

import os
from unittest.mock import patch

import pandas as pd
import pyarrow as pa

from benchmarks import data
from benchmarks.cases import OURS, Results, Wanted
from benchmarks.measure import Bench
from feedmill.domains.catalog.entities import PIM, catalog_store
from feedmill.domains.inventory.entities import INVENTORY
from feedmill.model.arrow.cells import blank
from feedmill.settings import settings
from feedmill.stores.contract import Changes
from feedmill.stores.sql.ledger import LedgerStore

PANDAS = "pandas, ElementTree"
LINK = '"https://shop.example/products/" & [productId]'
VARIANTS = 5


def seed(tenant: str, size: int) -> None:
    """Straight into the stores. Each product has three images, and each SKU a price and two positions."""
    products = data.products(size // VARIANTS, description_words=60).assign(status="ACTIVE")
    products["description"] = "<p>" + products["description"] + " &amp; more</p>"
    skus = products[["productId"]].merge(pd.DataFrame({"size": ["XS", "S", "M", "L", "XL"]}), how="cross")
    # As in most shops, a SKU's id says nothing about its product's.
    skus = skus.assign(skuId=data.skus(size)["skuId"], options="Size=" + skus.pop("size"))
    ids, numbers = skus[["skuId"]], pd.Series(range(size))
    media = products[["productId"]].merge(pd.DataFrame({"position": ["1", "2", "3"]}), how="cross")
    places = data.locations()[:2]
    catalog = {
        "categories": data.categories(),
        "products": products,
        "skus": skus.assign(weight="0.25"),
        "prices": ids.assign(
            currency="EUR",
            minQuantity="1",
            amount=(numbers % 200 + 5).astype(str) + ".95",
            compareAtAmount=(numbers % 200 + 20).astype(str).where(numbers % 10 == 0),
        ),
        "media": media.assign(
            url="https://shop.example/" + media["productId"] + "/" + media["position"] + ".jpg"
        ),
    }
    stock = ids.assign(onHand=(numbers % 40).astype(str), reserved="1", safetyStock="2")
    inventory = {
        "locations": places,
        "skus": ids,
        "inventoryPositions": stock.merge(places[["locationCode"]], how="cross"),
    }
    for schema, store, tables in (
        (PIM, catalog_store(tenant, "master"), catalog),
        (INVENTORY, LedgerStore(tenant), inventory),
    ):
        for name, table in tables.items():
            columns = {
                each: pa.array(table[each].to_numpy(object), pa.string(), from_pandas=True) for each in table
            }
            keys = schema[name].join(
                {part: columns.pop(part, blank(len(table))) for part in schema[name].key}
            )
            store.write(Changes(schema[name], "create", keys, {}, columns))


def channel(bench: Bench, wanted: Wanted, sizes: tuple[int, ...] = (10_000, 100_000)) -> Results:
    """The targets: half the peer's time, and at most 1.5 times the memory for ten times the SKUs."""
    for size in sizes:
        merchant = bench.empty()
        with patch.dict(os.environ, bench.stack.settings):
            settings.cache_clear()
            seed(merchant.tenant, size)
        settings.cache_clear()
        work = f"{size:,} SKUs to a Google feed"

        def publish(expect: dict[str, int], merchant=merchant, **fields: str):
            parameters = {"channel": "google", "fields": {"link": LINK} | fields}
            return bench.ours(merchant, None, "channel-export", expect, **parameters)

        yield work, OURS, publish({"successRecords": size, "created": size})
        if wanted(PANDAS):
            file, inventory = bench.folder / "feed.xml", bench.sql.url.set(database=bench.inventory)
            where = (bench.mongo_uri, bench.pim.name, inventory.render_as_string(False), merchant.tenant)
            yield work, PANDAS, bench.peer("google_feed", file, *where)
            assert file.read_bytes().count(b"<item>") == size
        relabelled = publish({"updated": size // VARIANTS}, custom_label_0='IF([option.Size] = "M", "m", "")')
        yield f"{work}, compared with the published one", OURS, relabelled
