"""Formulas, filters, matches, sizes across columns, and where a supplier's table is."""

import pytest

from feedmill.model.errors import BadInput
from tests.profiles import save

SKU = {"formula": '"A-" & [No]'}
EANS = ["4006381333931", "036000291452", "5901234123457"]
STOCKED = {
    "products": "productId,name\nP,Hat\nQ,Cap",
    "attributes": "attributeCode,name,type\nmaker_no,Maker no,TEXT",
    "skus": f"skuId,productId,gtin,attr.maker_no\nS1,P,{EANS[0]},m1\nS2,Q,{EANS[1]},m2\nS3,Q,,m2",
}


def records(amount="[Cost] * 2", currency=None, **product):
    price = {"skuId": SKU, "currency": currency or {"constant": "EUR"}, "amount": {"formula": amount}}
    return [
        {"entity": "products", "fields": {"productId": SKU, "name": "Title"} | product},
        {"entity": "skus", "fields": {"skuId": SKU, "productId": SKU}},
        {"entity": "prices", "fields": price},
    ]


def amounts(shop):
    return {key.partition("/")[0]: each["amount"] for key, each in shop.stored("prices").items()}


def test_an_amount_is_rounded_to_its_rows_currency_and_a_failure_costs_only_its_record(shop):
    profile = save(shop.tenant, records=records("TRIM([Cost]) / [Pack]", "Cur"))
    rows = [
        "1,Hat,20,3,EUR",
        "2,Hat,2000,3,JPY",
        "3,Hat,5,0,EUR",
        "4,Hat,$5,1,EUR",
        "5,Hat,,3,",
        ",Hat,1,1,EUR",
    ]
    done = shop.send("\n".join(["No,Title,Cost,Pack,Cur", *rows]), profile=profile)
    assert amounts(shop) == {"A-1": "6.67", "A-2": "667"}
    assert sorted(shop.stored("skus")) == ["A-1", "A-2", "A-3", "A-4", "A-5"]
    errors = dict(done.errors)
    assert errors[4] == (
        "amount (from Cost, Pack): The formula TRIM([Cost]) / [Pack] failed: it divides by zero. "
        "[Cost] is '5', [Pack] is '0'"
    )
    assert "is in $, but the row's currency is EUR" in errors[5]
    assert (list(errors), errors[7]) == ([4, 5, 7], "productId (from No): Required field is missing")
    with pytest.raises(BadInput, match=r"There is no column \[Pack\]"):
        shop.send("No,Title,Cost,Cur\n1,Hat,20,EUR", profile=profile)


def test_sync_leaves_alone_what_a_filtered_or_rejected_row_names(shop):
    profile = save(shop.tenant, records=records(), skip="[Stock] < 1", ignore=["Note"])
    head = "No,Title,Cost,Stock,Note\n"
    done = shop.send(head + "\n".join(f"{n},Hat,1,5,x" for n in "123456"), profile=profile)
    assert (done["warnings"], done["filteredRecords"]) == ([], 0)
    rows = "1,Hat,2,5,\n2,Cap,2,0,\n3,Cap,,0,\n4,Cap,2,few,\n5,Hat,free,5,\n7,New,2,0,"
    done = shop.send(head + rows, profile=profile, mode="sync")
    assert amounts(shop) == {"A-1": "4", "A-2": "2", "A-3": "2", "A-4": "2", "A-5": "2"}
    assert {key: each["name"] for key, each in shop.stored("products").items()} == dict.fromkeys(
        amounts(shop), "Hat"
    )
    assert [done[f"{name}Records"] for name in ("total", "success", "filtered", "failed")] == [6, 4, 3, 2]
    assert done.errors[0][1].startswith("row: The formula [Stock] < 1 failed")
    done = shop.send(head + "1,Hat,9,0,", profile=profile, mode="sync")
    assert (done.counts, done["filteredRecords"]) == ({}, 1)


