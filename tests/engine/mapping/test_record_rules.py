import pytest

from feedmill.model.errors import BadInput
from tests.profiles import save

RECORDS = [
    {
        "entity": "products",
        "merge": True,
        "fields": {
            "productId": "Modell",
            "name": "Titel",
            "brand": {"constant": "Acme"},
            "status": {
                "column": "Aktiv",
                "values": {"ja": "ACTIVE", "nein": "INACTIVE"},
                "default": "ACTIVE",
            },
            "tags": {"column": "Schlagworte", "split": "/"},
            "attr.material": "Stoff",
        },
    },
    {
        "entity": "skus",
        "fields": {"skuId": "Nr", "productId": "Modell", "weight": {"column": "Gramm", "scale": 0.001}},
    },
    {"entity": "prices", "fields": {"skuId": "Nr", "currency": {"parameter": "currency"}, "amount": "Preis"}},
    {"entity": "media", "fields": {"productId": "Modell", "url": {"column": "Bilder", "split": ","}}},
    {
        "entity": "categoryAssociations",
        "fields": {"productId": "Modell", "categoryCode": {"column": "Pfad", "split": "|", "path": ">"}},
    },
]
FILE = (
    "Modell;Titel;Aktiv;Schlagworte;Stoff;Nr;Gramm;Preis;Bilder;Pfad;Notiz\n"
    "M1;Hemd;Nein;rot, hell/neu;Leinen;0017;1.250;4,20;a.jpg, b.jpg;Herren > Hemden|Sale;x\n"
    ";;;;;0018;;;;;\n"
    "M2;Hut;;;;0019;80;1.234;;;\n"
    ";;;;;0020;;7;;;\n"
)


@pytest.fixture
def own(shop):
    profile = {"groupBy": "Modell", "carryDown": ["Modell", "Preis"], "locale": "de-DE", "currency": "EUR"}
    save(shop.tenant, records=RECORDS, **profile)
    return lambda text, **options: shop.send(text, profile="own", **options)


def test_a_row_becomes_linked_records(shop, own):
    done = own(FILE)
    stored = shop.everything()
    assert done["successRecords"] == 4
    assert done["warnings"][0] == "These columns were not carried over: 'Notiz'"
    assert stored["products"] == {
        "M1": {"name": "Hemd", "brand": "Acme", "status": "INACTIVE", "tags": "rot, hell|neu"},
        "M2": {"name": "Hut", "brand": "Acme", "status": "ACTIVE"},
    }
    assert stored["skus"]["0017"] == {"productId": "M1", "weight": "1.25"}
    assert [each["amount"] for each in stored["prices"].values()] == ["4.2", "4.2", "1234", "7"]
    assert set(stored["media"]) == {"M1/a.jpg", "M1/b.jpg"}
    assert set(stored["categoryAssociations"]) == {"M1/herren/hemden", "M1/sale"}
    assert stored["productAttributes"] == {"M1/material//": {"value": "Leinen"}}
    assert own(FILE).counts == {"unchanged": done["created"]}


def test_a_default_never_replaces_a_stored_value(shop, own):
    own(FILE)
    own(FILE.replace("Nein", ""))
    assert shop.stored("products")["M1"]["status"] == "INACTIVE"


def test_a_blank_can_clear_a_value(shop, own):
    own(FILE)
    own(FILE.replace("rot, hell/neu", "__CLEAR__").replace(";80;", ";__clear__;"))
    assert "tags" not in shop.stored("products")["M1"] and "weight" not in shop.stored("skus")["0019"]
    own(FILE.replace("Leinen", "").replace("1.250", ""), blankCells="clear")
    assert shop.stored("productAttributes") == {} and shop.stored("skus")["0017"] == {"productId": "M1"}


def test_a_row_of_the_error_file_has_its_carried_values(shop, own):
    done = own(FILE.replace("0018;", "0018;viel").replace("0020;;7", "0020;;?"))
    assert done.errors == [(3, "Gramm: 'viel' is not a number"), (5, "Preis: '?' is not a number")]
    assert own(done.file().decode().replace("viel", "5", 1).replace("?", "7", 1)).errors == []
    assert [each["productId"] for each in shop.stored("skus").values()] == ["M1", "M1", "M2", "M2"]


def test_rows_that_contradict_their_product_are_errors(own):
    (row, message), *_ = own(FILE + "M1;Bluse;;;;0021;;;;;").errors
    assert (row, message) == (6, "Modell: Product 'M1' is already in row 2 with other values (duplicate key)")


def test_the_wrong_file_for_a_profile_is_refused(own):
    with pytest.raises(BadInput, match=r"holds no values.*'Preiss' \(nearest known name: 'Preis'\)"):
        own("Nummer;Preiss\n1;2")


def test_a_profile_is_its_tenants_alone(shop, own):
    with pytest.raises(BadInput, match="'own' is neither saved nor built in"):
        type(shop)("other").send(FILE, profile="own")
