"""Bulk edits, through /v1 and the whole run lifecycle."""

import io
import json

import openpyxl

from feedmill.control.storage import now
from feedmill.model.entity import KEY
from feedmill.stores.documents import Documents
from feedmill.stores.mongo.connection import database
from tests.api.site import CATALOG, ok, refusal
from tests.api.test_records import command, days, grow, listed
from tests.examined import documents_examined

__all__ = ["command", "days"]


def edit(days, entity, where, formulas, **more):
    body = {"entity": entity, "where": where, "set": formulas} | more
    return days.settled(days.api.post("/edits", json=body))


def act(days, run, verb):
    path = "/batches/{batchId}/jobs/{jobId}/history/{runRequestId}".format(**run)
    return days.settled(days.api.post(f"{path}/{verb}"))


def counts(run):
    assert run["status"] == "COMPLETED", run
    names = ("created", "updated", "unchanged", "deleted", "conflicts", "failedRecords")
    return {name: run["result"][name] for name in names if run["result"][name]}


def test_a_sale_is_previewed_applied_traced_and_undone(days, api):
    before = ok(api.get("/records/prices"))
    sale = {"startDate": '"2031-07-05"', "endDate": '"2031-07-06"', "amount": "[amount] * 0.85"}
    where = 'AND([product.brand] = "acme", ISBLANK([sku.gtin]), ISBLANK([startDate]))'
    dry = edit(
        days, "prices", where, sale | {"compareAtAmount": "[amount]"}, timezone="Europe/Paris", dryRun=True
    )
    assert counts(dry) == {"created": 2}
    assert ok(api.get("/records/prices")) == before

    done = act(days, dry, "approve")
    prices = ok(api.get("/product-view?productId=P1"))["skus"][0]["prices"]
    weekend = ("2031-07-04T22:00:00Z", "2031-07-06T21:59:59Z")
    assert [
        (each["amount"], each["compareAtAmount"], each["startDate"], each["endDate"]) for each in prices
    ] == [
        ("21.55", None, None, None),
        ("18.32", "21.55", *weekend),
        ("2999", None, None, None),
        ("2549", "2999", *weekend),
    ]
    key = {"skuId": "SH-M", "currency": "EUR", "startDate": weekend[0]}
    traced = ok(api.get("/trace", params={"entity": "prices"} | key))["items"]
    assert [each["runRequestId"] for each in traced] == [done["runRequestId"]]
    that_day = 'AND([startDate] = "2031-07-05", [startDate] = "2031-07-05 00:00", [endDate] < "2031-07-07")'
    again = edit(days, "prices", that_day, {"amount": "[amount]"}, timezone="Europe/Paris", dryRun=True)
    assert counts(again) == {"unchanged": 2}
    assert counts(act(days, done, "undo")) == {"deleted": 2}
    assert ok(api.get("/records/prices")) == before


def test_formulas_set_clear_and_copy_fields(days, api, tenant, command, monkeypatch):
    formulas = {"name": '[name] & " {date}"', "brand": '""', "attr.fabric": "UPPER([attr.fabric])"}
    assert counts(edit(days, "products", '[productId] = "p1"', formulas)) == {"updated": 2}
    shirt = ok(api.get("/product-view?productId=P1"))
    assert (shirt["name"], shirt["brand"], shirt["attributes"][0]["value"]) == (
        "Linen shirt {date}",
        None,
        "LINEN",
    )

    assert counts(edit(days, "products", None, {"productId": '"P3"'}, keys=[{"productId": "P1"}])) == {
        "created": 1
    }
    assert listed(api, "products", "name.fr-FR", q="linen") == ["Chemise", "Chemise"]
    base = {"skuId": "SH-S", "currency": "eur", "priceListId": None, "minQuantity": None, "startDate": None}
    assert counts(edit(days, "prices", None, {"amount": "1.5"}, keys=[base, {"skuId": "AP"}])) == {
        "updated": 2
    }
    assert listed(api, "prices", "amount", currency="EUR") == ["1.5", "21.55", "1.5", "9", "15", "12"]
    assert "No skus match" in edit(days, "skus", "FALSE", {"name": "1"})["result"]["warnings"][0]

    # A row that fails is reported as a file's is, also by the run that applies its preview.
    dry = edit(
        days, "inventoryPositions", '[location.name] <> ""', {"onHand": "9 / ([onHand] - 1)"},
        dryRun=True, parameters={"errorThreshold": 50},
    )  # fmt: skip
    done = act(days, dry, "approve")
    assert counts(done) == {"updated": 2, "failedRecords": 1}
    assert listed(api, "inventoryPositions", "onHand") == ["1", "1", "4.5"]
    _, row = openpyxl.load_workbook(io.BytesIO(api.get(done["errorFileUrl"]).content)).active.values
    assert row[0] == "AP" and "The formula 9 / ([onHand] - 1) failed" in row[-1]

    # A value that cannot be read is not a blank.
    database("pim")["skus"].update_one({"_id": f"{tenant}:master:AP"}, {"$set": {"weight": {"kg": 1}}})
    assert edit(days, "skus", '[skuId] = "AP"', {"weight": "[weight] * 2"})["status"] == "FAILED"

    good = {"entity": "products", "where": "TRUE", "set": {"brand": "1"}}
    for bad in (
        {"where": None}, {"where": "1 +"}, {"where": "[sku.gtin]"}, {"set": {"bran": "1"}}, {"set": {}},
        {"entity": "inventoryTransactions"}, {"keys": [{"name": "x"}]}, {"dryrun": True},
        {"parameters": {"mode": "sync"}}, {"parameters": {"fileUrl": "x"}},
    ):  # fmt: skip
        assert refusal(api.post("/edits", json=good | bad))[0] == 422, bad

    monkeypatch.setattr("feedmill.client.client.time.sleep", lambda _: days.rig.airflow.drain())
    ran = command("edit", "products", "--where", '[brand] = "Bolt"', "--set", 'brand="a=b"', "--json")
    assert (ran.exit_code, counts(json.loads(ran.stdout))) == (0, {"updated": 1})
    assert listed(api, "products", "productId", brand="a=b") == ["P10"]


