"""Writes exports and error files as CSV, a column at a time."""

import codecs
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from feedmill.formats.csv.formula_guard import guard
from feedmill.formats.output import OutputTable, RejectedRows
from feedmill.formats.sheet import Dialect
from feedmill.model.arrow.cells import Cells, Column, filled, join
from feedmill.model.arrow.strings import ColumnBytes, changed, content


def csv_bytes(table: OutputTable) -> Iterator[bytes]:
    """One table as UTF-8 CSV, piece by piece."""
    dialect = Dialect()
    yield header_line([column.name for column in table.columns], dialect)
    for batch in table.small_batches():
        yield lines(records([fields(Cells(text), dialect) for text in batch], dialect), dialect)


def write_errors(rejected: list[RejectedRows], path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(error_bytes(rejected[0]))


def error_bytes(rows: RejectedRows) -> Iterator[bytes]:
    """The rejected rows in the source's own dialect and encoding."""
    # A message may quote a stored value that the source's encoding lacks.
    encode, dialect = codecs.getincrementalencoder(rows.encoding)("replace").encode, rows.sheet.dialect
    yield encode(header_line(rows.headers, dialect).decode())
    for columns, messages, overflow in rows.batches():
        text = records([*(fields(c, dialect) for c in columns), quote(guard(Cells(messages)))], dialect)
        if overflow:
            # They stay past the header, so that a row that nobody corrected is refused again.
            extra = records([fields(cells, dialect) for cells in overflow], dialect)
            text = join(text, pc.ascii_rtrim(join(dialect.delimiter, extra), dialect.delimiter))
        yield encode(lines(text, dialect).decode())


def quote(text: Column) -> Column:
    return join('"', pc.replace_substring(text, '"', '""'), '"')


def fields(cells: Cells, dialect: Dialect) -> Column:
    """The cells as CSV fields: guarded against formulas, and quoted where needed."""
    text, special = guard(cells), dialect.delimiter + '"\r\n'
    return changed(text, ColumnBytes(text).holding(special.encode()) & filled(text), quote)


def records(columns: Sequence[Column], dialect: Dialect) -> Column:
    return pc.binary_join_element_wise(*columns, dialect.delimiter, null_handling="replace")


def lines(text: Column, dialect: Dialect) -> bytes:
    return content(join(text, dialect.newline))


def header_line(headers: Sequence[str], dialect: Dialect) -> bytes:
    names = fields(Cells(pa.array(headers, pa.string())), dialect).to_pylist()
    return f"{dialect.opening}{dialect.delimiter.join(names)}{dialect.newline}".encode()
