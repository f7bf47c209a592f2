"""Gathers a workbook's rows into batches, for the formats that are read cell by cell."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.formats.batches import Batch, RawTable
from feedmill.formats.input_file import InputFile
from feedmill.formats.merged_cells import Ranges
from feedmill.formats.number_formats import BUILT_IN, EPOCH_1900, IMPOSSIBLE, NumberFormat, parse_format, show
from feedmill.formats.sheet import error_fault
from feedmill.model.arrow.cells import Cells, filled
from feedmill.model.arrow.strings import changed, map_distinct, only

# A cell's column from 0, its text, and its kind. The kind is one of the three below. For a number it is the
# number format instead: a code such as `0000`, or the id of one that is built into Excel.
Cell: TypeAlias = tuple[int, str, str | int]
TEXT, TYPED, ERROR = "<text>", "<typed>", "<error>"
BATCH_CELLS = 100_000


@lru_cache(1024)
def _number_format(kind: str | int) -> NumberFormat:
    return BUILT_IN.get(kind, NumberFormat()) if isinstance(kind, int) else parse_format(kind)


class SheetBuilder:
    """One sheet, which is given its filled rows in order."""

    def __init__(self, file: InputFile, name: str, epoch: int = EPOCH_1900) -> None:
        self.limits, self.name, self.epoch = file.limits, name, epoch
        self.where = f"Sheet '{name}' of {file.name}"
        self.merged: dict[int, Ranges] = defaultdict(list)
        self.batches: list[Batch] = []
        self.columns: set[int] = set()
        self.length = self.last = self.waiting = 0
        # The rows that are in no batch yet: their numbers, and by column each cell's place, text and kind.
        self.numbers: list[int] = []
        self.cells: dict[int, list[tuple[int, str, str | int]]] = defaultdict(list)

    def add(self, number: int, cells: Sequence[Cell], times: int = 1) -> None:
        """Adds a row, or `times` rows that are alike."""
        if not cells:
            return
        if number <= self.last:
            raise ValueError("rows are out of order")
        self.last, self.length = number + times - 1, self.length + times
        self.columns.update(column for column, _, _ in cells)
        self.limits.check_extent(self.where, self.length, len(self.columns))
        self.limits.text.spend(self.where, times * sum(len(text) for _, text, _ in cells))
        for each in range(number, number + times):
            for column, text, kind in cells:
                self.cells[column].append((len(self.numbers), text, kind))
            self.numbers.append(each)
            self.waiting += len(cells)
            if self.waiting > BATCH_CELLS:
                self._flush()

    def table(self, *, partial: bool = False) -> RawTable:
        self._flush()
        self.batches.reverse()
        batches = (self.batches.pop() for _ in range(len(self.batches)))
        return RawTable(self.name, self.where, batches, merged=dict(self.merged), partial=partial)

    def _flush(self) -> None:
        if self.numbers:
            columns = {column: self._column(cells) for column, cells in self.cells.items()}
            self.batches.append(Batch(columns, np.array(self.numbers, np.int64)))
        self.numbers, self.cells, self.waiting = [], defaultdict(list), 0

    def _column(self, cells: list[tuple[int, str, str | int]]) -> Cells:
        texts: list[str | None] = [None] * len(self.numbers)
        kinds: dict[str | int, int] = {TEXT: 0, TYPED: 1, ERROR: 2}
        codes = np.zeros(len(texts), np.int64)
        for at, written, kind in cells:
            texts[at], codes[at] = written or None, kinds.setdefault(kind, len(kinds))
        text = pa.array(texts, pa.string())
        for kind, code in list(kinds.items())[3:]:
            text = changed(text, codes == code, partial(show, shape=_number_format(kind), epoch=self.epoch))
        errors, impossible = codes == 2, (codes > 2) & ~filled(text)
        typed = (codes > 0) & ~errors & ~impossible
        faults = None
        if errors.any() or impossible.any():
            faults = pc.coalesce(map_distinct(only(errors, text), error_fault), only(impossible, IMPOSSIBLE))
        return Cells(text, typed if typed.any() else None, faults)
