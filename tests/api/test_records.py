"""Looking at stored records, through /v1 and the command line."""

import json
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from feedmill.cli.main import application
from feedmill.client import Client
from feedmill.domains.catalog.entities import PIM, refresh_search
from feedmill.domains.inventory.entities import INVENTORY
from feedmill.domains.records import RecordBrowser
from feedmill.stores.mongo.connection import database
from tests.api.site import bearer, ok, refusal
from tests.api.test_holds import Days
from tests.examined import documents_examined
from tests.shop import workbook

CATALOG = {
    "products": "productId,name,name.fr-FR,brand,tags,status,attr.fabric\n"
    "P1,Linen shirt,Chemise,Acme,summer|sale,ACTIVE,linen\nP10,Café apron (50%),,Bolt,sale,ACTIVE,\n"
    "P2,Wool hat,,Acme,,DRAFT,\n",
    "attributes": "attributeCode,name,type\nfabric,Fabric,TEXT\n",
    "skus": "skuId,productId,gtin\nSH-S,P1,036000291452\nSH-M,P1,\nAP,P10,\nHAT,P2,\n",
    "prices": "skuId,currency,amount,startDate,endDate\nSH-S,EUR,19.99,,\nSH-S,EUR,9,2001-01-01,2001-01-31\n"
    "SH-S,EUR,15,2020-01-01,2098-12-31\nSH-S,EUR,12,2099-06-01,\nSH-M,EUR,21.55,,\nSH-M,JPY,2999,,\nAP,EUR,8,,\n",
    "media": "productId,url,position\nP1,https://a.test/a.jpg,10\nP1,https://a.test/b.jpg,2\n",
}
STOCK = {
    "locations": "locationCode,name\nW1,North depot\nW2,South\n",
    "inventoryPositions": "skuId,locationCode,onHand,reserved\nSH-S,W1,10,2.5\nSH-S,W2,3,\nAP,W1,1,\n",
}


@pytest.fixture
def days(api, rig):
    """With a small catalog and its stock imported."""
    PIM.migrate()
    INVENTORY.migrate()
    made = Days(api, rig)
    for run in (made.send(workbook(**CATALOG)), made.send(workbook(**STOCK), "inventory-import")):
        assert (run["status"], run["result"]["failedRecords"]) == ("COMPLETED", 0)
    return made


@pytest.fixture
def command(api, tenant, monkeypatch):
    """Runs the command line against the app in this process."""

    def client(_):
        made = Client(tenant, "http://testserver", api.headers["authorization"].removeprefix("Bearer "))
        made._http = api
        return made

    monkeypatch.setattr("feedmill.cli.records.connect", client)
    return lambda *arguments: CliRunner().invoke(application(), arguments)


def listed(api, entity, field, **query):
    """One field of every match, read two at a time."""
    found, cursor = [], {}
    while True:
        page = ok(api.get(f"/records/{entity}", params=query | cursor | {"pageSize": 2}))
        found += [item[field] for item in page["items"]]
        if not page["next"]:
            return found
        cursor = {"cursor": page["next"]}


def test_records_are_listed_searched_and_joined(days, api, anyone, tenant, command, monkeypatch):
    shirt = ok(api.get("/product-view?skuId=SH-S"))
    assert shirt == ok(api.get("/product-view?productId=P1"))
    assert shirt == ok(api.get("/records/products?view=true"))["items"][0]
    assert (shirt["name.fr-FR"], shirt["tags"], shirt["description"]) == ("Chemise", "summer|sale", None)
    assert [each["position"] for each in shirt["media"]] == ["2", "10"]
    assert [(each["attributeCode"], each["value"]) for each in shirt["attributes"]] == [("fabric", "linen")]
    medium, small = shirt["skus"]
    states = [(each["amount"], each["state"]) for each in small["prices"]]
    assert states == [("19.99", "overridden"), ("15", "current"), ("12", "upcoming")]
    assert {each["state"] for each in medium["prices"]} == {"current"}
    assert ok(api.get("/product-view?skuId=SH-S&ended=true"))["skus"][1]["prices"][1]["state"] == "ended"
    assert [(each["locationCode"], each["available"]) for each in small["stock"]] == [
        ("W1", "7.5"),
        ("W2", "3"),
    ]
    assert (small["available"], medium["available"]) == ("10.5", None)
    batches = RecordBrowser(tenant, "master").view.batches(2)
    assert [[each["productId"] for each in batch.nested()] for batch in batches] == [["P1", "P10"], ["P2"]]

    searches = {
        "SHIRT linen": ["P1"],
        "acme": ["P1", "P2"],
        "cafe": ["P10"],
        "(50%)": ["P10"],
        "p1": ["P1", "P10"],
    }
    searches |= {"sh-": ["P1"], "0036000291452": ["P1"], "sale": ["P1", "P10"], "wool bolt": []}
    searches |= {".*": [], '"-acme': [], "$ne": [], "[": [], "shir cm": ["P1"], "ÁPR": ["P10"]}
    # Once as a small catalog is read, and once through the index of words.
    for small_catalog in (5000, 1):
        monkeypatch.setattr("feedmill.stores.documents.SMALL", small_catalog)
        assert {text: listed(api, "products", "productId", q=text) for text in searches} == searches
        assert listed(api, "products", "productId", brand="Acme", status="active") == ["P1"]
        assert listed(api, "products", "productId", tags="sale", q="apron") == ["P10"]
        assert listed(api, "products", "productId", tags="") == ["P2"]
    assert listed(api, "skus", "skuId", productId="P1") == ["SH-M", "SH-S"]
    assert listed(api, "skus", "skuId", q="036000291452") == ["SH-S"]
    assert listed(api, "prices", "amount", skuId="SH-S", currency="eur") == ["19.99", "9", "15", "12"]
    assert listed(api, "prices", "skuId", amount="8.00", startDate="") == ["AP"]
    assert listed(api, "inventoryPositions", "onHand", lotCode="") == ["1", "10", "3"]
    assert listed(api, "inventoryPositions", "skuId", onHand="3") == ["SH-S"]
    assert listed(api, "skus", "unit", store="inventory") == [None, None]
    assert [listed(api, "locations", "locationCode", q=text) for text in ("DEPOT", "%", "' OR ''='")] == [
        ["W1"],
        [],
        [],
    ]

    for path in ("products?bran=x", "products?status=gone", "products?cursor=zz", "skus?view=true"):
        assert refusal(api.get(f"/records/{path}"))[0] == 422
    assert refusal(api.get("/records/users"))[0] == refusal(api.get("/product-view?productId=P"))[0] == 404
    assert listed(api, "products", "productId", catalogId="other") == []
    stranger = bearer([f"{tenant}-other"])
    for path in ("products?q=linen", "products?q=036000291452", "skus?productId=P1", "inventoryPositions"):
        assert ok(anyone.get(f"/records/{path}", headers=stranger))["items"] == []
    assert anyone.get("/product-view?skuId=SH-S", headers=stranger).status_code == 404

    assert json.loads(command("show", "SH-S", "--json").stdout) == shirt
    assert all(text in command("show", "P1").stdout for text in ("Linen shirt", "overridden", "W2", "b.jpg"))
    assert "No product or SKU" in str(command("show", "none").exception)
    assert [line.split()[0] for line in command("find", "acme", "-f", "tags=").stdout.splitlines()] == [
        "productId",
        "P2",
    ]


