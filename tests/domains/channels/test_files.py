import csv
import gzip
import io
import json
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import openpyxl
import pytest
from pydantic import ValidationError

from feedmill.domains.channels.params import ChannelParams
from feedmill.domains.channels.registry import CHANNELS
from feedmill.domains.records import RecordBrowser
from feedmill.model.errors import BadInput
from feedmill.stores.sql.migrations import migrate
from tests.domains.channels.specifications import checked_items
from tests.shop import Shop

TITLE = '=1+1 <b>"Чай" & 茶</b>,\tline\nend]]>'
LONG_ID = "a-handle-of-more-than-fifty-characters-as-shops-make-them"
LINK = {"link": '"https://bücher.example/p/" & [skuId] & "?a=1&b=ü"'}
CATALOG = {
    "categories": "categoryCode,name,name.fr,parentCode\nC,Clothing,Vêtements,\nT,Tops,,C",
    "attributes": "attributeCode,name,type\nColor,Color,TEXT\ngender,Gender,TEXT\nmpn,MPN,TEXT",
    "products": [
        ["productId", "name", "name.fr-FR", "status", "brand", "description", "categoryCode", "tags"],
        [LONG_ID, "Tee", "T-shirt", "ACTIVE", "Fell", "<p>Soft &amp; warm</p><p>Wool</p>", "T", "a|b"],
        ["ODD", "x", "", "ACTIVE", "Fell", "é" * 12_000, "", ""],
        ["BARE", "Long " * 60, "", "ACTIVE", "", "Plain", "", ""],
        ["BAD", "Bad", "", "ACTIVE", "Fell", "Plain", "", ""],
        ["SOON", "Soon", "", "DRAFT", "Fell", "Plain", "", ""],
    ],
    "skus": f"""skuId,productId,status,gtin,options,weight
TEE-S,{LONG_ID},,4006381333931,Size=S|Colour=Red,0.25
TEE-M,{LONG_ID},ACTIVE,,Size=M,
TEE-OLD,{LONG_ID},INACTIVE,,,
ODD 1,ODD,,,,
BARE,BARE,,,,
BAD-1,BAD,,,,
BAD-2,BAD,,,,
SOON,SOON,,,,""",
    "prices": """skuId,currency,priceListId,minQuantity,startDate,endDate,amount,compareAtAmount
TEE-S,EUR,,,,,20,
TEE-S,EUR,,,2020-01-01T08:00:00Z,2099-01-01T09:30:00Z,15.5,
TEE-S,EUR,,10,,,1,
TEE-S,JPY,,,,,3000,
TEE-M,EUR,,,,,18,25
TEE-M,EUR,,,2098-01-01,2099-01-01,2,
TEE-M,EUR,TRADE,,,,12,
ODD 1,EUR,,,,,1000000,
BARE,EUR,,,,,5,
BAD-1,EUR,,,,,0,
SOON,EUR,,,,,5,""",
    "media": [
        ["productId", "url", "skuId", "position"],
        [LONG_ID, "https://i.example/red.jpg", "TEE-S", "30"],
        *([LONG_ID, f"https://i.example/w_1,h_2/{n} é.jpg", "", n] for n in range(1, 26)),
        ["ODD", "https://i.example/odd.jpg", "", ""],
        ["ODD", "local.jpg", "", "2"],
        ["ODD", "https://i.example/first.jpg", "", "1"],
        ["BARE", "https://i.example/bare.jpg", "", ""],
        ["BAD", "bad.jpg", "", ""],
    ],
    "productAttributes": f"""productId,attributeCode,skuId,locale,value
{LONG_ID},Color,,,Blue
{LONG_ID},Color,,fr,Bleu
{LONG_ID},gender,,,Women
{LONG_ID},mpn,TEE-M,,T-100
BAD,gender,BAD-2,,Dogs""",
}
STOCK = {
    "locations": "locationCode,name\nA,A\nB,B",
    "inventoryPositions": """skuId,locationCode,onHand,reserved,safetyStock
TEE-S,A,10,2,3
TEE-S,B,2.5,,
TEE-M,A,4,2,3""",
}


@pytest.fixture
def export(stores, tenant):
    shop = Shop(tenant)
    migrate()
    return lambda **params: shop.send(feed="CHANNEL_EXPORT", publish=False, **{"currency": "EUR"} | params)


@pytest.fixture
def catalog(stores, tenant, export):
    assert not Shop(tenant).send(sheets=CATALOG).errors
    assert not Shop(tenant, "INVENTORY_MULTI_SHEET_IMPORT").send(sheets=STOCK).errors
    # As another application may write it.
    products = RecordBrowser(tenant, "master").catalog.database["products"]
    products.update_one({"_id": f"{tenant}:master:ODD"}, {"$set": {"name": f"{TITLE}\x0b\x00."}})


