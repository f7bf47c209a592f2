"""Operators and functions on numbers. A blank operand gives a blank."""

from collections.abc import Callable
from typing import Any

import numpy as np

from feedmill.formulas.rationals import MAX_DIGITS, Rationals, Rounding
from feedmill.formulas.values import ColumnValue, Numbers, Value, failures_at, first_failure

_FAR = 10**9  # beyond any count of characters or places


def _result(values: Rationals, *operands: Numbers, refused: Any = False, reason: str = "") -> Numbers:
    blank = np.logical_or.reduce([each.blank for each in operands])
    values, too_large = values.bounded()
    failures = first_failure(
        *(each.failures for each in operands),
        failures_at(refused & ~blank, reason),
        failures_at(too_large & ~blank, f"the result has more than {MAX_DIGITS} digits"),
    )
    return Numbers(values, blank, failures)


def whole_numbers(numbers: Numbers) -> Any:
    """Without their decimals, for a count of places or characters."""
    return np.clip(numbers.values.to_whole("toward zero").numerators, -_FAR, _FAR).astype(np.int64)


def calculate(operation: Callable[[Rationals, Rationals], Rationals], left: Value, right: Value) -> Value:
    first, second = left.as_number(), right.as_number()
    return _result(operation(first.values, second.values), first, second)


def divide(left: Value, right: Value) -> Value:
    dividend, divisor = left.as_number(), right.as_number()
    quotient, zero = dividend.values / divisor.values, divisor.values.signs() == 0
    return _result(quotient, dividend, divisor, refused=zero, reason="it divides by zero")


def absolute(value: Value) -> Value:
    number = value.as_number()
    return _result(abs(number.values), number)


def _or_default(value: Value | None, default: int, rows: int) -> Numbers:
    if value is None:
        return Numbers(Rationals.repeated(default, 1, rows), np.zeros(rows, np.bool_))
    return value.as_number()


def round_places(rounding: Rounding, value: Value, places: Value | None = None) -> Value:
    number, count = value.as_number(), _or_default(places, 0, value.rows)
    return _result(number.values.rounded(whole_numbers(count), rounding), number, count)


def round_to_step(rounding: Rounding, value: Value, multiple: Value | None = None) -> Value:
    number, step = value.as_number(), _or_default(multiple, 1, value.rows)
    values = (number.values / step.values).to_whole(rounding) * step.values
    signs, step_signs = number.values.signs(), step.values.signs()
    refused = ((signs > 0) & (step_signs < 0)) | ((signs != 0) & (step_signs == 0) & (rounding == "floor"))
    return _result(values, number, step, refused=refused, reason="the step to round to must be above zero")


def extreme(sign: int, *values: Value) -> Value:
    """MAX for a sign of 1 and MIN for -1.

    A blank cell is passed over, as in a spreadsheet. A computed blank is not, or else MAX([Cost] * 2, 5)
    would give a price to a row that has no cost.
    """
    numbers = [each.as_number() for each in values]
    best, empty = numbers[0].values, numbers[0].blank
    for each in numbers[1:]:
        better = ~each.blank & (empty | ((each.values - best).signs() == sign))
        best, empty = best.replaced(better, each.values).bounded()[0], empty & each.blank
    for value, each in zip(values, numbers, strict=True):
        if not isinstance(value, ColumnValue):
            empty = empty | each.blank
    return Numbers(best, empty, first_failure(*(each.failures for each in numbers)))
