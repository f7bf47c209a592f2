"""Requests to /v1: the token and tenant, errors, retries, pages and streamed files."""

import hashlib
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar
from urllib.parse import quote

from feedmill import server_is_installed
from feedmill.client.local_stack import local_token, local_url
from feedmill.model.errors import FeedmillError, Transient

if TYPE_CHECKING:
    import httpx

T = TypeVar("T")
Resource = dict[str, Any]
FilePath = str | os.PathLike[str]
# Seconds between the tries of a request that is safe to repeat.
RETRY_PAUSES = (0.5, 1, 2, 4)
BLOCK_SIZE = 1 << 20
PAGE_SIZE = 1000


class Transfer(NamedTuple):
    """How far an upload or a download is, in bytes. A server may leave `total` unknown."""

    name: str
    done: int
    total: int | None


def route(*parts: str) -> str:
    return "".join(f"/{quote(part, safe='')}" for part in parts)


def job_route(batch: str, job: str, *rest: str) -> str:
    return route("batches", batch, "jobs", job, *rest)


def run_route(run: Mapping[str, Any], *rest: str) -> str:
    return job_route(run["batchId"], run["jobId"], "history", run["runRequestId"], *rest)


class Api:
    """Calls any route of one server, for one tenant.

    Without a `url`, it reads FEEDMILL_URL, FEEDMILL_TOKEN and FEEDMILL_INSTANCE, and without those it talks
    to this machine's stack. `progress` is called with a `Transfer` after each block of a file.
    """

    def __init__(
        self,
        instance: str | None = None,
        url: str | None = None,
        token: str | None = None,
        *,
        progress: Callable[[Transfer], None] | None = None,
    ) -> None:
        import httpx

        if not url:
            url, instance = os.environ.get("FEEDMILL_URL"), instance or os.environ.get("FEEDMILL_INSTANCE")
        token = (token or os.environ.get("FEEDMILL_TOKEN") or "").strip()
        if url and not token:
            raise FeedmillError("FEEDMILL_URL is set, so FEEDMILL_TOKEN must be too")
        if url and not url.startswith(("http://", "https://")):
            raise FeedmillError(f"FEEDMILL_URL is '{url}', but must start with https:// or http://")
        if not url and not server_is_installed():
            raise FeedmillError("Set FEEDMILL_URL to the server's address, and FEEDMILL_TOKEN to a key")
        self.url = (url or local_url()).rstrip("/").removesuffix("/v1")
        self.instance = instance or (None if token else "default")
        self.progress = progress
        self._token = token or local_token(self.instance or "")
        self._local = httpx.URL(self.url).host == "127.0.0.1" and server_is_installed()
        self._has_connected = False
        self._http = httpx.Client(timeout=httpx.Timeout(120, connect=10), mounts={"all://127.0.0.1": None})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def call(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        /,
        *,
        idempotency_key: str | None = None,
        **query: Any,
    ) -> Any:
        """The JSON reply of a route below /v1. A GET, or a request with a key, is retried."""
        headers = {"Idempotency-Key": quote(idempotency_key, safe="/:+")} if idempotency_key else {}

        def send() -> Any:
            with self._open(method, self.link(path, **query), headers, json=body) as reply:
                return reply.json() if reply.read() else None

        return self._retried(send) if method == "GET" or idempotency_key else send()

    def get(self, path: str, /, **query: Any) -> Any:
        return self.call("GET", path, **query)

    def post(self, path: str, body: Mapping[str, Any] | None = None) -> Any:
        return self.call("POST", path, body or {})

    def link(self, path: str, /, **query: Any) -> str:
        """The address of a route below /v1, for this tenant."""
        import httpx

        query |= {"instanceId": self.instance}
        given = {name: value for name, value in query.items() if value not in (None, "")}
        return str(httpx.URL(f"{self.url}/v1{path}", params=given))

    def items(self, path: str, /, limit: int | None = None, **query: Any) -> list[Resource]:
        """A list, across its pages."""
        found: list[Resource] = []
        for page in count(1):
            reply = self.get(path, page=page, pageSize=min(limit or PAGE_SIZE, PAGE_SIZE), **query)
            found += reply["items"]
            if not reply["items"] or len(found) >= min(reply["total"], limit or reply["total"]):
                break
        return found[:limit]

    def upload(self, file: FilePath, *, checksum: bool = False) -> Resource:
        """Stream a file to the server. The reply has its `fileUrl`, and with `checksum` `metadata.sha256`."""
        path = Path(file)
        with path.open("rb") as source, tempfile.TemporaryFile() as copy:
            # A pipe has no size until it has been read.
            if not path.is_file():
                shutil.copyfileobj(source, copy)
            content = source if path.is_file() else copy
            size = content.seek(0, os.SEEK_END)
            described: Resource = {"fileName": path.name, "fileSize": size}
            if checksum:
                content.seek(0)
                described["metadata"] = {"sha256": hashlib.file_digest(content, "sha256").hexdigest()}

            def send() -> Resource:
                # Each try gets a new link, since the last one may have expired meanwhile.
                upload = self.post("/batch-uploads", described)
                content.seek(0)
                blocks = self._reported(iter(lambda: content.read(BLOCK_SIZE), b""), path.name, size)
                with self._open("PUT", upload["presignedUrl"], {"Content-Length": str(size)}, content=blocks):
                    return dict(upload)

            return self._retried(send)

    def download(self, link: str, file: FilePath) -> None:
        """Stream a file from the server, and save it whole or not at all."""
        path = Path(file)

        def save(target: Path) -> None:
            with self._open("GET", link, {"Accept-Encoding": "identity"}) as reply, target.open("wb") as out:
                size = int(reply.headers.get("Content-Length", 0)) or None
                out.writelines(self._reported(reply.iter_bytes(BLOCK_SIZE), path.name, size))

        # A pipe or a device is written to once, and never replaced.
        if path.exists() and not path.is_file():
            return save(path)
        draft = path.resolve().with_name(f".{uuid.uuid4().hex}.part")
        try:
            self._retried(lambda: save(draft))
            draft.replace(path.resolve())
        finally:
            draft.unlink(missing_ok=True)

    def _reported(self, blocks: Iterable[bytes], name: str, total: int | None) -> Iterator[bytes]:
        done = 0
        for block in blocks:
            yield block
            done += len(block)
            if self.progress:
                self.progress(Transfer(name, done, total))

    def _retried(self, send: Callable[[], T]) -> T:
        for pause in RETRY_PAUSES:
            try:
                return send()
            except Transient:
                # A server that was never reached is likely a wrong address, which is best reported at once.
                if not self._has_connected:
                    raise
            time.sleep(pause)
        return send()

    @contextmanager
    def _open(
        self, method: str, url: str, headers: dict[str, str], **options: Any
    ) -> Iterator["httpx.Response"]:
        import httpx

        # A link may lead to S3, which must not see the token.
        if url.startswith(f"{self.url}/"):
            headers = headers | {"Authorization": f"Bearer {self._token}"}
        try:
            with self._http.stream(method, url, headers=headers, **options) as reply:
                self._has_connected = True
                if not reply.is_success:
                    raise _refusal(reply)
                yield reply
        except httpx.TransportError as error:
            self._has_connected |= not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            hint = ". Start it with `feedmill up`" if self._local else ""
            host = httpx.URL(url).netloc.decode()
            raise Transient(f"The server at {host} does not answer ({error}){hint}") from error


def _refusal(reply: "httpx.Response") -> FeedmillError:
    kind = Transient if reply.status_code in (502, 503, 504) else FeedmillError
    try:
        reply.read()
        body = reply.json()
        return kind(body["message"], code=body["errorCode"], details=body.get("details"))
    except (ValueError, KeyError, TypeError):
        return kind(f"The server answered {reply.status_code} {reply.reason_phrase}")
