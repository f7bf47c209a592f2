"""Whole columns of text, and what is wrong with them."""

from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from feedmill.model.fields.ambiguous_values import Reading, ReadingLog

# An Arrow string array. Null stands for a blank cell.
Column: TypeAlias = pa.Array
# An Arrow array of any element type. A table's columns are chunked.
AnyArray: TypeAlias = pa.Array | pa.ChunkedArray
Mask: TypeAlias = NDArray[np.bool_]
Positions: TypeAlias = NDArray[np.int64]


@dataclass(frozen=True)
class Cells:
    """A column as its source wrote it."""

    text: Column
    # Workbook cells that hold a number, date or boolean. Their text is ours, so no locale applies to it.
    typed: Mask | None = None
    # Why a cell has no usable value (#N/A, a formula that was never calculated); null elsewhere.
    faults: Column | None = None
    # One for each column of the file that these cells come from. Copies and parts of a column share its log.
    logs: frozenset[ReadingLog] = field(default_factory=lambda: frozenset([ReadingLog()]), compare=False)

    def log(self, where: Mask, reading: Reading) -> None:
        """Note how these cells, which have two readings, were read."""
        if where.any():
            texts = pc.unique(self.text.filter(where))
            for each in self.logs:
                each.entries.append((texts, reading))

    def faulted(self, faults: Column | None) -> "Cells":
        if faults is None:
            return self
        return replace(self, faults=faults if self.faults is None else pc.coalesce(self.faults, faults))

    def take(self, at: Positions | slice) -> "Cells":
        """A slice needs no copy."""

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
    """What is known, beyond a column's own values, of how its file writes numbers and dates."""

    locale: str | None = None
    # The CSV delimiter; None for a workbook.
    delimiter: str | None = ","
    # Of the times that state no offset; None for UTC.
    timezone: str | None = None


@dataclass(frozen=True)
class Parsed:
    """Canonical text, so equal values are equal strings. A bad cell has a problem and a null value."""

    values: Column
    problems: Column | None = None


def blank(length: int) -> Column:
    return pa.nulls(length, pa.string())


def mask(flags: AnyArray) -> Mask:
    """Arrow booleans as NumPy's, with null as false."""
    return pc.fill_null(flags, False).to_numpy(zero_copy_only=False)


def filled(column: AnyArray) -> Mask:
    return mask(column.is_valid())


def typed(cells: Cells) -> Mask:
    return np.zeros(len(cells.text), np.bool_) if cells.typed is None else cells.typed


def unchunked(array: AnyArray) -> pa.Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def release_memory() -> None:
    """Arrow keeps what it frees for its own later use, while NumPy and Python ask the system for more."""
    pa.default_memory_pool().release_unused()


def join(*parts: AnyArray | str) -> Column:
    """Columns and fixed text side by side; null where any column is."""
    return pc.binary_join_element_wise(*parts, "")
