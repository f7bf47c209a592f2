import io
import zipfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest

from feedmill.domains.catalog import entities
from feedmill.stores.memory import MemoryStore
from feedmill.stores.sql.migrations import migrate
from tests.domains.channels.shop_importers import (
    shopify_inventory,
    shopify_products,
    table,
    woocommerce_products,
)
from tests.domains.channels.shop_round_trip import INVENTORY, export, exported, round_trip, send
from tests.shop import Shop

INPUTS = Path(__file__).parent / "inputs"
TITLE = '=1+1 <script>x</script> &amp; "a"\x0b\nb'
OWN = {
    "attributes": "attributeCode,name,type\ncost,Cost,NUMBER",
    "categories": "categoryCode,name,parentCode\nW,Wear,\nT,Tops,W",
    "products": [
        ["productId", "name", "name.fr", "status", "categoryCode", "tags", "attr.cost"],
        ["TEE_1", "Tee", "Maillot", "ACTIVE", "T", "a, b|c", "3.33"],
        ["mug", "Mug", "", "ACTIVE", "", "", ""],
        ["bag", "Bag", "", "DRAFT", "", "", ""],
    ],
    "skus": "skuId,productId,options,status,gtin,weight\n"
    "S,TEE_1,Size=S|Color=Red|Fit=Slim|Cut=V,,4006381333931,0.2\n"
    'M,TEE_1,"size=M|Color=Red, dark|Fit=Slim|Cut=V",,4006381333931,\n'
    "OLD,TEE_1,Size=XL|Color=Red|Fit=Slim|Cut=V,INACTIVE,,\nmug,mug,,,,\nmug-2,mug,,,,\n-B,bag,,,,",
    "prices": "skuId,currency,amount,startDate,endDate\nS,EUR,20,,\nS,EUR,15,2020-01-01,2090-01-31\n"
    "M,EUR,21.5,,\nM,EUR,18,2090-01-01,\nOLD,EUR,9,,\nmug,EUR,5,,\nmug-2,EUR,6,,\n-B,EUR,7,,",
    "media": 'productId,url,skuId,position\nTEE_1,"https://a.example/w,1.jpg",M,\nTEE_1,https://a.example/z.jpg,,0\n'
    "TEE_1,local.jpg,,",
}


@pytest.fixture
def shop(stores, tenant):
    migrate()
    return Shop(tenant)


def cells(row, names):
    return [row.get(name) for name in names.split(",")]


@pytest.mark.parametrize("path", sorted(INPUTS.glob("*.csv")), ids=lambda path: path.stem)
def test_a_shops_export_comes_back_whole(shop, path):
    result, lost = round_trip(shop, path.read_bytes(), timezone="Europe/Paris")
    assert lost == []
    rows = table(result)
    assert all(any(row[name] for row in rows) for name in rows[0] if name != "SKU")


class CatalogInMemory(MemoryStore):
    def browse(self, entity, query):
        keys = sorted(key for key in self.records[entity.name] if key > (query.after or ""))
        return pa.array(keys[: query.limit], pa.string())


def test_every_sample_comes_back_whole(shop, samples, monkeypatch):
    # Writing to MongoDB would be most of the time. The test above takes the same way through it.
    monkeypatch.setattr(entities, "Documents", cache(lambda *names: CatalogInMemory("/".join(names))))
    paths = sorted([*samples.glob("shopify*/*.csv"), *samples.glob("woocommerce*/*.csv")])
    assert len(paths) == 14
    for number, path in enumerate(paths):
        _, lost = round_trip(Shop(f"{shop.tenant}-{number}"), path.read_bytes())
        # A barcode that a spreadsheet has ruined is refused, and must not replace the shop's.
        assert [each for each in lost if not (each[0] == "Variant Barcode" and "E+" in each[1])] == [], path


