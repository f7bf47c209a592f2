"""Replies that are files. Airflow would gzip each with zlib, which takes longer than making a large one."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO

from fastapi import Request
from fastapi.responses import StreamingResponse
from isal import isal_zlib

from feedmill.stores.files import attachment

BLOCK_SIZE = 2**20
_COMPRESSED = (".xlsx", ".zip", ".gz")


def download_headers(key: str) -> dict[str, str]:
    headers = {
        "Content-Disposition": attachment(key),
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "private, no-store",
    }
    # Airflow leaves alone a reply that states its encoding.
    return headers | {"Content-Encoding": "identity"} if PurePosixPath(key).suffix == ".xlsx" else headers


def takes_gzip(request: Request, key: str) -> bool:
    """Whether to send this file gzipped. A range is of the file's own bytes."""
    wanted = "gzip" in request.headers.get("accept-encoding", "") and "range" not in request.headers
    return wanted and PurePosixPath(key).suffix not in _COMPRESSED


def blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(BLOCK_SIZE), b"")


def gzipped(file: IO[bytes], headers: dict[str, str], media_type: str | None) -> StreamingResponse:
    def compressed() -> Iterator[bytes]:
        compressor = isal_zlib.compressobj(1, wbits=31)
        yield from map(compressor.compress, blocks(file))
        yield compressor.flush()

    headers = headers | {"Content-Encoding": "gzip", "Vary": "Accept-Encoding"}
    return StreamingResponse(compressed(), headers=headers, media_type=media_type)
