"""Adds a file to a zip from pieces that are compressed apart, and so on several cores."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple
from zipfile import ZIP64_LIMIT, ZIP_DEFLATED, ZipFile, ZipInfo

from isal import isal_zlib

from feedmill.formats.limits import MB

# An empty block that is marked as the last one (RFC 1951).
END_OF_STREAM = b"\x03\x00"


class Deflated(NamedTuple):
    """Deflate blocks that end at a whole byte, so that others can follow."""

    blocks: bytes
    # Of the text before it was compressed.
    size: int
    checksum: int


def deflate(text: bytes | memoryview) -> Deflated:
    # ISA-L is about four times as fast as zlib's fastest level.
    compressor = isal_zlib.compressobj(1, wbits=-15)
    blocks = compressor.compress(text) + compressor.flush(isal_zlib.Z_SYNC_FLUSH)
    return Deflated(blocks, len(text), isal_zlib.crc32(text))


class ZipMember:
    """A file for a zip. Its pieces wait on disk, so that its opening can be written last."""

    def __init__(self, waiting: IO[bytes]) -> None:
        self.waiting, self.size, self.checksum = waiting, 0, 0
        self.opening = b""

    def append(self, piece: Deflated) -> None:
        self.waiting.write(piece.blocks)
        self.checksum = isal_zlib.crc32_combine(self.checksum, piece.checksum, piece.size)
        self.size += piece.size


@contextmanager
def new_member(archive: ZipFile, name: str) -> Iterator[ZipMember]:
    with tempfile.TemporaryFile() as waiting:
        yield (member := ZipMember(waiting))
        opening, info = deflate(member.opening), ZipInfo(name)
        large = member.size > ZIP64_LIMIT * 0.9
        # zipfile takes no compressed bytes. So they are stored as they are, and their header is corrected.
        with archive.open(info, "w", force_zip64=large) as stored:
            stored.write(opening.blocks)
            waiting.seek(0)
            shutil.copyfileobj(waiting, stored, MB)
            stored.write(END_OF_STREAM)
    info.compress_type, info.file_size = ZIP_DEFLATED, opening.size + member.size
    info.CRC = isal_zlib.crc32_combine(opening.checksum, member.checksum, member.size)
    assert archive.fp
    archive.fp.seek(info.header_offset)
    archive.fp.write(info.FileHeader(large))
