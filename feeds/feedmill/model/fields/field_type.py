"""The base class of field types, and how they report bad cells."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from feedmill.model.arrow.cells import Cells, Column, FileConventions, Mask, Parsed, blank, filled, join
from feedmill.model.arrow.strings import map_distinct

_SHOWN = 60  # characters of a bad value that its problem repeats


@dataclass(frozen=True)
class FieldType(ABC):
    """Turns what users write into canonical text, and that into what stores hold."""

    kind: ClassVar[str] = "text"

    @abstractmethod
    def parse(self, cells: Cells, conventions: FileConventions) -> Parsed:
        """Read trimmed text, with null for blank. A problem gives the reason but not the column's name."""

    @abstractmethod
    def describe(self) -> str:
        """What a cell may hold, for the column reference and template notes."""

    @property
    def choices(self) -> tuple[str, ...]:
        return ()

    def to_arrow(self, column: Column) -> pa.Array:
        return column

    def from_arrow(self, array: pa.Array) -> Column:
        return array.cast(pa.string())


class Review:
    """Collects the problems found while parsing a column. Each cell keeps only its first problem."""

    def __init__(self, text: Column) -> None:
        self.text = text
        self.good = filled(text)
        self.problems: Column | None = None

    def refuse(self, where: Mask, *reason: str | Column) -> None:
        """Mark cells as bad. The message is the quoted value, followed by the parts of `reason`."""
        where = where & self.good
        if not where.any():
            return
        parts = [part if isinstance(part, str) else part.filter(where) for part in reason]
        problems = join("'", excerpt(self.text.filter(where)), "' ", *parts)
        before = blank(len(where)) if self.problems is None else self.problems
        self.problems = pc.replace_with_mask(before, where, problems)
        self.good = self.good & ~where

    def kept(self, values: Column) -> Column:
        """The values, with null for every blank or refused cell."""
        return values if self.good.all() else pc.if_else(self.good, values, None)

    def parsed(self, values: Column) -> Parsed:
        return Parsed(self.kept(values), self.problems)


def excerpt(text: Column, length: int = _SHOWN, control: str = "�") -> Column:
    """The start of each text for a message, with `control` in place of control characters."""
    start = pc.replace_substring_regex(pc.utf8_slice_codeunits(text, 0, length), r"\p{Cc}", control)
    return pc.if_else(pc.greater(pc.utf8_length(text), length), join(start, "…"), start)


def parse_by_lookup(text: Column, read: Callable[[str], str | None], reason: str) -> Parsed:
    """Parse a column of few distinct values; `read` gives None for a bad one."""
    values, review = map_distinct(text, read), Review(text)
    review.refuse(~filled(values), reason)
    return Parsed(values, review.problems)
