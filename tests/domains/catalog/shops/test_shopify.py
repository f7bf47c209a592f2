from pathlib import Path

import pytest

from feedmill.domains.catalog.shops.kept_columns import kept_for
from feedmill.model.errors import BadInput

INPUTS = Path(__file__).parent / "inputs"
HEADER = (
    "Handle,Title,Vendor,Product Category,Tags,Status,Option1 Name,Option1 Value,Variant SKU,Variant Grams,"
    "Variant Inventory Qty,Variant Price,Variant Barcode,Image Src,Image Position,Variant Image,SEO Title\n"
)
FILE = HEADER + (
    'tee,Tee,Acme,Wear > Tops,"soft, a;b",active,Size,S,\'0017,226.796185,5,19.90,'
    "'4006381333931,a.jpg,1,b.jpg,x\n"
    "tee,,,,,,,M,,200,-2,21.00,12345,b.jpg,2,,\n"
    "tee,,,,,,,,,,,,,c.jpg,3,,\n"
    "mug,Mug,Acme,,,archived,Title,Default Title,,,,,,,,,\n"
)


def send(shop, text, **options):
    return shop.send(text, **{"currency": "USD"} | options)


def test_a_file_gives_products_variants_prices_images_and_categories(shop):
    done = send(shop, FILE)
    stored = shop.everything()
    records = [stored["products"]["tee"], *stored["skus"].values()]
    assert {each["name"]: kept_for("shopify", each.pop("shopColumns")) for each in records} == {
        "Tee": {"Product Category": "", "SEO Title": "x"},
        "Tee - S": {
            "Variant Grams": "226.796185",
            "Variant Image": "b.jpg",
            "Variant Inventory Qty": "5",
            "Variant Position": "1",
        },
        "Tee - M": {"Variant Inventory Qty": "-2", "Variant Position": "2", "Variant SKU": ""},
        "Mug": {"Variant SKU": ""},
    }
    assert (done["profile"], done["totalRecords"], done["successRecords"]) == ("shopify", 4, 4)
    assert stored["products"] == {
        "tee": {
            "name": "Tee",
            "brand": "Acme",
            "tags": "soft|a;b",
            "status": "ACTIVE",
            "categoryCode": "wear/tops",
        },
        "mug": {"name": "Mug", "brand": "Acme", "status": "INACTIVE"},
    }
    first = {"productId": "tee", "name": "Tee - S", "options": "Size=S", "weight": "0.2268"}
    assert stored["skus"] == {
        "0017": first | {"gtin": "4006381333931"},
        "tee:M": {"productId": "tee", "name": "Tee - M", "options": "Size=M", "weight": "0.2"},
        "mug": {"productId": "mug", "name": "Mug"},
    }
    assert stored["prices"] == {"0017/USD//1/": {"amount": "19.9"}, "tee:M/USD//1/": {"amount": "21"}}
    assert stored["media"] == {
        "tee/a.jpg": {"position": "1"},
        "tee/b.jpg": {"position": "2", "skuId": "0017"},
        "tee/c.jpg": {"position": "3"},
    }
    assert stored["categories"]["wear/tops"] == {
        "name": "Tops",
        "parentCode": "wear",
        "path": "wear > wear/tops",
    }
    assert stored["productAttributes"]["tee/barcode/tee:M/"] == {"value": "12345"}
    assert done["warnings"] == [
        "Variant Barcode: values that are no valid GTIN were kept as the attribute 'barcode' (row 3)",
        "Variant Inventory Qty: the catalog holds no stock. Send the file to the inventory feed too",
    ]


@pytest.mark.parametrize("options", [{}, {"mode": "sync"}, {"mode": "update"}, {"blankCells": "clear"}])
def test_a_second_import_changes_nothing(shop, options):
    created = send(shop, FILE)["created"]
    again = send(shop, FILE, **options)
    assert (again.counts, again.errors) == ({"unchanged": created}, [])


def test_the_current_headers_mean_the_same(shop):
    send(shop, FILE)
    current = (
        "URL handle,Title,Vendor,Product category,Tags,Status,Option1 name,Option1 value,SKU,"
        "Weight value (grams),Inventory quantity,Price,Barcodes,Product image URL,"
        "Image position,Variant image URL,SEO title\n"
    )
    text = FILE.replace(HEADER, current).replace("'4006381333931", "ean:4006381333931")
    assert set(send(shop, text).counts) == {"unchanged"}


def test_no_currency_is_assumed(shop):
    with pytest.raises(BadInput, match="Set the currency parameter"):
        shop.send(FILE)


@pytest.mark.parametrize(
    "partial",
    [
        "Handle,Variant SKU,Variant Price\ntee,0017,9",
        "Handle,Title,Variant SKU,Variant Price\ntee,Tee,0017,9",
        "Handle,Option1 Value,Variant Price\ntee,S,9",
        "Variant SKU,Variant Price\n0017,9",
    ],
)
def test_a_partial_file_wipes_nothing(shop, partial):
    send(shop, FILE)
    before = shop.everything()
    assert send(shop, partial, blankCells="clear").errors == []
    before["prices"]["0017/USD//1/"] = {"amount": "9"}
    assert shop.everything() == before