def test_our_own_catalog_goes_to_both_shops(shop):
    assert shop.send(sheets=OWN).errors == []
    shop.send('productId,name\nTEE_1,"{}"'.format(TITLE.replace('"', '""')))
    stock = "skuId,locationCode,onHand,reserved,safetyStock\nS,A,10,2,1\nS,B,5,,\nM,A,1,3,"
    places = "locationCode,name\nA,Main store\nB,Depot"
    assert shop.send(sheets={"locations": places, "stock": stock}, feed=INVENTORY).errors == []

    data = exported(shop, "shopify")
    assert b"3.33" not in data and b"'" not in data
    products = shopify_products(data)
    tee, (medium, small) = products["tee-1"], products["tee-1"]["variants"].values()
    assert cells(tee, "Title,Type,Tags,Status,Option3 Name") == [
        TITLE,
        "Tops",
        "a b, c",
        "active",
        "Fit / Cut",
    ]
    assert not {"Vendor", "Body (HTML)", "SEO Title", "Product Category", "Published"} & set(tee)
    offer = "Variant SKU,Variant Price,Variant Compare At Price,Variant Inventory Qty,Variant Grams"
    assert cells(small, offer) == ["S", "15.00", "20.00", "12", "200"]
    assert cells(medium, f"{offer},Variant Image") == ["M", "21.50", "", "0", "", "https://a.example/w,1.jpg"]
    assert [*tee["images"]] == ["https://a.example/z.jpg", "https://a.example/w,1.jpg"]
    assert ([*products["mug"]["variants"]], products["bag"]["Status"]) == ([("mug",), ("mug-2",)], "draft")
    levels = shopify_inventory(exported(shop, "shopify-inventory", locationCodes=["A"]))
    assert {key[1:]: row["On hand (new)"] for key, row in levels.items()} == {
        ("M", "Red, dark", "Slim / V", "Main store"): "1",
        ("S", "Red", "Slim / V", "Main store"): "10",
    }

    data = exported(shop, "woocommerce")
    assert b"3.33" not in data and b"'" not in data
    products = woocommerce_products(data)
    assert cells(products["TEE_1"], "title,Type,Categories,Tags") == [
        TITLE,
        "variable",
        "Wear > Tops",
        "a\\, b, c",
    ]
    assert products["TEE_1"]["attributes"]["Color"] == ["Red, dark", "Red"]
    assert products["TEE_1"]["Images"] == "https://a.example/z.jpg, https://a.example/w\\,1.jpg"
    offer = "Published,Regular price,Sale price,Date sale price starts,Stock"
    assert {sku: cells(products[sku], offer) for sku in ("S", "M", "OLD", "-B")} == {
        "S": ["1", "20", "15", "2020-01-01T00:00:00Z", "12"],
        "M": ["1", "21.5", "18", "2090-01-01T00:00:00Z", "0"],
        "OLD": ["0", "9", "", "", ""],
        "-B": ["-1", "7", "", "", ""],
    }
    assert (products["mug"]["Parent"], products["-B"]["Type"]) == ("mug-parent", "simple")

    fields = {"SEO title": '[productName] & "!"', "Price": "[price] * 2", "Tags": '""'}
    data = exported(shop, "shopify", locale="fr", fields=fields, where='[productId] = "TEE_1"')
    assert [cells(row, "Title,SEO Title,Variant Price,Tags") for row in table(data)] == [
        ["Maillot", "Maillot!", "43", None],
        ["", "", "30", None],
    ]


def test_later_changes_win_and_each_shop_gets_only_its_own_columns(shop):
    for name in ("shopify-current-headers", "woocommerce-english"):
        send(shop, (INPUTS / f"{name}.csv").read_bytes())
    changes = {
        "products": "productId,name,status,brand,attr.fabric\ntee,,DRAFT,,Linen\ngift-box,,ACTIVE,,Card\n"
        "HOOD,Top,,Zed,\nid:20,,ACTIVE,,",
        "skus": "skuId,weight,gtin,options\nTEE-S,0.3,036000291452,\nHOOD-R,1,,Color=Green|Size=S",
        "prices": "skuId,currency,amount,compareAtAmount\n"
        "TEE-S,USD,30,__CLEAR__\nHOOD-R,USD,50,\nid:20,USD,4,",
    }
    assert shop.send(sheets=changes).errors == []
    for name in ("shopify-current-headers", "woocommerce-english"):
        shop.send((INPUTS / f"{name}.csv").read_bytes(), name="shop.csv", feed=INVENTORY, locationCode="A")
    assert shop.send("skuId,onHand\nTEE-S,9\n-CUP,0", feed=INVENTORY, locationCode="A").errors == []

    done = export(shop, "shopify")
    assert [each["message"][:17] for each in done.feed.errors(done.run, 1, 9).items] == ["There is no price"]
    products = shopify_products(data := done.file("downloadUrl"))
    fabric = "Fabric (product.metafields.custom.fabric)"
    assert cells(products["tee"], f"Status,Published,{fabric},Cost per item") == [
        "draft",
        "FALSE",
        "Linen",
        "7.15",
    ]
    assert cells(products["gift-box"], f"Status,{fabric}") == ["active", "Card"]
    offer = "Variant Price,Variant Compare At Price,Variant Grams,Variant Barcode,Variant Inventory Qty"
    assert cells(products["tee"], offer) == ["30.00", "", "300", "036000291452", "9"]
    assert cells(products["hood"], "Variant Price,Variant Inventory Policy") == ["50.00", "deny"]
    assert b"Best hoodie" not in data
    for channel, column in {"shopify": "Inventory quantity", "woocommerce": "Stock"}.items():
        done = export(shop, channel, fields={column: '""', "ID": '""'})
        assert done["warnings"] == []
        assert not {"Variant Inventory Qty", "Stock", "ID"} & set(table(done.file("downloadUrl"))[0])

    products = woocommerce_products(data := exported(shop, "woocommerce"))
    assert cells(products["HOOD"], "Name,Brands") == ["Top", "Zed"]
    assert products["HOOD-R"]["attributes"] == {"Color": ["Green"], "Size": ["S"]}
    assert cells(products["HOOD-R"], "Regular price,Sale price,Weight (lbs)") == ["50", "30", "2.2046"]
    assert cells(products["20"], "Published,Regular price,Sale price") == ["1", "4", ""]
    assert cells(products["-CUP"], "Stock,In stock?") == ["0", "0"]
    assert cells(products["TEE-S"], "Parent,Regular price,Stock") == ["tee", "30", "9"]
    assert b"7.15" not in data and b"Field tee | Acme" not in data


