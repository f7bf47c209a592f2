"""The column types, and a column before parsing (`Cells`) and after it (`Parsed`)."""

from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# An Arrow string array. Null stands for a blank cell.
Column: TypeAlias = pa.Array
# An Arrow array of any element type. A table's columns are chunked.
AnyArray: TypeAlias = pa.Array | pa.ChunkedArray
Mask: TypeAlias = NDArray[np.bool_]
Positions: TypeAlias = NDArray[np.int64]
# How an ambiguous value, such as `1.234`, was read. "Open" means that it could not be decided.
# Under "text row" the log has the numbers of rows, in which the column is text whatever it is in others.
Reading = Literal[
    "decimal", "thousands", "day first", "month first", "open number", "open date", "text", "text row"
]


@dataclass(eq=False)
class ReadingLog:
    """The ambiguous values of one column of a file, and how they were read. See `ambiguous_values`."""

    entries: list[tuple[Column, Reading]] = field(default_factory=list)
    # For a column that is read in parts: how many cells speak for each reading, in all of it and in this
    # part. The first is empty while the parts are being counted.
    column_counts: dict[str, int] | None = None
    own_counts: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Cells:
    """A column as the file wrote it, before a field type parses it."""

    text: Column
    # Workbook cells that hold a number, date or boolean. We formatted their text, so no locale applies.
    typed: Mask | None = None
    # Why a cell has no usable value (#N/A, a formula that was never calculated); null elsewhere.
    faults: Column | None = None
    # One for each column of the file that these cells come from. Copies and parts of a column share its log.
    logs: frozenset[ReadingLog] = field(default_factory=lambda: frozenset([ReadingLog()]), compare=False)
    # Whether the cells are lists of values that XML or JSON repeated. `lists.py` says how they are written.
    listed: bool = False

    def log(self, where: Mask, reading: Reading) -> None:
        """Record how these ambiguous cells were read."""
        if where.any():
            texts = pc.unique(self.text.filter(where))
            for each in self.logs:
                each.entries.append((texts, reading))

    @property
    def in_parts(self) -> bool:
        """Whether these cells are only one part of a large file's column."""
        return any(each.column_counts is not None for each in self.logs)

    def column_counts(self, **own: int) -> dict[str, int]:
        """Given these cells' evidence for a decimal mark or date order, that of their whole column."""
        for each in self.logs:
            if each.column_counts is not None:
                each.own_counts = own
                return each.column_counts or own
        return own

    def faulted(self, faults: Column | None) -> "Cells":
        if faults is None:
            return self
        return replace(self, faults=faults if self.faults is None else pc.coalesce(self.faults, faults))

    def take(self, at: Positions | slice) -> "Cells":
        def part(column: Column) -> Column:
            return column[at] if isinstance(at, slice) else column.take(at)

        return replace(
            self,
            text=part(self.text),
            typed=None if self.typed is None else self.typed[at],
            faults=None if self.faults is None else part(self.faults),
        )


@dataclass(frozen=True)
class FileConventions:
    """The settings of a file that decide how its numbers and dates are read."""

    locale: str | None = None
    # The CSV delimiter; None for a workbook.
    delimiter: str | None = ","
    # The zone of times that have no offset; None for UTC.
    timezone: str | None = None


@dataclass(frozen=True)
class Parsed:
    """A column as canonical text, in which equal values are equal strings. A bad cell has only a problem."""

    values: Column
    problems: Column | None = None


def blank(length: int) -> Column:
    return pa.nulls(length, pa.string())


def mask(flags: AnyArray) -> Mask:
    """Arrow booleans as NumPy's, with null as false."""
    known = pc.and_kleene(flags, flags.is_valid()) if flags.null_count else flags
    return known.to_numpy(zero_copy_only=False)


def filled(column: AnyArray) -> Mask:
    return mask(column.is_valid()) if column.null_count else np.ones(len(column), np.bool_)


def typed(cells: Cells) -> Mask:
    return np.zeros(len(cells.text), np.bool_) if cells.typed is None else cells.typed


def unchunked(array: AnyArray) -> pa.Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def release_memory() -> None:
    """Return Arrow's freed memory to the system, since NumPy and Python cannot reuse it."""
    pa.default_memory_pool().release_unused()


def join(*parts: AnyArray | str) -> Column:
    """Concatenate columns and fixed text, row by row. A row is null if any part is."""
    return pc.binary_join_element_wise(*parts, "")
