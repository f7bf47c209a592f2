"""Writes CSV and TSV for other programs to load, which would keep a guard against spreadsheet formulas."""

from collections.abc import Sequence

import pyarrow.compute as pc

from feedmill.formats.csv.writer import quote
from feedmill.model.arrow.cells import Column, filled, join, mask
from feedmill.model.arrow.strings import ColumnBytes, changed


def plain_lines(columns: Sequence[Column], delimiter: str) -> Column:
    """Each row as a line, with its line end."""
    fields = map(_tsv_field if delimiter == "\t" else _csv_field, columns)
    return join(pc.binary_join_element_wise(*fields, delimiter, null_handling="replace"), "\n")


def _csv_field(text: Column) -> Column:
    return changed(text, ColumnBytes(text).holding(b',"\r\n') & filled(text), quote)


def _tsv_field(text: Column) -> Column:
    """Some readers of TSV know quotes and some do not, so as few fields as possible need them."""
    broken = ColumnBytes(text).holding(b"\t\r\n") & filled(text)
    text = changed(text, broken, lambda cells: pc.replace_substring_regex(cells, r"[\t\r\n]+", " "))
    return changed(text, mask(pc.starts_with(text, '"')), quote)
