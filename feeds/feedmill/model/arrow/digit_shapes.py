"""A cell's shape is its text with every digit as 9: `31.01.2026` and `01.02.2026` are both `99.99.9999`.

A million numbers or dates have few shapes. Python works out each shape once, and NumPy then picks the
digits out of every cell by position.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedmill.model.arrow.cells import Column, Mask
from feedmill.model.arrow.strings import INVISIBLE, ColumnBytes, from_bytes, map_where, matching

LONGEST = 100  # characters; a longer shape is no number or date, and is not matched against patterns
_NINES = bytes.maketrans(b"012345678", b"999999999")
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | str.maketrans("‐‑", "--", INVISIBLE)


def ascii_width(column: Column) -> Column:
    """Wide characters and hyphens as ASCII, without invisible marks. NFKC would also turn 5² into 52."""
    odd = matching(column, f"[！-～‐‑{INVISIBLE}]", ColumnBytes(column).holding(b"\xe2\xef"))
    return map_where(column, odd, lambda text: text.translate(_NARROW))


class DigitShapes(ColumnBytes):
    """A column's distinct shapes, and which of them each cell has."""

    def __init__(self, column: Column) -> None:
        super().__init__(column.fill_null(""))
        encoded = (
            from_bytes(self.data.tobytes().translate(_NINES), self.edges).fill_null("").dictionary_encode()
        )
        self.distinct: list[str] = encoded.dictionary.to_pylist()
        self._codes = encoded.indices.to_numpy().astype(np.intp)

    def spread(self, facts: Sequence[int], dtype: type = np.int16) -> NDArray[Any]:
        """Expand one value for each distinct shape into one for each cell."""
        table: NDArray[Any] = np.array(facts, dtype)
        same = len(table) and (table == table[0]).all()
        return np.full(len(self._codes), table[0]) if same else table.take(self._codes)

    def where(self, facts: Sequence[bool]) -> Mask:
        return self.spread(facts, np.bool_)


def byte_position(shape: str, position: int) -> int:
    return len(shape[:position].encode())
