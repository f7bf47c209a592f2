"""Opens the one file inside a gzip archive, or inside a zip that holds nothing else."""

import gzip
import re
import zlib
from dataclasses import replace
from pathlib import PurePosixPath
from typing import IO, cast

from feedmill.formats.input_file import InputFile
from feedmill.formats.limits import MB, megabytes
from feedmill.model.errors import BadInput


class _LimitedGzip(gzip.GzipFile):
    """The size that a gzip archive states cannot be trusted, so its bytes are counted as they are read."""

    def __init__(self, file: InputFile) -> None:
        super().__init__(fileobj=file.stream, mode="rb")
        self.where, self.limit = file.name, file.limits.most_unpacked(file.size, text=True)

    def read(self, size: int | None = -1) -> bytes:
        try:
            data = super().read(size)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise BadInput(
                f"{self.where} is cut off or corrupt: it cannot be unpacked. Send it again"
            ) from error
        if self.tell() > self.limit:
            raise BadInput(
                f"{self.where} unpacks to more than the limit of {megabytes(self.limit)}. Split the file"
            )
        return data


def unpacked(file: InputFile) -> InputFile:
    """The file inside such an archive. Any other file is returned as it is."""
    if file.start.startswith(b"\x1f\x8b"):
        name = re.sub(r"(?i)(?<=.)\.gz(ip)?$", "", file.name)
        inner = replace(file, stream=cast(IO[bytes], _LimitedGzip(file)), name=name)
        if re.match(rb"(?s)PK\x03\x04|\x1f\x8b|PAR1|\xd0\xcf\x11\xe0|.{257}ustar", inner.start):
            raise BadInput(
                f"{file.name} holds an archive or a binary file. Unpack it: gzip is for CSV, XML and JSON"
            )
        if not file.first_rows:
            # Unpacking is far quicker than parsing, so this refuses a bomb or a cut file at once.
            while inner.stream.read(MB):
                pass
            inner.stream.seek(0)
        return inner
    if not file.archive:
        return file
    infos = [info for info in file.archive.infolist() if not info.is_dir()]
    infos = [info for info in infos if not PurePosixPath(info.filename).name.startswith(".")]
    if len(infos) == 1 and infos[0].filename.lower().endswith((".xml", ".json", ".jsonl", ".ndjson")):
        file.limits.check_unpacked(file.name, file.size, infos[0].file_size, text=True)
        return replace(file, stream=file.archive.open(infos[0]), name=PurePosixPath(infos[0].filename).name)
    return file