@pytest.mark.parametrize(
    ("channel", "column", "data"),
    [
        (
            "shopify",
            "Variant Inventory Qty",
            "Handle,Title,Variant SKU,Variant Price,Variant Inventory Tracker,Variant Inventory Qty\n"
            "a,A,A,1,shopify,5\nb,B,B,1,shopify,6\nc,C,C,1,shopify,0\nd,D,D,1,,0\n",
        ),
        (
            "woocommerce",
            "Stock",
            "Type,SKU,Name,Published,Regular price,In stock?,Stock\n"
            "simple,A,A,1,1,1,5\nsimple,B,B,1,1,1,6\nsimple,C,C,1,1,0,0\nsimple,D,D,1,1,1,\n",
        ),
    ],
    ids=["shopify", "woocommerce"],
)
def test_a_shop_never_gets_its_old_quantities_and_ads_show_what_it_sells(shop, channel, column, data):
    def quantities(**params):
        done = export(shop, channel, **params)
        return done, [row.get(column) for row in table(done.file("downloadUrl"))]

    def advertised():
        fields = dict.fromkeys(("link", "image_link", "description", "brand"), '"https://a.example/a"')
        done = export(shop, "meta", fields=fields)
        rows = table(done.file("downloadUrl"))
        return "".join(row["id"] for row in rows if row["availability"] == "in stock"), done["warnings"]

    send(shop, data.encode())
    shop.send(
        sheets={
            "products": "productId,status\n" + "\n".join(f"{id},ACTIVE" for (id,) in shop.keys("products"))
        }
    )
    # Neither another catalog's stock nor a SKU without any says that these are sold out.
    shop.send("skuId,onHand\nOTHER,1", feed=INVENTORY, locationCode="Depot")
    shop.send(sheets={"skus": "skuId\nA"}, feed=INVENTORY)
    done, cells = quantities()
    assert (cells, done["warnings"][0][:26]) == ([None] * 4, "The file has no quantities")
    in_stock, (warning,) = advertised()
    assert (in_stock, warning[:26]) == ("ABD", "The inventory has no stock")

    shop.send("skuId,onHand\nA,2\nC,1", feed=INVENTORY, locationCode="Depot")
    done, cells = quantities()
    assert cells == ["2", "1", "0" if channel == "shopify" else ""]
    assert [(each["skuId"], each["column"]) for each in done.feed.errors(done.run, 1, 9).items] == [
        ("B", column)
    ]
    assert quantities(fields={column: '""'})[1] == [None] * 4
    assert advertised() == ("ACD", ["Items with no stock position are listed as out of stock: 1"])


def test_a_page_builders_long_meta_goes_through_a_workbook_and_its_error_file(catalog_store, tenant):
    shop, empty = Shop(tenant), Shop(f"{tenant}-empty")
    layout = "😀  x" * 12_000
    send(shop, f"Type,SKU,Name,Published,Meta: _layout\nsimple,A,Mug,1,{layout}\nsimple,B,Jug,1,x\n".encode())
    exported_book = shop.send(feed="PIM_CATALOG_EXPORT").file("downloadUrl")
    assert set(shop.send(exported_book).counts) == {"unchanged"}
    assert empty.send(exported_book).errors == []
    assert layout in empty.stored("products")["A"]["shopColumns"]

    book = openpyxl.load_workbook(io.BytesIO(exported_book))
    header, *rows = map(list, book["products"].values)
    rows[0][header.index("status")] = "WRONG"
    rejected = openpyxl.load_workbook(io.BytesIO(shop.send(sheets={"products": [header, *rows]}).file()))
    assert [list(row[:-1]) for row in rejected["products"].values] == [header, rows[0]]


