"""Searches and a product page through /v1, in a catalog and in one ten times its size."""

import time

from benchmarks import data
from benchmarks.cases import CATALOG, OURS, Results, Wanted
from benchmarks.measure import Bench, Measure

REQUESTS = 100
# Each with the list in its reply that must not be empty.
LOOKS = {
    "search for a common word": ("/records/products?q=linen", "items"),
    "search for a rare word": ("/records/products?q=model7", "items"),
    "search for a SKU": ("/records/products?q=SKU-0000007", "items"),
    "product page": ("/product-view?productId=PRD-0000007", "skus"),
}


def records(bench: Bench, wanted: Wanted, sizes: tuple[int, ...] = (20_000, 200_000)) -> Results:
    """Each product has one SKU, and each SKU one price."""
    for size in sizes:
        merchant, products = bench.empty(), data.products(size, description_words=3)
        products["name"] += [f" model{number}" for number in range(size)]
        skus = products[["productId"]].assign(skuId=products["productId"].str.replace("PRD", "SKU"))
        tables = {
            "products": products.drop(columns="categoryCode"),
            "skus": skus,
            "prices": skus[["skuId"]].assign(currency="EUR", amount=10),
        }
        for entity, table in tables.items():
            path = bench.file(f"records-{entity}-{size}.csv", lambda table=table: table)
            run = merchant.send(path, CATALOG, entity=entity)
            assert run["result"]["created"] == size, run
        for name, (route, listed) in LOOKS.items():
            assert merchant.api.get(route).raise_for_status().json()[listed], name
            began = time.perf_counter()
            for _ in range(REQUESTS):
                merchant.api.get(route).raise_for_status()
            yield f"{name} × {REQUESTS}, {size:,} products", OURS, Measure(time.perf_counter() - began)
