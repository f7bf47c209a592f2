from feedmill.model.types import Boolean, Choice, Country, Locale, locale_tag
from tests.model.reading import read, refused


def test_booleans_are_read_in_the_usual_words():
    assert set(read(Boolean(), "TRUE", "Yes", "y", "1", "1.0", "x", "WAHR", "oui", "Sí")) == {"true"}
    assert set(read(Boolean(), "False", "NO", "n", "0", "FALSCH", "faux", "não")) == {"false"}
    assert all(refused(each, "true or false") for each in read(Boolean(), "maybe", "2", "-1", "-", "n/a"))


def test_choices_take_any_case_or_spacing():
    assert read(
        Choice("IN_TRANSIT", "DONE"), "in transit", "In-Transit", "intransit", "ｄｏｎｅ", "lost"
    ) == [
        *["IN_TRANSIT"] * 3,
        "DONE",
        "!'lost' is not one of IN_TRANSIT, DONE",
    ]


def test_choices_that_look_alike_stay_apart():
    field = Choice("xs", "XS", "A", "12", "5")
    assert read(field, "xs", "XS") == ["xs", "XS"]
    assert all(map(refused, read(field, "Xs", "A-", "1-2", "-5")))


def test_countries_are_read_by_code_or_english_name():
    texts = ["de", "DEU", "germany", "UK", "U.S.A.", "Cote d'Ivoire", "Saint Lucia", "NA"]
    assert read(Country(), *texts) == ["DE", "DE", "DE", "GB", "US", "CI", "LC", "NA"]
    assert all(map(refused, read(Country(), "EU", "ZZ", "Atlantis", "N/A", "001", "-")))


def test_locales_become_tags():
    assert read(Locale(), "fr_fr", "DE", "zh_hant_tw", "es-419", "en-UK") == [
        "fr-FR",
        "de",
        "zh-Hant-TW",
        "es-419",
        "en-GB",
    ]
    assert not any(map(locale_tag, ["xx", "fr-XY", "color", "new", "en-Abcd", ""]))
