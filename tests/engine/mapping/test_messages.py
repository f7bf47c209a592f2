import pytest

from feedmill.control.storage import checked
from feedmill.engine.mapping.headers import nearest
from feedmill.engine.mapping.profile import Profile
from feedmill.model.errors import BadInput
from tests.profiles import save

PRICES = {"skuId": "Nr", "currency": "Devise", "amount": {"column": "Preis", "scale": 1.8}}


def test_a_name_is_offered_only_when_it_is_near():
    known = ["brand", "status", "Lieferbar"]
    assert [nearest(name, known) for name in ("EAN", "sku", "Lieferbar")] == ["", "", ""]
    assert nearest("brnad", known) == " (nearest known name: 'brand')"


def test_an_unknown_name_is_refused_with_those_that_are_allowed():
    with pytest.raises(BadInput, match=r"^records.0.fields.name.colum: Unknown name; use column, formula"):
        checked(Profile, {"profileId": "a", "records": [{"entity": "e", "fields": {"name": {"colum": "A"}}}]})


def test_a_scaled_price_is_rounded_half_up_to_its_currency(stocked):
    profile = save(stocked.tenant, records=[{"entity": "prices", "fields": PRICES, "when": "Lieferbar"}])
    rows = ["S1;eur;68,02 €;ja", "S1;JPY;2,5;ja", "S1;KWD;68,02;ja", "S2;EUR;0,025;ja", "S3;EUR;frei;ja"]
    rows.append("S3;USD;5 €;ja")
    done = stocked.send("\n".join(["Nr;Devise;Preis;Lieferbar", *rows]), profile=profile, locale="de")
    assert {key: price["amount"] for key, price in stocked.stored("prices").items()} == {
        "S1/EUR//1/": "122.44",
        "S1/JPY//1/": "5",
        "S1/KWD//1/": "122.436",
        "S2/EUR//1/": "0.05",
    }
    assert ([row for row, _ in done.errors], done["warnings"]) == ([6, 7], [])


def test_a_sheet_that_is_left_out_is_told_which_column_it_lacks(stocked):
    profile = save(stocked.tenant, records=[{"entity": "prices", "fields": PRICES}])
    sheets = {"May": "Nr,Devise,Preis,Notiz\nS1,EUR,1,", "June": "Nr,Preis\nS2,1"}
    assert stocked.send(sheets=sheets, profile=profile)["warnings"] == [
        "Sheet 'June' was left out: the profile 'own' has columns that it lacks: 'Devise'"
    ]
