"""What every reader is given: the open file, the job's options and the limits."""

import codecs
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, TypeAlias
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from feedmill.formats.limits import MB, ZIP_ENTRIES, Limits
from feedmill.model.errors import BadInput

# Whether a header is a column that the feed or one of its profiles knows.
Knows: TypeAlias = Callable[[str], bool]


@dataclass(frozen=True)
class RecordOptions:
    """How the records of XML, JSON and Parquet become rows."""

    # The job's `recordPath`. With none, every list of records is a table.
    path: str | None = None
    # The columns that the profiles name. Some are made only on request, such as `price(@type=net)`.
    columns: Sequence[str] = ()
    # Those that give keys, the most important first. A nested list with one gives a row for each member.
    key_columns: Sequence[str] = ()


@dataclass
class InputFile:
    """A file that is being read. `name` is what its user calls it."""

    stream: IO[bytes]
    name: str
    size: int
    knows: Knows
    # As the job or its profile gives it.
    encoding: str | None
    limits: Limits
    # For a preview: the reader may stop once each table has this many rows.
    first_rows: int | None = None
    records: RecordOptions = RecordOptions()
    # Where a profile expects the header, as a spreadsheet numbers its rows.
    header_row: int | None = None
    locale: str | None = None
    # The saved profile that set `encoding`, if the job did not.
    encoding_profile: str | None = None
    # A large file is read in blocks, so its reader must not keep its rows in memory.
    in_blocks: bool = False
    # The reader adds the sheets and files that it skips, and the lists of records that it meets.
    left_out: list[str] = field(default_factory=list)
    record_paths: list[str] = field(default_factory=list)

    @cached_property
    def start(self) -> bytes:
        """The first bytes, by which formats are told apart."""
        start = self.stream.read(4096)
        self.stream.seek(0)
        return start

    @cached_property
    def opening(self) -> str:
        """The same as text, from its first visible character."""
        text = self.start.decode(json.detect_encoding(self.start), "ignore")
        return text.lstrip("\ufeff\x1e \t\r\n")

    @cached_property
    def archive(self) -> ZipFile | None:
        """The file as a zip that is safe to unpack, or None if it is no zip."""
        if not self.start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            return None
        self.limits.check_size(self.name, self.size, sheets=2)
        # ZipFile makes an object for each entry of the directory at the end, so count those first.
        entries = 0
        for position in range(self.size - MB, -MB, -MB):
            self.stream.seek(max(position, 0))
            if not (found := self.stream.read(MB + min(position, 0)).count(b"PK\x01\x02")):
                break
            if (entries := entries + found) > ZIP_ENTRIES:
                raise BadInput(f"{self.name} holds more files than the limit of {ZIP_ENTRIES:,}")
        archive = ZipFile(self.stream)
        files = [info for info in archive.infolist() if not info.is_dir()]
        if any(info.flag_bits & 1 for info in files):
            raise self.unsupported("a zip with a password")
        # zipfile bounds its memory only for these two methods.
        if any(info.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for info in files):
            raise self.unsupported("a zip with another compression method than Deflate")
        if any(info.header_offset < 0 for info in files):
            raise BadZipFile("a file starts before the archive does")
        # zipfile reads no more of a file than its stated size, so that size can be trusted.
        self.limits.check_unpacked(self.name, self.size, sum(info.file_size for info in files))
        return archive

    @cached_property
    def members(self) -> set[str]:
        """The paths in the zip, in lower case."""
        return (
            {name.replace("\\", "/").lower() for name in self.archive.namelist()} if self.archive else set()
        )

    def refuse_utf8(self) -> None:
        """UTF-8 is also valid in an encoding such as windows-1252, and would be garbled without an error."""
        if not self.encoding or self.encoding.startswith("utf"):
            return
        block = next((each for each in iter(lambda: self.stream.read(MB), b"") if not each.isascii()), b"")
        self.stream.seek(0)
        with suppress(UnicodeError):
            if not codecs.getincrementaldecoder("utf-8")().decode(block, len(block) < MB).isascii():
                raise self.wrong_encoding(
                    f"{self.name} is UTF-8 text, but its job or profile says {self.encoding}. "
                    "Set the encoding to utf-8"
                )

    def wrong_encoding(self, message: str) -> BadInput:
        """Someone who never chose an encoding must learn where it comes from."""
        if self.encoding and self.encoding_profile:
            message += f". The saved profile '{self.encoding_profile}' sets the encoding {self.encoding}"
        return BadInput(message)

    def unsupported(self, kind: str) -> BadInput:
        return BadInput(f"{self.name} is {kind}. Save it as XLSX or CSV, with no password")
