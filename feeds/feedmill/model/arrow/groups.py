"""Groups of alike rows, so that Python code runs once for each group and not for each row."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from feedmill.model.arrow.cells import Column, Mask, Positions


class Groups:
    """The rows that are equal in all the given columns and masks."""

    def __init__(self, size: int, columns: Iterable[Column | Mask]) -> None:
        codes, count = np.zeros(size, dtype=np.int64), 1
        for column in columns:
            values, distinct = _numbered(column) if isinstance(column, pa.Array) else (column, 2)
            if size and values.min() != values.max():
                codes, count = codes * distinct + values, count * distinct
            if count > 2**30:
                codes, count = _numbered(pa.array(codes))
        self.of_row, count = _numbered(pa.array(codes)) if count > 1 else (codes, min(size, 1))
        rows = np.empty(count, dtype=np.int64)
        rows[self.of_row] = np.arange(size)
        # One row of each group.
        self.samples: list[int] = rows.tolist()

    def texts(self, by_group: Sequence[str | None]) -> Column:
        """A value for each group, as a column with one for each row."""
        return pa.array(by_group, pa.string()).take(self.of_row)

    def flags(self, by_group: Sequence[bool]) -> Mask:
        return np.array(by_group, dtype=bool)[self.of_row]


def _numbered(column: pa.Array) -> tuple[Positions, int]:
    encoded = column.dictionary_encode(null_encoding="encode")
    return np.asarray(encoded.indices, dtype=np.int64), len(encoded.dictionary)
