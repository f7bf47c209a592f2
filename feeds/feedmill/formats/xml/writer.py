"""Writes a table's rows as XML elements, a column at a time."""

from collections.abc import Iterator

import pyarrow.compute as pc

from feedmill.formats.output import NOT_XML, NOT_XML_HINTS, OutputTable, xml_escaped
from feedmill.model.arrow.cells import Column, filled, join
from feedmill.model.arrow.lists import split_lists
from feedmill.model.arrow.strings import ColumnBytes, changed, content
from feedmill.model.threads import in_threads


def xml_records(table: OutputTable, record: str, prefix: str = "") -> Iterator[bytes]:
    """A line for each row. A blank has no element, and a list has one for each of its items."""

    def lines(batch: list[Column]) -> bytes:
        elements = []
        for heading, cells in zip(table.columns, batch, strict=True):
            opening, closing = f"<{prefix}{heading.name}>", f"</{prefix}{heading.name}>"
            text = _escaped(cells)
            text = pc.binary_join(split_lists(text), closing + opening) if heading.listed else text
            elements.append(join(opening, text, closing))
        parts = f"<{record}>", *elements, f"</{record}>\n"
        return content(pc.binary_join_element_wise(*parts, "", null_handling="replace"))

    return in_threads(lines, table.small_batches())


def _escaped(text: Column) -> Column:
    """A character that XML cannot hold becomes a space."""
    odd = ColumnBytes(text).holding(NOT_XML_HINTS) & filled(text)
    text = changed(text, odd, lambda cells: pc.replace_substring_regex(cells, f"[{NOT_XML}]", " "))
    return xml_escaped(text)