def test_a_price_for_a_product_with_variants_must_say_which(shop):
    send(shop, FILE)
    done = send(shop, "Handle,Variant Price\ntee,9\nmug,4")
    assert done.errors == [(2, "Variant SKU: The product has variants. Give this one's SKU or options")]
    assert done["created"] == 1


def test_the_error_file_imports_without_its_products_first_row(shop):
    send(shop, FILE, catalogId="clean")
    done = send(shop, FILE.replace("21.00", "soon"))
    assert done.errors == [(3, "Variant Price: 'soon' is not a number")]
    header, row = done.file().decode().splitlines()
    assert header.endswith("SEO Title,_importErrors") and row.endswith('is not a number (row 3)"')

    assert send(shop, done.file().decode().replace("soon", "21", 1), mode="sync").errors == []
    assert shop.everything() == {name: shop.stored(name, catalogId="clean") for name in shop.everything()}


def test_variants_that_share_a_sku_get_ids_of_their_own_and_keep_the_code(shop):
    text = (INPUTS / "shopify-shared-sku.csv").read_text()
    done = send(shop, text.replace(",12", ",soon"))
    assert "variants that share a SKU" in done["warnings"][0]
    assert send(shop, done.file().decode().replace("soon", "12", 1)).errors == []
    amounts = {key.partition("/")[0]: each["amount"] for key, each in shop.stored("prices").items()}
    assert amounts == {"tee:S": "10", "tee:M": "10", "tee:L": "12"}
    assert shop.stored("productAttributes")["tee/shared_sku/tee:L/"] == {"value": "TEE"}
    assert set(send(shop, text).counts) == {"unchanged"}
    assert send(shop, "Variant SKU,Variant Price\nTEE,9").errors == [
        (2, "Variant SKU: Several variants have this SKU. Give the handle and options")
    ]


def test_a_stored_variant_keeps_its_id_when_another_takes_its_sku(shop):
    send(shop, FILE)
    assert send(shop, FILE + "cap,Cap,,,,,Size,S,0017,,,5,,,,,\n").errors == []
    assert set(shop.stored("skus")) == {"0017", "tee:M", "mug", "cap:S"}
    assert shop.stored("prices")["0017/USD//1/"] == {"amount": "19.9"}


def test_namespaces_keep_metafields_apart(shop):
    text = (INPUTS / "shopify-metafield-namespaces.csv").read_text()
    assert send(shop, text).errors == []
    assert shop.stored("productAttributes") == {
        "tee/target_gender//": {"value": "Unisex"},
        "tee/shopify_target-gender//": {"value": "unisex"},
    }
    assert set(send(shop, text).counts) == {"unchanged"}


def test_matrixify_commands_are_carried_out_or_the_file_is_refused(shop):
    send(shop, FILE + "cap,Cap,,Hats,,,Size,S,C1,,,5,,cap.jpg,,,")
    text = (INPUTS / "matrixify-commands.csv").read_text()
    with pytest.raises(BadInput, match=r"Command: row 3 says 'DELETE'.*mode=delete"):
        send(shop, text)
    header, merge, delete = text.splitlines()
    send(shop, f"{header}\n{merge}")
    assert shop.stored("products")["tee"]["tags"] == "soft|a;b|winter-sale"
    assert set(send(shop, f"{header}\n{merge}").counts) == {"unchanged"}
    send(shop, f"{header}\ntee,MERGE,,Soft,DELETE")
    assert shop.stored("products")["tee"]["tags"] == "a;b|winter-sale"
    assert send(shop, f"{header}\n{delete}", mode="delete").errors == []
    assert set(shop.stored("products")) == {"tee", "mug"}


def test_a_ruined_barcode_is_a_row_error_that_costs_no_variant(shop):
    text = FILE.replace("'4006381333931", "4.00638E+12")
    assert send(shop, text, strict=True).report.failure
    done = send(shop, text, threshold=10)
    assert (done["failedRecords"], done.report.failure) == (1, None)
    assert "a spreadsheet has shortened" in done.errors[0][1]
    assert "gtin" not in shop.stored("skus")["0017"] and len(shop.stored("prices")) == 2


def test_sync_deletes_what_the_shop_dropped_and_leaves_categories(shop):
    send(shop, FILE)
    lines = FILE.splitlines()
    send(shop, "\n".join([lines[0], lines[4], "cap,Cap,,Hats,,,,,C1,,,5,,cap.jpg,,,"]), mode="sync")
    assert set(shop.stored("products")) == {"mug", "cap"}
    assert set(shop.stored("categories")) == {"wear", "wear/tops", "hats"}


