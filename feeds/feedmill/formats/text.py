"""Whole-column work on text that readers and writers share."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.formats.limits import MB
from feedmill.model.cells import Column, Mask, Positions, mask

EXCEL_ERRORS = ("#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")


def matches(text: Column, pattern: str) -> Mask:
    return mask(pc.match_substring_regex(text, pattern))


def among(text: Column, values: Any) -> Mask:
    return mask(pc.is_in(text, pa.array(values, pa.string())))


def lengths(text: Column) -> Positions:
    """In bytes, and zero for a blank."""
    found: Positions = pc.binary_length(text).fill_null(0).to_numpy()
    return found


def content(text: Column) -> bytes:
    """The cells' bytes, end to end. Searching them is far quicker than searching cell by cell."""
    if not len(text):
        return b""
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(text) + 1, text.offset * 4)
    return bytes(memoryview(data or b"")[bounds[0] : bounds[-1]])


def from_bytes(data: Any, bounds: Any) -> Column:
    """A column from its cells' bytes and the 32-bit positions between them. An empty cell is blank."""
    present = np.packbits(np.diff(bounds) > 0, bitorder="little")
    return pa.Array.from_buffers(
        pa.string(), len(bounds) - 1, list(map(pa.py_buffer, (present, bounds, data)))
    )


def holds(text: Column, characters: bytes) -> bool:
    """Whether any cell may have one of these bytes."""
    data = content(text)
    return any(character in data for character in characters)


def change(text: Column, where: Mask, rewrite: Callable[[Column], Column]) -> Column:
    """Rewrite the chosen cells, at no cost for the others."""
    if not where.any():
        return text
    if where.all():
        return rewrite(text)
    chosen = pa.array(where)
    return pc.replace_with_mask(text, chosen, rewrite(text.filter(chosen)))


def each(rewrite: Callable[[str], str | None]) -> Callable[[Column], Column]:
    """A rewrite in Python, for rare cells. It runs once for each distinct value."""

    def apply(text: Column) -> Column:
        coded = text.dictionary_encode()
        distinct = [rewrite(value) for value in coded.dictionary.to_pylist()]
        return pa.array(distinct, pa.string()).take(coded.indices)

    return apply


def only(where: Mask, text: Column | str) -> Column:
    return pc.if_else(pa.array(where), text, pa.scalar(None, pa.string()))


def error_fault(error: str) -> str:
    return f"The cell holds the spreadsheet error {error}; correct its formula or type the value"


def column_letters(index: int) -> str:
    """A for 0, AA for 26."""
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)


def spans(rows: int, columns: int, size: int) -> Iterator[slice]:
    """Ranges of rows that are small enough to write at once, for a table of `size` bytes."""
    step = max(1, rows * 8 * MB // max(1, size + 60 * rows * columns))
    return (slice(start, start + step) for start in range(0, rows, step))
