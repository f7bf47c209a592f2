"""What a part of a formula evaluates to: a value for each row, readable as a number, as text or as a truth.

A failure is data: a column of reasons, with null for the rows that are fine. So every branch of an IF is
evaluated for every row, and only the reasons of the branch taken are kept.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.formulas.rationals import MAX_DIGITS, Rationals
from feedmill.formulas.tree import FormulaError
from feedmill.model.arrow.cells import Cells, Column, FileConventions, Mask, filled, mask, typed
from feedmill.model.fields.currencies import wrong_currency
from feedmill.model.fields.field_type import Review
from feedmill.model.types import Boolean, Decimal, FieldType, TextList

MAX_TEXT_BYTES = 500_000
MAX_COLUMN_BYTES = 2**30
TOO_LONG = f"the text would be longer than {MAX_TEXT_BYTES:,} bytes"
TOO_LARGE = f"has more than {MAX_DIGITS} digits on one side of its decimal mark"

Failures: TypeAlias = Column | None


class Kind(IntEnum):
    NUMBER = 0
    TEXT = 1
    TRUTH = 2
    LIST = 3
    # A file's cell, which is whatever the formula uses it as.
    CELL = 4


def first_failure(*failures: Failures) -> Failures:
    present = [each for each in failures if each is not None]
    return pc.coalesce(*present) if len(present) > 1 else next(iter(present), None)


def failures_at(where: Mask, reasons: str | Failures) -> Failures:
    if reasons is None or not where.any():
        return None
    return pc.if_else(where, reasons, pa.scalar(None, pa.string()))


def failed(failures: Failures, rows: int) -> Mask:
    return np.zeros(rows, np.bool_) if failures is None else filled(failures)


def byte_lengths(text: Column) -> Any:
    return pc.binary_length(text).to_numpy().astype(np.int64)


def too_long(sizes: Any) -> Mask:
    """The rows that must fail, given the bytes that each would take. Call it before making the text."""
    over: Mask = sizes > MAX_TEXT_BYTES
    if sizes.sum(where=~over) > MAX_COLUMN_BYTES:
        raise FormulaError("The formula makes more than 1 GB of text; shorten it, or split the file")
    return over


class Value(ABC):
    rows: int
    # The rows that fail however the value is read. Each reading adds its own.
    failures: Failures
    # One Kind, or an array of them.
    kinds: Any

    @abstractmethod
    def as_text(self) -> "Texts": ...

    @abstractmethod
    def as_number(self) -> "Numbers": ...

    @abstractmethod
    def as_truth(self) -> "Truths": ...

    def blanks(self) -> Mask:
        return mask(pc.equal(self.as_text().text, ""))

    def has_kind(self, *kinds: Kind) -> Mask:
        return np.broadcast_to(np.isin(self.kinds, kinds), self.rows)

    def as_result(self, target: FieldType | None) -> "Texts":
        """The text to hand to a field that is not a number."""
        return self.as_text()


class Numbers(Value):
    kinds = Kind.NUMBER

    def __init__(self, values: Rationals, blank: Mask, failures: Failures = None) -> None:
        self.values, self.blank, self.failures, self.rows = values, blank, failures, len(blank)

    def as_text(self) -> "Texts":
        text = self.values.text()
        text = pc.if_else(self.blank, "", text) if self.blank.any() else text
        return Texts(text, has_point(text), self.failures)

    def as_number(self) -> "Numbers":
        return self

    def as_truth(self) -> "Truths":
        return Truths((self.values.signs() != 0) & ~self.blank, self.failures)

    def blanks(self) -> Mask:
        return self.blank


class Truths(Value):
    kinds = Kind.TRUTH

    def __init__(self, values: Mask, failures: Failures = None) -> None:
        self.values, self.failures, self.rows = values, failures, len(values)

    def as_text(self) -> "Texts":
        return Texts(pc.if_else(self.values, "TRUE", "FALSE"), self.blanks(), self.failures)

    def as_number(self) -> Numbers:
        return Numbers(Rationals.whole(self.values), self.blanks(), self.failures)

    def as_truth(self) -> "Truths":
        return self

    def blanks(self) -> Mask:
        return np.zeros(self.rows, np.bool_)


def has_point(text: Column) -> Mask:
    return mask(pc.match_substring(text, "."))


@dataclass(frozen=True)
class _AnyNumber(Decimal):
    """Reads a column as a price column is read, but keeps all its decimals."""

    def numbers(self, cells: Cells, conventions: FileConventions) -> Numbers:
        review = Review(cells.text)
        text, whole, places = self._read(cells, conventions, review, self.places, money=True)
        review.refuse((whole > MAX_DIGITS) | (places > MAX_DIGITS), TOO_LARGE)
        values = Rationals.from_text(review.kept(text), np.where(review.good, places, 0))
        return Numbers(values, ~review.good, first_failure(cells.faults, review.problems))


@dataclass(frozen=True)
class AmountConventions(FileConventions):
    """A file's conventions, and each row's currency. Text carries them to where it is read as a number."""

    currencies: Column | None = None


def _read_number(cells: Cells, conventions: FileConventions) -> Numbers:
    if isinstance(conventions, AmountConventions) and conventions.currencies is not None:
        # Reading drops a currency sign, so a wrong one must be caught first.
        cells = cells.faulted(wrong_currency(cells.text, conventions.currencies))
    # Past four places, a long run of nines or zeros is a float's noise, and is dropped.
    return _AnyNumber(places=4).numbers(cells, conventions)


def _read_truth(cells: Cells, value: Value) -> Truths:
    """The words that a boolean field takes, or any number."""
    words = Boolean().parse(cells, FileConventions())
    truths, problems = mask(pc.equal(words.values, "true")), words.problems
    if problems is not None:
        numbers = value.as_number()
        truths = np.where(filled(problems), numbers.as_truth().values, truths)
        problems = failures_at(numbers.blank, problems)
    return Truths(truths, first_failure(value.failures, problems))


class Texts(Value):
    """Text with no nulls; a blank is empty."""

    kinds = Kind.TEXT

    def __init__(
        self, text: Column, typed: Mask, failures: Failures = None, conventions: FileConventions | None = None
    ) -> None:
        self._text, self.failures, self.rows = text, failures, len(text)
        # The rows whose point came from a number or from the formula, and so is a decimal point.
        self.typed = typed
        # Of the file that some of the text came from.
        self.conventions = conventions

    @property
    def text(self) -> Column:
        return self._text

    def as_text(self) -> "Texts":
        return self

    def as_cells(self) -> Cells:
        """Trimmed and null for blank, as field types expect."""
        text = pc.utf8_trim_whitespace(self.text)
        absent = mask(pc.equal(text, "")) | failed(self.failures, self.rows)
        ours = self.typed & ~mask(pc.match_substring(text, ",")) if self.typed.any() else None
        return Cells(pc.if_else(absent, None, text) if absent.any() else text, ours, self.failures)

    def as_number(self) -> Numbers:
        # With no file behind it, 1,234 is ambiguous, as it is in a workbook.
        return _read_number(self.as_cells(), self.conventions or FileConventions(delimiter=None))

    def as_truth(self) -> Truths:
        return _read_truth(self.as_cells(), self)


class FixedText(Texts):
    """Text in quotes. Functions can give `constant` to Arrow's kernels, which take one pattern a call."""

    def __init__(self, constant: str, rows: int) -> None:
        too_long(np.full(rows, len(constant.encode())))
        self.constant, self.rows, self.failures, self.conventions = constant, rows, None, None
        self.typed = np.broadcast_to("." in constant, rows)

    @property
    def text(self) -> Column:
        """Made for each use, so that a SWITCH of many cases does not hold a column for each."""
        return pa.repeat(self.constant, self.rows)

    def blanks(self) -> Mask:
        return np.full(self.rows, not self.constant)


