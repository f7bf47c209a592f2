"""Free text, lists of it, and identifiers."""

import re
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.model.arrow.cells import Cells, Column, FileConventions, Mask, Parsed, join, mask, typed
from feedmill.model.arrow.digit_shapes import ascii_width
from feedmill.model.arrow.lists import join_items, join_lists, split_items, split_lists
from feedmill.model.arrow.strings import INVISIBLE, ColumnBytes, changed, map_distinct, matching
from feedmill.model.fields.field_type import FieldType, Review

_CONTROL_BYTES = bytes([*range(32), 0x7F, 0xC2])  # C2 starts the controls beyond ASCII
_SCRIPT = r"(?i)^\s*(javascript|vbscript|livescript|data)\s*:"
_ENTITY = re.compile(r"&#?\w+;")
_CELL = 32_767  # the most that a workbook's cell holds
_DIGITS_LOST = (
    "is a long number that a spreadsheet has shortened, and its digits are lost; "
    "format the column as text and enter it again"
)
GTIN_LENGTHS = 8, 12, 13, 14


def _review_text(text: Column, cells: ColumnBytes, max_length: int) -> Review:
    review = Review(text)
    if (cells.lengths > max_length).any():
        lengths = pc.utf8_length(text)
        long = mask(pc.greater(lengths, max_length))
        if long.any():
            review.refuse(long, "has ", lengths.cast(pa.string()), f" characters; the limit is {max_length}")
    review.refuse(cells.holding(b"\0"), "holds a NUL character; remove it")
    return review


def _refuse_exponent_form(cells: ColumnBytes, review: Review) -> None:
    review.refuse(matching(review.text, r"^\d([.,]\d+)?[eE]\+\d{2,3}$", cells.holding(b"+")), _DIGITS_LOST)


@dataclass(frozen=True)
class Text(FieldType):
    max_length: int = 255

    def parse(self, cells: Cells, conventions: FileConventions) -> Parsed:
        review = _review_text(cells.text, ColumnBytes(cells.text), self.max_length)
        return review.parsed(cells.text)

    def describe(self) -> str:
        return f"Text, up to {self.max_length:,} characters"


@dataclass(frozen=True)
class Mixed(Text):
    """Text that a rule may read as a number, a date or a choice, depending on its row."""

    kind: ClassVar[str] = "mixed"


@dataclass(frozen=True)
class Identifier(FieldType):
    kind: ClassVar[str] = "identifier"
    max_length: int = 191

    def parse(self, cells: Cells, conventions: FileConventions) -> Parsed:
        review = self._review(cells.text)
        # A number cell keeps only 15 digits.
        review.refuse(matching(cells.text, r"^0*[1-9]\d{15,}$", typed(cells)), _DIGITS_LOST)
        return review.parsed(cells.text)

    def _review(self, text: Column) -> Review:
        cells = ColumnBytes(text)
        review = _review_text(text, cells, self.max_length)
        review.refuse(
            matching(text, r"\p{Cc}", cells.holding(_CONTROL_BYTES)),
            "holds a line break, a tab or another control character; remove it",
        )
        review.refuse(
            matching(text, f"[\xad{INVISIBLE}]", cells.holding(b"\xc2\xe2\xef")),
            "holds an invisible character, as pasted text may; type it again",
        )
        _refuse_exponent_form(cells, review)
        return review

    def describe(self) -> str:
        return f"Identifier, up to {self.max_length:,} characters; case and leading zeros count"


@dataclass(frozen=True)
class Url(Identifier):
    max_length: int = 2000

    def _review(self, text: Column) -> Review:
        review = super()._review(text)
        review.refuse(
            matching(text, _SCRIPT, review.good & ~mask(pc.starts_with(text, "http"))),
            "is a script or inline data; give a web address, a path or a file name",
        )
        return review

    def describe(self) -> str:
        return f"Web address, path or file name, up to {self.max_length:,} characters"


