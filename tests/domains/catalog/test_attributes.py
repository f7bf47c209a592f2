import pytest

ATTRIBUTES = """attributeCode,name,type,options
color,Color,SELECT,Red|Blue
care,Care,MULTISELECT,"Wash|Iron|Dry, flat"
width,Width,NUMBER,
vegan,Vegan,BOOLEAN,
since,Since,DATE,
note,Note,TEXT,
"""


@pytest.fixture
def shop(shop):
    assert shop.send(ATTRIBUTES).counts == {"created": 6}
    return shop


def values(shop):
    return {key: each["value"] for key, each in shop.stored("productAttributes").items()}


def test_columns_become_values_in_the_form_of_their_type(stocked):
    text = "productId;ATTR.COLOR;attr.care;attr.width;attr.vegan;attr.since;attr.note.fr_FR\n"
    text += "P1;red;iron, wash;4,20;Yes;30.04.2026;0017\nP2;;Dry, flat;;;;"
    assert stocked.send(text).errors == []
    assert values(stocked) == {
        "P1/color//": "Red",
        "P1/care//": "Iron|Wash",
        "P1/width//": "4.2",
        "P1/vegan//": "true",
        "P1/since//": "2026-04-30",
        "P1/note//fr-FR": "0017",
        "P2/care//": "Dry, flat|",
    }
    assert stocked.send(text).counts == {"unchanged": 9}


def test_a_bad_value_fails_its_row_but_not_its_product(shop):
    done = shop.send("productId,name,attr.width,attr.color,attr.size,attr.care\nP9,Hat,wide,Blue,M,Wash|Boil")
    assert sorted(message for _, message in done.errors) == [
        "attr.care: 'Boil' is not one of Wash, Iron, Dry, flat",
        "attr.size: Attribute 'size' does not exist",
        "attr.width: 'wide' is not a number",
    ]
    assert (done["failedRecords"], set(shop.stored("products")), values(shop)) == (
        1,
        {"P9"},
        {"P9/color//": "Blue"},
    )


def test_values_fall_with_the_record_of_their_row(stocked):
    done = stocked.send("productId,status,attr.color\nP1,LIVE,Red\nP9,,Red")
    assert (len(done.errors), values(stocked)) == (2, {})
    assert stocked.send("skuId,attr.color\nS9,Red").errors == [(2, "productId: Required field is missing")]


def test_a_sku_row_need_not_name_its_product(stocked):
    stocked.send("skuId,attr.color\nS3,Red", mode="update")
    assert values(stocked) == {"P2/color/S3/": "Red"}


@pytest.fixture
def pictured(stocked):
    stocked.send(
        sheets={
            "skus": "skuId,attr.color\nS3,Red",
            "media": "productId,url,skuId,altText.de\nP2,a.jpg,S3,Rot\nP2,b.jpg,,",
        }
    )
    return stocked


def test_a_sku_takes_its_values_and_images_to_another_product(pictured):
    before = pictured.everything()
    done = pictured.send("skuId,productId\nS3,P1")
    assert (done.errors, values(pictured)) == ([], {"P1/color/S3/": "Red"})
    assert pictured.stored("media") == {"P1/a.jpg": {"skuId": "S3", "altText.de": "Rot"}, "P2/b.jpg": {}}
    after, undone = pictured.everything(), pictured.undo(done)
    assert pictured.everything() == before
    pictured.undo(undone)
    assert pictured.everything() == after


def test_a_moving_sku_keeps_its_values_when_its_old_product_goes(pictured):
    pictured.send("productId,url\nP2,b.jpg", mode="delete")
    sheets = {"products": "productId\nP1", "skus": "skuId,productId\nS1,P1\nS2,P1\nS3,P1"}
    assert pictured.send(sheets=sheets, mode="sync").errors == []
    assert (set(pictured.stored("products")), values(pictured)) == ({"P1"}, {"P1/color/S3/": "Red"})


def test_a_sku_stays_if_the_file_still_lists_its_image_under_the_old_product(pictured):
    before = pictured.everything()
    done = pictured.send(
        sheets={"skus": "skuId,productId\nS3,P1", "media": "productId,url,position\nP2,a.jpg,"}
    )
    assert "media rows is rejected or names product 'P2'" in done.errors[0][1]
    assert pictured.everything() == before


def test_approval_leaves_the_values_and_images_of_a_sku_that_it_does_not_move(pictured):
    shown = pictured.send("skuId,productId\nS3,P1", dryRun=True)
    pictured.send("skuId,weight\nS3,2")
    before = pictured.everything()
    assert (pictured.approve(shown)["conflicts"], pictured.everything()) == (5, before)


