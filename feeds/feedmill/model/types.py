"""The field types that entities are declared with, re-exported from `fields`."""
# ruff: noqa: F401

from feedmill.model.fields.currencies import Currency, excess_places, wrong_currency
from feedmill.model.fields.dates import Date, Timestamp
from feedmill.model.fields.field_type import FieldType
from feedmill.model.fields.json_text import JsonGroups
from feedmill.model.fields.keywords import Boolean, Choice, Country, Locale
from feedmill.model.fields.locales import locale_tag
from feedmill.model.fields.numbers import Decimal, Integer
from feedmill.model.fields.text import Gtin, Identifier, Mixed, Text, TextList, Url