def grow(tenant, numbers):
    """Add products as another application does."""
    owner = {"instanceId": tenant, "catalogId": "master"}
    records = {
        "products": lambda n: (f"A{n}", {"productId": f"A{n}", "name": "Plain sock", "language": "tlh"}),
        "skus": lambda n: (f"A{n}", {"skuId": f"A{n}", "productId": f"A{n}", "gtin": f"{n:013}"}),
        "prices": lambda n: (
            f"A{n}\x1fEUR\x1f\x1f1\x1f",
            {"skuId": f"A{n}", "currency": "EUR", "amount": 5.5},
        ),
    }
    for name, record in records.items():
        documents = [{"_id": f"{tenant}:master:{key}"} | owner | rest for key, rest in map(record, numbers)]
        database("pim")[name].insert_many(documents)
    refresh_search()


def test_a_catalog_ten_times_the_size_takes_no_more_reading(days, api, tenant, monkeypatch):
    monkeypatch.setattr("feedmill.stores.documents.SMALL", 20)

    def look():
        for query in (
            "q=linen",
            "q=sock",
            "q=sock+linen",
            "q=nothing",
            "q=036000291452",
            "q=SH-S",
            "brand=Bolt",
        ):
            ok(api.get(f"/records/products?{query}&pageSize=5"))
        ok(api.get("/product-view?skuId=SH-S"))

    grow(tenant, range(100, 140))
    before = documents_examined(look)
    grow(tenant, range(140, 500))
    assert documents_examined(look) <= before + 10
    assert ok(api.get("/product-view?productId=A107"))["skus"][0]["prices"][0]["amount"] == "5.5"


def test_the_search_index_follows_our_writes_at_once_and_others_at_a_refresh(shop, stores, monkeypatch):
    monkeypatch.setattr("feedmill.stores.documents.SMALL", 1)
    monkeypatch.setattr("feedmill.stores.mongo.word_index.MAX_SEGMENT_BYTES", 1500)
    products, segments = database("pim").products, database("pim").feedmill_products_words
    ours = {"_id": {"$regex": f"^{shop.tenant}:"}}

    def found(text, **filters):
        page = RecordBrowser(shop.tenant, "master").page("products", None, filters, text, None, 2)
        return [each["productId"] for each in page.items]

    socks = "".join(f"P{n:03},Sock no{n:03},Acme\n" for n in range(300))
    shop.send(f"productId,name,brand\n{socks}Q,ΟΔΟΣ 한국어,\n")
    assert segments.count_documents(ours) > 1
    assert found("οδός") == found("국어") == ["Q"]
    assert all("weights" not in each for each in products.index_information().values())
    renamed = shop.send("productId,name\n" + "".join(f"P{n:03},Mitten\n" for n in range(299)))
    # One word is from each run. The second search passes 299 candidates that no longer match.
    assert (found("mitt acme"), found("sock")) == (["P000", "P001"], ["P299"])

    products.update_one({"_id": f"{shop.tenant}:master:Q"}, {"$set": {"brand": "Zephyr", "tags": 7}})
    products.insert_many([{"_id": shop.tenant}, {"name": "No catalog"}])
    assert found("zephyr") == []
    refresh_search()
    assert found("zephyr") == found("", brand="Zephyr") == ["Q"]
    before = segments.count_documents(ours)
    monkeypatch.setattr("feedmill.stores.mongo.word_index.WRITING_TIME", timedelta(0))
    refresh_search()
    assert 0 < segments.count_documents(ours) < before
    shop.undo(renamed)
    assert (found("no007"), found("mitten")) == (["P007"], [])
