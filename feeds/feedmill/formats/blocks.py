"""Reads a file that is too large for memory in blocks of rows, which keep their numbers."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from feedmill.formats.batches import Batch, RawTable
from feedmill.formats.csv import blocks as csv_blocks
from feedmill.formats.grid import find_table
from feedmill.formats.input_file import InputFile
from feedmill.formats.limits import FILE_SIZE, SEVERAL_LISTS, needs_splitting
from feedmill.formats.parquet import reader as parquet_reader
from feedmill.formats.read import format_of, identified, refusing_damage, source_of
from feedmill.formats.registry import FORMATS
from feedmill.formats.sheet import Sheet, Source
from feedmill.formats.spool import Spool
from feedmill.model.arrow.cells import Cells, blank
from feedmill.settings import settings

# A file with more text than this many partitions is planned in partitions, if it can be.
LARGE = 2


def _text_size(file: InputFile) -> int:
    """The size of its text, as the file states it. One that understates it is read whole, within limits."""
    file.stream.seek(0)
    if parquet_reader.matches(file):
        return max(file.size, parquet_reader.text_size(file))
    if file.start.startswith(b"\x1f\x8b") and file.size > 4:
        file.stream.seek(-4, os.SEEK_END)
        return max(file.size, int.from_bytes(file.stream.read(4), "little"))
    return file.size


def is_large(file: InputFile) -> bool:
    """Whether to read it in blocks."""
    with refusing_damage(file.name):
        return _text_size(file) > LARGE * settings().partition_bytes and FORMATS[format_of(file)].in_blocks


def fits_in_memory(file: InputFile) -> bool:
    """Whether a large file is within the limits for reading it whole."""
    return file.size <= (file.limits.max_size or FILE_SIZE) and _text_size(file) <= file.limits.packed_text


def only_table(source: Source) -> Source:
    if len(source.sheets) > 1:
        raise needs_splitting(source.name, SEVERAL_LISTS)
    return source


def read_blocks(file: InputFile) -> Iterator[Source]:
    """The file's one table. A block lacks the columns that are blank in it: see `SameColumns`."""
    file.in_blocks, size = True, settings().partition_bytes // 2
    file.limits.allow_large()
    with refusing_damage(file.name):
        file, kind = identified(file)
        if not FORMATS[kind].in_blocks:
            raise needs_splitting(file.name, "it is a workbook")
        if kind == "csv":
            tables = csv_blocks.read(file, size)
        else:
            tables = ((block, 0) for table in FORMATS[kind].read(file) for block in _blocks_of(table, size))
        for table, repeated in tables:
            if sheet := find_table(table, file):
                yield source_of(file, kind, [_from_row(sheet, repeated + 1)])
            file.limits.next_block(file.name)


def _blocks_of(table: RawTable, block_size: int) -> Iterator[RawTable]:
    block: list[Batch] = []
    size = 0
    for batch in table.batches:
        block.append(batch)
        # A column that a batch lacks takes room too, once the batches are joined.
        size += len(batch.rows) * len(table.headers or ())
        size += sum(each.text.nbytes for each in batch.columns.values())
        if size >= block_size:
            yield replace(table, batches=block)
            block, size = [], 0
    yield replace(table, batches=block)


def _from_row(sheet: Sheet, number: int) -> Sheet:
    if not (start := int(np.searchsorted(sheet.rows, number))):
        return sheet
    columns = [each.take(slice(start, None)) for each in sheet.columns]
    faults = None if sheet.faults is None else sheet.faults[start:]
    return replace(sheet, columns=columns, rows=sheet.rows[start:], faults=faults)


class SameColumns:
    """A file's blocks, each with all the file's columns. They are kept on disk, to be read several times."""

    def __init__(self, blocks: Iterable[Source]) -> None:
        self._spool = Spool[Source]()
        self._headers: dict[int, str] = {}
        self._listed: set[int] = set()
        self._within_header: set[int] = set()
        for block in blocks:
            sheet = block.sheets[0]
            for at, header, cells in zip(sheet.positions, sheet.headers, sheet.columns, strict=True):
                if self._headers.setdefault(at, header) != header:
                    raise needs_splitting(block.name, "its header is not among its first rows")
                if cells.listed:
                    self._listed.add(at)
            self._within_header.update(sheet.positions[: len(sheet.positions) - sheet.overflow])
            # Only the last block knows whether the last line ends.
            self._dialect = sheet.dialect
            if len(sheet.rows):
                self._spool.append(block)
        self.positions = sorted(self._headers)

    def __iter__(self) -> Iterator[Source]:
        for block in self._spool:
            sheet = block.sheets[0]
            own = dict(zip(sheet.positions, sheet.columns, strict=True))
            columns = [
                own.get(at) or Cells(blank(len(sheet.rows)), listed=at in self._listed)
                for at in self.positions
            ]
            whole = replace(
                sheet,
                headers=[self._headers[at] for at in self.positions],
                columns=columns,
                positions=self.positions,
                overflow=len(self.positions) - len(self._within_header),
                dialect=self._dialect,
            )
            yield replace(block, sheets=[whole])
