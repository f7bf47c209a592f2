"""A workbook's large XML parts, scanned a block at a time with no Python work for each element.

No workbook library gives Arrow columns together with number formats, error cells and formulas,
and without those a cell cannot be read as its user means it.
"""

import re
from collections.abc import Iterator
from typing import IO
from xml.sax.saxutils import escape

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from feedmill.formats.limits import MB, PART_SIZE, ROW_SIZE, long_row
from feedmill.model.arrow.cells import Column, Positions, blank
from feedmill.model.arrow.strings import ColumnBytes, changed, content, from_bytes, map_where, matching

BLOCK_SIZE = MB
ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&"}
ENDS_NAME = np.isin(np.arange(256), list(b" \t\r\n/>"))


def blocks(part: IO[bytes], where: str, parent: str, child: str, tail: bytearray) -> Iterator["Block"]:
    """The inside of the `parent` element, cut after whole `child` elements. The rest goes to `tail`."""
    data = part.read(2 * BLOCK_SIZE)  # enough for the widths of every column, which come first
    opening = re.search(rb"<(\w+:|)%b(?:\s[^<>]*?)?(/?)>" % parent.encode(), data)
    if not opening:
        raise ValueError(f"no {parent} element")
    prefix, empty = opening.groups()
    if empty:
        return
    last, boundary = b"</" + prefix + parent.encode(), b"<" + prefix + child.encode()
    data = data[opening.end() :]
    while (end := data.find(last)) < 0:
        # Rows that are only formatted have no closing tag, and may go on to the end of the sheet.
        if (cut := data.rfind(boundary)) > 0:
            yield Block(data[:cut], prefix)
            data = data[cut:]
        if len(data) > ROW_SIZE:
            raise long_row(where)
        more = part.read(BLOCK_SIZE)
        if not more:
            raise ValueError(f"{parent} is cut short")
        data += more
    yield Block(data[:end], prefix)
    tail += data[end:] + part.read(PART_SIZE)
    while part.read(BLOCK_SIZE):  # the zip's checksum is tested at the end
        pass


class Block:
    """A run of complete XML elements. Methods take and give tags as positions in the list of all its tags."""

    def __init__(self, xml: bytes, prefix: bytes) -> None:
        if b"!" in xml and b"<!" in xml:
            xml = re.sub(rb"(?s)<!(?:--.*?-->|\[CDATA\[(.*?)]]>|(.*))", _plain_text, xml)
        if prefix:
            xml = xml.replace(b"<" + prefix, b"<").replace(b"</" + prefix, b"</")
        if b"\r" in xml:
            xml = xml.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        # A last tag ends the last text, and the spaces let a look ahead run past the end.
        self.bytes = np.frombuffer(xml + b"<>" + b" " * 32, np.uint8)
        self.starts = np.flatnonzero(self.bytes == ord("<"))
        self.ends = np.flatnonzero(self.bytes == ord(">"))
        if len(self.ends) != len(self.starts):  # text may hold a bare >
            self.ends = self.ends[np.searchsorted(self.ends, self.starts)]
        self.initials = self.bytes[self.starts + 1]

    def find(self, name: str) -> Positions:
        tags = np.flatnonzero(self.initials == ord(name[0]))
        for at, letter in enumerate(name[1:], 2):
            tags = tags[self.bytes[self.starts[tags] + at] == ord(letter)]
        return tags[ENDS_NAME[self.bytes[self.starts[tags] + len(name) + 1]]]

    def attributes(self, tags: Positions, skip: Positions | int = 0) -> Column:
        return _slices(self.bytes, self.starts[tags] + skip, self.ends[tags])

    def owners(self, parents: Positions, tags: Positions) -> Positions:
        """For each tag, which of the parents it is in."""
        found = np.searchsorted(parents, tags) - 1
        if len(found) and found[0] < 0:
            raise ValueError("an element is out of place")
        return found

    def text(self, parents: Positions, tags: Positions) -> Column:
        """For each parent, the text of these tags in it, joined; null where it has none."""
        tags = tags[self.bytes[self.ends[tags] - 1] != ord("/")]
        if (self.initials[tags + 1] != ord("/")).any():
            raise ValueError("an element is not closed")
        runs = _slices(self.bytes, self.ends[tags] + 1, self.starts[tags + 1])
        sizes = np.zeros(len(parents) + 1, np.int32)
        np.add.at(
            sizes,
            self.owners(parents, tags) + 1,
            (self.starts[tags + 1] - self.ends[tags] - 1).astype(np.int32),
        )
        return _unescape(from_bytes(content(runs), sizes.cumsum(dtype=np.int32)))

    def strings(self, parents: Positions) -> Column:
        """Plain or rich text, without its phonetic readings."""
        tags = self.find("t")
        if len(readings := self.find("rPh")):  # they come last in their string
            latest = np.concatenate([[-1], readings])[np.searchsorted(readings, tags)]
            tags = tags[latest < parents[self.owners(parents, tags)]]
        return self.text(parents, tags)


def _slices(data: NDArray[np.uint8], starts: Positions, ends: Positions) -> Column:
    """Ascending ranges of UTF-8 bytes, as a column."""
    if not len(starts):
        return blank(0)
    bounds = np.stack([starts, ends], axis=1).astype(np.int32).ravel()
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(data)]
    with_gaps = pa.Array.from_buffers(pa.binary(), len(bounds) - 1, buffers)
    with_gaps.validate(full=True)
    return with_gaps.take(np.arange(0, len(bounds), 2)).cast(pa.string())


def _plain_text(found: re.Match[bytes]) -> bytes:
    if found[2] is not None:
        raise ValueError("a comment or CDATA section is not closed")
    return escape((found[1] or b"").decode()).encode()


def _unescape(text: Column) -> Column:
    data = content(text)
    if b"&" in data:
        numbered = matching(text, "&#", ColumnBytes(text).holding(b"#"))
        text = changed(text, ColumnBytes(text).holding(b"&") & ~numbered, _replace_entities)
        text = map_where(text, numbered, lambda cell: re.sub(r"&#?\w+;", _character, cell))
    if b"_" in data and b"_x" in data:
        text = map_where(text, matching(text, "_x[0-9A-Fa-f]{4}_"), unescape_controls)
    return text


def _replace_entities(text: Column) -> Column:
    data = content(text)
    for entity, character in ENTITIES.items():
        if entity.encode() in data:
            text = pc.replace_substring(text, entity, character)
    return text


def _character(found: re.Match[str]) -> str:
    if found[0][1] != "#":
        return ENTITIES[found[0]]
    return chr(int(found[0][3:-1], 16) if found[0][2] == "x" else int(found[0][2:-1]))


def unescape_controls(text: str) -> str:
    """Excel writes what XML cannot hold as _x000B_, in UTF-16 units."""
    text = re.sub(r"_x([0-9A-Fa-f]{4})_", lambda found: chr(int(found[1], 16)), text)
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
