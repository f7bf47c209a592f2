"""Columns as lines of CSV."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from feedmill.formats.csv.formula_guard import guard
from feedmill.formats.sheet import Dialect
from feedmill.model.arrow.cells import Cells, Column, filled, join
from feedmill.model.arrow.strings import ColumnBytes, changed, content


def quote(text: Column) -> Column:
    return join('"', pc.replace_substring(text, '"', '""'), '"')


def fields(cells: Cells, dialect: Dialect) -> Column:
    """Guarded, and quoted only where that is needed."""
    text, special = guard(cells), dialect.delimiter + '"\r\n'
    return changed(text, ColumnBytes(text).holding(special.encode()) & filled(text), quote)


def records(columns: Sequence[Column], dialect: Dialect) -> Column:
    return pc.binary_join_element_wise(*columns, dialect.delimiter, null_handling="replace")


def lines(text: Column, dialect: Dialect) -> bytes:
    return content(join(text, dialect.newline))


def header_line(headers: Sequence[str], dialect: Dialect) -> bytes:
    names = fields(Cells(pa.array(headers, pa.string())), dialect).to_pylist()
    return f"{dialect.opening}{dialect.delimiter.join(names)}{dialect.newline}".encode()
