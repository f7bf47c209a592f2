"""The workbook's table of strings, to which its cells refer by number."""

import mmap
from array import array
from collections.abc import Iterator
from tempfile import TemporaryFile

import numpy as np

from feedmill.formats.limits import MB, Allowance
from feedmill.model.arrow.cells import Column, Positions, blank
from feedmill.model.arrow.strings import ColumnBytes, from_bytes


class SharedStrings:
    """Read only as far as cells need them. They are kept on disk, as each is copied into its column."""

    def __init__(self, batches: Iterator[Column], room: Allowance, where: str) -> None:
        self.batches, self.room, self.where = batches, room, where
        self.file, self.edges, self.text = TemporaryFile(), array("i", [0]), blank(0)  # noqa: SIM115
        self.file.truncate(1)  # an empty file cannot be mapped

    def load(self, count: float) -> None:
        while len(self.edges) <= count and (batch := next(self.batches, None)) is not None:
            text = ColumnBytes(batch)
            self.room.check(self.where, self.edges[-1] + len(text.data) + 8 * len(self.edges))
            self.edges.frombytes((text.edges[1:] + self.edges[-1]).tobytes())
            self.file.write(text.data.data)
        self.file.flush()
        self.mapped = mmap.mmap(self.file.fileno(), 0, prot=mmap.PROT_READ)
        self.text, self.sizes = from_bytes(self.mapped, np.array(self.edges)), np.diff(self.edges)

    def take(self, at: Positions, where: str) -> Column:
        if at.max() >= len(self.text):
            self.load(2 * int(at.max()) + 1)
        # One long string, used in every cell, would otherwise fill the memory.
        self.room.check(where, int(self.sizes[at].sum()))
        found = self.text.take(at)
        if len(self.mapped) > 64 * MB:
            self.mapped.madvise(mmap.MADV_DONTNEED)
        return found