class ColumnValue(Value):
    """A file's column, or a stored field if it has a `field_type`."""

    def __init__(
        self, cells: Cells, conventions: FileConventions, field_type: FieldType | None = None
    ) -> None:
        self.cells, self.conventions, self.field_type = cells, conventions, field_type
        self.rows, self.failures = len(cells.text), cells.faults
        kinds = {"number": Kind.NUMBER, "boolean": Kind.TRUTH, "mixed": Kind.CELL}
        self.kinds = Kind.CELL if field_type is None else kinds.get(field_type.kind, Kind.TEXT)
        if isinstance(field_type, TextList):
            self.kinds = Kind.LIST

    def _texts(self, text: Column, ours: Mask, problems: Failures = None) -> Texts:
        return Texts(text.fill_null(""), ours, first_failure(self.failures, problems), self.conventions)

    def as_text(self) -> Texts:
        text, ours = self.cells.text, typed(self.cells)
        text = pc.ascii_rtrim(text, "|") if self.kinds == Kind.LIST else text
        return self._texts(text, ours & has_point(text) if ours.any() else ours)

    @cached_property
    def _numbers(self) -> Numbers:
        return _read_number(self.cells, self.conventions)

    def as_number(self) -> Numbers:
        if self.kinds == Kind.TRUTH:
            return Numbers(Rationals.whole(self.as_truth().values), self.blanks())
        return self._numbers

    def as_truth(self) -> Truths:
        return _read_truth(self.cells, self)

    def blanks(self) -> Mask:
        return ~filled(self.cells.text)

    def as_result(self, target: FieldType | None) -> Texts:
        if target is not None and target.kind == "date":
            # The whole column shows whether the day comes first; the rows that an IF takes may not.
            dates = target.parse(self.cells, self.conventions)
            return self._texts(dates.values, filled(dates.values), dates.problems)
        if self.kinds == Kind.LIST and not isinstance(target, TextList):
            return self.as_text()
        return self._texts(self.cells.text, typed(self.cells))


