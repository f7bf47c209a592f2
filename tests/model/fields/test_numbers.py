import decimal
import random

import pyarrow as pa
import pytest
from babel.numbers import format_decimal

from feedmill.model.errors import BadInput
from feedmill.model.types import Decimal, Integer
from tests.model.reading import read, refused

NUMBER = Decimal(4)
MONEY = Decimal(4, money=True)

SPELLINGS = {
    "0": ["0", "-0", "0.000", "-0,0", "(0)", "000", "0E+5", ".0"],
    "5": ["5", "+5", "005", "5.", "5.000000", "5,0", "５", "5,-", "5.–", "5E0"],
    "100": ["100", "100.00", "1E+2", "1e2", "1,0E+02"],
    "0.5": [".5", ",5", "0,50", "0,500", "0.500", "5E-1", "00.5"],
    "1.5": ["1,5", "1.5", "１．５"],
    "-12.5": ["-12.5", "−12,5", "–12.5", "12.5-", "(12.50)", "- 12.5", "-1.25E+1"],
    "-0.05": ["-.05", "-0.050", "(,05)"],
    "1234": ["1 234", "1'234", "1’234", "1\xa0234", "1,234.00", "1.234,00", "1.234E+3"],
    "1234.567": ["1234.567", "1234,567", "1\u202f234,567", "1'234.567", "1,234.567", "1.234,567"],
    "1234567": ["1,234,567", "1.234.567", "12,34,567", "1 234 567", "1'234'567"],
}


@pytest.mark.parametrize("spelling", [{}, {"delimiter": ";"}, {"locale": "de-DE"}, {"locale": "en-US"}])
def test_a_number_with_one_reading_is_read_alone_or_among_others(spelling):
    pairs = [(text, value) for value, texts in SPELLINGS.items() for text in texts]
    assert [(text, *read(NUMBER, text, **spelling)) for text, _ in pairs] == pairs
    assert read(NUMBER, *(text for text, _ in pairs), **spelling) == [value for _, value in pairs]


NOT_NUMBERS = [
    "abc", "n/a", "NaN", "inf", "-", ".", "about 5", "5 kg", "5%", "1.2.3", "1,2,3", "1,23,4", "12 34",
    "1,234,56", "1.234.5", "1,234 567", "0,123,456", "--5", "-5-", "(-5)", "(5", "5+", "1-2", "1/2", "5²",
    "1½", "0x10", "1_000", "1e", "1e999", "5\n100", "#5", "2026-04-03", "true", "٣", "10k", "5..", "1,,5",
]  # fmt: skip


@pytest.mark.parametrize("field", [NUMBER, MONEY, Integer()])
def test_text_is_never_a_number(field):
    assert [text for text in NOT_NUMBERS if not refused(*read(field, text), "is not a number")] == []
    assert read(field, "7", "abc", None) == ["7", "!'abc' is not a number", None]


def test_only_money_may_bear_a_currency():
    texts = ["$5", "5 €", "5€", "EUR 5", "5 usd", "R$ 5,00", "Rs.5", "kr. 5,-", "5 zł", "5 руб.", "CHF 5.–"]
    assert read(MONEY, *texts) == ["5"] * len(texts)
    assert read(MONEY, "-$5", "$-5", "($5.00)", "5- €", "$.50", "USD.50") == [*["-5"] * 4, "0.5", "0.5"]
    assert all(refused(result, "is not a number") for result in read(NUMBER, *texts))


@pytest.mark.parametrize(
    ("texts", "spelling", "first"),
    [
        (["1.234"], {}, "1.234"),
        (["1,234", "9.99"], {}, "1234"),
        (["1,234", "4,20"], {}, "1.234"),
        (["1,234", "1,234,567"], {}, "1234"),
        (["1.234", "4,20", "1.234,50"], {}, "1234"),
        (["1.234", "4,20"], {"delimiter": ";"}, "1234"),
        (["1.234", "0.125"], {"delimiter": ";"}, "1.234"),
        (["1.234"], {"delimiter": ";", "locale": "de-DE"}, "1234"),
        (["1.234"], {"locale": "de_de"}, "1234"),
        (["1.234"], {"delimiter": None, "locale": "de-CH"}, "1.234"),
        (["1,234"], {"locale": "en-US"}, "1234"),
        (["1,234"], {"locale": "fr-JP"}, "1.234"),
        (["1,234", "4,20", "5,30"], {"locale": "en-US"}, "1.234"),
        (["1.234", "4,20", "9.99"], {"locale": "de-DE"}, "1234"),
    ],
)
def test_the_column_then_the_locale_settles_the_decimal_mark(texts, spelling, first):
    assert read(NUMBER, *texts, **spelling)[0] == first


