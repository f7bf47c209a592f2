"""Comparisons, and the functions that test and choose."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.formulas.text import lower_case
from feedmill.formulas.values import (
    Branches,
    ColumnValue,
    Failures,
    FixedText,
    Kind,
    Numbers,
    Truths,
    Value,
    failed,
    failures_at,
    first_failure,
)
from feedmill.model.arrow.cells import Column, FileConventions, Mask, mask
from feedmill.model.types import Date, Timestamp

# For each comparison, the signs of left minus right for which it holds.
COMPARISONS = {"=": (0,), "<>": (-1, 1), "<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}
_UNORDERED = 2  # in place of a sign, for values that are unequal but have no order
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?P<time>[T ]\d\d:\d\d.*)?")


def compare(sign: str, left: Value, right: Value) -> Truths:
    """Each row is compared as truths if either side is one, else as numbers, else as text."""
    ordering = sign not in ("=", "<>")
    as_truths = left.has_kind(Kind.TRUTH) | right.has_kind(Kind.TRUTH)
    as_numbers = (left.has_kind(Kind.NUMBER) | right.has_kind(Kind.NUMBER)) & ~as_truths
    two_cells = left.has_kind(Kind.CELL) & right.has_kind(Kind.CELL)
    signs = np.zeros(left.rows, np.int8)
    failures = [left.failures, right.failures]

    if (as_numbers | two_cells).any():
        first, second = left.as_number(), right.as_number()
        unread = first.blank | second.blank
        as_numbers |= two_cells & (~(first.blank & second.blank) if ordering else ~unread)
        signs = np.where(unread, _UNORDERED, (first.values - second.values).signs())
        for side in first, second:
            # 'n/a' is simply not equal to 0, but a number that could not be read might be.
            doubtful = as_numbers if ordering else as_numbers & ~_is_no_number(side)
            failures.append(failures_at(doubtful, side.failures))
    if as_truths.any():
        one, other = left.as_truth(), right.as_truth()
        signs = np.where(as_truths, one.values.astype(np.int8) - other.values, signs)
        failures.append(failures_at(as_truths, first_failure(one.failures, other.failures)))
    as_text = ~as_numbers & ~as_truths
    if as_text.any():
        text_signs, problems = _text_signs(left, right, ordering)
        signs = np.where(as_text, text_signs, signs)
        failures.append(failures_at(as_text, problems))

    left_blank, right_blank = left.blanks(), right.blanks()
    # A blank equals a blank, or FALSE, and is neither more nor less than anything.
    signs = np.where((left_blank | right_blank) & ~as_truths, _UNORDERED, signs)
    if not ordering:
        signs = np.where(left_blank & right_blank, 0, signs)
    holds = signs != 0 if sign == "<>" else np.isin(signs, COMPARISONS[sign])
    return Truths(holds, first_failure(*failures))


def _is_no_number(numbers: Numbers) -> Mask:
    if numbers.failures is None:
        return np.zeros(numbers.rows, np.bool_)
    return mask(pc.ends_with(numbers.failures, "is not a number"))


def _text_signs(left: Value, right: Value, ordering: bool) -> tuple[Any, Failures]:
    """Without regard to case; or as dates, if one side is a date in quotes."""
    quoted = [_ISO_DATE.fullmatch(side.constant) for side in (left, right) if isinstance(side, FixedText)]
    if date := next(filter(None, quoted), None):
        field = Timestamp() if date["time"] else Date()
        texts = left.as_text(), right.as_text()
        conventions = texts[0].conventions or texts[1].conventions or FileConventions()
        dates = [field.parse(each.as_cells(), conventions) for each in texts]
        first, second = (
            each.values if date["time"] else _local_days(side, each.values)
            for side, each in zip((left, right), dates, strict=True)
        )
        problems = first_failure(*(each.problems for each in dates))
    else:
        first, second, problems = lower_case(left.as_text().text), lower_case(right.as_text().text), None
    signs = mask(pc.not_equal(first, second)).astype(np.int8)
    return (np.where(mask(pc.less(first, second)), -1, signs) if ordering else signs), problems


def _local_days(side: Value, days: Column) -> Column:
    """Times are stored in UTC, but a date in a formula means that day in the run's time zone."""
    if isinstance(side, ColumnValue) and isinstance(side.field_type, Timestamp) and side.conventions.timezone:
        times = side.cells.text.cast(pa.timestamp("s", side.conventions.timezone))
        return pc.strftime(times, "%Y-%m-%d")
    return days


def _first_match(tests: Sequence[Truths], results: Sequence[Value], default: Value) -> Value:
    """The result of the first test that is true or fails. Halving keeps many cases from recursing deeply."""
    if len(tests) == 1:
        return Branches(tests[0].values, results[0], default, tests[0].failures)
    half = len(tests) // 2
    decided = np.logical_or.reduce([each.values | failed(each.failures, each.rows) for each in tests[:half]])
    early = _first_match(tests[:half], results[:half], Truths(decided))
    return Branches(decided, early, _first_match(tests[half:], results[half:], default))


def _no_match(rows: int, reason: str) -> Value:
    return Truths(np.zeros(rows, np.bool_), failures_at(np.ones(rows, np.bool_), reason))


def if_(test: Value, then: Value, otherwise: Value | None = None) -> Value:
    return _first_match([test.as_truth()], [then], otherwise or Truths(np.zeros(test.rows, np.bool_)))


def ifs(*pairs: Value) -> Value:
    default = _no_match(pairs[0].rows, "no condition of IFS is true")
    return _first_match([test.as_truth() for test in pairs[::2]], pairs[1::2], default)


def switch(value: Value, *cases: Value) -> Value:
    default = cases[-1] if len(cases) % 2 else _no_match(value.rows, "no case of SWITCH matches")
    return _first_match([compare("=", value, case) for case in cases[:-1:2]], cases[1::2], default)


def if_error(value: Value, fallback: Value) -> Value:
    return Branches(failed(value.failures, value.rows), fallback, value)


def combine(reduce: Callable[[list[Mask]], Mask], *values: Value) -> Value:
    truths = [each.as_truth() for each in values]
    return Truths(
        reduce([each.values for each in truths]), first_failure(*(each.failures for each in truths))
    )


def not_(value: Value) -> Value:
    truth = value.as_truth()
    return Truths(~truth.values, truth.failures)


def is_blank(value: Value) -> Value:
    return Truths(value.blanks(), value.failures)
