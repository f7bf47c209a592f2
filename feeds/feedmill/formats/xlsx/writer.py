"""Writes exports, templates and error files as workbooks."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from feedmill.formats.continued_columns import piece_headers, pieces, pieces_needed
from feedmill.formats.output import Kind, OutputTable, RejectedRows
from feedmill.formats.sheet import CELL_LENGTH
from feedmill.formats.xlsx.sheet_xml import Worksheet, write_workbook
from feedmill.model.arrow.cells import Cells, Column, mask
from feedmill.model.arrow.strings import among, lengths, map_where, matching
from feedmill.model.errors import BadInput


def write_xlsx(tables: Iterable[OutputTable], path: Path) -> None:
    write_workbook(map(_export_sheet, tables), path)


def write_errors(rejected: list[RejectedRows], path: Path) -> None:
    write_workbook(map(_error_sheet, rejected), path)


def _export_sheet(table: OutputTable) -> Worksheet:
    as_text = [column.kind in ("identifier", "text", "mixed") for column in table.columns]
    return Worksheet(table.name, [column.name for column in table.columns], as_text, _cells(table))


def _error_sheet(rows: RejectedRows) -> Worksheet:
    columns, (*names, last) = [rows.sheet.columns[n] for n in rows.kept], rows.headers
    counts = [pieces_needed(cells.text) for cells in columns]
    headers = [each for name, count in zip(names, counts, strict=True) for each in piece_headers(name, count)]
    as_text = [
        cells.typed is None for cells, count in zip(columns, counts, strict=True) for _ in range(count)
    ]

    def batches() -> Iterator[list[Cells]]:
        for batch, messages, _ in rows.batches():
            written: list[Cells] = []
            for cells, count in zip(batch, counts, strict=True):
                written += [cells] if count == 1 else map(Cells, pieces(cells.text, count))
            yield [*written, Cells(_shortened(messages))]

    return Worksheet(rows.sheet.name, [*headers, last], [*as_text, True], batches())


def _shortened(messages: Column) -> Column:
    """Cuts the middle out of a message that is too long for a cell. Excel counts some characters twice."""
    end = CELL_LENGTH // 4 - 1
    return map_where(
        messages, lengths(messages) > CELL_LENGTH, lambda text: f"{text[:end]}…{text[end:][-end:]}"
    )


def _cells(table: OutputTable) -> Iterator[list[Cells]]:
    for batch in table.small_batches():
        _check_lengths(table, batch)
        yield [_typed(text, column.kind) for column, text in zip(table.columns, batch, strict=True)]


def _typed(text: Column, kind: Kind) -> Cells:
    if kind == "boolean":
        return Cells(text, among(text, ["true", "false"]))
    if kind == "mixed":
        # A value such as 1.234 is written as a number, since as text it could be read as 1234.
        return Cells(text, matching(text, r"^-?[1-9]\d{0,2}\.\d\d[1-9]$"))
    if kind == "date":
        # A date cell has no zone.
        return Cells(text, ~mask(pc.ends_with(text, "Z")))
    return Cells(text, np.ones(len(text), bool) if kind == "number" else None)


def _check_lengths(table: OutputTable, batch: list[Column]) -> None:
    keys = [text for column, text in zip(table.columns, batch, strict=True) if column.key] or batch[:1]
    for column, text in zip(table.columns, batch, strict=True):
        for at in np.flatnonzero(lengths(text) > CELL_LENGTH):
            length = len(text[at].as_py().encode("utf-16-le")) // 2  # as Excel counts
            if length > CELL_LENGTH:
                key = ", ".join((part[at].as_py() or "")[:200] for part in keys)
                raise BadInput(
                    f"{table.name} '{key}': {column.name} has {length:,} characters, and an XLSX cell "
                    f"holds at most {CELL_LENGTH:,}. Export as CSV instead"
                )
