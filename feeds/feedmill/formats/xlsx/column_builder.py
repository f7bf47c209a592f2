"""Columns that a workbook's reader fills block by block, without ever holding their text twice."""

import mmap
from typing import IO

import numpy as np

from feedmill.formats.limits import MB
from feedmill.model.arrow.cells import Cells, Column, Positions, blank
from feedmill.model.arrow.strings import ColumnBytes, from_bytes


class _Text:
    """It grows in place, where joining Arrow's pieces would need as much again."""

    def __init__(self) -> None:
        self.data, self.edges = bytearray(), bytearray(4)

    def put(self, start: int, text: Column) -> None:
        """The cells before `start` that were never given are blank. No null may hold leftover bytes."""
        cells = ColumnBytes(text)
        self.edges += self.edges[-4:] * (start + 1 - len(self.edges) // 4)
        self.edges += (cells.edges[1:] + len(self.data)).data
        self.data += cells.data.data

    def column(self, length: int) -> Column:
        self.put(length, blank(0))
        return from_bytes(self.data, np.frombuffer(self.edges, np.int32))


class GrowingCells:
    def __init__(self) -> None:
        self.text, self.faults, self.typed = _Text(), _Text(), bytearray()

    def put(self, start: int, cells: Cells) -> None:
        self.text.put(start, cells.text)
        if cells.typed is not None and cells.typed.any():
            self.typed += bytes(start - len(self.typed)) + cells.typed.tobytes()
        if cells.faults is not None and cells.faults.null_count < len(cells.faults):
            self.faults.put(start, cells.faults)

    def cells(self, length: int) -> Cells:
        return Cells(
            self.text.column(length),
            np.frombuffer(self.typed.ljust(length, b"\0"), np.bool_) if self.typed else None,
            self.faults.column(length) if self.faults.data else None,
        )


class SharedStrings:
    """They wait in a file, since each is about to be copied into its column."""

    def __init__(self, file: IO[bytes], edges: Positions) -> None:
        file.write(b" ")  # an empty file cannot be mapped
        file.flush()
        self.mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        self.text, self.sizes = from_bytes(self.mapped, edges), np.diff(edges)

    def take(self, at: Positions) -> Column:
        found = self.text.take(at)
        if len(self.mapped) > 64 * MB:
            self.mapped.madvise(mmap.MADV_DONTNEED)
        return found