def test_create_only_fields_are_set_once(shop):
    once = {"column": "Title", "createOnly": True}
    rules = records(name=once, **{"attr.first_name": once})
    rules[0]["merge"] = True
    profile = save(shop.tenant, records=rules)
    shop.send("No,Title,Cost\n1,Hat,1\n2,Cap,1", profile=profile)
    done = shop.send("No,Title,Cost\n1,Other,3\n3,Sock,1", profile=profile, mode="sync", blankCells="clear")
    assert done.errors == []
    assert {key: each["name"] for key, each in shop.stored("products").items()} == {
        "A-1": "Hat",
        "A-3": "Sock",
    }
    assert sorted(each["value"] for each in shop.stored("productAttributes").values()) == ["Hat", "Sock"]
    assert amounts(shop) == {"A-1": "6", "A-3": "2"}


def test_a_row_finds_its_record_by_gtin_or_attribute(shop):
    shop.send(sheets=STOCKED)

    def profile(by):
        price = {"skuId": {"column": "Code", "match": by}, "currency": {"constant": "EUR"}, "amount": "Price"}
        product = {"productId": {"column": "Code", "match": "gtin"}, "brand": {"constant": "Acme"}}
        rules = [{"entity": "prices", "fields": price}, {"entity": "products", "fields": product}]
        return save(shop.tenant, profileId=by.replace(".", "-"), records=rules if by == "gtin" else rules[:1])

    text, by_gtin = f"Code,Price\n{EANS[0]},1\n0{EANS[1]},2\n{EANS[2]},3\n4006381333932,4", profile("gtin")
    errors = dict(shop.send(text, profile=by_gtin).errors)
    assert amounts(shop) == {"S1": "1", "S2": "2"}
    assert [each["brand"] for each in shop.stored("products").values()] == ["Acme", "Acme"]
    assert errors[4] == f"Code: No stored SKU has the gtin '{EANS[2]}'"
    assert "check digit" in errors[5]
    done = shop.send(text, profile=by_gtin, onUnknown="skip")
    assert (list(dict(done.errors)), done["filteredRecords"]) == ([5], 1)
    assert done["warnings"] == ["Rows that name no stored record were skipped (row 4)"]

    done = shop.send("Code,Price\nm1,7\nm2,8", profile=profile("attr.maker_no"), onUnknown="skip")
    assert amounts(shop) == {"S1": "7", "S2": "2"}
    assert done.errors == [(3, "Code: More than one stored SKU has the attr.maker_no 'm2': 'S2' and 'S3'")]


def test_a_skipped_row_creates_no_category(shop):
    shop.send(sheets=STOCKED)
    text = "id,title,price,image_link,product_type\nX,New,1 EUR,x.jpg,Wear > Socks\n"
    text += "P,Hat,1 EUR,p.jpg,Wear > Hats"
    before = set(shop.stored("categories"))
    assert shop.send(text, onUnknown="skip", mode="update").errors == []
    assert set(shop.stored("categories")) - before == {"wear", "wear/hats"}


def test_on_unknown_skips_only_rows_that_need_a_stored_record(shop):
    shop.send(sheets=STOCKED)

    def send(text=None, **options):
        done = shop.send(text, onUnknown="skip", **options)
        return [row for row, _ in done.errors], done["filteredRecords"], done.counts

    assert send("skuId,currency,amount\nS1,EUR,1\nX,EUR,bad\nS2,EUR,bad") == ([4], 1, {"created": 1})
    assert send("skuId,weight\nS1,2\nX,2", entity="skus") == ([], 1, {"updated": 1})
    assert send("productId,name\nP,Top hat\nX,New", mode="update", strict=True) == ([], 1, {"updated": 1})
    assert send("productId,name,categoryCode\nX,New,none\nY,,") == ([2, 3], 0, {})
    # A SKU that the file rejects is not unknown, so its price is reported too.
    sheets = {
        "skus": "skuId,productId,weight\nX,P,bad\nY,none,1",
        "prices": "skuId,currency,amount\nX,EUR,1\nY,EUR,1",
    }
    assert send(sheets=sheets) == ([2, 2], 2, {})


