"""Numbers as people write them. No value ever passes through a float."""

import decimal
import re
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.model.cells import Cells, Column, Mask, Parsed, Spelling, filled, join, mask, one_piece, typed
from feedmill.model.currencies import currencies_of
from feedmill.model.fieldtype import FieldType, Review
from feedmill.model.locales import conventions, settle, unsettled
from feedmill.model.shapes import LONGEST, Shapes, byte_position, narrowed
from feedmill.model.strings import (
    Bytes,
    changed,
    from_bytes,
    matching,
    rewritten,
)

_ZERO, _DOT, _MINUS = b"0.-"
_ON_ONE_CELLS_WORD = 20  # cells whose mark a single other cell can turn into a thousands mark
_EXACT = decimal.Context(prec=2 * LONGEST, rounding=decimal.ROUND_HALF_UP)
_EXPONENT = r"^[-+−]?(\d{1,40}[.,]?\d{0,40}|[.,]\d{1,40})[eE][-+]?0{0,4}\d{1,2}$"
_PLAIN = re.compile(r"-?9+(\.9+)?")
# The dot in Rs.5 ends an abbreviation, and `12,-` is twelve with no cents.
_PARTS = re.compile(
    r"(?P<before>(?:[^9.,]|(?<=(?i:rs|rp|fr|kr))\.)*+)"
    r"(?P<body>[.,]?9(?:[9.,'’\s]*9)?(?:[.,](?![-–—]))?)(?:[.,][-–—]{1,2})?(?P<after>[^9]*)"
)
_SIGN = re.compile(r"([^\s()+\-.,]+)\.?")
_NEGATIVE = {"#": False, "+#": False, "-#": True, "#-": True, "(#)": True}
_DASHES = str.maketrans("−–", "--")


def _body(mark: str, other: str) -> re.Pattern[str]:
    """Digits with this decimal mark, and thousands in the Western or the Indian way."""
    grouped = rf"9{{1,3}}(?P<gap>[{other}'’ \xa0\u2009\u202f])999(?:(?P=gap)999)*|99?(?:{other}99)+{other}999"
    return re.compile(rf"(?:9*|(?P<grouped>{grouped}))(?:(?P<mark>{mark})9*)?")


_BODIES = _body(r"\.", ","), _body(",", r"\.")


class _Reading(NamedTuple):
    """A shape as read with one decimal mark."""

    fits: bool = False
    grouped: bool = False
    mark: int = -1


class _Form(NamedTuple):
    negative: bool = False
    first_digit: int = 0
    dot: _Reading = _Reading()
    comma: _Reading = _Reading()


_NO_NUMBER = _Form()


def _form(shape: str, money: bool) -> _Form:
    parts = _PARTS.fullmatch(shape) if len(shape) <= LONGEST else None
    if not parts:
        return _NO_NUMBER
    around = f"{parts['before']} # {parts['after']}".translate(_DASHES)
    signs = [sign for sign in _SIGN.findall(around) if sign != "#"]
    if signs and not (money and all(map(currencies_of, signs))):
        return _NO_NUMBER
    around = _SIGN.sub(lambda sign: "#" if sign[0] == "#" else "", around)
    negative = _NEGATIVE.get("".join(around.split()))
    if negative is None:
        return _NO_NUMBER
    start = parts.start("body")

    def reading(body: re.Pattern[str]) -> _Reading:
        match = body.fullmatch(parts["body"])
        if not match:
            return _Reading()
        mark = byte_position(shape, start + match.start("mark")) if match["mark"] else -1
        return _Reading(True, bool(match["grouped"]), mark)

    return _Form(negative, byte_position(shape, start), *map(reading, _BODIES))


def _without_exponents(text: Column) -> tuple[Column, Mask]:
    def expand(number: str) -> str:
        return format(decimal.Decimal(number.translate(_DASHES).replace(",", ".")), "f")

    found = matching(text, _EXPONENT, Bytes(text).holding(b"eE"))
    return rewritten(text, found, expand), found