def test_delete_removes_what_the_file_lists(shop):
    send(shop, FILE)
    assert send(shop, FILE, mode="delete").errors == []
    assert set(shop.everything()) == {"categories", "attributes"}


def test_other_feeds_take_their_part_of_the_same_file(shop):
    assert list(shop.send(FILE, feed="CATEGORY_IMPORT")["entities"]) == ["categories"]
    send(shop, FILE)
    done = send(shop, FILE.replace("21.00", "22").replace("Acme", "Other"), feed="PRICE_IMPORT")
    assert done.counts == {"updated": 1, "unchanged": 1}


def test_the_inventory_feed_takes_skus_and_stock_at_the_jobs_location(depot):
    with pytest.raises(BadInput, match="Set the locationCode parameter"):
        depot.send(FILE)
    done = depot.send(FILE.replace(",5,19.90", ",many,19.90"), locationCode="NEW")
    assert done.errors == [(2, "Variant Inventory Qty: 'many' is not a number")]
    assert depot.stored("inventoryPositions")["tee:M/NEW/"] == {"onHand": "-2"}
    assert "0017/NEW/" not in depot.stored("inventoryPositions")
    assert {"0017", "tee:M", "mug"} <= set(depot.stored("skus"))


def test_a_row_with_slipped_cells_does_not_cost_others_their_category_or_options(shop):
    slipped = "cap,Cap,Acme,Wear > Tops,,,Size,L,C1,,,5,,,,,one,too many\n"
    done = send(shop, FILE.replace(HEADER, HEADER + slipped))
    assert ([row for row, _ in done.errors], set(shop.stored("products"))) == ([2], {"tee", "mug"})


def test_a_mistyped_handle_is_named(shop):
    assert send(shop, FILE.replace("tee,,,,,,,M", "Tee,,,,,,,M")).errors == [
        (3, "Title: Required field is missing: Product 'Tee' is not stored, and no row gives it")
    ]


@pytest.mark.parametrize("barcode", ["4006381333931.0", '"4,006,381,333,931"'])
def test_a_barcode_may_be_written_as_a_number(shop, barcode):
    send(shop, FILE.replace("'4006381333931", barcode))
    assert shop.stored("skus")["0017"]["gtin"] == "4006381333931"


def test_an_image_that_stays_does_not_keep_a_variant_that_sync_drops(shop):
    header = "Handle,Title,Option1 Name,Option1 Value,Variant Price,Image Src,Variant Image\n"
    send(shop, header + "tee,Tee,Size,S,5,a.jpg,a.jpg\ntee,,,M,5,,\ncap,Cap,Size,S,5,,c.jpg\ncap,,,M,5,,")
    done = send(shop, header + "tee,Tee,Size,M,5,a.jpg,\ncap,Cap,Size,M,5,,", mode="sync")
    assert (done.errors, set(shop.stored("skus"))) == ([], {"tee:M", "cap:M"})
    assert shop.stored("media") == {"tee/a.jpg": {"position": "1"}}


def test_an_image_that_a_second_variant_takes_names_neither(shop):
    send(shop, FILE)
    send(shop, FILE.replace("b.jpg,2,,", "b.jpg,2,b.jpg,"))
    assert shop.stored("media")["tee/b.jpg"] == {"position": "2"}


def test_a_renamed_handle_takes_its_skus_along(shop):
    send(shop, renamed := FILE.replace("tee,", "shirt,"), catalogId="clean")
    send(shop, FILE)
    assert send(shop, renamed, mode="sync").errors == []
    assert shop.everything() == {name: shop.stored(name, catalogId="clean") for name in shop.everything()}


def test_a_rejected_product_leaves_no_values_of_its_variants_behind(shop):
    send(shop, FILE.replace("active", "soon"))
    assert (set(shop.stored("skus")), shop.stored("productAttributes")) == ({"mug"}, {})


def test_a_blank_compare_at_price_ends_a_sale_only_beside_a_price(shop):
    header = "Handle,Title,Variant SKU,Variant Price,Variant Compare At Price\n"
    shop.send(header + "a,A,S1,8,10\nb,B,S2,8,10\nc,C,S3,8,10", currency="EUR")
    shop.send(header + "a,A,S1,9,\nb,B,S2,,", currency="EUR")
    shop.send("Handle,Variant SKU,Variant Price\nc,S3,7", currency="EUR")
    assert list(shop.stored("prices").values()) == [
        {"amount": "9"},
        {"amount": "8", "compareAtAmount": "10"},
        {"amount": "7", "compareAtAmount": "10"},
    ]


def test_a_spreadsheet_error_in_the_tags_costs_only_the_tags(shop):
    done = send(shop, FILE.replace('"soft, a;b"', "#NAME?"))
    assert [row for row, _ in done.errors] == [2]
    assert "tags" not in shop.stored("products")["tee"] and len(shop.stored("prices")) == 2
