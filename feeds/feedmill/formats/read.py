"""Reads a merchant's file: CSV, XLSX or a zip of CSV files, told apart by content."""

import re
import zlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO
from xml.etree.ElementTree import ParseError
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import pyarrow as pa

from feedmill.formats.csv.reader import read_csv
from feedmill.formats.grid import Grid, Knows, find_table
from feedmill.formats.limits import MB, ZIP_ENTRIES, Limits
from feedmill.formats.sheet import Sheet, Source
from feedmill.formats.xlsx.reader import read_xlsx
from feedmill.formats.xlsx.workbook import Workbook
from feedmill.model.arrow.cells import release_memory
from feedmill.model.errors import BadInput

# By how they start. Many a report named .xls is a web page.
OTHER_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an old Excel file (.xls), or a workbook with a password",
    rb"%PDF": "a PDF document",
    rb"\x1f\x8b": "a gzip archive",
    rb"7z\xbc\xaf": "a 7z archive",
    rb"Rar!\x1a": "a RAR archive",
    rb"\x89PNG|\xff\xd8\xff": "an image",
    rb"{\\rtf": "a rich text document",
    rb"[\xef\xbb\xbf\s]*<\?xml": "an XML document",
    rb"(?i)[\xef\xbb\xbf\s]*<(html|!doctype|head|meta|style|table)\b": "a web page",
}
# By a file in their zip.
OTHER_ARCHIVES = {"content.xml": "an OpenDocument file (.ods)", "index/document.iwa": "a Numbers document"}
# What zipfile, the XML parser and our own scan raise for bytes that make no sense.
DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, NotImplementedError, ParseError),
    *(ValueError, LookupError, OverflowError, pa.ArrowInvalid),
)


def read(
    path: Path,
    name: str,
    *,
    knows: Knows,
    locale: str | None = None,
    encoding: str | None = None,
    max_size: int | None = None,
) -> Source:
    """`name` is the file's name for its user. `knows` says whether a cell is one of the feed's columns."""
    reading = _Reading(name, path.stat().st_size, knows, locale, encoding or "utf-8", Limits(max_size))
    with path.open("rb") as file:
        start = file.read(100)
    for signature, kind in OTHER_FORMATS.items():
        if re.match(signature, start):
            raise _other_format(name, kind)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        try:
            with reading.open_zip(path) as archive:
                source = reading.archive(archive)
        except DAMAGE as error:
            raise BadInput(
                f"{name} is corrupt: it cannot be read as an XLSX workbook or a zip. Save and send it again"
            ) from error
    else:
        source = reading.text(path)
    if not source.sheets:
        unread = f" (hidden, or not CSV, and so not read: {', '.join(source.left_out[:5])})"
        raise BadInput(f"{name} is empty: it has no header and no rows{unread if source.left_out else ''}")
    release_memory()
    return source


def _other_format(name: str, kind: str) -> BadInput:
    return BadInput(f"{name} is {kind}. Save it as XLSX or CSV, with no password")


class _Reading:
    def __init__(
        self, name: str, size: int, knows: Knows, locale: str | None, encoding: str, limits: Limits
    ) -> None:
        self.name, self.size, self.locale, self.encoding, self.limits = name, size, locale, encoding, limits
        self.knows = lru_cache(maxsize=None)(knows)

    def text(self, path: Path) -> Source:
        self.limits.check_size(self.name, self.size, sheets=1)
        grid = self._csv(path.open("rb"), self.name)
        return Source(self.name, "csv", self._sheets([grid]), self.encoding)

    def open_zip(self, path: Path) -> ZipFile:
        self.limits.check_size(self.name, self.size, sheets=2)
        # Opening it makes an object for each entry, so their signatures are counted first.
        with path.open("rb") as file:
            entries = sum(piece.count(b"PK\x01\x02") for piece in iter(lambda: file.read(MB), b""))
        if entries > ZIP_ENTRIES:
            raise BadInput(f"{self.name} holds more files than the limit of {ZIP_ENTRIES:,}")
        return ZipFile(path)

    def archive(self, archive: ZipFile) -> Source:
        files = [info for info in archive.infolist() if not info.is_dir()]
        names = {info.filename.replace("\\", "/").lower() for info in files}
        if any(info.flag_bits & 1 for info in files):
            raise _other_format(self.name, "a zip with a password")
        # zipfile bounds its memory only for these two methods.
        if any(info.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for info in files):
            raise _other_format(self.name, "a zip with another compression method than Deflate")
        if any(info.header_offset < 0 for info in files):
            raise BadZipFile("a file starts before the archive does")
        for member in names & OTHER_ARCHIVES.keys():
            raise _other_format(self.name, OTHER_ARCHIVES[member])
        # zipfile reads no more of a file than its stated size, so that size can be trusted.
        self.limits.check_unpacked(self.name, self.size, sum(info.file_size for info in files))
        if names & {"_rels/.rels", "[content_types].xml", "xl/workbook.xml"}:
            return self._workbook(Workbook(archive, self.name))
        return self._zip(archive)

    def _workbook(self, book: Workbook) -> Source:
        self.limits.check_size(self.name, self.size, sheets=len(book.tabs))
        self.limits.check_unpacked(self.name, self.size, sum(book.parts[t.part].file_size for t in book.tabs))
        hidden = [tab.name for tab in book.tabs if tab.hidden]
        return Source(self.name, "xlsx", self._sheets(read_xlsx(book, self.limits)), left_out=hidden)

    def _zip(self, archive: ZipFile) -> Source:
        tables, others = [], []
        for info in archive.infolist():
            file = PurePosixPath(info.filename.replace("\\", "/"))
            if info.is_dir() or file.name.startswith("."):  # macOS adds such files to every zip
                continue
            if file.suffix.lower() in (".csv", ".tsv"):
                tables.append((str(file), info))
            else:
                others.append(str(file))
        self.limits.check_size(self.name, self.size, sheets=len(tables))
        for member, info in tables:
            self.limits.check_unpacked(f"{member} in {self.name}", self.size, info.file_size, csv=True)
        self.limits.text.spend(f"Unpacking {self.name}", sum(info.file_size for _, info in tables))
        grids = (self._csv(archive.open(info), member) for member, info in tables)
        return Source(self.name, "zip", self._sheets(grids), self.encoding, others)

    def _csv(self, file: IO[bytes], name: str) -> Grid:
        with file:
            return read_csv(file, name, self.knows, self.encoding, self.limits)

    def _sheets(self, grids: Iterable[Grid]) -> list[Sheet]:
        sheets: dict[str, Sheet] = {}
        for grid in grids:
            if sheet := find_table(grid, self.knows, self.locale, self.limits):
                if sheet.name in sheets:
                    raise BadInput(f"{self.name} holds two tables named '{sheet.name}'. Rename one")
                sheets[sheet.name] = sheet
        return list(sheets.values())