class _Votes(NamedTuple):
    """What a column says of its decimal mark."""

    # Cells that can only be read with that decimal mark: 9.99 and 1,234,567; 4,20 and 1.234,5.
    dots: int
    commas: int
    # Cells that can be read with either: 1.234; 1,234.
    lone_dots: int
    lone_commas: int
    dots_group: bool

    def for_dot(self, spelling: Spelling) -> bool | str:
        """Whether the dot is the decimal mark, or why that is not known."""
        dots, commas, by_locale = self.dots, self.commas, None
        if spelling.locale:
            by_locale = conventions(spelling.locale).number_symbols["latn"]["decimal"] != ","
        elif spelling.delimiter == "," and not (self.dots_group and commas > self.lone_dots):
            dots += self.lone_dots
        verdict = settle(dots, commas, self.lone_dots + self.lone_commas, by_locale)
        multiplied = self.lone_commas if verdict else self.lone_dots
        if by_locale is None and dots + commas == 1 and multiplied > _ON_ONE_CELLS_WORD:
            verdict = None
        if verdict is None:
            contradicted = bool(dots and commas) or by_locale is not None
            return unsettled(contradicted, spelling.locale, "en-US for 1,234.5 or de-DE for 1.234,5")
        return verdict


def _plain(text: Column, ours: Mask, spelling: Spelling, money: bool, review: Review) -> Column:
    """Each cell as digits, with perhaps a minus and a decimal point. `ours` are known to use the point."""
    shapes = Shapes(text)
    forms = [_form(shape, money) for shape in shapes.distinct]
    if all(not shape or _PLAIN.fullmatch(shape) for shape in shapes.distinct):
        dots_are_points = spelling.locale is None and spelling.delimiter == ","
        if dots_are_points or not any(form.comma.grouped for form in forms):
            review.refuse(shapes.lengths == 0, "is not a number")
            return text

    # No group of thousands starts with a zero: 0,125 is an eighth.
    zero_first = shapes.at(shapes.spread([form.first_digit for form in forms])) == _ZERO

    def read(readings: list[_Reading]) -> tuple[Mask, Any]:
        fits = shapes.where([each.fits for each in readings])
        fits &= ~(zero_first & shapes.where([each.grouped for each in readings]))
        return fits, shapes.spread([each.mark for each in readings])

    by_dot, dot_at = read([form.dot for form in forms])
    by_comma, comma_at = read([form.comma for form in forms])
    by_comma &= ~ours
    review.refuse(~by_dot & ~by_comma, "is not a number")

    doubtful = by_dot & by_comma & (dot_at != comma_at)
    use_dot = by_dot
    if doubtful.any():
        dots, commas = by_dot & ~by_comma & ~ours, by_comma & ~by_dot
        votes = _Votes(
            dots=int(dots.sum()),
            commas=int(commas.sum()),
            lone_dots=int((doubtful & (dot_at >= 0)).sum()),
            lone_commas=int((doubtful & (comma_at >= 0)).sum()),
            dots_group=bool((commas & shapes.where(["9.999" in shape for shape in shapes.distinct])).any()),
        )
        dot = votes.for_dot(spelling)
        if isinstance(dot, str):
            review.refuse(doubtful, f"could have a decimal mark or a thousands mark, and {dot}")
        elif not dot:
            use_dot = by_dot & ~doubtful
    digits = _digits(shapes, np.where(use_dot, dot_at, comma_at))
    return changed(digits, shapes.where([form.negative for form in forms]), lambda cells: join("-", cells))


def _digits(cells: Bytes, mark_at: Any) -> Column:
    """Only the digits of each cell, and a point in place of its decimal mark."""
    data = cells.data.copy()
    keep = data - _ZERO < 10
    marks = (cells.edges[:-1] + mark_at)[mark_at >= 0]
    data[marks], keep[marks] = _DOT, True
    dropped = np.searchsorted(np.flatnonzero(~keep), cells.edges)
    return from_bytes(data[keep], cells.edges - dropped)


def _canonical(plain: Column) -> tuple[Column, Any, Any]:
    """Plain numbers without idle zeros, and how many digits each has before and after its point."""
    cells = Bytes(plain)
    negative = cells.at(0) == _MINUS
    point = pc.find_substring(plain, ".").fill_null(-1).to_numpy()
    lengths = cells.lengths
    whole = np.where(point < 0, lengths, point) - negative
    zero_first = cells.at(negative) == _ZERO
    maybe_odd = filled(plain) & ((whole == 0) | (zero_first & ((whole > 1) | negative)))
    odd = matching(plain, r"^-?(\.|0\d)|^-0\.?0*$", maybe_odd)
    if odd.any():
        return _canonical(changed(plain, odd, _mend))
    if ((point >= 0) & (cells.at(lengths - 1) <= _ZERO)).any():
        plain = pc.if_else(point >= 0, pc.ascii_rtrim(pc.ascii_rtrim(plain, "0"), "."), plain)
        lengths = pc.binary_length(plain).fill_null(0).to_numpy()
    return plain, whole - zero_first, np.maximum(lengths - negative - whole - 1, 0)


