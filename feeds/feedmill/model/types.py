"""The field types that entities are declared with."""

from feedmill.model.currencies import Currency, excess_places, wrong_currency
from feedmill.model.dates import Date, Timestamp
from feedmill.model.fieldtype import FieldType
from feedmill.model.keywords import Boolean, Choice, Country, Locale
from feedmill.model.locales import locale_tag
from feedmill.model.numbers import Decimal, Integer
from feedmill.model.text import Gtin, Identifier, Mixed, Text, TextList, Url

__all__ = [
    "Boolean",
    "Choice",
    "Country",
    "Currency",
    "Date",
    "Decimal",
    "FieldType",
    "Gtin",
    "Identifier",
    "Integer",
    "Locale",
    "Mixed",
    "Text",
    "TextList",
    "Timestamp",
    "Url",
    "excess_places",
    "locale_tag",
    "wrong_currency",
]
