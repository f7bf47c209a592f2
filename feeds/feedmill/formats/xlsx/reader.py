"""Reads each visible sheet of a workbook, about a megabyte of XML to a batch."""

import math
import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.formats.batches import Batch, RawTable
from feedmill.formats.input_file import InputFile
from feedmill.formats.limits import COLUMNS, Limits
from feedmill.formats.merged_cells import Ranges, merged_ranges
from feedmill.formats.number_formats import IMPOSSIBLE, NumberFormat, boolean_text, iso_date, show
from feedmill.formats.sheet import column_letters, column_number, error_fault
from feedmill.formats.xlsx.shared_strings import SharedStrings
from feedmill.formats.xlsx.workbook import Tab, Workbook
from feedmill.formats.xlsx.xml_scanner import Block, blocks
from feedmill.model.arrow.cells import Cells, Column, Positions, filled
from feedmill.model.arrow.strings import among, changed, lengths, map_distinct, map_where, only
from feedmill.model.errors import BadInput

TYPES = NUMBER, SHARED, INLINE, TEXT, BOOLEAN, DATE, ERROR = range(7)
TYPE_NAMES = dict(zip(["n", "s", "inlineStr", "str", "b", "d", "e"], TYPES, strict=True))
ATTRIBUTE = re.compile(r"""(?:^|\s)([rst])\s*=\s*["']([^"']*)""")
UNCALCULATED = "The formula has no stored result; open the workbook in a spreadsheet and save it again"


def matches(file: InputFile) -> bool:
    return bool(file.members & {"_rels/.rels", "[content_types].xml", "xl/workbook.xml"})


def read(file: InputFile) -> Iterator[RawTable]:
    assert file.archive
    book, limits = Workbook(file.archive, file.name), file.limits
    limits.check_size(file.name, file.size, sheets=len(book.tabs))
    limits.check_unpacked(file.name, file.size, sum(book.parts[tab.part].file_size for tab in book.tabs))
    file.left_out += [tab.name for tab in book.tabs if tab.hidden]
    reader = _SheetReader(book, limits)
    with reader.strings.file:
        reader.strings.load(0 if file.first_rows else math.inf)
        for tab in book.tabs:
            if not tab.hidden:
                where = f"Sheet '{tab.name}' of {file.name}"
                merged: dict[int, Ranges] = {}
                yield RawTable(tab.name, where, reader.batches(tab, where, merged), merged=merged)


