r"""A list as the text of one cell: its items are joined by `|`, and a `|` inside an item is written `\|`."""

import re
from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from feedmill.model.arrow.cells import Cells, Column, Mask
from feedmill.model.arrow.strings import ColumnBytes, changed, matching, only

SEVERAL = "The record has several values here, and the field takes one. Keep one, or give its rule a split"
_SEPARATOR = re.compile(r"(?<!\\)\|")
# Stands for a separator while the bars inside items are changed. No valid text holds it.
_MARK = "\x1e"


def join_items(items: Iterable[str]) -> str:
    # A space keeps an item's last backslash from escaping the separator.
    text = _MARK.join(items).replace("|", "\\|")
    return text.replace("\\" + _MARK, "\\ |").replace(_MARK, "|")


def split_items(text: str) -> list[str]:
    items = _SEPARATOR.split(text) if "\\" in text else text.split("|")
    return [item.replace("\\|", "|").strip() for item in items]


def escaped(items: Column) -> Column:
    """Each cell as a list of one item."""
    return pc.replace_substring(items, "|", "\\|")


def unescaped(lists: Column) -> Column:
    """Each list of one item as that item."""
    return pc.replace_substring(lists, "\\|", "|")


def has_several(lists: Column) -> Mask:
    return matching(lists, r"(^|[^\\])\|")


def join_lists(lists: pa.Array) -> Column:
    """`join_items` for a column of Arrow lists."""
    text = pc.replace_substring(escaped(pc.binary_join(lists, _MARK)), "\\" + _MARK, "\\ |")
    return pc.replace_substring(text, _MARK, "|")


def split_lists(lists: Column) -> pa.Array:
    """A column as Arrow lists. A separator at the end is ignored."""
    if not ColumnBytes(lists).holds(b"\\"):
        return pc.split_pattern(pc.ascii_rtrim(lists, "|"), "|")
    text = pc.replace_substring(pc.replace_substring(lists, "|", _MARK), "\\" + _MARK, "|")
    return pc.split_pattern(
        pc.ascii_rtrim(pc.replace_substring(text, "\\ " + _MARK, "\\" + _MARK), _MARK), _MARK
    )


def as_text(cells: Cells) -> Cells:
    """The cells as a CSV file would have them: a lone item as it is, and several joined by `|`."""
    if not cells.listed:
        return cells
    return replace(cells, text=changed(cells.text, ~has_several(cells.text), unescaped), listed=False)


def single_values(cells: Cells) -> Cells:
    """The cells for a field that takes one value. A list of several is a fault."""
    if not cells.listed:
        return cells
    several = has_several(cells.text)
    return as_text(cells).faulted(only(several, SEVERAL) if several.any() else None)
