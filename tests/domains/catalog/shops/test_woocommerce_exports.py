"""WooCommerce's files as shops really have them: in their language, edited, or naming records by ID."""

import tomllib
from pathlib import Path

import pytest

from feedmill.domains.catalog.shops import woocommerce
from feedmill.domains.catalog.shops.woocommerce import PRODUCTS
from tests.profiles import save

INPUTS = Path(__file__).with_name("inputs")


def imported(shop, file, **options):
    """The catalog after a file with no errors, which changes nothing when it is sent again."""
    text = file if "\n" in file else (INPUTS / f"woo-{file}.csv").read_text()
    done = shop.send(text, currency="EUR", **options)
    assert (done["profile"], done.errors) == (options.get("profile", "woocommerce"), [])
    assert set(shop.send(text, currency="EUR", **options).counts) == {"unchanged"}
    return shop.everything()


def amounts(stored):
    return {key.split("/")[0]: price["amount"] for key, price in stored["prices"].items()}


def test_a_spanish_sale_keeps_its_dates(shop):
    stored = imported(shop, "spanish-sale-dates", timezone="Europe/Madrid")
    assert stored["prices"] == {
        "TAZA/EUR//1/": {"amount": "20"},
        "TAZA/EUR//1/2025-11-27T23:00:00Z": {
            "amount": "5",
            "compareAtAmount": "20",
            "endDate": "2025-11-30T22:59:59Z",
            "source": "woocommerce",
        },
    }
    assert (stored["products"]["TAZA"]["brand"], stored["skus"]["TAZA"]["gtin"]) == ("Acme", "4006381333931")


def test_an_italian_export_keeps_its_options_and_images(shop):
    stored = imported(shop, "italian-attributes")
    assert {key: (sku["productId"], sku["options"]) for key, sku in stored["skus"].items()} == {
        "TEE-S": ("TEE", "Taglia=S")
    }
    assert list(stored["media"]) == ["TEE/https://img.example/t.jpg"]


def test_every_header_of_every_language_is_read_as_its_column():
    data = tomllib.loads(Path(woocommerce.__file__).with_name("woocommerce_headers.toml").read_text("utf-8"))
    assert {name[:2] for name in data["headers"]} == {"de", "es", "fr", "it", "nl", "pl", "pt", "ru", "tr"}
    for language in data["headers"].values():
        for version in range(max(map(len, language.values()))):
            english = {
                headers[version % len(headers)].replace("{n}", "12"): column.replace("{n}", "12")
                for column, headers in language.items()
            }
            headers = [*english, *(name for name in ("ID", "SKU") if name not in language)]
            assert PRODUCTS.fits(headers)
            assert PRODUCTS.translated(headers).headers == english


@pytest.mark.parametrize(
    ("headers", "recognised"),
    [
        ("ID,Nombre,Precio normal", True),
        ("REF,Nome,Publicado,Preço,Fornecedor", True),
        ("REF,Nome,Preço,Estoque", False),
        ("ID,Codice,Nome,Prezzo di listino", False),
    ],
)
def test_a_suppliers_list_is_not_taken_for_a_translated_export(headers, recognised):
    assert PRODUCTS.fits(headers.split(",")) == recognised


def test_a_merchants_own_column_is_not_translated(shop):
    records = [{"entity": "products", "fields": {"attr.maker": "Marken"}}]
    profile = save(shop.tenant, extends="woocommerce", records=records)
    text = "SKU,Artikelnummer,Name,Regulärer Preis,Marken\nCUP,77,Cup,5,Acme"
    stored = imported(shop, text, profile=profile)
    assert (amounts(stored), stored["productAttributes"]) == (
        {"CUP": "5"},
        {"CUP/maker//": {"value": "Acme"}},
    )


