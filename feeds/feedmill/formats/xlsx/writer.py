"""Writes exports, templates and error files as workbooks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.formats.continued_columns import piece_headers, pieces, pieces_needed
from feedmill.formats.output import TEXT_KINDS, Kind, OutputTable, RejectedRows
from feedmill.formats.sheet import CELL_LENGTH
from feedmill.formats.spool import Spool
from feedmill.formats.xlsx.sheet_xml import Worksheet, write_workbook
from feedmill.model.arrow.cells import Cells, Column, mask
from feedmill.model.arrow.strings import among, lengths, map_where, matching


def write_xlsx(tables: Iterable[OutputTable], path: Path) -> None:
    write_workbook(map(_export_sheet, tables), path)


def write_errors(rejected: list[RejectedRows], path: Path) -> None:
    write_workbook(map(_error_sheet, rejected), path)


def _export_sheet(table: OutputTable) -> Worksheet:
    # The header depends on the longest values, so the batches wait on disk until all have been seen.
    waiting = Spool[pa.RecordBatch | pa.Table]()
    for batch in table.batches:
        waiting.append(batch)
    table, kinds = replace(table, batches=waiting), [column.kind for column in table.columns]
    sheet = Worksheet(
        table.name,
        [column.name for column in table.columns],
        [kind in TEXT_KINDS for kind in kinds],
        (list(map(_typed, batch, kinds)) for batch in table.small_batches()),
    )
    return _with_continued_columns(sheet, table.small_batches())


def _error_sheet(rows: RejectedRows) -> Worksheet:
    def batches() -> Iterator[list[Cells]]:
        return ([*columns, Cells(_shortened(messages))] for columns, messages, _ in rows.batches())

    as_text = [rows.sheet.columns[n].typed is None for n in rows.kept]
    sheet = Worksheet(rows.sheet.name, rows.headers, [*as_text, True], batches())
    return _with_continued_columns(sheet, ([cells.text for cells in batch] for batch in batches()))


def _with_continued_columns(sheet: Worksheet, texts: Iterable[Sequence[Column]]) -> Worksheet:
    """Adds the columns that long values need. `texts` has the sheet's batches again, to measure them."""
    counts = [1] * len(sheet.headers)
    for batch in texts:
        counts = list(map(max, counts, map(pieces_needed, batch)))
    return Worksheet(
        sheet.name,
        list(chain(*map(piece_headers, sheet.headers, counts))),
        list(chain(*map(repeat, sheet.as_text, counts))),
        (list(chain(*map(pieces, batch, counts))) for batch in sheet.batches),
    )


def _shortened(messages: Column) -> Column:
    """Cuts the middle out of a message that is too long for a cell. Excel counts some characters twice."""
    end = CELL_LENGTH // 4 - 1
    return map_where(
        messages, lengths(messages) > CELL_LENGTH, lambda text: f"{text[:end]}…{text[end:][-end:]}"
    )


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
