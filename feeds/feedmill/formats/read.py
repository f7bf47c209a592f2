"""Reads a merchant's file into tables of text, with the reader that its content calls for."""

import codecs
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO, Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pyarrow as pa

from feedmill.formats.grid import find_table
from feedmill.formats.input_file import InputFile, Knows, RecordOptions
from feedmill.formats.limits import Limits
from feedmill.formats.registry import FORMATS
from feedmill.formats.sheet import Sheet, Source
from feedmill.formats.unpack import unpacked
from feedmill.model.arrow.cells import release_memory
from feedmill.model.errors import BadInput

# Files that we cannot read, by their first bytes. Many reports named .xls are really web pages.
OTHER_FORMATS = {
    rb"%PDF": "a PDF document",
    rb"7z\xbc\xaf": "a 7z archive",
    rb"Rar!\x1a": "a RAR archive",
    rb"\x89PNG|\xff\xd8\xff": "an image",
    rb"{\\rtf": "a rich text document",
    rb"(?i)[\xef\xbb\xbf\s]*<(html|!doctype\s+html|head|meta|style)[\s>]": "a web page",
    rb"(?i)[\xef\xbb\xbf\s]*<table[^>]*>\s*<(tr|thead|tbody|col|colgroup|caption)[\s>]": "a web page",
}
# The same, by a file in their zip.
OTHER_ARCHIVES = {
    "meta-inf/manifest.xml": "an OpenDocument file, but no spreadsheet",
    "index/document.iwa": "a Numbers document",
}
# What zipfile, the XML parser and our own scan raise for bytes that make no sense.
DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, NotImplementedError, ParseError),
    *(ValueError, LookupError, OverflowError, pa.ArrowInvalid),
)


def input_file(
    stream: IO[bytes],
    name: str,
    *,
    knows: Knows,
    locale: str | None = None,
    encoding: str | None = None,
    encoding_profile: str | None = None,
    max_size: int | None = None,
    first_rows: int | None = None,
    records: RecordOptions | None = None,
    header_row: int | None = None,
) -> InputFile:
    """`name` is what the user calls the file. With `first_rows`, only the start of each table is read."""
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    options = first_rows, records or RecordOptions(), header_row, locale, encoding_profile
    return InputFile(stream, name, size, cache(knows), encoding, Limits(max_size), *options)


def read(stream: IO[bytes], name: str, **options: Any) -> Source:
    """Takes the options of `input_file`."""
    return read_file(input_file(stream, name, **options))


def read_file(file: InputFile) -> Source:
    name, sheets = file.name, dict[str, Sheet]()
    with refusing_damage(name):
        file, kind = identified(file)
        for table in FORMATS[kind].read(file):
            if sheet := find_table(table, file):
                if sheet.name in sheets:
                    raise BadInput(f"{name} holds two tables named '{sheet.name}'. Rename one")
                sheets[sheet.name] = sheet
    if not sheets:
        unread = f" (hidden, or not CSV, and so not read: {', '.join(file.left_out[:5])})"
        raise BadInput(f"{name} is empty: it has no header and no rows{unread if file.left_out else ''}")
    release_memory()
    return source_of(file, kind, list(sheets.values()))


def source_of(file: InputFile, kind: str, sheets: list[Sheet]) -> Source:
    return Source(file.name, kind, sheets, file.encoding or "utf-8", file.left_out, file.record_paths)


@contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise BadInput(f"{name} is corrupt, and cannot be read. Save and send it again") from error


def identified(file: InputFile) -> tuple[InputFile, str]:
    """The file, unpacked and at its start, and its format."""
    file.stream.seek(0)
    file = unpacked(file)
    if file.start.startswith(codecs.BOM_UTF8):
        # A corrected file that Excel saved as "CSV UTF-8" may meet a profile that names another encoding.
        file.encoding = None
    file.refuse_utf8()
    kind = format_of(file)
    if file.first_rows and FORMATS[kind].in_blocks:
        file.limits.allow_large()
    return file, kind


def format_of(file: InputFile) -> str:
    for signature, kind in OTHER_FORMATS.items():
        if re.match(signature, file.start):
            raise file.unsupported(kind)
    kind = next(name for name, each in FORMATS.items() if each.matches(file))
    if kind == "zip" and (telling := file.members & OTHER_ARCHIVES.keys()):
        raise file.unsupported(OTHER_ARCHIVES[min(telling)])
    return kind
