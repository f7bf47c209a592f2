"""The measured bulk path for reads: the server joins each row's cells into one value, and NumPy splits them.

Drivers pay for each value, and most for decimals and dates. A packed row takes a third of that time.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from feedmill.model.arrow.cells import AnyArray, Column, blank, unchunked
from feedmill.model.arrow.strings import ColumnBytes

# UTF-8 never uses these bytes, so no text needs escaping.
END_OF_CELL, NULL = 0xFF, 0xFE


def _byte(value: int) -> sa.ColumnElement[Any]:
    # Without the cast, the server would take it for text in a column's character set.
    return sa.cast(sa.literal_column(f"X'{value:X}'"), sa.BINARY)


def pack(key: Sequence[sa.ColumnElement[Any]], others: Sequence[sa.ColumnElement[Any]]) -> sa.Select[Any]:
    """A query for these cells. Those of the key are never NULL."""
    cells = [*key, *(sa.func.IFNULL(cell, _byte(NULL)) for cell in others), sa.literal_column("''")]
    return sa.select(sa.func.CONCAT_WS(_byte(END_OF_CELL), *cells).label("packed"))


def key_of(row: bytes, parts: int) -> list[str]:
    return [cell.decode() for cell in row.split(bytes([END_OF_CELL]))[:parts]]


def unpack(rows: AnyArray, width: int) -> Iterator[Column]:
    """Each column of packed rows, as the server's text."""
    if not len(rows):
        yield from [blank(0)] * width
        return
    data = ColumnBytes(unchunked(rows).cast(pa.binary())).data
    ends = np.flatnonzero(data == END_OF_CELL).astype(np.int32).reshape(len(rows), width)
    starts = np.append(np.int32(0), ends[:-1, -1] + 1)
    # With no copy, a column is every second value of an array. The values between are the rest of each row.
    edges, alternate = np.empty(2 * len(rows), np.int32), np.arange(0, 2 * len(rows), 2, dtype=np.int32)
    for at in range(width):
        edges[::2], edges[1::2] = starts, ends[:, at]
        values = pa.Array.from_buffers(pa.binary(), len(edges) - 1, [None, *map(pa.py_buffer, (edges, data))])
        null = data[starts] == NULL
        if null.all():
            yield blank(len(rows))
        else:
            yield values.take(pa.array(alternate, mask=null) if null.any() else alternate).cast(pa.string())
        starts = ends[:, at] + 1
