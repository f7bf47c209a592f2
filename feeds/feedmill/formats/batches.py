"""What readers yield: tables as batches of rows. `join_batches` makes whole columns of them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feedmill.formats.limits import Limits
from feedmill.formats.merged_cells import Ranges
from feedmill.formats.sheet import Dialect
from feedmill.model.arrow.cells import Cells, Column, Positions, blank
from feedmill.model.arrow.strings import ColumnBytes, from_bytes


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a table. A column that is blank in all of them may be missing."""

    # By the column's position.
    columns: dict[int, Cells]
    # Each row's number, as the user sees it.
    rows: Positions
    # See `Sheet`.
    places: Column | None = None


@dataclass
class RawTable:
    """A sheet or text file as its reader sees it, before the header is found."""

    name: str
    # How messages name it.
    where: str
    batches: Iterable[Batch]
    # For CSV: how it is written, and how many fields each record has.
    dialect: Dialect | None = None
    widths: NDArray[np.int32] | None = None
    # By the column's position. The reader may fill it as it yields batches.
    merged: dict[int, Ranges] = field(default_factory=dict)
    # Whether the file has more rows, which a preview did not read.
    partial: bool = False
    # For formats that name their values, and so have no header row: each column's name, by its position.
    headers: list[str] | None = None
    # See `Sheet`.
    record_path: str | None = None


def join_batches(table: RawTable, limits: Limits, first_rows: int | None) -> Batch:
    """All the rows as one batch, with its columns in order. The first batch is copied only if more follow."""
    builders: dict[int, _CellsBuilder] = defaultdict(_CellsBuilder)
    whole: dict[int, Cells] = {}
    numbers, places, length = [np.empty(0, np.int64)], [], 0
    for batch in table.batches:
        if first_rows and length >= first_rows and len(batch.rows):
            table.partial = True
            break
        width = len(builders.keys() | whole.keys() | batch.columns.keys())
        limits.check_extent(table.where, length + len(batch.rows), width)
        if not length:
            whole = batch.columns
        else:
            while whole:
                n, cells = whole.popitem()
                builders[n].put(0, cells)
            for n, cells in batch.columns.items():
                builders[n].put(length, cells)
        numbers.append(batch.rows)
        places += [] if batch.places is None else [batch.places]
        length += len(batch.rows)
    limits.cells.spend(table.where, length * len(whole or builders))
    columns = {n: whole.pop(n) if whole else builders.pop(n).cells(length) for n in sorted(whole or builders)}
    return Batch(columns, np.concatenate(numbers), pa.concat_arrays(places) if places else None)


class _TextBuilder:
    """A column that grows in place. Concatenating Arrow arrays would need twice the memory."""

    def __init__(self) -> None:
        self.data, self.edges = bytearray(), bytearray(4)

    def put(self, start: int, text: Column) -> None:
        """Adds cells from row `start` on, after blanks for any gap. A null cell must hold no bytes."""
        cells = ColumnBytes(text)
        self.edges += self.edges[-4:] * (start + 1 - len(self.edges) // 4)
        self.edges += (cells.edges[1:] + len(self.data)).data
        self.data += cells.data.data

    def column(self, length: int) -> Column:
        self.put(length, blank(0))
        return from_bytes(self.data, np.frombuffer(self.edges, np.int32))


class _CellsBuilder:
    def __init__(self) -> None:
        self.text, self.faults, self.typed = _TextBuilder(), _TextBuilder(), bytearray()
        self.listed = False

    def put(self, start: int, cells: Cells) -> None:
        self.text.put(start, cells.text)
        self.listed = cells.listed
        if cells.typed is not None and cells.typed.any():
            self.typed += bytes(start - len(self.typed)) + cells.typed.tobytes()
        if cells.faults is not None and cells.faults.null_count < len(cells.faults):
            self.faults.put(start, cells.faults)

    def cells(self, length: int) -> Cells:
        return Cells(
            self.text.column(length),
            np.frombuffer(self.typed.ljust(length, b"\0"), np.bool_) if self.typed else None,
            self.faults.column(length) if self.faults.data else None,
            listed=self.listed,
        )