class _SheetReader:
    def __init__(self, book: Workbook, limits: Limits) -> None:
        self.book, self.limits = book, limits
        self.strings = SharedStrings(book.strings(), limits.text, book.name)
        styles = book.formats()
        self.formats = list(dict.fromkeys([NumberFormat(), *styles]))
        numbers = {shape: n for n, shape in enumerate(self.formats)}
        self.format_of = {str(style): numbers[shape] for style, shape in enumerate(styles)}

    def batches(self, tab: Tab, where: str, merged: dict[int, Ranges]) -> Iterator[Batch]:
        """Fills `merged` after the last batch, since a sheet lists its merged cells after its rows."""
        last_row, tail = 0, bytearray()
        with self.book.open(tab.part) as part:
            for block in blocks(part, where, "sheetData", "row", tail):
                rows, tags = block.find("row"), block.find("c")
                row_numbers = _row_numbers(block, rows, last_row)
                last_row = row_numbers[-1] if len(rows) else last_row
                row_of = block.owners(rows, tags)
                column_of, types, formats = self._attributes(block, tags, row_of)
                cells = self._cells(block, tags, types, formats, where)
                kept = np.flatnonzero(
                    filled(cells.text) | (cells.faults is not None and filled(cells.faults))
                )
                if not len(kept):
                    continue
                if column_of[far := kept[column_of[kept].argmax()]] >= COLUMNS:
                    raise BadInput(
                        f"{where} has a cell at {column_letters(column_of[far])}{row_numbers[row_of[far]]}, "
                        f"past the limit of {COLUMNS:,} columns. Delete the cells outside the table"
                    )
                (used_rows, down), (used_columns, across) = _rank(row_of[kept]), _rank(column_of[kept])
                self.limits.check_extent(where, len(used_rows), len(used_columns))
                places = np.full((len(used_columns), len(used_rows)), -1)
                places[across, down] = kept
                if np.count_nonzero(places >= 0) < len(kept):
                    raise ValueError("two cells have one address")
                columns = {n: _gather(cells, at) for n, at in zip(used_columns.tolist(), places, strict=True)}
                yield Batch(columns, row_numbers[used_rows])
        merged.update(merged_ranges(tail))

    def _attributes(self, block: Block, tags: Positions, row_of: Positions) -> tuple[Positions, ...]:
        """Each cell's column, type and number format."""
        # Nearly all writers put the address (r="B7") first, so it is read from the bytes. The other
        # attributes repeat from cell to cell, so each distinct text is parsed once.
        at = block.starts[tags] + 3
        usual = (block.bytes[at] == ord("r")) & (block.bytes[at + 2] == ord('"'))
        columns, going = np.zeros(len(tags), np.int64), usual.copy()
        at += 3
        for _ in range(3):
            letter = block.bytes[at] - np.uint8(ord("A"))
            going &= letter < 26
            columns = np.where(going, columns * 26 + letter + 1, columns)
            at += going
        going = usual.copy()
        for _ in range(7):
            going &= block.bytes[at] - np.uint8(ord("0")) < 10
            at += going
        usual &= block.bytes[at] == ord('"')
        rest = block.attributes(tags, np.where(usual, at + 1 - block.starts[tags], 2)).dictionary_encode()
        distinct = np.array([self._parse(text) for text in rest.dictionary.to_pylist()], np.int64)
        stated, types, formats = (values[rest.indices.to_numpy()] for values in distinct.reshape(-1, 3).T)
        columns = np.where(usual, columns, stated)
        columns[(columns == 0) & (np.diff(row_of, prepend=-1) > 0)] = 1
        return _count_on(columns) - 1, types, formats

    def _parse(self, attributes: str) -> tuple[int, int, int]:
        found = dict(ATTRIBUTE.findall(attributes))
        column = column_number("".join(re.findall("[A-Z]", found.get("r", "").upper())[:4]))
        return column, TYPE_NAMES[found.get("t") or "n"], self.format_of.get(found.get("s", "0"), 0)

    def _cells(
        self, block: Block, tags: Positions, types: Positions, formats: Positions, where: str
    ) -> Cells:
        """The block's cells in one column, in the order of the file."""
        stored = text = block.text(tags, block.find("v"))
        present = filled(stored)
        numeric = present & (types == NUMBER)
        for shape in np.flatnonzero(np.bincount(formats[numeric])):
            rewrite = partial(show, shape=self.formats[shape], epoch=self.book.epoch)
            text = changed(text, numeric & (formats == shape), rewrite)
        impossible = numeric & ~filled(text)
        text = map_where(text, present & (types == BOOLEAN), boolean_text)
        text = map_where(text, present & (types == DATE), iso_date)
        text = changed(text, present & (types == SHARED), partial(self._look_up, where=where))
        if (types == INLINE).any():
            text = pc.if_else(pa.array(types == INLINE), pc.coalesce(block.strings(tags), text), text)
        self.limits.text.spend(where, int(lengths(text).sum()))

        uncalculated = np.zeros(len(tags), bool)
        uncalculated[block.owners(tags, block.find("f"))] = True
        if uncalculated.any():
            # A formula whose result is the empty text has a value element, with nothing in it.
            answered = np.zeros(len(tags), bool)
            answered[block.owners(tags, block.find("v"))] = True
            missing = ~filled(text) & ~(answered & (types == TEXT))
            uncalculated &= missing | (numeric & among(stored, ["0"]) & self.book.uncalculated)
        errors = types == ERROR
        typed = present & ((types == NUMBER) | (types == BOOLEAN) | (types == DATE))
        if not (faulty := errors | uncalculated | impossible).any():
            return Cells(text, typed)
        reasons = map_distinct(only(errors, stored.fill_null("#N/A")), error_fault)
        faults = pc.coalesce(reasons, only(impossible, IMPOSSIBLE), only(uncalculated, UNCALCULATED))
        return Cells(only(~uncalculated, text), typed & ~faulty, faults)

    def _look_up(self, indexes: Column, where: str) -> Column:
        return self.strings.take(pc.ascii_trim_whitespace(indexes).cast(pa.uint32()).to_numpy(), where)


def _row_numbers(block: Block, rows: Positions, before: int) -> Positions:
    def stated(tags: Positions) -> Positions:
        found = pc.extract_regex(block.attributes(tags), r"""\sr=["'](?P<number>\d+)""")
        numbers: Positions = pc.struct_field(found, "number").cast(pa.int64()).fill_null(0).to_numpy()
        return numbers

    if len(rows) > 1:
        first, last = stated(rows[[0, -1]])
        if first and last - first == len(rows) - 1:  # no row is missing, as is usual
            return np.arange(first, last + 1)
    return _count_on(np.concatenate([[before], stated(rows)]))[1:]


def _count_on(stated: Positions) -> Positions:
    """A row or cell with no number (zero here) follows the one before it."""
    if stated.all():
        return stated
    at = np.arange(len(stated))
    last = np.maximum.accumulate(np.where(stated > 0, at, 0))
    counted: Positions = stated[last] + at - last
    return counted


def _rank(values: Positions) -> tuple[Positions, Positions]:
    """The distinct values, and each value's place among them, without a sort."""
    seen = np.bincount(values) > 0
    return np.flatnonzero(seen), (seen.cumsum() - 1)[values]


def _gather(cells: Cells, at: Positions) -> Cells:
    """A position of -1 gives a blank."""
    assert cells.typed is not None
    indexes = pa.array(at, mask=at < 0)
    faults = None if cells.faults is None else cells.faults.take(indexes)
    if faults is not None and faults.null_count == len(faults):
        faults = None
    typed = cells.typed[at] & (at >= 0)
    return Cells(cells.text.take(indexes), typed if typed.any() else None, faults)
