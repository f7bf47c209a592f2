"""A folder on another host, by SFTP, HTTPS or S3. Paths are relative to it, and cannot lead out of it."""

import posixpath
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote

import httpx

from feedmill.connectors import clients
from feedmill.connectors.connections import Connection, own_or_granted
from feedmill.model.errors import BadInput, FeedmillError, Forbidden

BLOCK = 2**20
MOST_FILES = 100_000
REDIRECTS = 5
# What clients call a file until they have uploaded it all.
UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".crdownload")


@dataclass(frozen=True)
class RemoteFile:
    path: str
    size: int | None
    # Seconds since 1970, by the host's clock.
    modified: float = 0
    # Differs when the file has changed. None if the host cannot tell.
    version: str | None = None


def matches(path: str, pattern: str) -> bool:
    name, wanted = posixpath.basename(path).lower(), posixpath.basename(pattern).lower()
    hidden = name.startswith((".", "~$")) or name.endswith(UNFINISHED)
    return name == wanted or (fnmatchcase(name, wanted) and not hidden)


@dataclass
class RemoteFolder(ABC):
    """The folder that a connection grants, with an open client for it. `open_folder` makes one."""

    connection: Connection
    folder: str
    client: Any

    # Whether a file is listed only after its upload has finished.
    atomic: ClassVar[bool] = False

    @abstractmethod
    def _list(self, pattern: str) -> Iterator[RemoteFile]:
        """The files that match the pattern, and perhaps others."""

    @abstractmethod
    def read(self, entry: RemoteFile) -> Iterator[bytes]: ...

    @abstractmethod
    def write(self, path: str, source: Path, writer: str) -> None:
        """Replace the file in one step. `writer` names the temporary file, so a retry overwrites it."""

    def matching(self, pattern: str) -> list[RemoteFile]:
        """Oldest first."""
        found = []
        for count, entry in enumerate(self._list(pattern)):
            if count >= MOST_FILES:
                raise BadInput(
                    f"The folder has more files than the limit of {MOST_FILES:,}; archive old ones"
                )
            if matches(entry.path, pattern):
                found.append(entry)
        return sorted(found, key=lambda entry: (entry.modified, entry.path))

    def full(self, path: str) -> str:
        return posixpath.join(self.folder, path)


class SftpFolder(RemoteFolder):
    def _inside(self, path: str) -> str:
        """The real path, which a symbolic link may have moved."""
        root = self.client.normalize(self.folder or ".").rstrip("/")
        folder, name = posixpath.split(path)
        real = self.client.normalize(f"{root}/{folder}").rstrip("/")
        if not f"{real}/".startswith(f"{root}/"):
            raise Forbidden(f"'{folder}' leads out of the folder of '{self.connection.id}'")
        return f"{real}/{name}"

    def _list(self, pattern: str) -> Iterator[RemoteFile]:
        for one in self.client.listdir_iter(posixpath.dirname(self._inside(pattern))):
            if stat.S_ISREG(one.st_mode or 0) and "/" not in one.filename:
                path = posixpath.join(posixpath.dirname(pattern), one.filename)
                yield RemoteFile(path, one.st_size, one.st_mtime or 0, f"{one.st_size}/{one.st_mtime}")

    def read(self, entry: RemoteFile) -> Iterator[bytes]:
        with self.client.open(self._inside(entry.path)) as file:
            file.prefetch(entry.size, max_concurrent_requests=64)
            yield from iter(lambda: file.read(BLOCK), b"")

    def write(self, path: str, source: Path, writer: str) -> None:
        final = self._inside(path)
        draft = posixpath.join(posixpath.dirname(final), f".{writer}.part")
        try:
            self.client.put(str(source), draft)
            try:
                self.client.posix_rename(draft, final)
            except OSError as error:
                if error.errno:
                    raise
                # Without OpenSSH's extension, a rename replaces nothing.
                with suppress(FileNotFoundError):
                    self.client.remove(final)
                self.client.rename(draft, final)
        except Exception:
            with suppress(Exception):
                self.client.remove(draft)
            raise


