"""Whole-column work on text, which field types, readers and writers share."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from feedmill.model.arrow.cells import AnyArray, Column, Mask, Positions, mask
from feedmill.model.threads import MANY_ROWS

# Unicode's spaces, and the marks of no width that come along when text is pasted.
INVISIBLE = "\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2066\u2067\u2068\u2069\ufeff"
SPACE = " \t\n\r\v\f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + INVISIBLE
SPACE += "".join(map(chr, range(0x2000, 0x200B)))
_SPACE_STARTS = bytes({character.encode()[0] for character in SPACE})
_PIECE = 1 << 18
_SAMPLE = 10_000


class ColumnBytes:
    """A NumPy view of a column's UTF-8 bytes and cell offsets. A null cell may hold leftover bytes."""

    def __init__(self, column: Column) -> None:
        _, offsets, data = column.buffers()
        edges = np.zeros(1, np.int32)
        if len(column):
            edges = np.frombuffer(offsets, np.int32, len(column) + 1, column.offset * 4)
        self.data = np.frombuffer(data or b"", np.uint8)[edges[0] : edges[-1]]
        self.edges: NDArray[np.int32] = edges - edges[0] if edges[0] else edges

    @cached_property
    def lengths(self) -> NDArray[np.int32]:
        return np.diff(self.edges)

    @cached_property
    def span(self) -> range:
        """From the lowest byte to the highest. It rules out most searches at a fraction of their cost."""
        return range(int(self.data.min(initial=255)), int(self.data.max(initial=0)) + 1)

    def at(self, position: Any) -> NDArray[np.uint8]:
        """Each cell's byte at a position. Past a cell's end, the result means nothing."""
        if not len(self.data):
            return np.zeros(len(self.edges) - 1, np.uint8)
        return np.asarray(self.data.take(self.edges[:-1] + position, mode="clip"))

    def starting(self, wanted: bytes) -> Mask:
        """The cells that may start with one of these bytes."""
        return np.isin(np.arange(256), list(wanted))[self.at(0)]

    def holds(self, wanted: bytes) -> bool:
        """Whether any cell may have one of these bytes. Far quicker than a search cell by cell."""
        return next(self._find(wanted), None) is not None

    def holding(self, wanted: bytes) -> Mask:
        """The cells that hold any of these bytes."""
        found = np.zeros(len(self.edges) - 1, np.bool_)
        for start, byte in self._find(wanted):
            places = np.flatnonzero(self.data[start : start + _PIECE] == byte).astype(np.int32) + start
            found[np.searchsorted(self.edges, places, "right") - 1] = True
        return found

    def _find(self, wanted: bytes) -> Iterator[tuple[int, int]]:
        # Python's search is the quickest, but it needs a copy.
        wanted = bytes(byte for byte in wanted if byte in self.span)
        for start in range(0, len(self.data) if wanted else 0, _PIECE):
            piece = self.data[start : start + _PIECE].tobytes()
            yield from ((start, byte) for byte in wanted if byte in piece)


def content(text: Column) -> bytes:
    return ColumnBytes(text).data.tobytes()


def from_bytes(data: Any, edges: Any) -> Column:
    """A column from its cells' bytes and the positions between them. An empty cell is blank."""
    edges = np.asarray(edges, np.int32)
    present = np.packbits(edges[1:] > edges[:-1], bitorder="little")
    return pa.Array.from_buffers(pa.string(), len(edges) - 1, list(map(pa.py_buffer, (present, edges, data))))


def lengths(text: Column) -> Positions:
    """In bytes, and zero for a blank."""
    return pc.binary_length(text).fill_null(0).to_numpy()


def among(text: AnyArray, values: Sequence[str]) -> Mask:
    return mask(pc.is_in(text, pa.array(values, pa.string())))


def matching(text: Column, pattern: str, where: Mask | None = None) -> Mask:
    """Where the pattern is found. Patterns are slow, so `where` can name the only cells worth a try."""
    if where is None:
        return mask(pc.match_substring_regex(text, pattern))
    found = np.zeros(len(text), np.bool_)
    if where.any():
        found[where] = matching(text.filter(where), pattern)
    return found


def only(where: Mask, text: Column | str) -> Column:
    return pc.if_else(where, text, pa.scalar(None, pa.string()))


def trimmed(text: Column) -> Column:
    """Text without the space around it; null if nothing is left."""
    # Most columns have nothing to trim, and checking in pieces avoids copying the whole column.
    step = max(len(text) // 16, 10_000)
    pieces = (text[start : start + step] for start in range(0, len(text), step))
    may_have_space = ColumnBytes(text).holds(_SPACE_STARTS)
    if may_have_space and not all(pc.utf8_trim(piece, SPACE).equals(piece) for piece in pieces):
        text = pc.utf8_trim(text, SPACE)
    empty = pc.equal(text, "")
    return pc.if_else(empty, None, text) if empty.true_count else text


def changed(text: Column, where: Mask, change: Callable[[Column], Column]) -> Column:
    """Apply a column function to the cells in `where` only."""
    if not where.any():
        return text
    return change(text) if where.all() else pc.replace_with_mask(text, where, change(text.filter(where)))


def repetitive(text: Column) -> bool:
    """Whether a column is long, and a sample has so few distinct values that it pays to work on those."""
    if len(text) < MANY_ROWS:
        return False
    sample = text.take(np.arange(0, len(text), len(text) // _SAMPLE))
    return len(sample.unique()) < 0.8 * len(sample)


def transform_distinct(text: Column, change: Callable[[Column], Column]) -> Column:
    """Apply a slow column function to the distinct values only."""
    encoded = text.dictionary_encode()
    return change(encoded.dictionary).take(encoded.indices)


def map_distinct(text: Column, read: Callable[[str], str | None]) -> Column:
    """Apply a Python function to a column, calling it once for each distinct value."""
    encoded = text.dictionary_encode()
    found = encoded.dictionary.to_pylist()
    results = [read(value) for value in found]
    return text if results == found else pa.array(results, pa.string()).take(encoded.indices)


def map_where(text: Column, where: Mask, read: Callable[[str], str | None]) -> Column:
    """As `map_distinct`, for the cells in `where` only."""
    return changed(text, where, lambda cells: map_distinct(cells, read))
