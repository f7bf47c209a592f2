import random
from datetime import datetime

import bson
import pyarrow as pa
import pytest
from bson import Decimal128, Int64

from feedmill.domains.catalog.entities import MEDIA, PRICES, PRODUCTS
from feedmill.stores.mongo.document_reader import LENIENT, read_fields, read_ordinary, read_whole
from feedmill.stores.mongo.raw_batch import raw_fields

VALUES = {
    PRODUCTS: {
        "name": ["Tee", "茶\0x", "", "\x02brand\0"],
        "name:fr-FR": ["Thé"],
        "brand": ["Fell", "x" * 300],
        "tags": [["a", "b|c"], [], ["x, y"]],
        "launchDate": [datetime(2026, 1, 2)],
    },
    PRICES: {
        "amount": [Decimal128("19.90"), Decimal128("0"), Decimal128("1E+3")],
        "endDate": [datetime(2030, 1, 2, 3, 4, 5)],
    },
    MEDIA: {"position": [1, Int64(2)], "skuId": ["A"]},
}


def documents(entity):
    """Each has some of the fields, in an order of its own."""
    chance, values = random.Random(1), VALUES[entity]
    return [
        {"_id": f"t:c:{number}", "updatedAt": datetime(2026, 1, 1)}
        | {
            name: chance.choice(values[name])
            for name in chance.sample(list(values), chance.randint(0, len(values)))
        }
        for number in range(300)
    ]


@pytest.mark.parametrize("entity", VALUES, ids=lambda entity: entity.name)
def test_an_ordinary_batch_reads_as_it_does_through_the_driver(entity):
    batch = b"".join(map(bson.encode, documents(entity)))
    decoded = bson.decode_all(batch, LENIENT)
    ids, columns = read_ordinary(entity, None, batch)
    assert ids.to_pylist() == [each["_id"] for each in decoded]
    assert pa.table(columns) == pa.table(read_whole(entity, decoded))
    some = [field.name for field in entity.stored_fields][-3:]
    assert pa.table(read_ordinary(entity, some, batch)[1]) == pa.table(read_fields(entity, some, decoded))


@pytest.mark.parametrize(
    "odd",
    [
        {"name": 17},
        {"name": None},
        {"tags": "red"},
        {"tags": [1]},
        {"theirs": "x"},
        {"_id": 5},
        {"name": "BROKEN"},
    ],
    ids=str,
)
def test_a_batch_with_another_applications_value_is_left_to_the_driver(odd):
    batch = b"".join(map(bson.encode, [*documents(PRODUCTS), {"_id": "t:c:x"} | odd]))
    assert read_ordinary(PRODUCTS, None, batch.replace(b"BROKEN", b"\xffROKEN")) is None


def test_random_documents_come_apart_as_the_driver_has_them():
    """Names start with each other, a field changes its type, and texts hold what looks like BSON."""
    chance, names = random.Random(2), ["", "a", "ab", "a\x02", "é", "n" * 254]

    def text():
        return "".join(
            chance.choices(["\0", "\x02", "a", "\x02a\0", "茶", "x" * 256], k=chance.randint(0, 4))
        )

    makers = [
        text,
        lambda: [text(), {"a": None}, [1.5]][: chance.randint(0, 3)],
        lambda: chance.random() < 0.5,
        lambda: chance.randint(-3, 300),
        lambda: Int64(chance.getrandbits(63)),
        lambda: datetime(chance.randint(1, 9999), 1, 1),
        lambda: Decimal128(f"{chance.randint(-99, 99)}.50"),
    ]
    for _ in range(40):
        kinds = {name: [text, *chance.sample(makers, chance.randint(0, 2))] for name in names}
        made = [
            {name: chance.choice(kinds[name])() for name in chance.sample(names, chance.randint(0, 4))}
            for _ in range(100)
        ]
        batch = b"".join(map(bson.encode, made))
        decoded, fields = bson.decode_all(batch, LENIENT), raw_fields(batch)
        assert fields.keys() == {name for each in decoded for name in each}
        for name, field in fields.items():
            expected, (values, positions) = [each.get(name) for each in decoded], field.distinct(LENIENT)
            assert repr([None if at is None else values[at] for at in positions.to_pylist()]) == repr(
                expected
            )
            texts = field.strings()
            is_text = all(isinstance(each, str | None) for each in expected)
            assert texts.to_pylist() == expected if is_text else texts is None


def test_another_applications_list_keeps_an_item_that_has_a_bar():
    assert read_fields(PRODUCTS, ["tags"], [{"tags": ["a|b", 5]}])["tags"].to_pylist() == ["a\\|b|5"]
