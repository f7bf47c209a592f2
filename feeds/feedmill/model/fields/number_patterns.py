"""The ways to write a number, and how a column shows which of its marks is the decimal one."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedmill.model.arrow.cells import Cells, Column, FileConventions, Mask, join, typed
from feedmill.model.arrow.digit_shapes import LONGEST, DigitShapes, byte_position
from feedmill.model.arrow.strings import changed, from_bytes
from feedmill.model.fields.currencies import currencies_of
from feedmill.model.fields.field_type import Review
from feedmill.model.fields.locales import babel_locale, settle, unsettled

ZERO, DOT, MINUS = b"0.-"
_MOST_DECIDED_BY_ONE = 20  # how many ambiguous cells one other cell can prove to have a thousands mark
_EXAMPLES = "en-US for 1,234.5 or de-DE for 1.234,5"
_PLAIN = re.compile(r"-?9+(\.9+)?")
# The dot in Rs.5 ends an abbreviation, and `12,-` is twelve with no cents.
_PARTS = re.compile(
    r"(?P<before>(?:[^9.,]|(?<=(?i:rs|rp|fr|kr))\.)*+)"
    r"(?P<body>[.,]?9(?:[9.,'’\s]*9)?(?:[.,](?![-–—]))?)(?:[.,][-–—]{1,2})?(?P<after>[^9]*)"
)
_SIGN = re.compile(r"([^\s()+\-.,]+)\.?")
_NEGATIVE = {"#": False, "+#": False, "-#": True, "#-": True, "(#)": True}
DASHES = str.maketrans("−–", "--")


def _body(mark: str, other: str) -> re.Pattern[str]:
    """Digits with this decimal mark, and thousands in the Western or the Indian way."""
    grouped = rf"9{{1,3}}(?P<gap>[{other}'’ \xa0\u2009\u202f])999(?:(?P=gap)999)*|99?(?:{other}99)+{other}999"
    return re.compile(rf"(?:9*|(?P<grouped>{grouped}))(?:(?P<mark>{mark})9*)?")


_BODIES = _body(r"\.", ","), _body(",", r"\.")


class _MarkReading(NamedTuple):
    """A shape as read with one decimal mark."""

    fits: bool = False
    grouped: bool = False
    mark: int = -1


class _NumberForm(NamedTuple):
    negative: bool = False
    first_digit: int = 0
    dot: _MarkReading = _MarkReading()
    comma: _MarkReading = _MarkReading()


_NO_NUMBER = _NumberForm()


def _form(shape: str, money: bool) -> _NumberForm:
    parts = _PARTS.fullmatch(shape) if len(shape) <= LONGEST else None
    if not parts:
        return _NO_NUMBER
    around = f"{parts['before']} # {parts['after']}".translate(DASHES)
    signs = [sign for sign in _SIGN.findall(around) if sign != "#"]
    if signs and not (money and all(map(currencies_of, signs))):
        return _NO_NUMBER
    around = _SIGN.sub(lambda sign: "#" if sign[0] == "#" else "", around)
    negative = _NEGATIVE.get("".join(around.split()))
    if negative is None:
        return _NO_NUMBER
    start = parts.start("body")

    def reading(body: re.Pattern[str]) -> _MarkReading:
        match = body.fullmatch(parts["body"])
        if not match:
            return _MarkReading()
        mark = byte_position(shape, start + match.start("mark")) if match["mark"] else -1
        return _MarkReading(True, bool(match["grouped"]), mark)

    return _NumberForm(negative, byte_position(shape, start), *map(reading, _BODIES))


class DecimalMarks:
    """A column's cells as read with each decimal mark."""

    def __init__(self, shapes: DigitShapes, cells: Cells, money: bool) -> None:
        self.shapes = shapes
        self.cells = cells
        self.forms = [_form(shape, money) for shape in shapes.distinct]
        # No group of thousands starts with a zero: 0,125 is an eighth.
        zero_first = shapes.at(shapes.spread([form.first_digit for form in self.forms])) == ZERO
        self.by_dot, self.dot_at = self._read([form.dot for form in self.forms], zero_first)
        self.by_comma, self.comma_at = self._read([form.comma for form in self.forms], zero_first)
        # We formatted the typed cells ourselves, so they are no evidence of the file's decimal mark.
        self.only_dot = self.by_dot & ~self.by_comma & ~typed(cells)
        self.by_comma &= ~typed(cells)
        self.ambiguous = self.by_dot & self.by_comma & (self.dot_at != self.comma_at)

    def _read(self, readings: list[_MarkReading], zero_first: Mask) -> tuple[Mask, NDArray[np.int16]]:
        fits = self.shapes.where([each.fits for each in readings])
        fits &= ~(zero_first & self.shapes.where([each.grouped for each in readings]))
        return fits, self.shapes.spread([each.mark for each in readings])

    def counts(self) -> dict[str, int]:
        """Cells with one reading: 9.99 and 1,234,567; 4,20 and 1.234,5. Cells with two: 1.234; 1,234."""
        only_comma = self.by_comma & ~self.by_dot
        kinds = {
            "dots": self.only_dot,
            "commas": only_comma,
            "lone dots": self.ambiguous & (self.dot_at >= 0),
            "lone commas": self.ambiguous & (self.comma_at >= 0),
            "grouped": only_comma & self.shapes.where(["9.999" in shape for shape in self.shapes.distinct]),
        }
        return {name: int(np.count_nonzero(where)) for name, where in kinds.items()}

    def for_dot(self, counts: dict[str, int], conventions: FileConventions) -> bool | str:
        """Decide and log whether the dot is the ambiguous cells' decimal mark, or say why that is unclear."""
        dots, commas = counts["dots"], counts["commas"]
        lone_dots, lone_commas = counts["lone dots"], counts["lone commas"]
        by_locale, has_locale = None, bool(conventions.locale)
        if conventions.locale:
            by_locale = babel_locale(conventions.locale).number_symbols["latn"]["decimal"] != ","
        elif conventions.delimiter == ",":
            # Between commas, 1.234 speaks for a decimal point, unless cells such as 1.234,5 outweigh it.
            dots += 0 if counts["grouped"] and commas > lone_dots else lone_dots
        verdict = settle(dots, commas, lone_dots + lone_commas, by_locale)
        as_thousands = lone_commas if verdict else lone_dots
        weak_evidence = not has_locale and dots + commas == 1 and as_thousands > _MOST_DECIDED_BY_ONE
        if verdict is None or weak_evidence:
            contradicted = has_locale or bool(dots and commas)
            self.cells.log(self.ambiguous & contradicted, "open number")
            return unsettled(contradicted, conventions.locale, _EXAMPLES)
        is_decimal = (self.dot_at if verdict else self.comma_at) >= 0
        self.cells.log(self.ambiguous & is_decimal, "decimal")
        self.cells.log(self.ambiguous & ~is_decimal, "thousands")
        return verdict