def test_sizes_across_columns_and_their_error_file(shop):
    sku = {"formula": '[Model] & "-" & [Size]'}
    rules = [
        {"entity": "products", "merge": True, "fields": {"productId": "Model", "name": "Größe für"}},
        {
            "entity": "skus",
            "fields": {"skuId": sku, "productId": "Model", "weight": "Kg", "attr.size": "Size"},
        },
    ]
    unpivot = {"columns": ["10.5", "105", "XL"], "name": "Size", "value": "Kg"}
    profile = save(shop.tenant, records=rules, unpivot=unpivot, headerRow=3, encoding="windows-1252")
    text = "Name;Status;Brand;Tags\n\nModel;Größe für;10.5;105\nA;Süß;1;2\nB;Öl;3;x\nC;Hut;;4\n"
    done = shop.send(text.encode("cp1252"), name="sizes.csv", profile=profile)
    weights = {"A-10.5": "1", "A-105": "2", "B-10.5": "3", "C-105": "4"}
    assert {key: each["weight"] for key, each in shop.stored("skus").items()} == weights
    assert len(shop.stored("productAttributes")) == 4
    assert (done["totalRecords"], done["failedRecords"], done["warnings"]) == (3, 1, [])

    corrected = done.file().decode("cp1252").replace(";x;", ";5;")
    assert corrected.startswith("Model;Größe für;10.5;105;_importErrors\nB;Öl;3;5;")
    for encoding in ("cp1252", "utf-8-sig"):
        assert shop.send(corrected.encode(encoding), name="sizes_errors.csv", profile=profile).errors == []
        assert (shop.stored("products")["B"]["name"], shop.stored("skus")["B-105"]["weight"]) == ("Öl", "5")


def test_items_and_prices_come_from_two_sheets(shop):
    rules = records()
    rules[2]["sheet"] = "Retail"
    profile = save(shop.tenant, records=rules, sheet="Items", skip='[Title] = "old"')
    items, prices = "No,Title\n1,Hat\n2,Cap\n3,old", "No,Cost\n1,2\n2,x"
    done = shop.send(sheets={"Trade": "No,Cost\n1,1", "Retail": prices, "Items": items}, profile=profile)
    assert (amounts(shop), sorted(shop.stored("skus"))) == ({"A-1": "4"}, ["A-1", "A-2"])
    assert (done["totalRecords"], done["filteredRecords"], done["warnings"]) == (5, 1, [])
    again = shop.send(done.file(), profile=profile)
    assert (again["totalRecords"], again["failedRecords"]) == (1, 1)
    with pytest.raises(
        BadInput, match=r"reads the sheet 'Retail', but catalog.xlsx has only 'Trade', 'Items'"
    ):
        shop.send(sheets={"Trade": prices, "Items": items}, profile=profile)


def test_an_error_file_rewrites_an_ambiguous_number_unless_it_is_also_text(shop):
    profile = save(shop.tenant, records=records("[Cost] + [No]"))
    done = shop.send("No;Title;Cost\n1.234;;1.234\n2,5;Hat;2,5", profile=profile)
    assert done.file().decode().splitlines()[1].startswith("1.234;;1234;")


def test_a_filtered_row_neither_goes_missing_nor_brings_its_record_back(shop):
    profile = save(shop.tenant, records=records(status={"default": "ACTIVE"}), skip="[Stock] < 1")

    def send(*rows):
        text = "\n".join(["No,Title,Cost,Stock", *rows])
        shop.send(text, profile=profile, sender="acme", onMissing="deactivate")
        return [each["status"] for _, each in sorted(shop.stored("products").items())]

    send("1,Hat,1,5", "2,Cap,1,5", "3,Tee,1,5")
    assert send("1,Hat,1,5", "2,Cap,1,0") == ["ACTIVE", "ACTIVE", "INACTIVE"]
    assert send("1,Hat,1,5", "3,Tee,1,0") == ["ACTIVE", "INACTIVE", "INACTIVE"]
    assert send("1,Hat,1,5", "3,Tee,1,5") == ["ACTIVE", "INACTIVE", "ACTIVE"]


def test_an_encoding_error_names_the_profile_only_if_that_set_the_encoding(shop):
    rules = [{"entity": "products", "fields": {"productId": "Nr", "name": "Name"}}]
    profile = save(shop.tenant, records=rules, encoding="windows-1252")
    with pytest.raises(BadInput, match=r"is UTF-8 text.* The saved profile 'own' sets the encoding cp1252"):
        shop.send("Nr,Name\nA,Café\n", profile=profile)
    with pytest.raises(BadInput, match=r"says cp1250\. Set the encoding to utf-8$"):
        shop.send("Nr,Name\nA,Café\n", profile=profile, encoding="windows-1250")
