"""Writes a table's rows as XML elements, a column at a time."""

from collections.abc import Iterator

import pyarrow.compute as pc

from feedmill.formats.output import OutputTable
from feedmill.model.arrow.cells import Column, filled, join
from feedmill.model.arrow.lists import split_lists
from feedmill.model.arrow.strings import ColumnBytes, changed, content

# A parser would turn a bare carriage return into a line feed.
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_NOT_XML_HINTS = bytes([*range(9), 11, 12, *range(14, 32), 0xEF])


def xml_records(table: OutputTable, record: str, prefix: str = "") -> Iterator[bytes]:
    """A line for each row. A blank has no element, and a list has one for each of its items."""
    for batch in table.small_batches():
        elements = []
        for heading, cells in zip(table.columns, batch, strict=True):
            opening, closing = f"<{prefix}{heading.name}>", f"</{prefix}{heading.name}>"
            text = _escaped(cells)
            text = pc.binary_join(split_lists(text), closing + opening) if heading.listed else text
            elements.append(join(opening, text, closing))
        parts = f"<{record}>", *elements, f"</{record}>\n"
        yield content(pc.binary_join_element_wise(*parts, "", null_handling="replace"))


def _escaped(text: Column) -> Column:
    """A character that XML cannot hold becomes a space."""
    odd = ColumnBytes(text).holding(_NOT_XML_HINTS) & filled(text)
    text = changed(text, odd, lambda cells: pc.replace_substring_regex(cells, _NOT_XML, " "))
    for character, reference in _ESCAPES.items():
        if ColumnBytes(text).holds(character.encode()):
            text = pc.replace_substring(text, character, reference)
    return text