@pytest.mark.parametrize(
    ("texts", "spelling"),
    [
        (["1,234", "12"], {}),
        (["1.234", "12"], {"delimiter": ";"}),
        (["1.234"], {"delimiter": None}),
        (["1.234", "4,20", "9.99"], {"delimiter": ";"}),
        (["1.234", "4,20"], {}),
        (["1.234", "2.345", "1.234.567"], {}),
        (["1.234", "2.345", "4,20"], {"locale": "en-US"}),
        (["1.234", "4,20", "5,30", "9.99"], {"locale": "en-US"}),
        (["1.234"] * 50 + ["4,20"], {"delimiter": ";"}),
    ],
)
def test_an_open_or_contradicted_mark_names_the_locale_parameter(texts, spelling):
    first, *_, last = read(NUMBER, *texts, "7", **spelling)
    assert refused(first, texts[0], "locale parameter")
    assert last == "7"


def test_number_cells_follow_no_locale_and_are_no_evidence():
    cells = ["1.234", "9.99", "1.234"]
    typed = [True, True, False]
    assert read(NUMBER, *cells, typed=typed, delimiter=None, locale="de-DE") == ["1.234", "9.99", "1234"]
    assert refused(read(NUMBER, *cells, typed=typed, delimiter=None)[2], "locale parameter")


def test_an_unknown_locale_is_bad_input():
    with pytest.raises(BadInput, match="locale: 'klingon'"):
        read(NUMBER, "1,234", locale="klingon")


def test_places_digits_and_minimum_are_held():
    assert read(Decimal(2, digits=5, minimum=0), "999.99", "1.005", "1000", "-0.01", "23.000000") == [
        "999.99",
        "!'1.005' has more than 2 decimal places",
        "!'1000' is too large; the limit is 3 digits before the decimal mark",
        "!'-0.01' is negative; it must be 0 or more",
        "23",
    ]
    assert refused(*read(Decimal(2, digits=5), "1000"), "too large")
    assert refused(*read(Decimal(6, digits=38, minimum=decimal.Decimal("0.5")), "0.4"), "0.5 or more")


def test_measures_are_rounded_half_up():
    *results, overflow = read(Decimal(2, 5, rounded=True), "1.005", "-0.001", "1.999", "1E-20", "999.999")
    assert results == ["1.01", "0", "2", "0"]
    assert refused(overflow, "too large")


def test_integers_are_whole_and_fit_64_bits():
    assert read(Integer(), "12.0", "1 000", str(-(2**63)), "0" * 30 + "7") == [
        "12",
        "1000",
        str(-(2**63)),
        "7",
    ]
    assert refused(*read(Integer(), "1,5"), "not a whole number")
    assert all(refused(*read(Integer(), text), "too large") for text in (str(2**63), "9" * 5000))
    assert refused(*read(Integer(1), "0"), "1 or more")


def plain(number):
    return format(number.normalize() + 0, "f")


def random_numbers(seed, count):
    rng = random.Random(seed)
    sizes = (10 ** rng.randrange(1, 14) for _ in range(count))
    return [decimal.Decimal(rng.randrange(-size, size)).scaleb(-rng.randrange(5)) for size in sizes]


@pytest.mark.parametrize("locale", ["en_US", "de_DE", "fr_FR", "en_IN", "sv_SE", "pt_BR"])
def test_numbers_read_back_as_each_locale_writes_them(locale):
    numbers = random_numbers(locale, 1000)
    pattern = "#,##,##0.####" if locale == "en_IN" else "#,##0.####"
    texts = [format_decimal(number, pattern, locale) for number in numbers]
    expected = [plain(number) for number in numbers]
    assert read(NUMBER, *texts, delimiter=";") == expected
    assert read(NUMBER, *texts, locale=locale) == expected
    assert read(NUMBER, *(f"{number:E}" for number in numbers)) == expected


def test_random_text_is_refused_or_read_as_python_reads_it():
    rng = random.Random(1)
    texts = ["".join(rng.choices("00159.-+e", k=rng.randrange(1, 7))) for _ in range(5000)]
    compared = 0
    for text, result in zip(texts, read(Decimal(12, 38), *texts, locale="en-US"), strict=True):
        try:
            number = decimal.Decimal(text)
        except decimal.InvalidOperation:
            assert refused(result) or text.endswith("-"), text
        else:
            if abs(number.adjusted()) < 8:
                assert result == plain(number), text
                compared += 1
    assert compared > 1000


@pytest.mark.parametrize("stored", [pa.decimal128(18, 4), pa.decimal128(38, 10)])
def test_any_stored_scale_gives_canonical_text(stored):
    numbers = [*random_numbers(2, 500), decimal.Decimal(0)]
    assert NUMBER.from_arrow(pa.array(numbers, stored)).to_pylist() == [plain(each) for each in numbers]


def test_a_float_as_scripts_print_it_is_the_number_that_was_meant():
    printed = [str(64.99 - 1e-14), str(0.1 + 0.2), str(-1.1 * 3), "64,98999999999999", "99.99999999999999"]
    assert read(MONEY, *printed) == ["64.99", "0.3", "-3.3", "64.99", "100"]
    assert read(Integer(), str(0.1 * 3 * 10)) == ["3"]
    for meant in (str(10 / 3), "64.98999", "12345678901234.56789"):
        assert refused(*read(MONEY, meant), "more than 4 decimal places")
    assert read(Decimal(12, digits=30), "1000000.000000000001") == ["1000000.000000000001"]