def plain(cells: Cells, conventions: FileConventions, money: bool, review: Review) -> Column:
    """Each cell as digits, with perhaps a minus and a decimal point."""
    shapes = DigitShapes(cells.text)
    dots_are_points = not conventions.locale and conventions.delimiter == ","
    simple = all(not shape or _PLAIN.fullmatch(shape) for shape in shapes.distinct) and (
        dots_are_points or not any(_form(shape, money).comma.grouped for shape in shapes.distinct)
    )
    if not simple or cells.in_parts:
        marks = DecimalMarks(shapes, cells, money)
        counts = cells.column_counts(**marks.counts(), unusual=int(not simple))
        simple = simple and not counts["unusual"]
    if simple:
        review.refuse(shapes.lengths == 0, "is not a number")
        return cells.text

    review.refuse(~marks.by_dot & ~marks.by_comma, "is not a number")
    dot = marks.for_dot(counts, conventions) if marks.ambiguous.any() else True
    if isinstance(dot, str):
        review.refuse(marks.ambiguous, f"could have a decimal mark or a thousands mark, and {dot}")
    use_dot = marks.by_dot if dot else marks.by_dot & ~marks.ambiguous
    digits = _digits(shapes, np.where(use_dot, marks.dot_at, marks.comma_at))
    return changed(
        digits, shapes.where([form.negative for form in marks.forms]), lambda text: join("-", text)
    )


def _digits(cells: DigitShapes, mark_at: NDArray[np.int16]) -> Column:
    """Only the digits of each cell, and a point in place of its decimal mark."""
    data = cells.data.copy()
    keep = data - ZERO < 10
    marks = (cells.edges[:-1] + mark_at)[mark_at >= 0]
    data[marks], keep[marks] = DOT, True
    dropped = np.searchsorted(np.flatnonzero(~keep), cells.edges)
    return from_bytes(data[keep], cells.edges - dropped)
