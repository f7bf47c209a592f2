"""Currencies: their codes, signs and decimal places."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.model.arrow.cells import Cells, Column, FileConventions, Parsed, Positions, mask
from feedmill.model.arrow.digit_shapes import LONGEST, DigitShapes, ascii_width
from feedmill.model.arrow.strings import map_distinct
from feedmill.model.fields.field_type import FieldType, Review, parse_by_lookup

# What is left of an amount's two ends once digits, marks, brackets and minus signs are set aside.
_AFFIX = re.compile(r"[^\d\s.,'’()+\-−–]+")
_SIGNS = {
    "€ euro euros": "EUR",
    "£": "GBP EGP FKP GIP LBP SHP SSP SYP",
    "¥ ￥": "JPY CNY",
    "円 jp¥": "JPY",
    "元 cn¥ rmb": "CNY",
    "us$ $us": "USD",
    "c$": "CAD NIO",
    "ca$ $ca": "CAD",
    "a$ au$": "AUD",
    "nz$": "NZD",
    "hk$": "HKD",
    "s$": "SGD",
    "nt$": "TWD",
    "mx$": "MXN",
    "r$": "BRL",
    "kr": "DKK ISK NOK SEK",
    "fr": "CHF XAF XOF XPF",
    "sfr": "CHF",
    "zł": "PLN",
    "kč": "CZK",
    "ft": "HUF",
    "lei": "RON MDL",
    "₽ руб": "RUB BYN",
    "₴ грн": "UAH",
    "₺ tl": "TRY",
    "₹": "INR",
    "rs ₨": "INR LKR MUR NPR PKR SCR",
    "₩ ￦ 원": "KRW KPW",
    "₪": "ILS",
    "₫ đ": "VND",
    "฿": "THB",
    "₱": "PHP",
    "₦": "NGN",
    "rp": "IDR",
    "rm": "MYR",
    "r": "ZAR",
}


@cache
def _places() -> dict[str, int | None]:
    """Decimal places by code; None for units that have no minor unit, such as gold."""
    import iso4217

    return {currency.code: currency.exponent for currency in iso4217.Currency}


@cache
def _signs() -> dict[str, list[str]]:
    import iso4217

    signs = {sign: codes.split() for names, codes in _SIGNS.items() for sign in names.split()}
    dollars = [each.code for each in iso4217.Currency if re.search("Dollar|Peso", each.currency_name)]
    signs["$"] = [*dollars, "BRL", "CVE", "MOP", "NIO", "TOP", "WST"]
    return signs | {code.lower(): [code] for code in _places()}


def currencies_of(sign: str) -> list[str]:
    """The currencies that a sign or code can stand for; none if it is neither."""
    return _signs().get(sign.lower(), [])


@dataclass(frozen=True)
class Currency(FieldType):
    def parse(self, cells: Cells, conventions: FileConventions) -> Parsed:
        def read(text: str) -> str | None:
            codes = currencies_of(text)
            return codes[0] if len(codes) == 1 and text.upper() in (codes[0], "€") else None

        reason = "is not an ISO 4217 currency code such as USD or EUR"
        return parse_by_lookup(ascii_width(cells.text), read, reason)

    def describe(self) -> str:
        return "ISO 4217 currency code, such as USD"


def currency_places(currencies: Column) -> Positions:
    """The decimal places of each row's currency, or four where it has none."""
    encoded = currencies.fill_null("").dictionary_encode()
    known = (_places().get(code) for code in encoded.dictionary.to_pylist())
    places = np.array([4 if each is None else each for each in known], dtype=np.int64)
    return places.take(np.asarray(encoded.indices))


def excess_places(amounts: Column, currencies: Column) -> Column | None:
    """A problem where a canonical amount has more decimal places than its currency."""
    encoded = currencies.dictionary_encode()
    limits = [_places().get(code) for code in encoded.dictionary.to_pylist()]
    allowed = pa.array(limits, pa.int32()).take(encoded.indices)
    point = pc.find_substring(amounts, ".")
    places = pc.subtract(pc.binary_length(amounts), pc.add(point, 1))
    excess = mask(pc.greater_equal(point, 0)) & mask(pc.greater(places, allowed))
    if not excess.any():
        return None
    review = Review(amounts)
    limit = allowed.cast(pa.string())
    review.refuse(excess, "has too many decimal places: ", currencies, " has ", limit)
    return review.problems


def rounded_to_currency(amounts: Column, currencies: Column) -> Column:
    """Numbers rounded half up to the decimal places of their currencies, or to four where it has none."""
    exact = amounts if pa.types.is_decimal(amounts.type) else amounts.cast(pa.decimal256(70, 30))
    rounded = pc.round(exact, 4, round_mode="half_up")
    for code in pc.unique(currencies).drop_null().to_pylist():
        if (places := _places().get(code.upper())) is not None:
            here = mask(pc.equal(currencies, code))
            rounded = pc.if_else(here, pc.round(exact, places, round_mode="half_up"), rounded)
    return rounded.cast(pa.decimal256(60, 4)).cast(pa.string())


def wrong_currency(written: Column, currencies: Column) -> Column | None:
    """A problem where an amount, as its file wrote it, bears the sign or code of another currency."""
    shapes = DigitShapes(ascii_width(written))
    affixes = [_AFFIX.findall(shape[:LONGEST]) for shape in shapes.distinct]
    signs = [next(filter(currencies_of, found), None) for found in affixes]
    if not any(signs):
        return None
    sign = pa.array(signs, pa.string()).take(shapes.spread(range(len(signs)), np.int32))

    def clash(pair: str) -> str | None:
        sign, code = pair.split(" ", 1)
        return None if code in currencies_of(sign) else f"is in {sign}, but the row's currency is {code}"

    reasons = map_distinct(pc.binary_join_element_wise(sign, currencies, " "), clash)
    review = Review(written)
    review.refuse(mask(reasons.is_valid()), reasons)
    return review.problems