def _whole_digits(text: Column) -> Any | None:
    """The digits in each cell, if all are canonical whole numbers, as most stock figures are."""
    if not pc.all(pc.ascii_is_decimal(text)).as_py():
        return None
    cells = Bytes(text)
    zero_first = cells.at(0) == _ZERO
    return None if (zero_first & (cells.lengths > 1)).any() else cells.lengths - zero_first


def _mend(numbers: Column) -> Column:
    """007, .5 and -0 as 7, 0.5 and 0. Few cells need it, so it can afford patterns."""
    numbers = pc.replace_substring_regex(numbers, r"^(-?)0*(\d)", r"\1\2")
    numbers = pc.replace_substring_regex(numbers, r"^(-?)\.", r"\10.")
    return pc.replace_substring_regex(numbers, r"^-0\.?0*$", "0")


@dataclass(frozen=True)
class _Number(FieldType):
    kind: ClassVar[str] = "number"

    def from_arrow(self, array: Any) -> Column:
        text = one_piece(array).cast(pa.string())
        return text if pa.types.is_integer(array.type) else _canonical(_without_exponents(text)[0])[0]

    def _read(self, cells: Cells, spelling: Spelling, money: bool, review: Review) -> tuple[Column, Any, Any]:
        if (whole := _whole_digits(cells.text)) is not None:
            return cells.text, whole, np.zeros_like(whole)
        text, expanded = _without_exponents(narrowed(cells.text))
        return _canonical(review.kept(_plain(text, typed(cells) | expanded, spelling, money, review)))

    def _at_least(self, minimum: int | decimal.Decimal | None, values: Column, review: Review) -> Parsed:
        if minimum is not None and (minimum > 0 or Bytes(values).holds(b"-")):
            numbers = self.to_arrow(review.kept(values))
            below = mask(pc.less(numbers, pa.scalar(minimum, numbers.type)))
            reason = "is negative; it must be" if minimum == 0 else "is too small; it must be"
            review.refuse(below, f"{reason} {minimum} or more")
        return review.parsed(values)


def _or_more(minimum: int | decimal.Decimal | None) -> str:
    return "" if minimum is None else f", {minimum} or more"


@dataclass(frozen=True)
class Integer(_Number):
    minimum: int | None = None

    def parse(self, cells: Cells, spelling: Spelling) -> Parsed:
        review = Review(cells.text)
        values, whole, places = self._read(cells, spelling, False, review)
        review.refuse(places > 0, "is not a whole number")

        def fitting(number: str) -> str | None:
            return number if len(number) <= 20 and -(2**63) <= int(number) < 2**63 else None

        values = rewritten(values, review.good & (whole > 18), fitting)
        review.refuse(mask(values.is_null()), f"is too large; the limit is {2**63 - 1:,}")
        return self._at_least(self.minimum, values, review)

    def to_arrow(self, column: Column) -> Any:
        return column.cast(pa.int64())

    def describe(self) -> str:
        return f"Whole number{_or_more(self.minimum)}"


@dataclass(frozen=True)
class Decimal(_Number):
    places: int
    digits: int = 18
    minimum: int | decimal.Decimal | None = None
    rounded: bool = False
    # Whether a currency's sign or code may stand beside the number; see `wrong_currency`.
    money: bool = False

    def parse(self, cells: Cells, spelling: Spelling) -> Parsed:
        review = Review(cells.text)
        values, whole, places = self._read(cells, spelling, self.money, review)
        room = self.digits - self.places
        excess = review.good & (places > self.places) & (whole <= room)
        if self.rounded and excess.any():
            values, whole, _ = _canonical(rewritten(values, excess, self._round))
        else:
            review.refuse(excess, f"has more than {self.places} decimal places")
        review.refuse(whole > room, f"is too large; the limit is {room} digits before the decimal mark")
        return self._at_least(self.minimum, values, review)

    def _round(self, number: str) -> str:
        return format(_EXACT.quantize(decimal.Decimal(number), _EXACT.scaleb(1, -self.places)), "f")

    def to_arrow(self, column: Column) -> Any:
        return column.cast(pa.decimal128(self.digits, self.places))

    def describe(self) -> str:
        places = f"{'rounded to' if self.rounded else 'with up to'} {self.places} decimal places"
        return f"{'Amount' if self.money else 'Number'} {places}{_or_more(self.minimum)}"
