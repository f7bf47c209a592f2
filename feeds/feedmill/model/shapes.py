"""A column's bytes, and its shapes: `31.01.2026` and `01.02.2026` are both `99.99.9999`.

A million numbers or dates have few shapes. Python works out each shape once, and NumPy then picks the
digits out of every cell by position.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feedmill.model.cells import Column, Mask
from feedmill.model.fieldtype import changed, each_distinct, matching

LONGEST = 100  # characters; a longer shape is no number or date, and is never put to a pattern
_NINES = bytes.maketrans(b"012345678", b"999999999")
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}


class Bytes:
    """A column's text end to end, and where each cell starts. A null cell may hold leftover bytes."""

    def __init__(self, column: Column) -> None:
        _, offsets, data = column.buffers()
        edges = np.zeros(1, np.int32)
        if len(column):
            edges = np.frombuffer(offsets, np.int32, len(column) + 1, column.offset * 4)
        self.raw: bytes = data[int(edges[0]) : int(edges[-1])].to_pybytes() if data else b""
        self.data = np.frombuffer(self.raw, np.uint8)
        self.edges: NDArray[np.int32] = edges - edges[0]
        self.lengths = np.diff(self.edges)

    def at(self, position: Any) -> NDArray[np.uint8]:
        """Each cell's byte at a position. Past a cell's end, the result means nothing."""
        if not self.raw:
            return np.zeros(len(self.lengths), np.uint8)
        found: NDArray[np.uint8] = self.data.take(self.edges[:-1] + position, mode="clip")
        return found

    def holding(self, wanted: bytes) -> Mask:
        """The cells that hold any of these bytes."""
        found = np.zeros(len(self.lengths), np.bool_)
        for byte in wanted:
            if byte in self.raw:
                found[np.searchsorted(self.edges, np.flatnonzero(self.data == byte), "right") - 1] = True
        return found


def strings(edges: NDArray[Any], data: Any) -> Column:
    offsets = pa.py_buffer(edges.astype(np.int32, copy=False))
    return pa.StringArray.from_buffers(len(edges) - 1, offsets, pa.py_buffer(data))


def narrowed(column: Column) -> Column:
    """Full-width digits and marks as ASCII. Unicode's own folding would also make 52 of 5²."""
    wide = matching(column, "[！-～]", Bytes(column).holding(b"\xef"))
    return changed(column, wide, lambda cells: each_distinct(cells, lambda text: text.translate(_NARROW)))


class Shapes(Bytes):
    def __init__(self, column: Column) -> None:
        super().__init__(column.fill_null(""))
        encoded = strings(self.edges, self.raw.translate(_NINES)).dictionary_encode()
        self.distinct: list[str] = encoded.dictionary.to_pylist()
        self._codes = encoded.indices.to_numpy().astype(np.intp)

    def spread(self, facts: Sequence[int], dtype: type = np.int16) -> NDArray[Any]:
        """A fact about each distinct shape, as a fact about each cell."""
        table: NDArray[Any] = np.array(facts, dtype)
        same = len(table) and (table == table[0]).all()
        spread: NDArray[Any] = np.full(len(self._codes), table[0]) if same else table.take(self._codes)
        return spread

    def where(self, facts: Sequence[bool]) -> Mask:
        return self.spread(facts, np.bool_)


def byte_position(shape: str, position: int) -> int:
    return len(shape[:position].encode())
