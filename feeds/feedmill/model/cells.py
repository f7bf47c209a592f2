"""Whole columns of text, and what is wrong with them."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# An Arrow string array in one piece. Null is blank.
Column: TypeAlias = Any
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

    def faulted(self, faults: Column | None) -> "Cells":
        if faults is None:
            return self
        return Cells(
            self.text, self.typed, faults if self.faults is None else pc.coalesce(self.faults, faults)
        )

    def take(self, at: Positions) -> "Cells":
        return Cells(
            self.text.take(at),
            None if self.typed is None else self.typed[at],
            None if self.faults is None else self.faults.take(at),
        )


@dataclass(frozen=True)
class Spelling:
    """What is known, beyond a column's own values, of how its file writes numbers and dates."""

    locale: str | None = None
    # The CSV delimiter; None for a workbook.
    delimiter: str | None = ","


@dataclass(frozen=True)
class Parsed:
    """Canonical text, so equal values are equal strings. A bad cell has a problem and a null value."""

    values: Column
    problems: Column | None = None


def blank(length: int) -> Column:
    return pa.nulls(length, pa.string())


def mask(flags: Any) -> Mask:
    """Arrow booleans as NumPy's, with null as false."""
    found: Mask = pc.fill_null(flags, False).to_numpy(zero_copy_only=False)
    return found


def filled(column: Column) -> Mask:
    return mask(column.is_valid())


def join(*parts: Any) -> Column:
    """Columns and fixed text side by side; null where any column is."""
    return pc.binary_join_element_wise(*parts, "")
