"""The same records give the same store, whatever format they come in."""

import random
from datetime import date, timedelta
from decimal import Decimal

import pytest

from feedmill.formats.registry import FORMATS
from feedmill.model.errors import BadInput
from tests.formats.files import load, save
from tests.formats.writers import WRITERS
from tests.shop import Shop

PIECES = [
    "Hat",
    "é",
    "帽子",
    "😀",
    "a, b",
    "x;y",
    "1|2",
    '12"',
    "<b>",
    "&amp;",
    "]]>",
    "{}",
    "a\\b",
    "null",
    "007",
]


def tables(chance):
    def words(gap=" "):
        return gap.join(chance.choices(PIECES, k=chance.randint(1, 3)))

    def maybe(value):
        return value if chance.random() < 0.7 else None

    ids = [chance.choice(["00", "P-", "1234567890123456789"]) + str(n) for n in range(chance.randint(1, 30))]
    products = [
        {
            "productId": each,
            "name": words(),
            "description": maybe(words("\n")),
            "tags": maybe([words() for _ in range(chance.randint(1, 3))]),
            "launchDate": maybe(date(2020, 1, 1) + timedelta(chance.randrange(3000))),
        }
        for each in ids
    ]
    skus = [
        {"skuId": each, "productId": each, "weight": maybe(Decimal(chance.randrange(1, 10**6)).scaleb(-3))}
        for each in ids
    ]
    skus.insert(
        chance.randrange(len(skus) + 1), {"skuId": "S", "productId": "late", "weight": Decimal("1.250")}
    )
    return products, skus


@pytest.mark.parametrize("seed", range(2))
def test_every_format_gives_the_same_store_and_an_error_file_that_imports(shop, seed):
    assert set(FORMATS) <= set(WRITERS)
    products, skus = tables(random.Random(seed))
    stores = {}
    for number, (name, write) in enumerate(WRITERS.items()):
        own = Shop(f"{shop.tenant}-{number}")
        assert own.send(write(products), name="upload").errors == [], name
        done = own.send(write(skus), name="upload")
        assert ["'late' does not exist" in message for _, message in done.errors] == [True], name
        own.send("productId,name\nlate,Late\n")
        assert own.send(done.file(), name="again").counts == {"created": 1}, name
        stores[name] = own.everything()
    assert {key: each["name"] for key, each in stores["csv"]["products"].items() if key != "late"} == {
        each["productId"]: each["name"] for each in products
    }
    for name, store in stores.items():
        assert store == stores["csv"], name


@pytest.mark.parametrize(
    "text", [b"sku,name\nA,%b\n", b'[{"sku": "%b"}]', b"<c><item><sku>%b</sku></item></c>"]
)
@pytest.mark.parametrize("wrong", [b"\x81", "Café".encode()])
def test_an_encoding_error_names_the_saved_profile_that_set_the_encoding(tmp_path, text, wrong):
    with pytest.raises(BadInput, match=r"The saved profile 'acme' sets the encoding cp1252$"):
        load(save(tmp_path, text % wrong), encoding="cp1252", encoding_profile="acme")