def test_only_prices_follow_the_locale(shop):
    text = 'Artikelnummer,Name,Regulärer Preis,Gewicht (kg)\nA,Topf,"1,5",1.250\nB,Pfanne,1.250,"2,500"'
    stored = imported(shop, text, locale="de-DE")
    assert amounts(stored) == {"A": "1.5", "B": "1250"}
    assert [sku["weight"] for sku in stored["skus"].values()] == ["1.25", "2.5"]


def test_a_later_file_names_records_by_id(shop, depot):
    before = imported(shop, "update-by-id-1")
    after = imported(shop, "update-by-id-2")
    assert amounts(after) == {"CUP": "12", "TEE:S": "17"}
    assert after | {"prices": {}} == before | {"prices": {}}

    by_id = {"profile": "woocommerce"}
    assert shop.send("ID,Regular price\n21,18", currency="EUR", feed="PRICE_IMPORT").counts == {"updated": 1}
    assert imported(shop, "ID,SKU,Name\n20,,Shirt", **by_id)["products"]["TEE"]["name"] == "Shirt"
    assert depot.send("ID,Stock\n10,7\n21,3", locationCode="MAIN", **by_id).errors == []
    assert [key[0] for key in depot.keys("inventoryPositions")] == ["CUP", "TEE:S"]


def test_a_variation_keeps_its_id_when_its_option_is_renamed_and_twins_stay_apart(shop):
    first = (INPUTS / "woo-update-by-id-1.csv").read_text()
    imported(shop, first)
    row = "{},variation,,Tee - Small,1,15,,,,,,,,id:20,Size,{}\n".format
    stored = imported(shop, first.splitlines()[0] + "\n" + row(21, "Small") + row(22, "M") + row(23, "M"))
    assert {key: sku.get("options") for key, sku in stored["skus"].items()} == {
        "CUP": None,
        "TEE:S": "Size=Small",
        "TEE:M": "Size=M",
        "id:23": "Size=M",
    }


def test_the_same_id_in_another_shop_overwrites_nothing(shop):
    imported(shop, "update-by-id-1")
    stored = imported(shop, "ID,Type,SKU,Name,Regular price\n10,simple,,Pin,1")
    assert amounts(stored) == {"CUP": "10", "TEE:S": "15", "id:10": "1"}
    done = shop.send("ID,Regular price\n10,99", currency="EUR")
    assert done.errors == [(2, "ID: ID 10 was imported as both 'CUP' and 'id:10'. Give the SKU")]
    assert shop.everything() == stored


def test_a_parent_is_found_by_an_id_among_its_aliases(shop):
    shop.send("attributeCode,name,type\naliases,aliases,TEXT", entity="attributes")
    shop.send("productId,name,attr.aliases\nTEE,Tee,id:20", entity="products")
    stored = imported(shop, "Type,SKU,Parent,Regular price\nvariation,TEE-S,id:20,5")
    assert stored["skus"]["TEE-S"]["productId"] == "TEE"


def test_image_lists_are_split_between_addresses_only(shop):
    assert list(imported(shop, "image-lists")["media"]) == [
        "DESK/https://img.example/a.jpg",
        "DESK/https://img.example/b.jpg",
        "LAMP/https://img.example/upload/w_600,h_600/lamp.jpg",
    ]
    lists = {
        "http://x/a?fit=6,6,http://x/b;http://x/c,": ["http://x/a?fit=6,6", "http://x/b", "http://x/c"],
        "http://x/a\\,b.jpg, up/c.JPG,up/d e.png": ["http://x/a,b.jpg", "up/c.JPG", "up/d e.png"],
        "1,2,3|d": ["1", "2", "3", "d"],
    }
    rows = "".join(f'P{at},P,1,"{cell}"\n' for at, cell in enumerate(lists))
    imported(shop, "SKU,Name,Regular price,Images\n" + rows)
    found = [[url for owner, url in shop.keys("media") if owner == f"P{at}"] for at in range(len(lists))]
    assert found == list(lists.values())


