"""Regroups more rows than memory should hold."""

import os
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from feedmill.model.arrow.cells import Positions
from feedmill.model.arrow.columns import Columns, from_table, stack

# Rows wait until there are this many bytes of them, so that the pieces on disk are not too small.
WAITING_BYTES = 8 * 2**20


class Buckets:
    """Rows by a number that comes with each, in a temporary file. Add them all, then `flush` and `read`."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        # For each bucket, the size and start of its pieces.
        self._pieces: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._waiting: list[tuple[Columns, Positions]] = []
        self._waiting_bytes = 0

    def add(self, rows: Columns, numbers: Positions) -> None:
        self._waiting.append((rows, numbers))
        self._waiting_bytes += sum(column.nbytes for column in rows.values())
        if self._waiting_bytes > WAITING_BYTES:
            self.flush()

    def flush(self) -> None:
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        if not waiting:
            return
        numbers = np.concatenate([numbers for _, numbers in waiting])
        order = np.argsort(numbers, kind="stable")
        table = pa.table(stack(rows for rows, _ in waiting)).take(order)
        for number, start, count in zip(
            *np.unique(numbers[order], return_index=True, return_counts=True), strict=True
        ):
            place = self._file.tell()
            with pa.ipc.new_stream(self._file, table.schema) as stream:
                stream.write(table.slice(start, count))
            self._pieces[number].append((self._file.tell() - place, place))
        self._file.flush()

    def read(self, number: int, names: Iterable[str]) -> Columns:
        """A bucket's rows, in the order in which they came, with at least these columns. Safe in threads."""
        pieces = (os.pread(self._file.fileno(), *piece) for piece in self._pieces.get(number, ()))
        return stack((from_table(pa.ipc.open_stream(piece).read_all()) for piece in pieces), names)
