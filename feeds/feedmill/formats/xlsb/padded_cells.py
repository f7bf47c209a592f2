"""The cells of an .xlsb sheet whose number format adds leading zeros, as `0000` does.

calamine gives no number formats, so these are read from the records that [MS-XLSB] describes.
"""

import posixpath
import re
import struct
from collections.abc import Iterator
from zipfile import ZipFile

from lxml import etree

ROW, FORMAT, STYLE, SHEET, CELL_STYLES_BEGIN, CELL_STYLES_END = 0, 44, 47, 156, 617, 618
# A compressed number, a double, and the number that a formula gave.
NUMBERS = (2, 5, 9)
PADDED = re.compile(r"^[^.]*00")


def padded_cells(book: ZipFile, sheet_name: str) -> dict[tuple[int, int], str]:
    """Their format codes, by row and column from 0."""
    if not (codes := _padded_styles(book)):
        return {}
    found, row = {}, 0
    for kind, data in _records(book.read(_part_of(book, sheet_name))):
        if kind == ROW:
            (row,) = struct.unpack_from("<I", data)
        elif kind in NUMBERS:
            column, style = struct.unpack_from("<II", data)
            if code := codes.get(style & 0xFFFFFF):
                found[row, column] = code
    return found


def _padded_styles(book: ZipFile) -> dict[int, str]:
    codes, format_ids, in_cell_styles = {}, [], False
    for kind, data in _records(book.read("xl/styles.bin") if "xl/styles.bin" in book.namelist() else b""):
        if kind == FORMAT:
            codes[struct.unpack_from("<H", data)[0]] = _text(data, 2)[0]
        elif kind in (CELL_STYLES_BEGIN, CELL_STYLES_END):
            in_cell_styles = kind == CELL_STYLES_BEGIN
        elif kind == STYLE and in_cell_styles:
            format_ids.append(struct.unpack_from("<H", data, 2)[0])
    return {style: codes[key] for style, key in enumerate(format_ids) if PADDED.match(codes.get(key, ""))}


def _part_of(book: ZipFile, sheet_name: str) -> str:
    links = etree.fromstring(book.read("xl/_rels/workbook.bin.rels"), etree.XMLParser(resolve_entities=False))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for kind, data in _records(book.read("xl/workbook.bin")):
        if kind == SHEET:
            link_id, end = _text(data, 8)
            if _text(data, end)[0] == sheet_name:
                return posixpath.join("/xl", targets[link_id]).lstrip("/")
    raise KeyError(sheet_name)


def _records(part: bytes) -> Iterator[tuple[int, bytes]]:
    """A record starts with its kind and its size, each written seven bits to a byte."""
    at = 0

    def number() -> int:
        nonlocal at
        at += 1
        return part[at - 1] if part[at - 1] < 128 else part[at - 1] - 128 + (number() << 7)

    while at < len(part):
        kind, size = number(), number()
        yield kind, part[at : (at := at + size)]


def _text(data: bytes, start: int) -> tuple[str, int]:
    """A string that follows its length, and where it ends."""
    end = start + 4 + 2 * struct.unpack_from("<I", data, start)[0]
    return data[start + 4 : end].decode("utf-16-le"), end
