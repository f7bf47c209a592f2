"""Numbers as people write them. No value ever passes through a float."""

import decimal
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from feedmill.model.arrow.cells import Cells, Column, FileConventions, Mask, Parsed, filled, mask, typed
from feedmill.model.arrow.digit_shapes import LONGEST, ascii_width
from feedmill.model.arrow.strings import ColumnBytes, changed, map_where, matching
from feedmill.model.fields.field_type import FieldType, Review
from feedmill.model.fields.number_patterns import DASHES, MINUS, ZERO, plain

DigitCounts: TypeAlias = NDArray[np.integer[Any]]
_EXACT = decimal.Context(prec=2 * LONGEST, rounding=decimal.ROUND_HALF_UP)
_FLOAT = decimal.Context(prec=15)  # the digits of a binary float that can be trusted
_EXPONENT = r"^[-+−]?(\d{1,40}[.,]?\d{0,40}|[.,]\d{1,40})[eE][-+]?0{0,4}\d{1,2}$"


def _without_exponents(text: Column) -> tuple[Column, Mask]:
    def expand(number: str) -> str:
        return format(decimal.Decimal(number.translate(DASHES).replace(",", ".")), "f")

    found = matching(text, _EXPONENT, ColumnBytes(text).holding(b"eE"))
    return map_where(text, found, expand), found


def _canonical(text: Column) -> tuple[Column, DigitCounts, DigitCounts]:
    """Numbers without needless zeros, and how many digits each has before and after its point."""
    cells = ColumnBytes(text)
    negative = cells.at(0) == MINUS
    point = pc.find_substring(text, ".").fill_null(-1).to_numpy()
    lengths = cells.lengths
    whole = np.where(point < 0, lengths, point) - negative
    zero_first = cells.at(negative) == ZERO
    maybe_odd = filled(text) & ((whole == 0) | (zero_first & ((whole > 1) | negative)))
    odd = matching(text, r"^-?(\.|0\d)|^-0\.?0*$", maybe_odd)
    if odd.any():
        return _canonical(changed(text, odd, _fix_leading_zeros))
    if ((point >= 0) & (cells.at(lengths - 1) <= ZERO)).any():
        text = pc.if_else(point >= 0, pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), "."), text)
        lengths = pc.binary_length(text).fill_null(0).to_numpy()
    return text, whole - zero_first, np.maximum(lengths - negative - whole - 1, 0)


def _whole_digits(text: Column) -> DigitCounts | None:
    """The digits in each cell, if all are canonical whole numbers, as most stock figures are."""
    if not pc.all(pc.ascii_is_decimal(text)).as_py():
        return None
    cells = ColumnBytes(text)
    zero_first = cells.at(0) == ZERO
    return None if (zero_first & (cells.lengths > 1)).any() else cells.lengths - zero_first


def _fix_leading_zeros(numbers: Column) -> Column:
    """007, .5 and -0 as 7, 0.5 and 0. Few cells need it, so slow patterns are acceptable."""
    numbers = pc.replace_substring_regex(numbers, r"^(-?)0*(\d)", r"\1\2")
    numbers = pc.replace_substring_regex(numbers, r"^(-?)\.", r"\10.")
    return pc.replace_substring_regex(numbers, r"^-0\.?0*$", "0")


def _without_float_noise(number: str) -> str:
    """64.98999999999999 as 64.99. A long number with no such run of nines or zeros stays as it is."""
    rounded = _FLOAT.normalize(decimal.Decimal(number))
    return format(rounded, "f") if len(rounded.as_tuple().digits) <= _FLOAT.prec - 3 else number


@dataclass(frozen=True)
class _Number(FieldType):
    kind: ClassVar[str] = "number"

    def from_arrow(self, array: pa.Array) -> Column:
        text = array.cast(pa.string())
        return text if pa.types.is_integer(array.type) else _canonical(_without_exponents(text)[0])[0]

    def _read(
        self,
        cells: Cells,
        conventions: FileConventions,
        review: Review,
        most_places: int = 0,
        money: bool = False,
    ) -> tuple[Column, DigitCounts, DigitCounts]:
        if (whole := _whole_digits(cells.text)) is not None:
            return cells.text, whole, np.zeros_like(whole)
        text, expanded = _without_exponents(ascii_width(cells.text))
        cells = replace(cells, text=text, typed=typed(cells) | expanded)
        values, whole, places = _canonical(review.kept(plain(cells, conventions, money, review)))
        noisy = review.good & (places > most_places) & (whole + places > _FLOAT.prec)
        if noisy.any():
            return _canonical(map_where(values, noisy, _without_float_noise))
        return values, whole, places

    def _at_least(self, minimum: int | decimal.Decimal | None, values: Column, review: Review) -> Parsed:
        if minimum is not None and (minimum > 0 or ColumnBytes(values).holds(b"-")):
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

    def parse(self, cells: Cells, conventions: FileConventions) -> Parsed:
        review = Review(cells.text)
        values, whole, places = self._read(cells, conventions, review)
        review.refuse(places > 0, "is not a whole number")

        def fitting(number: str) -> str | None:
            return number if len(number) <= 20 and -(2**63) <= int(number) < 2**63 else None

        values = map_where(values, review.good & (whole > 18), fitting)
        review.refuse(mask(values.is_null()), f"is too large; the limit is {2**63 - 1:,}")
        return self._at_least(self.minimum, values, review)

    def to_arrow(self, column: Column) -> pa.Array:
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

    def parse(self, cells: Cells, conventions: FileConventions) -> Parsed:
        review = Review(cells.text)
        values, whole, places = self._read(cells, conventions, review, self.places, self.money)
        room = self.digits - self.places
        excess = review.good & (places > self.places) & (whole <= room)
        if self.rounded and excess.any():
            values, whole, _ = _canonical(map_where(values, excess, self._round))
        else:
            review.refuse(excess, f"has more than {self.places} decimal places")
        review.refuse(whole > room, f"is too large; the limit is {room} digits before the decimal mark")
        return self._at_least(self.minimum, values, review)

    def _round(self, number: str) -> str:
        return format(_EXACT.quantize(decimal.Decimal(number), _EXACT.scaleb(1, -self.places)), "f")

    def to_arrow(self, column: Column) -> pa.Array:
        return column.cast(pa.decimal128(self.digits, self.places))

    def describe(self) -> str:
        places = f"{'rounded to' if self.rounded else 'with up to'} {self.places} decimal places"
        return f"{'Amount' if self.money else 'Number'} {places}{_or_more(self.minimum)}"