def test_google_and_meta_get_the_active_items_as_their_specifications_ask(catalog, export):
    files = {}
    for channel, format in (("google", "xml"), ("google", "tsv"), ("meta", "csv"), ("meta", "xml")):
        done = export(channel=channel, format=format, fields=LINK)
        files[channel, format] = checked_items(channel, format, done.file("downloadUrl"))
    google, meta = files["google", "xml"], files["meta", "csv"]
    assert (google, meta) == (files["google", "tsv"], files["meta", "xml"])
    assert google.keys() - {"BARE"} == meta.keys() == {"TEE-S", "TEE-M", "ODD 1"}

    small, medium, odd = google["TEE-S"], google["TEE-M"], google["ODD 1"]
    assert small.pop("additional_image_link")[:2] == [
        f"https://i.example/w_1%2Ch_2/{n}%20%C3%A9.jpg" for n in (1, 2)
    ]
    assert small == {
        "id": "TEE-S",
        "title": "Tee",
        "description": "Soft & warm Wool",
        "link": "https://xn--bcher-kva.example/p/TEE-S?a=1&b=%C3%BC",
        "image_link": "https://i.example/red.jpg",
        "price": "20.00 EUR",
        "sale_price": "15.50 EUR",
        "sale_price_effective_date": "2020-01-01T08:00Z/2099-01-01T09:30Z",
        "availability": "in_stock",
        "condition": "new",
        "brand": "Fell",
        "gtin": "4006381333931",
        "item_group_id": medium["item_group_id"],
        "product_type": "Clothing > Tops",
        "color": "Red",
        "size": "S",
        "gender": "female",
        "shipping_weight": "0.25 kg",
    }
    assert (medium["price"], medium["sale_price"], medium["color"]) == ("25.00 EUR", "18.00 EUR", "Blue")
    assert medium["availability"] == odd["availability"] == "out_of_stock"
    assert [meta[each]["quantity_to_sell_on_facebook"] for each in ("TEE-S", "TEE-M")] == ["7", "0"]
    assert meta["TEE-S"]["item_group_id"] == LONG_ID
    assert odd["title"] == meta["ODD 1"]["title"] == '=1+1 <b>"Чай" & 茶</b>, line end]]> .'
    assert (odd["image_link"], odd["additional_image_link"], odd["description"]) == (
        "https://i.example/first.jpg",
        ["https://i.example/odd.jpg"],
        "é" * 5000,
    )
    assert "item_group_id" not in odd

    # The last run was Meta's.
    assert [done[name] for name in ("successRecords", "failedRecords", "inactiveItems")] == [3, 3, 2]
    assert done["warnings"] == ["Items with no stock position are listed as out of stock: 1"]
    causes = [(each["count"], each["column"], each["advice"]) for each in done["errorCauses"]]
    assert causes[0] == (2, "image_link", "Give a whole address that starts with https://")
    assert set(causes[1:]) == {
        (1, "price", "Give a price above zero, such as 15.00"),
        (1, "price", "There is no price. Give the SKU a price in the feed's currency"),
        (1, "gender", "Use one of male, female, unisex"),
        (1, "brand", "There is no brand. Give the product a brand"),
    }
    second = done.feed.errors(done.run, 2, 1, cause=0)
    assert second.total == 2
    assert [(each["skuId"], each["productId"], each["value"]) for each in second.items] == [
        ("BAD-2", "BAD", "bad.jpg")
    ]
    assert done.file().count(b"\n") == 7


def test_parameters_choose_the_price_language_stock_and_items(catalog, export):
    def google(**params):
        done = export(channel="google", **params | {"fields": LINK | params.get("fields", {})})
        return done, checked_items("google", "xml", done.file("downloadUrl"))

    _, items = google(locale="fr-FR", priceListId="TRADE", locationCodes="B", where="[available] < 3")
    assert {id: (each["title"], each["price"], each["color"]) for id, each in items.items()} == {
        "TEE-S": ("T-shirt", "20.00 EUR", "Red"),
        "TEE-M": ("T-shirt", "12.00 EUR", "Bleu"),
    }
    assert items["TEE-M"]["product_type"] == "Vêtements > Tops"
    assert [each["price"] for each in google(currency="JPY")[1].values()] == ["3000 JPY"]

    # A job's own formulas are held to the channel's rules.
    done, items = google(fields={"price": "[price] / 3", "g:id": "[brand]", "mpn": "[attr.mnp]"})
    assert {id: each["price"] for id, each in items.items()} == {"Fell": "333333.33 EUR"}
    assert any("An earlier item has the same" in each["advice"] for each in done["errorCauses"])
    assert "[attr.mnp] is always blank" in done["warnings"][-1]
    done, items = google(
        where="1 / ([price] - 5) > 0", fields={"price": "[price]", "size": "1 / ([price] - 18)"}
    )
    assert "sale_price" not in items["TEE-S"]
    failed = {each["skuId"]: each["column"] for each in done.feed.errors(done.run, 1, 9).items}
    assert failed == {"BARE": "where", "TEE-M": "size"}

    # Without its part of the path, an item's link would lead to another page.
    link = '"https://a.example/" & ENCODEURL([attr.mpn]) & "?code=" & [gtin]'
    assert [each["link"] for each in google(fields={"link": link})[1].values()] == [
        "https://a.example/T-100?code="
    ]

    done, items = google(currency="CHF")
    assert (items, done["warnings"]) == ({}, ["The file has no items: 6 left out, 2 not ACTIVE"])
    for params, message in (
        ({"currency": None}, "in EUR and JPY"),
        ({"locationCodes": "a"}, "no location 'a'"),
    ):
        with pytest.raises(BadInput, match=message):
            google(**params)


