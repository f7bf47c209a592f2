"""Exact arithmetic on columns of fractions.

A quotient cut to any number of decimals makes CEILING(20 / 3 * 1.8, 1) come out as 13, so a value stays a
numerator and a denominator until it is written. Both are int64 arrays while they fit, and arrays of Python
integers when they do not, so nothing overflows.
"""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from feedmill.model.arrow.cells import Column, Mask, join

MAX_DIGITS = 30
_WRITTEN_DIGITS = 15
_MIN_WRITTEN_PLACES = 6
_INT64_ROOM = 2**62  # two values below this can be added
_POWERS = np.array([10**exponent for exponent in range(2 * MAX_DIGITS + 1)], object)

Integers: TypeAlias = NDArray[Any]
Rounding: TypeAlias = Literal["nearest", "away from zero", "toward zero", "ceiling", "floor"]


def _largest(values: Integers) -> int:
    return max(int(values.max(initial=0)), -int(values.min(initial=0)))


def _fitted(values: Integers) -> Integers:
    return values.astype(np.int64 if _largest(values) < _INT64_ROOM else object, copy=False)


def _times(left: Integers, right: Integers) -> Integers:
    fits = _largest(left) * _largest(right) < _INT64_ROOM
    product: Integers = left * right if fits else left.astype(object) * right
    return product


def _integer(value: int) -> Integers:
    return _fitted(np.array([value], object))


def _power_of_ten(exponents: Integers) -> Integers:
    powers: Integers = _fitted(_POWERS[: _largest(exponents) + 1])[exponents]
    return powers


def _digits(values: Integers) -> Column:
    if values.dtype == object:
        return pa.array(map(str, values), pa.string())
    return pa.array(values).cast(pa.string())