def test_a_value_is_removed_on_request(stocked):
    stocked.send("productId,attr.color,attr.width\nP1,Red,1\nP2,Red,2")
    stocked.send("productId,attr.color\nP1,__CLEAR__\nP2,")
    stocked.send("productId,attr.width\nP1,1\nP2,", blankCells="clear")
    assert values(stocked) == {"P1/width//": "1", "P2/color//": "Red"}


def test_a_sku_must_belong_to_the_product_beside_it(stocked):
    done = stocked.send("productId,url,skuId\nP1,a.jpg,S3\nP1,b.jpg,S1")
    assert done.errors == [(2, "skuId: SKU 'S3' belongs to product 'P2'")]


def test_an_option_in_use_cannot_be_dropped(stocked):
    stocked.send("productId,attributeCode,value\nP1,color,blue\nP1,width,1.50")
    assert (
        "'Blue' of 'P1, color' would no longer fit"
        in stocked.send("attributeCode,options\ncolor,Red").errors[0][1]
    )
    assert stocked.send("attributeCode,options\ncolor,Blue|Green").counts == {"updated": 1}


def test_options_and_the_values_that_use_them_change_in_one_file(stocked):
    stocked.send("productId,attr.color,attr.note\nP1,Blue,1\nP2,Blue,1")
    before = stocked.everything()
    attributes = "attributeCode,options,type\ncolor,Red|Navy,\nnote,,BOOLEAN"
    values_of = "productId,attributeCode,value\nP1,color,navy\n".__add__
    half = stocked.send(sheets={"attributes": attributes, "productAttributes": values_of("")})
    assert [message for _, message in half.errors] == [
        "options: The stored value 'Blue' of 'P2, color' would no longer fit. Change it too",
        "value: 'navy' is not one of Red, Blue",
    ]
    assert values(stocked)["P1/note//"] == "true"
    stocked.undo(half)

    done = stocked.send(sheets={"attributes": attributes, "productAttributes": values_of("P2,color,Red")})
    assert (done.errors, values(stocked)["P1/color//"]) == ([], "Navy")
    assert (stocked.undo(done).errors, stocked.everything()) == ([], before)


def test_a_new_type_rewrites_the_stored_values_until_it_is_undone(stocked):
    stocked.send("productId,attr.note\nP1,1\nP2,no")
    done = stocked.send("attributeCode,type\nnote,BOOLEAN")
    assert (done.counts, values(stocked)) == ({"updated": 3}, {"P1/note//": "true", "P2/note//": "false"})
    stocked.undo(done)
    assert values(stocked) == {"P1/note//": "1", "P2/note//": "no"}


def test_approval_leaves_the_values_of_a_product_that_it_leaves_alone(shop):
    shop.send("productId,name,attr.color\nP9,Hat,Red")
    shown = shop.send("productId\nP9", mode="delete", dryRun=True)
    shop.send("productId,name\nP9,Cap")
    assert (shop.approve(shown).counts, values(shop)) == ({"conflicts": 1}, {"P9/color//": "Red"})


def test_undo_takes_back_neither_an_option_nor_a_move_that_values_now_rely_on(stocked):
    done = stocked.send(
        sheets={"attributes": "attributeCode,options\ncolor,Red|Green", "skus": "skuId,productId\nS3,P1"}
    )
    later = stocked.send("skuId,attr.color\nS3,Green")
    assert stocked.undo(done).counts == {"conflicts": 2}
    stocked.undo(later)
    assert stocked.undo(done).counts == {"updated": 2}


def test_what_sync_keeps_for_being_needed_still_rules_the_rows_that_need_it(stocked):
    sheets = {
        "attributes": "attributeCode\nnote",
        "skus": "skuId\nS3",
        "productAttributes": "productId,attributeCode,skuId,value\nP1,width,,wide\nP2,note,S1,x",
    }
    assert [message for row, message in stocked.send(sheets=sheets, mode="sync").errors if row] == [
        "value: 'wide' is not a number",
        "skuId: SKU 'S1' belongs to product 'P1'",
    ]


def test_approval_keeps_a_type_whose_values_were_to_go_and_now_stay(shop):
    shop.send("productId,name,attr.note\nP1,Hat,wool\nP2,Cap,")
    sheets = {"attributes": "attributeCode,type\nnote,NUMBER", "products": "productId\nP2"}
    shown = shop.send(sheets=sheets, mode="sync", syncScope="products", dryRun=True)
    assert shown.counts == {"updated": 1, "unchanged": 1, "deleted": 2}
    shop.send("productId,name\nP1,Beanie")
    before = shop.everything()
    assert (shop.approve(shown)["conflicts"], shop.everything()) == (2, before)