def test_custom_columns_stay_text_in_every_format(catalog, export, monkeypatch):
    fields = {"sku": "[skuId]", "title": "[name]", "net": "ROUND([price] / 1.19, 2)", "tags": "[tags]"}
    fields["inStock"] = "[available] > 0"

    def file(format, **params):
        return export(channel="custom", format=format, fields=fields, **params).file("downloadUrl")

    def table(text, **dialect):
        return {row["sku"]: row for row in csv.DictReader(io.StringIO(text.decode(), newline=""), **dialect)}

    title, rows = f"{TITLE}\x0b\x00.", table(plain := file("csv"))
    assert rows.keys() == {"TEE-S", "TEE-M", "ODD 1", "BARE", "BAD-1", "BAD-2"}
    assert (rows["ODD 1"]["title"], rows["TEE-S"]["net"], rows["TEE-S"]["tags"]) == (title, "13.03", "a|b")
    assert gzip.decompress(file("csv", gzip=True)) == plain
    tabbed = table(file("tsv"), delimiter="\t", quoting=csv.QUOTE_NONE)
    assert tabbed["ODD 1"]["title"] == title.replace("\t", " ").replace("\n", " ")
    lines = {each["sku"]: each for each in map(json.loads, file("jsonl").splitlines())}
    assert lines["TEE-S"] == {
        "sku": "TEE-S",
        "title": "Tee",
        "net": 13.03,
        "tags": ["a", "b"],
        "inStock": True,
    }
    assert (lines["ODD 1"]["title"], lines["ODD 1"]["tags"]) == (title, None)
    elements = {each.findtext("sku"): each for each in ElementTree.fromstring(file("xml"))}
    assert elements["ODD 1"].findtext("title") == f"{TITLE}  ."
    assert [each.text for each in elements["TEE-S"].findall("tags")] == ["a", "b"]
    cells = {row[0].value: row for row in openpyxl.load_workbook(io.BytesIO(file("xlsx"))).active}
    assert (cells["ODD 1"][1].data_type, cells["TEE-S"][2].value) == ("s", 13.03)
    assert cells["ODD 1"][1].value.startswith(TITLE)
    assert table(file("csv", where='[status] <> "ACTIVE"')).keys() == {"TEE-OLD", "SOON"}

    monkeypatch.setitem(CHANNELS, "custom", replace(CHANNELS["custom"], max_bytes=70))
    with zipfile.ZipFile(io.BytesIO(file("csv"))) as archive:
        parts = [list(table(archive.read(name))) for name in archive.namelist()]
    assert parts == [["BAD-1", "BAD-2"], ["BARE"], ["ODD 1"], ["TEE-M", "TEE-S"]]


def test_an_empty_catalog_gives_a_file_with_no_items_and_says_why(export):
    for channel, format in (("google", "xml"), ("meta", "csv")):
        done = export(channel=channel, format=format, currency=None)
        assert checked_items(channel, format, done.file("downloadUrl")) == {}
        assert done["warnings"] == ["The file has no items: the catalog 'master' has no SKUs"]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"channel": "amazon"}, "use one of google, meta"),
        ({"channel": "google", "format": "csv"}, "takes xml or tsv"),
        ({"channel": "google", "where": "[pricee] > 1"}, "nearest known name: 'price'"),
        ({"channel": "google", "fields": {"a><b": "1"}}, "cannot name an XML element"),
        ({"channel": "custom"}, "Give a formula for each column"),
        ({"channel": "custom", "format": "xlsx", "gzip": True, "fields": {"a": "1"}}, "compressed already"),
    ],
)
def test_parameters_that_cannot_work_are_refused(params, message):
    with pytest.raises(ValidationError, match=message):
        ChannelParams.model_validate(params)


def test_a_text_too_long_for_a_cell_continues_in_the_next_column(catalog, export):
    fields = {"sku": "[skuId]", "text": "[description] & [description] & [description]"}
    file = export(channel="custom", format="xlsx", fields=fields).file("downloadUrl")
    header, *rows = openpyxl.load_workbook(io.BytesIO(file)).active.values
    assert header == ("sku", "text", "text (continued 2)", "text (continued 3)")
    texts = {sku: "".join(filter(None, pieces)) for sku, *pieces in rows}
    assert (texts["ODD 1"], texts["BARE"]) == ("é" * 36_000, "Plain" * 3)