class Branches(Value):
    """`chosen` where a mask is true and `other` elsewhere. Each is read whole, by its own conventions."""

    def __init__(self, where: Mask, chosen: Value, other: Value, failures: Failures = None) -> None:
        self.where, self.chosen, self.other, self.rows = where, chosen, other, len(where)
        self._test_failures = failures
        self.failures = self._failures(chosen, other)
        self.kinds = np.where(where, chosen.kinds, other.kinds).astype(np.int8)

    def _failures(self, chosen: Value, other: Value) -> Failures:
        return first_failure(
            self._test_failures,
            failures_at(self.where, chosen.failures),
            failures_at(~self.where, other.failures),
        )

    def _texts(self, chosen: Texts, other: Texts) -> Texts:
        return Texts(
            pc.if_else(self.where, chosen.text, other.text),
            np.where(self.where, chosen.typed, other.typed),
            self._failures(chosen, other),
            chosen.conventions or other.conventions,
        )

    def as_text(self) -> Texts:
        return self._texts(self.chosen.as_text(), self.other.as_text())

    def as_result(self, target: FieldType | None) -> Texts:
        return self._texts(self.chosen.as_result(target), self.other.as_result(target))

    def as_number(self) -> Numbers:
        chosen, other = self.chosen.as_number(), self.other.as_number()
        blank = np.where(self.where, chosen.blank, other.blank)
        return Numbers(other.values.replaced(self.where, chosen.values), blank, self._failures(chosen, other))

    def as_truth(self) -> Truths:
        chosen, other = self.chosen.as_truth(), self.other.as_truth()
        return Truths(np.where(self.where, chosen.values, other.values), self._failures(chosen, other))

    def blanks(self) -> Mask:
        return np.where(self.where, self.chosen.blanks(), self.other.blanks())


def derived_text(text: Column, sources: Sequence[Texts], *failures: Failures) -> Texts:
    """Text that is made from these texts, with their failures and their notation."""
    return Texts(
        text,
        np.logical_or.reduce([each.typed for each in sources]),
        first_failure(*(each.failures for each in sources), *failures),
        next((each.conventions for each in sources if each.conventions), None),
    )
