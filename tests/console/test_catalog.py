"""The catalog: finding a product, explaining and changing it, and correcting an import's bad cells."""

import re
import threading
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from playwright.sync_api import expect

from feedmill_airflow.roles import PERSONAS
from tests.shop import workbook

MANAGER = PERSONAS["commerce-manager"]
# It would end a formula's text, match other brands as a pattern, and be markup in a page.
BRAND = 'A.c" <b>(me)'
CATALOG = {
    "products": [
        ["productId", "name", "brand", "status", "tags"],
        ["P1", "Blue mug", BRAND, "ACTIVE", "kitchen"],
        ["P2", "Red cup", BRAND, "ACTIVE", ""],
        ["P3", "Straw hat", BRAND.upper(), "ACTIVE", ""],
    ],
    "skus": "skuId,productId,gtin\nMUG-S,P1,\nMUG-L,P1,4006381333931\nCUP,P2,\nHAT,P3,\n",
    "prices": "skuId,currency,priceListId,amount\nMUG-S,EUR,,8\nMUG-L,EUR,,19.99\nMUG-L,EUR,trade,11\n"
    "CUP,JPY,,999\nHAT,EUR,,30\n",
}


@pytest.fixture
def stocked_shop(merchant):
    assert merchant.send(workbook(**CATALOG))["result"]["created"] == 12
    return merchant


def apply(console):
    console.sees("Checked. Nothing has been")
    console.press("Apply")


def fits(console):
    """Every screen is free of barriers, and fits a phone."""
    for width in (375, 1280):
        console.page.set_viewport_size({"width": width, "height": 800})
        console.loaded()
        assert console.barriers() == []
        assert console.page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_sku_is_found_by_its_gtin_and_its_price_is_explained(console, visit, stocked_shop, stack, tenant):
    end = date.today() + timedelta(days=9)
    sale = f"skuId,currency,amount,startDate,endDate\nMUG-L,EUR,15,2020-01-01,{end}\n"
    stocked_shop.send(sale, "pim-price-import")
    stock = "skuId,locationCode,onHand,reserved\nMUG-L,W1,7.25,2\n"
    sheets = {"locations": "locationCode,name\nW1,North\n", "skus": "skuId\nMUG-L\n"}
    stocked_shop.send(workbook(**sheets, inventoryPositions=stock), "inventory-import")
    visit("runs", PERSONAS["analyst"])
    console.enter({"Find a product": "4006381333931"})
    console.field("Find a product").press("Enter")
    expect(console.rows("Products")).to_contain_text(["€8.00 – €15.00"])
    expect(console.page.locator("main button, main td input")).to_have_count(0)
    console.follow("Blue mug")
    console.sees("Price of MUG-L")
    expect(console.page.get_by_text("Add tags")).to_have_count(0)
    console.sees("€15.00 now")
    console.sees("in place of the base price of €19.99")
    expect(console.rows("Prices")).to_contain_text(["catalog.xlsx by test", "catalog.csv by test"])
    expect(console.rows("Stock").locator("td")).to_have_text(["W1", "7.25", "2", "5.25", "—"])
    chart = console.page.get_by_role("img", name="Price over time").get_attribute("aria-label")
    assert re.findall(r"€[\d.]+\d", chart) == ["€19.99", "€15.00", "€19.99"]
    fits(console)
    expect(console.page.locator("main button")).to_have_count(0)

    other = f"{tenant}-other"
    console.use_token(stack.token(other))
    console.open(f"{other}/catalog?q=mug")
    console.sees("No such products")
    console.open(f"{other}/catalog/product?productId=P1")
    console.sees("does not exist")
    console.open(f"{tenant}/catalog/product?productId=P1")
    expect(console.page.get_by_role("alert")).to_contain_text("tenant")
    expect(console.page.get_by_text("Blue mug")).to_have_count(0)


def test_one_brand_goes_on_sale_for_a_weekend_in_the_shops_zone_and_is_undone(console, visit, stocked_shop):
    def dated():
        prices = stocked_shop.api.get("/records/prices").json()["items"]
        names = ("skuId", "amount", "compareAtAmount", "startDate", "endDate")
        return [[price[name] for name in names] for price in prices if price["startDate"]]

    visit("catalog", MANAGER)
    console.enter({"Brand": BRAND})
    expect(console.rows("Products")).to_have_count(2)
    fits(console)
    console.press("Put on sale")
    days = {"First day": "2098-07-05", "Last day": "2098-07-06"}
    console.enter({"Percent off": "15", "Time zone": "Asia/Tokyo", **days})
    assert console.barriers() == []
    console.press("Preview")
    console.sees("Applying this will create 3 records")
    expect(console.page.locator("h1")).to_have_text("Sale from 2098-07-05")
    # The browser is in UTC. An edit has no file, and so no row numbers.
    first = console.rows("Changes").first.locator("td")
    expect(first.first).to_contain_text(re.compile(r"CUP · JPY · from Jul 4, 2098, 3:00:00\sPM UTC"))
    expect(first.last).to_contain_text("Jul 6, 2098")
    assert dated() == []
    apply(console)
    console.sees("Done. The edit created 3 records")
    weekend = ["2098-07-04T15:00:00Z", "2098-07-06T14:59:59Z"]
    assert dated() == [
        ["CUP", "849", "999", *weekend],
        ["MUG-L", "16.99", "19.99", *weekend],
        ["MUG-S", "6.8", "8", *weekend],
    ]
    console.press("Undo")
    apply(console)
    console.press("Apply")
    console.sees("Done. The undo deleted 3 records")
    assert dated() == []


