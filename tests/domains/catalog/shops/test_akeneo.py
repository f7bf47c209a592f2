from pathlib import Path

import pytest

from feedmill.model.errors import BadInput

CATEGORIES = "code;parent;label-de_DE;label-en_GB;label-fr_FR\ntops;master;Oberteile;Tops;Hauts\nmaster;;;;\n"
ATTRIBUTES = "code;type;label-en_US\nlaunch;pim_catalog_date;Launch\nsize;pim_catalog_simpleselect;Size\n"
OPTIONS = "code;attribute;label-en_US\ns;size;S\nm;size;M\n"
MODELS = (
    "code;family_variant;parent;categories;name-en_US;image\ntee-red;f;tee;tops;Tee;\ntee;f;;tops;Tee;t.jpg\n"
)
PRODUCTS = (
    "sku;family;parent;enabled;categories;name-en_US;size;launch;price-EUR;weight;weight-unit;X_SELL-products\n"
    "R-S;f;Tee-Red;1;tops;Red tee;s;;19;250;GRAM;\n"
    "MUG;f;;0;;;;2026-07-01;5;;;R-S\n"
)


@pytest.mark.parametrize(("locale", "name"), [(None, "Tops"), ("fr-CA", "Hauts"), ("it-IT", "Tops")])
def test_the_jobs_locale_gives_the_name_and_else_english(shop, locale, name):
    shop.send(CATEGORIES, feed="CATEGORY_IMPORT", locale=locale)
    stored = shop.stored("categories")
    assert (stored["tops"]["name"], stored["tops"]["name.de-DE"], stored["master"]["name"]) == (
        name,
        "Oberteile",
        "master",
    )


def test_without_english_the_first_locale_gives_the_name(shop):
    shop.send("code;parent;label-fr_FR;label-de_DE\ntops;;Hauts;Oberteile")
    assert shop.stored("categories")["tops"]["name"] == "Hauts"


def test_variants_of_a_sub_model_belong_to_its_root(shop):
    for text in (CATEGORIES, ATTRIBUTES, OPTIONS, MODELS, PRODUCTS):
        assert shop.send(text).errors == []
    stored = shop.everything()
    assert {key: each["name"] for key, each in stored["products"].items()} == {"tee": "Tee", "MUG": "MUG"}
    assert (stored["skus"]["R-S"]["productId"], stored["skus"]["R-S"]["weight"]) == ("tee", "0.25")
    assert stored["prices"] == {"R-S/EUR//1/": {"amount": "19"}, "MUG/EUR//1/": {"amount": "5"}}
    assert stored["attributes"]["size"]["options"] == "s|m"
    for text in (CATEGORIES, ATTRIBUTES, OPTIONS, MODELS, PRODUCTS):
        assert set(shop.send(text, mode="sync").counts) == {"unchanged"}

    wrong = shop.send(PRODUCTS.replace("Tee-Red", "nothing").replace("07-01", "06-31"))
    assert [(row, message.partition(":")[0]) for row, message in wrong.errors if "SKU" not in message][
        -1
    ] == (3, "launch")
    assert (2, "parent: Product 'nothing' does not exist") in wrong.errors


def test_the_files_may_come_as_sheets_of_one_workbook(shop):
    texts = {"a": PRODUCTS, "b": MODELS, "c": ATTRIBUTES, "d": CATEGORIES}
    done = shop.send(sheets={name: text.replace(";", ",") for name, text in texts.items()})
    assert (done.errors, done["totalRecords"]) == ([], 8)
    assert shop.stored("skus")["R-S"]["productId"] == "tee"
    assert shop.stored("categories")["tops"]["name"] == "Tops"


def test_products_alone_make_what_they_need_and_say_so(shop):
    done = shop.send(PRODUCTS)
    assert done.errors == []
    assert "1 categories did not exist and are created: 'tops'" in done["warnings"]
    assert shop.stored("products")["Tee-Red"]["name"] == "Red tee"


def test_a_file_that_merely_has_a_family_is_not_taken_for_akeneos(shop):
    with pytest.raises(BadInput, match="save a profile"):
        shop.send("SKU,Product name,Family,Retail price\nA,Hat,Hats,5")
    with pytest.raises(BadInput, match="currency parameter"):
        shop.send("sku,name,family,price\nA,Hat,hats,5")


VARIANTS = (
    "sku;family;parent;enabled;categories;name-en_US;size;image;detail\n"
    "R-S;f;Tee-Red;1;tops;Tee;s;red.jpg;s.jpg\nR-M;f;Tee-Red;1;tops;Tee;m;red.jpg;\n"
)


def test_models_may_come_after_their_products(shop):
    for text in (MODELS, VARIANTS):
        shop.send(text, catalogId="ordered")
    shop.send(VARIANTS)
    before = shop.everything()
    done = shop.approve(shop.send(MODELS, dryRun=True))
    assert (done.errors, set(shop.stored("products"))) == ([], {"tee"})
    assert shop.everything() == {name: shop.stored(name, catalogId="ordered") for name in shop.everything()}
    assert [set(shop.send(text).counts) for text in (MODELS, VARIANTS)] == [{"unchanged"}] * 2
    assert (shop.undo(done).errors, shop.everything()) == ([], before)


def test_a_stand_in_loses_nothing_if_its_root_is_rejected(shop):
    shop.send(VARIANTS)
    before = shop.everything()
    assert shop.send(MODELS.replace("Tee;t.jpg", "#N/A;t.jpg"))["failedRecords"] == 2
    kept = ("products", "skus", "media", "categoryAssociations")
    assert [shop.stored(name) for name in kept] == [before[name] for name in kept]


def test_a_simple_product_with_the_code_of_a_sub_model_stays(shop):
    shop.send("sku;family;name-en_US\ntee-red;f;Sample")
    shop.send(MODELS)
    shop.send(VARIANTS)
    owners = {key: each["productId"] for key, each in shop.stored("skus").items()}
    assert owners == {"tee-red": "tee-red", "R-S": "tee", "R-M": "tee"}


def test_headers_may_be_in_any_case(shop):
    header, row = "sku;family;brand;name-en_US;care-fr_FR;ean\n", "A;f;Acme;Hat;Laver;4006381333931"
    shop.send(header + row)
    assert set(shop.send(header.upper() + row).counts) == {"unchanged"}


def test_a_sub_model_goes_to_the_error_file_with_its_rejected_root(shop):
    done = shop.send(MODELS.replace("Tee;t.jpg", "#N/A;t.jpg"))
    assert (done["failedRecords"], shop.stored("productAttributes")) == (2, {})


def test_one_cell_may_hold_several_prices_or_a_weight_and_its_unit(shop):
    joint = (Path(__file__).parent / "inputs/akeneo-joint-price.csv").read_text()
    assert (shop.send(joint).errors, set(shop.send(joint).counts)) == ([], {"unchanged"})
    assert shop.send('sku,family,price-web,weight\nK1,cups,"9 EUR, USD",500 GRAM').errors == []
    amounts = {key: price["amount"] for key, price in shop.stored("prices").items()}
    assert amounts == {"K1/EUR//1/": "12.5", "K1/USD//1/": "14", "K1/EUR/web/1/": "9"}
    assert shop.stored("skus")["K1"]["weight"] == "0.5"
