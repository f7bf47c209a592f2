"""Files by key: `<imports, exports, results or published>/<tenant>/<upload, run or feed>/…`."""

import io
import os
import shutil
import tempfile
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

from itsdangerous import BadData, URLSafeSerializer

from feedmill.model.errors import FeedmillError, Forbidden, NotFound, Transient
from feedmill.settings import Environment, aws_region, settings

LINK = "file link"


class S3Settings(Environment):
    # Where clients reach S3, if not where our own processes do. A link's signature covers its host.
    s3_public_url: str | None = None


def signer(purpose: str) -> URLSafeSerializer:
    if not (secret := settings().secret_key.get_secret_value()):
        raise FeedmillError("FEEDMILL_SECRET_KEY is not set")
    return URLSafeSerializer(secret, salt=purpose)


def verify_link(purpose: str, token: str, fits: Callable[[list[Any]], bool]) -> list[Any]:
    """Check a link's token and return its items, the last of which is its expiry time."""
    try:
        signed: list[Any] = signer(purpose).loads(token)
    except BadData:
        signed = []
    # Base64 leaves spare bits in its last character, so an altered token can still decode.
    if not signed or token != signer(purpose).dumps(signed) or not fits(signed):
        raise Forbidden("This link is not valid", code="LINK_INVALID")
    if signed[-1] < time.time():
        raise Forbidden("This link has expired; ask for a new one", code="LINK_EXPIRED")
    return signed


def attachment(key: str) -> str:
    """The Content-Disposition that has a browser save a file, and never show it."""
    return f"attachment; filename*=UTF-8''{quote(Path(key).name)}"


def _missing(key: str) -> NotFound:
    return NotFound(f"The file '{Path(key).name}' does not exist")


class FileStore(ABC):
    """Where files are kept: in a local folder, or in an S3 bucket."""

    # This store's name in a `fileUrl`.
    bucket = "feedmill"

    @abstractmethod
    def reading(self, key: str) -> AbstractContextManager[Path]:
        """The file as a local path, for as long as the context lasts. Raises NotFound."""

    @abstractmethod
    def writing(self, key: str) -> AbstractContextManager[Path]:
        """A local path to fill. The file appears whole when the context ends, or not at all."""

    @abstractmethod
    def size(self, key: str) -> int | None:
        """None if there is no such file."""

    @abstractmethod
    def delete(self, folder: str) -> None:
        """Remove every file below this folder."""

    @abstractmethod
    def copy(self, source: str, key: str) -> None:
        """Copy a file without reading it here. A later write to `source` does not change the copy."""

    @abstractmethod
    def link(self, key: str, seconds: int, server: str, *, put: int | None = None) -> str:
        """A signed link to GET the file, or to PUT exactly `put` bytes. `server` is our own address."""

    @abstractmethod
    def check(self) -> None:
        """Raises Transient or OSError unless the store is there."""

    def opened(self, key: str, *, whole: bool = True) -> IO[bytes]:
        """The file, open and seekable. Without `whole`, S3 is asked only for the parts that are read."""
        with self.reading(key) as path:
            return path.open("rb")

    def url(self, key: str) -> str:
        return f"s3://{self.bucket}/{key}"

    def read(self, key: str) -> bytes:
        with self.reading(key) as path:
            return path.read_bytes()

    def write(self, key: str, data: bytes) -> None:
        with self.writing(key) as path:
            path.write_bytes(data)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class LocalFileStore(FileStore):
    def __init__(self, root: Path) -> None:
        self.root = root

    @contextmanager
    def reading(self, key: str) -> Iterator[Path]:
        if self.size(key) is None:
            raise _missing(key)
        yield self.root / key

    @contextmanager
    def writing(self, key: str) -> Iterator[Path]:
        path = self.root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
        try:
            yield draft
            _sync(draft)
            draft.replace(path)
            _sync(path.parent)
        finally:
            draft.unlink(missing_ok=True)

    def size(self, key: str) -> int | None:
        path = self.root / key
        return path.stat().st_size if path.is_file() else None

    def delete(self, folder: str) -> None:
        if (self.root / folder).exists():
            shutil.rmtree(self.root / folder)

    def copy(self, source: str, key: str) -> None:
        # Writing replaces a file and never changes it, so a hard link keeps the old bytes.
        with self.reading(source) as original, self.writing(key) as path:
            try:
                path.hardlink_to(original)
            except OSError:  # Some network and container mounts have no hard links.
                shutil.copyfile(original, path)

    def link(self, key: str, seconds: int, server: str, *, put: int | None = None) -> str:
        # Airflow's access log hides the value of a parameter that is called `token`.
        token = signer(LINK).dumps([key, put, time.time() + seconds])
        return f"{server}/v1/files/{quote(key)}?token={token}"

    def check(self) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=self.root).close()

    @staticmethod
    def admit(key: str, token: str, *, put: bool) -> int:
        """Check a link's token. Returns how many bytes it may PUT."""
        _, size, _ = verify_link(LINK, token, lambda one: one[0] == key and put == (one[1] is not None))
        return size or 0


@cache
def _s3(pid: int, endpoint: str | None) -> Any:
    import boto3  # Costs 0.2 s, which a stack on a folder need not pay.
    from botocore.config import Config

    # Only version 4 signs the length of a PUT.
    config = Config(signature_version="s3v4", connect_timeout=3, retries={"total_max_attempts": 2})
    session = boto3.Session(region_name=aws_region())
    client = session.client("s3", endpoint_url=endpoint, config=config)
    if ".amazonaws.com" not in client.meta.endpoint_url:
        return client
    # By default botocore's links use S3's global host, which does not serve the newer regions.
    regional = config.merge(Config(s3={"addressing_style": "virtual"}))
    return session.client("s3", endpoint_url=endpoint, config=regional)