def test_a_field_is_edited_and_released_and_ticked_products_are_changed(console, visit, stocked_shop):
    title = '=12" & [brand] <i>“{date}”'
    visit("catalog/product?productId=P2", MANAGER)
    console.page.get_by_role("group", name="Product", exact=True).get_by_label("Edit Name").click()
    console.enter({"Name": title})
    console.press("Preview")
    apply(console)
    console.sees("Done. The edit updated 1 record")
    console.follow("Open the product")
    expect(console.page.locator("h1")).to_have_text(title)
    expect(console.rows("Product").first).to_contain_text("Catalog edit by test")
    console.press("Release Name")
    apply(console)
    console.sees("Done. The edit released any pin on name")
    console.follow("Open the product")
    console.sees("Price of CUP")
    expect(console.page.get_by_text("Pinned")).to_have_count(0)

    for action, given, change in [
        ("Tag", {"Add tags": "gift"}, "kitchen → kitchen|gift"),
        ("Discontinue", {}, "ACTIVE → INACTIVE"),
        ("Reprice", {"Change in percent": "10", "Price list": "trade"}, "11 → 12.1"),
    ]:
        console.follow("Catalog")
        console.field("Select P1").check()
        console.press(action)
        console.enter(given)
        console.press("Preview")
        expect(console.rows("Changes")).to_have_count(1)
        expect(console.rows("Changes")).to_contain_text(change)


def test_activated_drafts_are_still_deactivated_when_their_supplier_drops_them(console, visit, merchant):
    merchant.send("productId,name,status\nP1,One,\nP2,Two,\nP3,Three,INACTIVE\n", sender="acme")
    visit("catalog", MANAGER)
    console.press("Activate drafts")
    console.press("Preview")
    apply(console)
    console.sees("Done. The edit updated 2 records")
    expect(console.page.locator("h1")).to_have_text("Edit of products: status")

    run = merchant.send("productId,name\nP1,One\nP3,Three\n", sender="acme", onMissing="deactivate")
    stored = merchant.api.get("/records/products").json()["items"]
    assert [one["status"] for one in stored] == ["ACTIVE", "INACTIVE", "INACTIVE"]
    visit(f"runs/{run['runRequestId']}", MANAGER)
    expect(console.page.locator("main")).to_contain_text("SenderacmeItems no longer listedDeactivate them")


def test_a_rollback_names_the_time_that_it_goes_back_to(console, visit):
    visit("trace", MANAGER)
    console.press("Roll back")
    console.enter({"Back to": f"{date.today() - timedelta(days=2)}T09:30"})
    console.press("Preview")
    expect(console.page.locator("h1")).to_have_text(re.compile(r"Catalog rollback to .*, 9:30\sAM"))


def test_images_load_only_once_they_are_asked_for(console, visit, merchant):
    asked = []

    class Images(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.headers["Referer"])
            self.send_response(200)
            self.send_header("Content-Type", "image/svg+xml")
            self.end_headers()
            self.wfile.write(b'<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>')

    with HTTPServer(("127.0.0.2", 0), Images) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        media = f"productId,url\nP1,http://127.0.0.2:{server.server_port}/mug.svg\n"
        merchant.send(workbook(products="productId,name\nP1,Mug\n", media=media))
        visit("catalog")
        expect(console.rows("Products")).to_have_count(1)
        assert (
            "img-src 'self';" in console.context.request.get(console.url).headers["content-security-policy"]
        )
        assert asked == []
        console.field("Show images, which load from other hosts").click()
        expect(console.rows("Products").locator("img")).to_have_js_property("naturalWidth", 7)
        server.shutdown()
    assert asked == [None]


def test_three_cells_are_corrected_with_no_download(console, visit, merchant):
    rows = "P1,One,ACTIVE,\nP2,Two,odd,\nP3,Three,odd,\nP4,Four,ACTIVE,soon\n"
    run = merchant.send(f"productId,name,status,launchDate\n{rows}", errorThreshold=90)
    visit(f"runs/{run['runRequestId']}", PERSONAS["analyst"])
    expect(console.rows("Errors by row")).to_have_count(3)
    expect(console.button("Correct cells")).to_have_count(0)

    visit(f"runs/{run['runRequestId']}", MANAGER)
    console.press("Correct cells")
    expect(console.button("Correct cells")).to_be_hidden()
    console.enter({"status in row 3 of catalog": "INACTIVE", "launchDate in row 5 of catalog": "2027-05-01"})
    console.field("All 2 alike").first.check()
    expect(console.field("status in row 4 of catalog")).to_have_value("INACTIVE")
    fits(console)
    console.press("Check the corrections")
    apply(console)
    console.sees("Done. The import created 3 records")
    stored = merchant.api.get("/records/products").json()["items"]
    assert [(one["status"], one["launchDate"]) for one in stored[1:]] == [
        ("INACTIVE", None),
        ("INACTIVE", None),
        ("ACTIVE", "2027-05-01"),
    ]
