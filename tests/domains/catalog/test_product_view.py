import random

import pyarrow as pa

from feedmill.domains.inventory.entities import INVENTORY
from feedmill.domains.records import RecordBrowser
from feedmill.model.arrow import buckets
from feedmill.stores import documents
from feedmill.stores.mongo.connection import database


def test_the_whole_catalog_in_batches_equals_its_products_looked_up(stores, shop, tenant, monkeypatch):
    INVENTORY.migrate()
    chance, products = random.Random(1), [f"P{end}" for end in ("", " 1", "-1", *range(20))]
    # Ids that start like others, and SKUs whose order is not that of their products.
    skus = {f"S{end}": chance.choice(products[:-3]) for end in ("", " 1", *range(60))}
    sheets = {
        "products": [["productId", "name", "name.fr-FR"], *([id, id, id[2:]] for id in products)],
        "skus": [["skuId", "productId"], *map(list, skus.items())],
        "prices": [
            ["skuId", "currency", "amount"],
            *([id, code, len(id)] for id in skus for code in ("EUR", "USD")),
        ],
        "media": [["productId", "url"], *([id, "https://a.test/a.jpg"] for id in products)],
    }
    stock = {
        "locations": "locationCode,name\nW1,Main",
        "skus": [["skuId"], ["S1 of another catalog"], *([id] for id in skus)],
        "inventoryPositions": [
            ["skuId", "locationCode", "onHand"],
            *([id, "W1", chance.randrange(9)] for id in ("S1 of another catalog", *list(skus)[::2])),
        ],
    }
    assert not shop.send(sheets=sheets).errors
    assert not shop.send(sheets=stock, feed="INVENTORY_MULTI_SHEET_IMPORT").errors
    # Another application's SKUs, of no product.
    strays = [{"_id": f"{tenant}:master:S7a"}, {"_id": f"{tenant}:master:S7b", "productId": "P7 gone"}]
    database("pim").skus.insert_many(strays)
    view = RecordBrowser(tenant, "master").view
    expected = view.batch(pa.array(products)).nested()
    assert sum(len(each["skus"]) for each in expected) == len(skus)

    monkeypatch.setattr(documents, "BATCH", 7)
    monkeypatch.setattr(buckets, "WAITING_BYTES", 500)
    batches = [each.nested() for each in view.batches(5)]
    assert list(map(len, batches)) == [5, 5, 5, 5, 3]
    assert [product for batch in batches for product in batch] == expected
    assert list(RecordBrowser(tenant, "empty").view.batches()) == []