class HttpsFolder(RemoteFolder):
    def _url(self, path: str) -> str:
        return f"{self.connection.url}/{quote(self.full(path).lstrip('/'))}"

    @contextmanager
    def _get(self, path: str) -> Iterator[httpx.Response]:
        url = first = httpx.URL(self._url(path), params=self.connection.query)
        for _ in range(REDIRECTS + 1):
            # A compressed reply could expand past the size limit in one block.
            with self.client.stream("GET", url, headers={"Accept-Encoding": "identity"}) as reply:
                if not reply.next_request:
                    yield reply.raise_for_status()
                    return
                url = reply.next_request.url
            if (url.scheme, url.netloc) != (first.scheme, first.netloc):
                raise Forbidden(f"'{path}' redirects away from the host of '{self.connection.id}'")
        raise FeedmillError(f"'{path}' redirects more than {REDIRECTS} times")

    def _list(self, pattern: str) -> Iterator[RemoteFile]:
        if "*" in pattern or "?" in pattern:
            raise BadInput("HTTPS lists no folder, so the pattern must name one file; it may hold {date}")
        try:
            with self._get(pattern) as reply:
                size, modified = reply.headers.get("content-length"), reply.headers.get("last-modified")
        except httpx.HTTPStatusError as error:
            if error.response.status_code == 404:
                return
            raise
        # With no version, the content decides whether the file is new. Only a static file's size is reliable.
        written = parsedate_tz(modified)
        seconds = mktime_tz(written) if written else 0
        yield RemoteFile(pattern, int(size) if size and modified else None, seconds)

    def read(self, entry: RemoteFile) -> Iterator[bytes]:
        with self._get(entry.path) as reply:
            if reply.headers.get("content-encoding", "identity") != "identity":
                raise FeedmillError(f"'{self.connection.id}' compressed its reply, though asked not to")
            yield from reply.iter_raw()

    def write(self, path: str, source: Path, writer: str) -> None:
        # The length is sent first, so the server can tell a whole file from a part.
        with source.open("rb") as file:
            sent = {"content": file, "params": self.connection.query}
            with self.client.stream("PUT", self._url(path), **sent) as reply:
                reply.raise_for_status()


class S3Folder(RemoteFolder):
    atomic = True

    def _key(self, path: str) -> dict[str, str]:
        bucket, _, key = self.full(path).removeprefix("s3://").partition("/")
        return {"Bucket": bucket, "Key": key}

    def _list(self, pattern: str) -> Iterator[RemoteFile]:
        folder = posixpath.dirname(pattern)
        bucket, prefix = self._key(posixpath.join(folder, "")).values()
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket=bucket, Prefix=prefix, Delimiter="/"
        )
        for one in (one for page in pages for one in page.get("Contents", ()) if one["Key"] != prefix):
            path = posixpath.join(folder, one["Key"].removeprefix(prefix))
            yield RemoteFile(path, one["Size"], one["LastModified"].timestamp(), one["ETag"])

    def read(self, entry: RemoteFile) -> Iterator[bytes]:
        yield from self.client.get_object(**self._key(entry.path))["Body"].iter_chunks(BLOCK)

    def write(self, path: str, source: Path, writer: str) -> None:
        with source.open("rb") as file:
            self.client.upload_fileobj(file, **self._key(path))


def folder_of(connection: Connection, tenant: str) -> str:
    """Refuses a connection that is not meant for files."""
    folder = str(connection.setting("folder", "files")).replace("{instanceId}", tenant)
    is_https = connection.kind in ("http", "https") and connection.url.startswith("https://")
    if connection.kind not in ("sftp", "ssh", "aws") and not is_https:
        raise Forbidden(f"Connection '{connection.id}' is not SFTP, HTTPS or S3")
    if connection.kind == "aws" and not folder.removeprefix("s3://").partition("/")[0]:
        raise Forbidden(f"The folder of '{connection.id}' must read like 's3://bucket/prefix'")
    return folder


@contextmanager
def open_folder(connection_id: str, tenant: str) -> Iterator[RemoteFolder]:
    connection = own_or_granted(connection_id, tenant)
    folder = folder_of(connection, tenant)
    if connection.kind == "aws":
        with clients.aws_faults(connection):
            yield S3Folder(connection, folder, clients.aws(connection, "s3"))
    elif connection.kind in ("sftp", "ssh"):
        from feedmill.connectors.ssh import sftp_session

        with sftp_session(connection) as sftp:
            yield SftpFolder(connection, folder, sftp)
    else:
        with clients.http(connection) as client:
            yield HttpsFolder(connection, folder, client)