def _path(file: IO[bytes]) -> Path:
    """A path that opens a nameless temporary file, which even a killed process cannot leave behind."""
    return Path(f"/dev/fd/{file.fileno()}")


def _downloaded(s3: Any, bucket: str, key: str) -> IO[bytes]:
    file = tempfile.TemporaryFile()  # noqa: SIM115
    s3.download_fileobj(bucket, key, file)
    file.seek(0)
    return file


@lru_cache(maxsize=4)
def _cached_download(s3: Any, bucket: str, key: str, etag: str) -> IO[bytes]:
    """One version of a file, downloaded once."""
    return _downloaded(s3, bucket, key)


class _RangeReader(io.RawIOBase):
    """A seekable file that gets each read from `fetch(first byte, last byte)`."""

    def __init__(self, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self.size, self.fetch, self.position = size, fetch, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = max(0, offset + (0, self.position, self.size)[whence])
        return self.position

    def readinto(self, buffer: Any) -> int:
        end = min(self.position + len(buffer), self.size)
        data = self.fetch(self.position, end - 1) if end > self.position else b""
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


class S3FileStore(FileStore):
    def __init__(self, bucket: str) -> None:
        self.bucket = bucket

    @contextmanager
    def _client(self, key: str, endpoint: str | None = None) -> Iterator[Any]:
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield _s3(os.getpid(), endpoint)
        except ClientError as error:
            if (code := error.response["Error"]["Code"]) in ("404", "NoSuchKey"):
                raise _missing(key) from error
            raise Transient(f"S3 is not available ({code})") from error
        except (BotoCoreError, Boto3Error) as error:
            raise Transient(f"S3 is not available ({type(error).__name__})") from error

    @contextmanager
    def reading(self, key: str) -> Iterator[Path]:
        file: AbstractContextManager[IO[bytes]]
        with self._client(key) as s3:
            # A plan's tables are read a range at a time: by a lane for each slice, by the API for each page.
            if key.endswith(".parquet"):
                etag = s3.head_object(Bucket=self.bucket, Key=key)["ETag"]
                file = nullcontext(_cached_download(s3, self.bucket, key, etag))
            else:
                file = _downloaded(s3, self.bucket, key)
        with file as opened:
            yield _path(opened)

    def opened(self, key: str, *, whole: bool = True) -> IO[bytes]:
        def fetch(first: int, last: int) -> bytes:
            with self._client(key) as s3:
                reply = s3.get_object(Bucket=self.bucket, Key=key, Range=f"bytes={first}-{last}")
                return bytes(reply["Body"].read())

        if whole or (size := self.size(key)) is None:
            return super().opened(key)
        return io.BufferedReader(_RangeReader(size, fetch), 2**20)

    def read(self, key: str) -> bytes:
        with self._client(key) as s3:
            return bytes(s3.get_object(Bucket=self.bucket, Key=key)["Body"].read())

    @contextmanager
    def writing(self, key: str) -> Iterator[Path]:
        with tempfile.TemporaryFile() as file:
            yield _path(file)
            file.seek(0)
            with self._client(key) as s3:
                s3.upload_fileobj(file, self.bucket, key)

    def size(self, key: str) -> int | None:
        try:
            with self._client(key) as s3:
                return int(s3.head_object(Bucket=self.bucket, Key=key)["ContentLength"])
        except NotFound:
            return None

    def delete(self, folder: str) -> None:
        with self._client(folder) as s3:
            for page in s3.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=f"{folder}/"):
                keys = [{"Key": found["Key"]} for found in page.get("Contents", ())]
                if keys and s3.delete_objects(Bucket=self.bucket, Delete={"Objects": keys}).get("Errors"):
                    raise Transient(f"S3 did not delete every file in '{folder}'")

    def copy(self, source: str, key: str) -> None:
        with self._client(source) as s3:
            s3.copy_object(Bucket=self.bucket, Key=key, CopySource={"Bucket": self.bucket, "Key": source})

    def link(self, key: str, seconds: int, server: str, *, put: int | None = None) -> str:
        own = {"ResponseContentDisposition": attachment(key)} if put is None else {"ContentLength": put}
        with self._client(key, S3Settings().s3_public_url) as s3:
            operation = "get_object" if put is None else "put_object"
            return str(
                s3.generate_presigned_url(operation, {"Bucket": self.bucket, "Key": key} | own, seconds)
            )

    def check(self) -> None:
        try:
            with self._client("") as s3:
                s3.head_bucket(Bucket=self.bucket)
        except NotFound:
            raise Transient(f"The bucket '{self.bucket}' does not exist") from None

    def create(self) -> None:
        """Create the bucket, unless it exists."""
        with suppress(NotFound), self._client("") as s3:
            s3.head_bucket(Bucket=self.bucket)
            return
        with self._client("") as s3:
            # S3 wants every region named, except this one.
            region = s3.meta.region_name
            place = {"CreateBucketConfiguration": {"LocationConstraint": region}}
            s3.create_bucket(Bucket=self.bucket, **({} if region == "us-east-1" else place))


def files() -> FileStore:
    return S3FileStore(settings().bucket) if settings().bucket else LocalFileStore(settings().files)