def test_html_entities_become_their_characters(shop):
    stored = imported(shop, "html-entities")
    assert [each["name"] for each in stored["categories"].values()] == ["Pots & Pans"]
    pot = stored["products"]["POT"]
    assert (pot["name"], pot["tags"]) == ("Salt & pepper pot", "R&D")
    assert stored["skus"]["POT-B&W"]["options"] == "Finish=Black & white"
    for each in (*stored["products"].values(), *stored["skus"].values()):
        each.pop("shopColumns", None)
    assert "&amp;" not in str(stored)
    cup = imported(shop, "SKU,Name,Regular price,Description\nCUP,Cut&copy,1,1 &lt; 2")["products"]["CUP"]
    assert (cup["name"], cup["description"]) == ("Cut&copy", "1 &lt; 2")


def test_a_line_break_counts_once(shop):
    assert imported(shop, "doubled-line-breaks")["products"]["RUG"]["description"] == "One\nTwo"
    text = 'SKU,Name,Regular price,Description\nRUG,Rug,5,"a\r\\n\r\n\\nb\\nc\\\\n"'
    assert imported(shop, text)["products"]["RUG"]["description"] == "a\n\nb\nc\\n"


def test_an_error_word_in_an_optional_column_costs_only_its_value(shop):
    text = (INPUTS / "woo-error-word-in-tags.csv").read_text()
    done = shop.send(text, currency="EUR", threshold=0)
    assert [(row, why[:42]) for row, why in done.errors] == [
        (2, "Tags: The cell holds the spreadsheet error")
    ]
    stored = shop.everything()
    assert (stored["products"], amounts(stored)) == (
        {"CUP": {"name": "Cup", "status": "DRAFT"}},
        {"CUP": "5"},
    )

    others = "Tags,Description,Categories,Brands,Images,Attribute 1 value(s),Attribute 1 name"
    again = text.replace("Tags", others).replace("#NAME?", "#NAME?," * 6 + "Size")
    shop.send(again, currency="EUR", threshold=0)
    stored["products"]["CUP"]["shopColumns"] = '{"woocommerce":{"Attribute 1 name":"Size"}}'
    assert shop.everything() == stored


def test_a_quote_after_a_backslash_is_text(shop):
    products = imported(shop, "backslash-quote")["products"]
    assert {key: each["description"] for key, each in products.items()} == {
        "PIPE": 'Bore 3\\" wide, steel',
        "CAP": "Plain",
    }


def test_a_profile_has_a_timezone_for_jobs_that_give_none(shop):
    profile = save(shop.tenant, extends="woocommerce", timezone="asia/tokyo")
    assert (
        "TAZA/EUR//1/2025-11-27T15:00:00Z" in imported(shop, "spanish-sale-dates", profile=profile)["prices"]
    )
    stored = imported(shop, "spanish-sale-dates", profile=profile, timezone="UTC")
    assert "TAZA/EUR//1/2025-11-28T00:00:00Z" in stored["prices"]


def test_a_sale_is_not_made_permanent_by_an_unknown_header(shop):
    text = (INPUTS / "woo-spanish-sale-dates.csv").read_text().replace("Día en que termina", "Fin de")
    ((row, message),) = shop.send(text, currency="EUR").errors
    assert (row, "'Fin de el precio rebajado' seems to date this sale" in message) == (2, True)
    assert "5" not in [price["amount"] for price in shop.stored("prices").values()]


def test_ids_are_kept_by_an_approved_plan_and_go_with_its_undo(shop):
    text = (INPUTS / "woo-update-by-id-1.csv").read_text()
    done = shop.approve(shop.send(text, currency="EUR", dryRun=True))
    assert shop.stored("skus")["TEE:S"]["shopId"] == "21"
    renumbered = shop.approve(shop.send(text.replace("\n21,", "\n31,"), currency="EUR", dryRun=True))
    assert shop.stored("skus")["TEE:S"]["shopId"] == "31"
    shop.undo(renumbered, approval="never")
    assert shop.stored("skus")["TEE:S"]["shopId"] == "21"
    shop.undo(done, approval="never")
    assert shop.everything() == {}