@dataclass(frozen=True)
class Gtin(FieldType):
    kind: ClassVar[str] = "identifier"

    def parse(self, cells: Cells, conventions: FileConventions) -> Parsed:
        review = Review(cells.text)
        _refuse_exponent_form(ColumnBytes(cells.text), review)
        values = changed(cells.text, review.good & ~mask(pc.ascii_is_decimal(cells.text)), _digits_alone)
        expected = "a GTIN has 8, 12, 13 or 14 digits"
        review.refuse(~mask(pc.ascii_is_decimal(values)), f"is not a GTIN; {expected}")
        digits = ColumnBytes(values)
        checks = _has_check_digit(digits)
        # A number cell cannot hold the zero that starts most UPCs. In text, any digit may be the missing one.
        lost_zero = review.good & checks & (digits.lengths == 11) & typed(cells)
        odd_length = ~np.isin(digits.lengths, GTIN_LENGTHS) & ~lost_zero
        review.refuse(
            odd_length & checks & np.isin(digits.lengths, (7, 9, 10, 11)),
            f"seems to have lost its leading zeros; {expected}, so format the column as text and add them",
        )
        review.refuse(odd_length, f"is not a GTIN; {expected}")
        review.refuse(~checks, "is not a GTIN: its check digit is wrong; look for a mistyped digit")
        return review.parsed(changed(values, lost_zero, lambda short: join("0", short)))

    def describe(self) -> str:
        return "GTIN (EAN or UPC) of 8, 12, 13 or 14 digits"


def _digits_alone(written: Column) -> Column:
    """Without spaces and dashes, or the marks that a tool adds to what it takes for a number."""
    text = pc.replace_substring_regex(ascii_width(written), r"^'|[\s\p{Z}\p{Pd}]|[.,]00?$", "")
    grouped = matching(text, r"^\d{1,3}([.,]\d{3})+$")
    return changed(text, grouped, lambda cells: pc.replace_substring_regex(cells, "[.,]", ""))


def _has_check_digit(digits: ColumnBytes) -> Mask:
    """GS1's rule: weighted 1, 3, 1, … from the right, the digits add up to a multiple of ten."""
    right = np.zeros(len(digits.lengths), np.bool_)
    for length in range(7, 15):
        found = digits.lengths == length
        if found.any():
            data = digits.data if found.all() else digits.data[np.repeat(found, digits.lengths)]
            weights = np.resize(np.array([1, 3], np.uint16), length)[::-1]
            right[found] = (data.reshape(-1, length) - ord("0")) @ weights % 10 == 0
    return right


@dataclass(frozen=True)
class TextList(FieldType):
    """Items joined by `|`. A lone item with a comma or semicolon ends in `|`, so that it stays one item."""

    def parse(self, cells: Cells, conventions: FileConventions) -> Parsed:
        lists = map_distinct(cells.text, _canonical_items if cells.listed else _canonical_list)
        return _review_text(lists, ColumnBytes(lists), _CELL).parsed(lists)

    def items(self, column: Column) -> pa.Array:
        return split_lists(column)

    def to_arrow(self, column: Column) -> pa.Array:
        return self.items(column)

    def from_arrow(self, array: pa.Array) -> Column:
        lists = array.cast(pa.list_(pa.string()))
        text = join_lists(lists)
        lone = matching(text, "[,;]", mask(pc.equal(pc.list_value_length(lists), 1)))
        text = changed(text, lone, lambda items: join(pc.replace_substring_regex(items, r"\\$", r"\\ "), "|"))
        return pc.if_else(pc.not_equal(text, ""), text, None)

    def describe(self) -> str:
        return "List, with | or commas between its items"


def _canonical_list(text: str) -> str | None:
    if "|" in text:
        return _canonical_items(text)
    return _canonical(text.split(";" if ";" in text and ";" in _ENTITY.sub("", text) else ","))


def _canonical_items(text: str) -> str | None:
    return _canonical(split_items(text))


def _canonical(written: list[str]) -> str | None:
    items = [item for item in dict.fromkeys(map(str.strip, written)) if item]
    lone = len(items) == 1 and ("," in items[0] or ";" in items[0])
    return join_items([*items, ""] if lone else items) or None