def test_an_edit_pins_its_fields_until_they_are_released(days, api):
    def after_supplier():
        days.send("productId,name\nP2,From the supplier\n", sender="acme")
        hat = ok(api.get("/product-view?productId=P2"))
        return hat["name"], hat["tags"], "name" in hat["pinned"]

    edit(days, "products", '[productId] = "P2"', {"name": '"Ours"', "addTags": '"warm"', "removeTags": '""'})
    assert after_supplier() == ("Ours", "warm", True)
    edit(days, "products", '[productId] = "P2"', {}, release=["name"])
    assert after_supplier() == ("From the supplier", "warm", False)


def test_edits_and_rollbacks_need_a_second_person_where_an_import_does(days, api):
    def rename(**more):
        return edit(days, "products", '[productId] = "P2"', {"name": '"Ours"'}, **more)

    def roll_back(store):
        return days.settled(api.post("/rollbacks", json={"to": before, "store": store}))

    before = now().isoformat()
    assert rename()["status"] == "COMPLETED"
    check = rename(dryRun=True)
    ok(api.patch(CATALOG, json={"jobParams": {"approval": "second"}}))
    for held in (rename(), act(days, check, "approve"), roll_back("catalog")):
        assert (held["status"], held["jobConfig"]["approval"]) == ("AWAITING_APPROVAL", "second")
    body = {"entity": "products", "where": "TRUE", "release": ["name"], "parameters": {"approval": "never"}}
    assert refusal(api.post("/edits", json=body)) == (403, "FORBIDDEN")
    assert roll_back("inventory")["status"] == "COMPLETED"

    ok(api.patch("/batches/pim-catalog-edit/jobs/pim-catalog-edit", json={"jobParams": {"approval": "auto"}}))
    assert rename()["status"] == "COMPLETED"


def test_an_edit_is_held_like_a_file_and_reads_only_what_it_names(days, tenant):
    def edit_one_of_each(number):
        assert counts(edit(days, "products", '[productId] = "P1"', {"brand": number})) == {"updated": 1}
        assert counts(edit(days, "skus", '[productId] = "P2"', {"weight": number})) == {"updated": 1}
        where = 'AND([skuId] = "AP", [product.brand] = "Bolt")'
        assert counts(edit(days, "prices", where, {"amount": number})) == {"updated": 1}

    grow(tenant, range(20))
    before = documents_examined(lambda: edit_one_of_each("6"))
    grow(tenant, range(20, 200))
    assert documents_examined(lambda: edit_one_of_each("7")) <= before + 10

    held = edit(days, "prices", "TRUE", {"amount": "[amount] * 100"})
    assert (held["status"], held["holds"][0]["reason"]) == ("AWAITING_APPROVAL", "prices")
    assert counts(act(days, held, "approve")) == {"updated": 207}


def test_pages_of_prices_share_what_they_read_of_products(days, monkeypatch):
    days.send("productId,name,brand\nQ0,Cap,Pine\nQ1,Cap,Oak\nQ2,Cap,Pine\n")
    days.send("skuId,productId\n" + "".join(f"T{n},Q{n % 3}\n" for n in range(9)))
    days.send("skuId,currency,amount\n" + "".join(f"T{n},CHF,10\n" for n in range(9)))
    find, asked = Documents.find, []

    def noted(store, entity, fields, by=KEY, among=None):
        asked.extend(among.to_pylist() if fields == ["brand"] else ())
        return find(store, entity, fields, by, among)

    monkeypatch.setattr("feedmill.stores.documents.BATCH", 2)
    monkeypatch.setattr(Documents, "find", noted)
    done = edit(days, "prices", '[product.brand] = "Pine"', {"amount": "[amount] + LEN([product.brand])"})
    assert counts(done) == {"updated": 6}
    assert sorted(each for each in asked if each.startswith("Q")) == ["Q0", "Q1", "Q2"]
    prices = ok(days.api.get("/records/prices?currency=CHF"))["items"]
    assert [each["amount"] for each in prices] == ["14", "10", "14"] * 3
