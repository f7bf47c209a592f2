"""A file that is written and read one batch of rows at a time. Batches may differ in their columns."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pyarrow as pa

from feedmill.model.arrow.columns import Columns, from_table
from feedmill.stores.files import files

# Each batch is its number of rows, its number of bytes, and then a compressed Arrow stream.
_HEADER = struct.Struct("<QQ")


def append(file: IO[bytes], columns: Columns) -> None:
    if (table := pa.table(columns)).num_rows:
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_stream(data := io.BytesIO(), table.schema, options=options) as stream:
            stream.write(table)
        file.writelines([_HEADER.pack(table.num_rows, data.tell()), data.getbuffer()])


def stored_batches(key: str, skip: int = 0) -> Iterator[Columns]:
    """All but the first `skip` rows."""
    with files().opened(key, whole=False) as file:
        while header := file.read(_HEADER.size):
            rows, size = _HEADER.unpack(header)
            if rows <= skip:
                file.seek(size, io.SEEK_CUR)
            else:
                yield from_table(pa.ipc.open_stream(file.read(size)).read_all().slice(skip))
            skip = max(skip - rows, 0)


@contextmanager
def new_file(key: str) -> Iterator[IO[bytes]]:
    with files().writing(key) as path, path.open("wb") as file:
        yield file
