import pytest

from tests.api.site import CATALOG, ok, upload

FILE = b"Supplier list\nItem No,Product name,Retail price,Category,Colour\n0017,Hat,4.20,Wear > Hats,red\n"


def inspect(api, made, **body):
    return ok(api.post(f"/batch-uploads/{made['uploadId']}/inspect", json=body))


def test_a_suggested_profile_is_saved_recognised_and_used(api, rig):
    made = upload(api, FILE)
    seen = inspect(api, made)
    sheet = seen["sheets"][0]
    assert (seen["recognised"], sheet["firstRows"][0][0], sheet["firstRowNumbers"]) == (False, "0017", [3])
    hints = {each["header"]: each["suggestion"] for each in sheet["columns"]}
    assert (hints["Retail price"], hints["Product name"], hints["Colour"]) == (
        ["prices.amount"],
        ["products.name"],
        [],
    )

    ok(api.post("/profiles", json=seen["suggestedProfile"]), 201)
    seen = inspect(api, made)
    assert (seen["recognised"], seen["profile"], seen["missingParameters"]) == (True, "my-file", ["currency"])
    ok(api.patch("/profiles/my-file", json={"currency": "eur"}))
    parameters = {"fileUrl": made["fileUrl"], "profile": "my-file"}
    run = ok(api.post(f"{CATALOG}/execute", json={"parameters": parameters}), 202)["runRequestId"]
    rig.airflow.drain()
    result = ok(api.get(f"{CATALOG}/history/{run}"))["result"]
    created = {name: counts["created"] for name, counts in result["entities"].items()}
    assert (result["profile"], created) == (
        "my-file",
        {"categories": 2, "products": 1, "skus": 1, "prices": 1},
    )


def test_a_shops_file_is_recognised_with_what_each_feed_needs(api):
    made = upload(api, b"Handle,Title,Variant Price,Variant Inventory Qty\ntee,Tee,5,2")
    seen = inspect(api, made)
    assert (seen["title"], seen["missingParameters"]) == ("Shopify products", ["currency"])
    assert [each["mapsTo"] for each in seen["sheets"][0]["columns"]][2:] == [["prices.amount"], []]
    assert inspect(api, made, parameters={"currency": "USD"})["missingParameters"] == []
    assert inspect(api, made, jobType="INVENTORY_MULTI_SHEET_IMPORT")["missingParameters"] == ["locationCode"]


def test_our_own_columns_need_no_profile(api):
    seen = inspect(api, upload(api, b"Product ID,name,mood\nP1,Hat,fine"))
    assert (seen["recognised"], seen["profile"], seen["sheets"][0]["entity"]) == (True, None, "products")
    assert [each["mapsTo"] for each in seen["sheets"][0]["columns"]] == [
        ["products.productId"],
        ["products.name"],
        [],
    ]


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ({"records": [{"entity": "product", "fields": {"name": "A"}}]}, "nearest known name: 'products'"),
        ({"records": [{"entity": "products", "fields": {"productId": "A", "nmae": "B"}}]}, "no field 'nmae'"),
        ({"records": [{"entity": "products", "fields": {"name": "A"}}]}, "needs its key field 'productId'"),
        ({"records": [{"entity": "products", "fields": {"productId": {"eval": "1"}}}]}, "eval: Unknown name"),
        ({"extends": "prestashop"}, "is not one of shopify"),
        ({"extends": "shopify", "profileId": "magento"}, "is built in"),
        ({"headers": {"No": "productId"}}, "No column is mapped"),
        (
            {"records": [{"entity": "skus", "fields": {"skuId": "A"}, "feeds": "stock"}]},
            "'stock' is not one of",
        ),
        ({"records": [{"entity": "skus", "fields": {"skuId": "A", "name.French": "B"}}]}, "end in a locale"),
    ],
)
def test_a_profile_that_cannot_work_is_refused_when_saved(api, profile, message):
    reply = api.post("/profiles", json={"profileId": "own"} | profile)
    assert reply.status_code in (400, 422) and message in reply.json()["message"]


def test_saved_profiles_are_tried_with_their_own_settings_and_none_is_guessed(api):
    def save(name, fields, **settings):
        records = [{"entity": "products", "fields": fields}]
        ok(api.post("/profiles", json={"profileId": name, "records": records} | settings), 201)

    def offered(made, **body):
        seen = inspect(api, made, **body)
        return seen["profile"], seen["savedProfiles"], seen["recognised"]

    windows = upload(api, "Liste;Mai\nNr;Größe\n1;groß\n".encode("cp1252"))
    save("north", {"productId": "Nr", "name": "Größe"}, encoding="windows-1252", headerRow=2)
    assert offered(windows) == ("north", ["north"], True)
    save("south", {"productId": {"formula": '"S-" & [Nr]'}, "name": "Größe"}, encoding="windows-1252")
    assert offered(windows) == (None, ["north", "south"], False)

    keyed = upload(api, b"productId,Titel\nP1,Hat\n")
    save("keyed", {"productId": "productId", "name": "Titel"})
    assert offered(keyed) == ("keyed", ["keyed"], True)
    assert offered(keyed, useSaved=False) == (None, [], True)
    # Our own export may happen to have a supplier's headers.
    save("shouting", {"productId": "productId", "name": {"formula": "UPPER([name])"}})
    assert offered(upload(api, b"productId,name\nP1,Hat\n")) == (None, ["shouting"], True)


def test_a_run_that_names_no_sender_takes_its_profiles(api):
    records = [{"entity": "products", "fields": {"productId": "Item No", "name": "Product name"}}]
    ok(api.post("/profiles", json={"profileId": "list", "sender": "acme", "records": records}), 201)
    nightly = {"profile": "list", "onMissing": "deactivate"}
    jobs = CATALOG.rpartition("/")[0]
    for job, given, sender in (("one", {}, "acme"), ("two", {"sender": "erp"}, "erp")):
        ok(api.post(jobs, json={"jobId": job, "name": job, "jobParams": nightly}), 201)
        parameters = {"fileUrl": upload(api, FILE)["fileUrl"]} | given
        run = ok(api.post(f"{jobs}/{job}/execute", json={"parameters": parameters}), 202)["runRequestId"]
        assert ok(api.get(f"/runs/{run}"))["jobConfig"]["sender"] == sender