def test_shopifys_inventory_export_comes_back_with_its_customs_data(shop):
    send(shop, (INPUTS / "shopify-old-headers.csv").read_bytes())
    data = (
        "Handle,Title,Option1 Name,Option1 Value,SKU,HS Code,COO,Location,Bin name,Committed,On hand\n"
        "sock,Sock,Size,Small,0017,0611.50,PT,Depot,A1,2,12\nsock,,,Small,0017,,,Shop,,0,-1\n"
        "pin,Pin,Title,Pin,,,,Depot,,0,3\n"
    )
    created = shop.send(data, feed=INVENTORY)["created"]
    levels = shopify_inventory(result := exported(shop, "shopify-inventory"))
    assert {key: cells(row, "SKU,HS Code,COO,Bin name,On hand (new)") for key, row in levels.items()} == {
        ("pin", "Pin", "Depot"): ["", "", "", "", "3"],
        ("sock", "Small", "Depot"): ["0017", "0611.50", "PT", "A1", "12"],
        ("sock", "Small", "Shop"): ["0017", "0611.50", "PT", "", "-1"],
    }
    again = shop.send(result.decode(), feed=INVENTORY)
    assert (set(again.counts), again.errors) == ({"unchanged"}, [])
    assert Shop(f"{shop.tenant}-empty").send(result.decode(), feed=INVENTORY)["created"] == created


def test_shopify_gets_a_product_whole_or_not_at_all(shop):
    shop.send(
        sheets={
            "products": f"productId,name\nA 1,One\na-1,Two\nb,{'x' * 256}\nc,Three",
            "skus": "skuId,productId\nA,A 1\nA2,a-1\nB,b\nC1,c\nC2,c",
            "prices": "skuId,currency,amount\nA,EUR,1\nA2,EUR,1\nB,EUR,1\nC1,EUR,1",
        }
    )
    done = export(shop, "shopify")
    assert [row["Variant SKU"] for row in table(done.file("downloadUrl"))] == ["A2"]
    problems = table(done.file().decode("utf-8-sig").encode())
    assert [(each["skuId"], each["column"]) for each in problems] == [
        ("A", "Handle"),
        ("B", "Title"),
        ("C1", "productId"),
        ("C2", "Variant Price"),
    ]


def test_a_large_file_is_split_between_products(shop):
    rows = (
        f"p{n},Mug,{'é' * 900_000},Size,S,1\np{n},,,,M,2\np{n},,,,L,3\n" if n < 9 else f"p{n},Cup,,Size,S,1\n"
        for n in range(10)
    )
    send(
        shop, ("Handle,Title,Body (HTML),Option1 Name,Option1 Value,Variant Price\n" + "".join(rows)).encode()
    )

    def parts(channel, **params):
        with zipfile.ZipFile(io.BytesIO(exported(shop, channel, **params))) as archive:
            return list(map(archive.read, archive.namelist()))

    variants = [
        [len(each["variants"]) for each in shopify_products(part).values()] for part in parts("shopify")
    ]
    assert variants == [[3] * 8, [3, 1]]
    assert [len(woocommerce_products(part)) for part in parts("woocommerce", maxMegabytes=8)] == [16, 16, 6]


def test_a_job_tells_the_shop_that_a_sale_is_over(shop):
    def publish():
        feed, run, _ = shop.plan(feed="CHANNEL_EXPORT", channel="woocommerce", publish=False)
        run = replace(
            run, job=("channel-export", "shop"), params=run.params.model_copy(update={"publish": True})
        )
        return table(shop.apply(feed, run, feed.plan(run)).file("downloadUrl"))[0].get("Sale price")

    price = "skuId,currency,amount,compareAtAmount\nM,EUR,"
    shop.send(
        sheets={"products": "productId,name\nM,Mug", "skus": "skuId,productId\nM,M", "prices": price + "9,"}
    )
    assert publish() is None
    shop.send(price + "8,9")
    assert publish() == "8"
    shop.send(price + "9,__CLEAR__")
    assert [publish(), publish()] == ["", ""]
