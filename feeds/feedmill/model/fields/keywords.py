"""Fields that hold one of a known set of values."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from feedmill.model.arrow.cells import Cells, Column, FileConventions, Parsed
from feedmill.model.fields.field_type import FieldType, parse_by_lookup
from feedmill.model.fields.locales import english, locale_tag

# Spaces, dashes and underscores inside a word are ignored. Those in -5, 1-2 and A- are kept.
_GAPS = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])|(?<=\d)[\s_-]+(?=[^\W\d_])")
_LISTED = 20  # choices that a problem names
_TRUE = (
    "true t yes y 1 1.0 1,0 x on enabled active ✓ ✔ ja j wahr waar oui vrai si sí sì verdadero vero sim "
    "verdadeiro sant sann sand tak prawda ano pravda kyllä tosi igen igaz evet da да истина"
)
_FALSE = (
    "false f no n 0 0.0 0,0 off disabled inactive nein falsch nee onwaar non faux falso não nao "
    "nej nei falskt usann falsk nie fałsz ne nepravda ei epätosi nem hamis hayır nu нет ложь"
)
_BOOLEANS = dict.fromkeys(_TRUE.split(), "true") | dict.fromkeys(_FALSE.split(), "false")
# Unicode names these regions, but ISO 3166 assigns them to no country.
_NOT_COUNTRIES = {"AC", "CP", "CQ", "DG", "EA", "EU", "EZ", "IC", "QO", "TA", "UN", "XA", "XB", "ZZ"}
_OTHER_NAMES = {
    "GB": ("UK", "Great Britain"),
    "US": ("United States of America",),
    "CZ": ("Czech Republic",),
    "TR": ("Turkey",),
    "HK": ("Hong Kong",),
    "MO": ("Macao", "Macau"),
    "MM": ("Myanmar",),
    "NL": ("The Netherlands",),
    "CI": ("Ivory Coast",),
    "RU": ("Russian Federation",),
    "AE": ("UAE",),
}


def _folded(text: str) -> str:
    return _GAPS.sub("", unicodedata.normalize("NFKC", text).casefold())


@dataclass(frozen=True)
class Boolean(FieldType):
    kind: ClassVar[str] = "boolean"
    choices = "true", "false"

    def parse(self, cells: Cells, conventions: FileConventions) -> Parsed:
        reason = "is not true or false; yes, no, 1 and 0 also work"
        return parse_by_lookup(cells.text, lambda text: _BOOLEANS.get(_folded(text)), reason)

    def to_arrow(self, column: Column) -> pa.Array:
        return pc.equal(column, "true")

    def from_arrow(self, array: pa.Array) -> Column:
        return array.cast(pa.bool_()).cast(pa.string())

    def describe(self) -> str:
        return "true or false"


@dataclass(frozen=True, init=False)
class Choice(FieldType):
    values: tuple[str, ...]

    def __init__(self, *values: str) -> None:
        object.__setattr__(self, "values", values)

    def parse(self, cells: Cells, conventions: FileConventions) -> Parsed:
        exact = {value: value for value in self.values}
        loose: dict[str, str | None] = {}
        for value in exact:
            # Choices that differ only in case or spacing must be written exactly.
            loose[_folded(value)] = None if _folded(value) in loose else value
        more = f" and {len(self.values) - _LISTED} more" if len(self.values) > _LISTED else ""
        reason = f"is not one of {', '.join(self.values[:_LISTED])}{more}"
        return parse_by_lookup(cells.text, lambda text: exact.get(text, loose.get(_folded(text))), reason)

    @property
    def choices(self) -> tuple[str, ...]:
        return self.values

    def describe(self) -> str:
        return f"One of {', '.join(self.values)}"


def _country_key(name: str) -> str:
    """Letters alone, without accents."""
    name = re.sub(r"^saint\b", "st", name.casefold().replace("&", "and"))
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name)))


@cache
def _countries() -> dict[str, str]:
    from babel.core import get_global

    names = {code: name for code, name in english().territories.items() if code.isalpha()}
    spellings = {
        code: [code, names[code], *_OTHER_NAMES.get(code, ())] for code in names.keys() - _NOT_COUNTRIES
    }
    for alias, codes in get_global("territory_aliases").items():
        if len(alias) == 3 and alias.isalpha() and len(codes) == 1 and codes[0] in spellings:
            spellings[codes[0]].append(alias)
    return {_country_key(name): code for code, known in spellings.items() for name in known}


@dataclass(frozen=True)
class Country(FieldType):
    def parse(self, cells: Cells, conventions: FileConventions) -> Parsed:
        def read(text: str) -> str | None:
            # With its slash dropped, N/A would be Namibia.
            return None if "/" in text else _countries().get(_country_key(text))

        return parse_by_lookup(cells.text, read, "is not a country; use its ISO 3166 code, such as US or DE")

    def describe(self) -> str:
        return "ISO 3166 country code, such as US"


@dataclass(frozen=True)
class Locale(FieldType):
    def parse(self, cells: Cells, conventions: FileConventions) -> Parsed:
        return parse_by_lookup(cells.text, locale_tag, "is not a locale such as en-US or fr")

    def describe(self) -> str:
        return "Locale, such as fr-FR"