@dataclass(frozen=True)
class Rationals:
    numerators: Integers
    # Positive. An array of one stands for every row.
    denominators: Integers

    @classmethod
    def repeated(cls, numerator: int, denominator: int, rows: int) -> "Rationals":
        return cls(np.broadcast_to(_integer(numerator), rows), _integer(denominator))

    @classmethod
    def whole(cls, values: Any) -> "Rationals":
        return cls(np.asarray(values, np.int64), _integer(1))

    @classmethod
    def from_text(cls, canonical: Column, places: Integers) -> "Rationals":
        """From digits with perhaps a minus and a point, and the count after that point. A null is 0."""
        digits = (pc.replace_substring(canonical, ".", "") if places.any() else canonical).fill_null("0")
        if (pc.max(pc.binary_length(digits)).as_py() or 0) <= 18:
            numerators = digits.cast(pa.int64()).to_numpy()
        else:
            numerators = _fitted(np.array([int(each) for each in digits.to_pylist()], object))
        most = _largest(places)
        return cls(_times(numerators, _power_of_ten(most - places)), _integer(10**most))

    @classmethod
    def scale(cls, places: Integers) -> "Rationals":
        """Ten to the power of each of these, which may be negative."""
        places = np.clip(places, -MAX_DIGITS, MAX_DIGITS)
        if len(places) and (places == places[0]).all():
            places = places[:1]
        return cls(_power_of_ten(np.maximum(places, 0)), _power_of_ten(np.maximum(-places, 0)))

    def __add__(self, other: "Rationals") -> "Rationals":
        left, right, denominators = self._aligned(other)
        return Rationals(_fitted(left + right), denominators)

    def __sub__(self, other: "Rationals") -> "Rationals":
        return self + Rationals(-other.numerators, other.denominators)

    def __mul__(self, other: "Rationals") -> "Rationals":
        return Rationals(
            _times(self.numerators, other.numerators), _times(self.denominators, other.denominators)
        )

    def __truediv__(self, other: "Rationals") -> "Rationals":
        """A division by zero gives a value that means nothing; the caller fails that row."""
        divisors = np.where(other.numerators == 0, 1, other.numerators)
        if len(divisors) and (divisors == divisors[0]).all() and len(other.denominators) == 1:
            divisors = divisors[:1]
        signed = np.where(divisors < 0, -other.denominators, other.denominators)
        return self * Rationals(signed, abs(divisors))

    def __abs__(self) -> "Rationals":
        return Rationals(abs(self.numerators), self.denominators)

    def _aligned(self, other: "Rationals") -> tuple[Integers, Integers, Integers]:
        """Both numerators over one denominator, and that denominator."""
        if np.array_equal(self.denominators, other.denominators):
            return self.numerators, other.numerators, self.denominators
        shared = np.gcd(self.denominators, other.denominators)
        left, right = other.denominators // shared, self.denominators // shared
        return _times(self.numerators, left), _times(other.numerators, right), _times(self.denominators, left)

    def signs(self) -> Integers:
        signs: Integers = np.sign(self.numerators).astype(np.int8)
        return signs

    def replaced(self, where: Mask, other: "Rationals") -> "Rationals":
        left, right, denominators = self._aligned(other)
        return Rationals(np.where(where, right, left), denominators)

    def to_whole(self, rounding: Rounding) -> "Rationals":
        """'nearest' takes a half away from zero, as spreadsheets do."""
        negative, size = self.numerators < 0, abs(self.numerators)
        whole = size // self.denominators
        rest = size - whole * self.denominators
        if rounding == "nearest":
            whole = whole + (rest >= self.denominators - rest)
        elif rounding != "toward zero":
            outward = {"ceiling": ~negative, "floor": negative}.get(rounding, np.True_)
            whole = whole + ((rest > 0) & outward)
        return Rationals(_fitted(np.where(negative, -whole, whole)), _integer(1))

    def rounded(self, places: Integers, rounding: Rounding = "nearest") -> "Rationals":
        scale = Rationals.scale(places)
        return (self * scale).to_whole(rounding) / scale

    def bounded(self) -> tuple["Rationals", Mask]:
        """The values in a size that keeps further work cheap, and the rows that are too large, now 0."""
        if self.numerators.dtype != object and self.denominators.dtype != object:
            return self, np.zeros(len(self.numerators), np.bool_)
        numerators, denominators = self.numerators.astype(object), self.denominators.astype(object)
        too_large = abs(numerators) >= denominators * 10**MAX_DIGITS
        numerators = np.where(too_large, 0, numerators)
        shared = np.gcd(numerators, denominators)
        numerators, denominators = numerators // shared, denominators // shared
        finest = _POWERS[-1]
        too_fine = denominators > finest
        numerators[too_fine] = numerators[too_fine] * finest // denominators[too_fine]
        denominators[too_fine] = finest
        return Rationals(_fitted(numerators), _fitted(denominators)), too_large

    def text(self) -> Column:
        """Canonical decimals, cut to 15 digits as in a spreadsheet but never to fewer than 6 places."""
        size = abs(self.numerators)
        whole = size // self.denominators
        rest = size - whole * self.denominators
        negative = self.numerators < 0
        if not rest.any():
            return _digits(np.where(negative, -whole, whole))
        if len(self.denominators) == 1 and 10**_MIN_WRITTEN_PLACES % self.denominators[0] == 0:
            places = np.array([_MIN_WRITTEN_PLACES])
        else:
            whole_digits = np.searchsorted(_fitted(_POWERS[:_WRITTEN_DIGITS]), whole, "right")
            places = np.maximum(_WRITTEN_DIGITS - whole_digits, _MIN_WRITTEN_PLACES)
        unit = _power_of_ten(places)
        fraction = Rationals(_times(rest, unit), self.denominators).to_whole("nearest").numerators
        whole, fraction = _fitted(whole + (fraction == unit)), fraction % unit
        # Adding the unit keeps the fraction's leading zeros, behind a 1 that the point then replaces.
        decimals = pc.binary_replace_slice(_digits(fraction + unit), 0, 1, ".")
        text = join(_digits(whole), pc.ascii_rtrim(decimals, ".0"))
        negative &= (whole != 0) | (fraction != 0)
        return pc.if_else(negative, join("-", text), text) if negative.any() else text
