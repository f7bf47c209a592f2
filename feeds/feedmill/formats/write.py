"""Writes exports and templates, as a workbook or a zip of CSV files, one batch at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.formats.csv.writer import fields, header_line, lines, records
from feedmill.formats.limits import MB
from feedmill.formats.sheet import Dialect
from feedmill.formats.xlsx.writer import CELL_LENGTH, Page, new_zip, write_workbook
from feedmill.model.arrow.cells import Cells, Column, mask, unchunked
from feedmill.model.arrow.strings import among, lengths, matching
from feedmill.model.errors import BadInput

Kind: TypeAlias = Literal["text", "identifier", "number", "date", "boolean", "mixed"]


@dataclass(frozen=True)
class Heading:
    name: str
    kind: Kind = "text"
    # Whether it is part of the key, by which a message names a record.
    key: bool = False


@dataclass(frozen=True)
class Table:
    name: str
    columns: Sequence[Heading]
    # Arrow record batches or tables of canonical text, with their columns in the same order.
    batches: Iterable[Any]


def write_xlsx(tables: Iterable[Table], path: Path) -> None:
    pages = (
        Page(
            table.name,
            [column.name for column in table.columns],
            [column.kind in ("identifier", "text", "mixed") for column in table.columns],
            _cells(table),
        )
        for table in tables
    )
    write_workbook(pages, path)


def write_zip(tables: Iterable[Table], path: Path) -> None:
    with new_zip(path) as archive:
        for table in tables:
            with archive.open(f"{table.name}.csv", "w", force_zip64=True) as file:
                file.writelines(csv_bytes(table))


def csv_bytes(table: Table) -> Iterator[bytes]:
    """One table as UTF-8 CSV, piece by piece."""
    dialect = Dialect()
    yield header_line([column.name for column in table.columns], dialect)
    for batch in _batches(table):
        yield lines(records([fields(Cells(text), dialect) for text in batch], dialect), dialect)


def spans(rows: int, columns: int, size: int) -> Iterator[slice]:
    """Ranges of rows that are small enough to write at once, for a table of `size` bytes."""
    step = max(1, rows * 8 * MB // max(1, size + 60 * rows * columns))
    return (slice(start, start + step) for start in range(0, rows, step))


def _batches(table: Table) -> Iterator[list[Column]]:
    for batch in table.batches:
        for span in spans(batch.num_rows, batch.num_columns, batch.nbytes):
            yield [unchunked(column.cast(pa.string())) for column in batch[span].columns]


def _cells(table: Table) -> Iterator[list[Cells]]:
    for batch in _batches(table):
        _check_lengths(table, batch)
        yield [_typed(text, column.kind) for column, text in zip(table.columns, batch, strict=True)]


def _typed(text: Column, kind: Kind) -> Cells:
    if kind == "boolean":
        return Cells(text, among(text, ["true", "false"]))
    if kind == "mixed":
        # Only what a reader could take for thousands, were it text.
        return Cells(text, matching(text, r"^-?[1-9]\d{0,2}\.\d\d[1-9]$"))
    if kind == "date":
        # A date cell has no zone.
        return Cells(text, ~mask(pc.ends_with(text, "Z")))
    return Cells(text, np.ones(len(text), bool) if kind == "number" else None)


def _check_lengths(table: Table, batch: list[Column]) -> None:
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
