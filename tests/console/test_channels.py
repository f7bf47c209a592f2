import httpx
from playwright.sync_api import expect

from tests.shop import workbook

IDS = ["MUG 1", "JUG", "CUP", "POT"]
OPERATIONS = ["viewBatch", "viewBatchHistory", "viewRecords", "executeBatch", "approveBatch"]
OPERATIONS += ["createBatch", "updateBatch"]


def test_a_google_feed_is_previewed_published_held_and_put_back(console, visit, merchant):
    merchant.send(
        workbook(
            products=[
                ["productId", "name", "status", "description"],
                *([id, id, "ACTIVE", "Tin"] for id in IDS),
            ],
            skus=[["skuId", "productId"], *([id, id] for id in IDS)],
            prices=[["skuId", "currency", "amount"], *([id, "EUR", 9] for id in IDS)],
            media=[["productId", "url"], *([id, "https://i.example/a.jpg"] for id in IDS[:3])],
        )
    )
    visit("channels", OPERATIONS)
    console.follow("New feed")
    console.enter({"Product links": "shop.example/p/{skuId}"})
    console.press("Save and publish")
    console.sees("Start with https://")
    expect(console.field("Also run when a sale starts or ends")).to_be_checked()
    console.enter({"Product links": "https://shop.example/p/{skuId}"})
    console.press("Preview")
    console.sees("75%")
    expect(console.rows("First items").last).to_contain_text("https://shop.example/p/MUG%201")
    expect(console.rows("Items left out")).to_contain_text("Add an image to the product")
    product = console.rows("Items left out").get_by_role("link", name="POT")
    assert product.get_attribute("href").endswith("/catalog/product?productId=POT")
    assert console.barriers() == []

    down = {"status": 503, "json": {"message": "A store is not available"}}
    console.page.route("**/schedules*", lambda route: route.fulfill(**down), times=1)
    console.press("Save and publish")
    console.sees("A store is not available")
    console.press("Save and publish")
    console.sees("Published 3 items")
    address = console.field("Feed address").input_value()
    assert httpx.get(address).text.count("<item>") == 3

    console.follow("Channels")
    console.sees("Google Merchant Center · XML")
    (schedule,) = merchant.api.get("/schedules").json()["items"]
    assert schedule["repeatInterval"] == "cron(0 2 * * ? *)"
    console.follow("Edit")
    expect(console.field("Product links")).to_have_value("https://shop.example/p/{skuId}")
    console.enter({"Only items where": '[skuId] = "CUP"'})
    console.press("Save")
    console.press("Publish now")
    console.sees("The run would remove 2 of 3 published items")
    expect(console.rows("Changes")).to_have_count(2)
    console.press("Approve")
    console.press("Approve")
    console.sees("Published 1 item")

    console.follow("Channels")
    console.press("Put back the previous file")
    console.press("Put back the previous file")
    console.sees("The previous file is up again")
    assert httpx.get(address).text.count("<item>") == 3
    console.follow("Channels")
    console.press("Replace address")
    console.press("Replace address")
    expect(console.field("Feed address")).not_to_have_value(address)
    assert httpx.get(address).status_code == 403
