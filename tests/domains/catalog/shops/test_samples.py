"""Real shops' files against counts that were worked out apart from Feedmill."""

import json
from decimal import Decimal

from feedmill.engine.plan.plan import Plan


def planned(shop, path, **options):
    done = shop.send(path.read_bytes(), name=path.name, currency="USD", dryRun=True, threshold=10, **options)
    assert done.report.failure is None
    prices = Plan.load(done.run).read("prices.create").to_pydict()
    created = {name: counts["created"] for name, counts in done["entities"].items()}
    return done, created, prices


def truths(samples, *folders):
    listed = json.loads((samples / "ground-truth.json").read_text())
    found = [(samples / each["file"], each["truth"]) for each in listed if each["file"].startswith(folders)]
    assert found
    return found


def test_shopify_files_give_every_variant(shop, samples):
    for path, truth in truths(samples, "shopify-"):
        done, created, prices = planned(shop, path)
        assert done["failedRecords"] == truth["barcodes_in_e_notation"], path
        assert (created["products"], created["skus"]) == (truth["products"], truth["variants"])
        assert created.get("categories", 0) == truth["category_nodes"]
        assert sum(map(Decimal, prices["after:amount"])) == Decimal(truth["price_sum"])


def test_woocommerce_and_magento_files_give_every_product_and_price(shop, samples):
    names = ("woocommerce/sample", "woocommerce-r", "woocommerce-p", "magento-luma", "magento-samples/cat")
    for path, truth in truths(samples, *names):
        done, created, prices = planned(shop, path)
        copies = 16 if "repeated" in str(path) else 1
        regular = map(
            lambda was, now: was or now,
            prices.get("after:compareAtAmount") or [None] * 9999,
            prices["after:amount"],
        )
        assert (done["failedRecords"], created["products"]) == (0, truth["products"]), path
        assert (created["prices"] * copies, created["categories"]) == (
            truth["price_rows"],
            truth["category_nodes"],
        )
        assert sum(map(Decimal, regular)) * copies == Decimal(truth["price_sum"])


def test_akeneos_catalog_gives_its_top_level_products(shop, samples):
    for name in ("categories", "attributes", "attribute_options", "product_models"):
        assert (
            shop.send((samples / f"akeneo-icecat/{name}.csv").read_bytes(), name=f"{name}.csv").errors == []
        )
    done, created, prices = planned(shop, samples / "akeneo-icecat/products.csv")
    assert done.errors == []
    assert (len(shop.stored("products")), created["products"], created["skus"]) == (50, 999, 1239)
    assert (created["prices"], sum(map(Decimal, prices["after:amount"]))) == (187 + 13, 98524 + 231)
