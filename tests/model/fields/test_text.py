import random

import pytest
from stdnum import ean

from feedmill.model.types import Gtin, Identifier, Text, TextList, Url
from tests.model.reading import column, read, refused


def test_text_is_kept_as_it_is_up_to_its_length_in_characters():
    assert read(Text(4), "a\r\nb", "😀😀😀😀", "=1+1", "abcde", "a\0") == [
        "a\r\nb",
        "😀😀😀😀",
        "=1+1",
        "!'abcde' has 5 characters; the limit is 4",
        "!'a�' holds a NUL character; remove it",
    ]


def test_a_problem_repeats_only_the_start_of_a_long_value():
    assert read(Text(), "x" * 9999) == [f"!'{'x' * 60}…' has 9999 characters; the limit is 255"]


def test_identifiers_are_kept_exactly():
    texts = ["0017", "17", "abc", "ABC", "12E3", "1E5", "A+B", "17.0", "Tool - 15°", "'30235"]
    assert read(Identifier(), *texts) == texts


@pytest.mark.parametrize("field", [Identifier(), Gtin()])
def test_a_number_that_a_spreadsheet_shortened_says_so(field):
    assert all(refused(each, "spreadsheet") for each in read(field, "3.63131E+11", "3,63131E+11", "1E+12"))


def test_identifiers_hold_no_control_characters():
    assert all(refused(each, "control") for each in read(Identifier(), "a\nb", "a\tb", "a\x7f", "a\x85b"))


def test_an_identifier_with_an_invisible_character_does_not_become_its_look_alike_s_twin():
    assert all(refused(each, "invisible") for each in read(Identifier(), "A\u200b1", "A\xad1", "A\u200e1"))
    assert read(Identifier(), "👨\u200d💻") == ["👨\u200d💻"]


def test_addresses_may_be_relative_but_not_scripts():
    texts = ["https://shop.example/a b.jpg?v=1", "/m/b/mb01.jpg", "shoe.png", "data/shoe.png", "x" * 2000]
    assert read(Url(), *texts) == texts
    scripts = ["javascript:go()", "JavaScript:go()", "java\tscript:go()", "data:text/html,x", "vbscript:go"]
    assert all(map(refused, read(Url(), *scripts)))


def test_gtins_lose_their_spaces_and_hyphens():
    assert read(Gtin(), "4 006381 333931", "0-36000-29145-2", "'96385074") == [
        "4006381333931",
        "036000291452",
        "96385074",
    ]
    assert all(refused(each, "8, 12, 13 or 14") for each in read(Gtin(), "12345", "n/a", "-", "1" * 15))


def test_a_lost_zero_is_restored_only_in_a_number_cell():
    restored, text = read(Gtin(), "36000291452", "36000291452", typed=[True, False])
    assert restored == "036000291452"
    assert refused(text, "leading zeros")


def test_check_digits_agree_with_stdnum():
    rng = random.Random(1)
    codes = ["".join(rng.choices("0123456789", k=rng.choice([8, 12, 13, 14]))) for _ in range(2000)]
    assert [not refused(each) for each in read(Gtin(), *codes)] == [ean.is_valid(code) for code in codes]


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("red", ["red"]),
        ("red, blue,,red, Red", ["red", "blue", "Red"]),
        ("a, b | c", ["a, b", "c"]),
        ("1,5; 2,5", ["1,5", "2,5"]),
        ("R&amp;D, sale", ["R&amp;D", "sale"]),
        ("R&amp;D", ["R&amp;D"]),
        ("a, b|a, b", ["a, b"]),
        (", ,", None),
    ],
)
def test_lists_split_and_come_back_from_a_store_the_same(text, items):
    field = TextList()
    canonical = read(field, text)
    assert field.items(column(*canonical)).to_pylist() == [items]
    assert field.from_arrow(field.to_arrow(column(*canonical))).to_pylist() == canonical
    assert read(field, *canonical) == canonical
