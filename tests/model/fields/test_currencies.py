from feedmill.model.types import Currency, excess_places, wrong_currency
from tests.model.reading import column, read, refused


def test_currencies_are_iso_codes_in_any_case():
    assert read(Currency(), "usd", "Eur", "€") == ["USD", "EUR", "EUR"]
    assert all(refused(each, "ISO 4217") for each in read(Currency(), "$", "US", "ABC", "kr"))


def test_an_amount_has_no_more_places_than_its_currency():
    amounts = column("100", "1.5", "1.234", "1.234", "1.234", None)
    assert excess_places(amounts, column("JPY", "JPY", "KWD", "USD", None, "USD")).to_pylist() == [
        None,
        "'1.5' has too many decimal places: JPY has 0",
        None,
        "'1.234' has too many decimal places: USD has 2",
        None,
        None,
    ]
    assert excess_places(column("9.99"), column("USD")) is None


def test_a_sign_must_agree_with_the_rows_currency():
    agreeing = column("$5", "5 eur", "kr. 5,-", "5", "1E3", "£5", None)
    assert wrong_currency(agreeing, column("CAD", "EUR", "DKK", "JPY", "USD", None, "USD")) is None
    assert wrong_currency(column("5", "($5)", "5 CAD"), column("EUR", "EUR", "USD")).to_pylist() == [
        None,
        "'($5)' is in $, but the row's currency is EUR",
        "'5 CAD' is in CAD, but the row's currency is USD",
    ]
