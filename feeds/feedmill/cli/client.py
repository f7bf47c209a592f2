"""A client of /v1, for every command that talks to a server."""

import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from feedmill.cli.options import one_of
from feedmill.cli.stack import local_token
from feedmill.model.errors import FeedmillError, Transient

if TYPE_CHECKING:
    import httpx

Resource = dict[str, Any]
UNFINISHED = ("INITIATED", "PENDING", "RUNNING")
# How long a server may be away, as during a restart, before we stop following its run.
PATIENCE = 120


def route(*parts: str) -> str:
    return "".join(f"/{quote(part, safe='')}" for part in parts)


def job_route(batch: str, job: str, *rest: str) -> str:
    return route("batches", batch, "jobs", job, *rest)


def run_route(run: Resource, *rest: str) -> str:
    return job_route(run["batchId"], run["jobId"], "history", run["runRequestId"], *rest)


class Client:
    """Talks to FEEDMILL_URL with FEEDMILL_TOKEN, and by default to this machine's stack."""

    def __init__(self, instance: str | None, url: str | None = None, token: str | None = None) -> None:
        import httpx

        url, token = url or os.environ.get("FEEDMILL_URL"), token or os.environ.get("FEEDMILL_TOKEN")
        if url and not token:
            raise FeedmillError("FEEDMILL_URL is set, so FEEDMILL_TOKEN must be too")
        if url and not url.startswith(("http://", "https://")):
            raise FeedmillError(f"FEEDMILL_URL is '{url}', but must start with https:// or http://")
        if not url:
            from feedmill.local.home import Home
            from feedmill.local.state import server_environment

            url = server_environment(Home()).get("CALLBACK_BASE_URL", "")
        self.url = url.rstrip("/").removesuffix("/v1")
        self.instance = instance or (None if token else "default")
        self._token = token or local_token(self.instance or "")
        self._local = httpx.URL(self.url).host == "127.0.0.1"
        self._http = httpx.Client(timeout=httpx.Timeout(120, connect=10), mounts={"all://127.0.0.1": None})

    def call(self, method: str, path: str, body: Mapping[str, Any] | None = None, **query: Any) -> Any:
        with self._open(method, self.link(path, **query), json=body) as reply:
            return reply.json() if reply.read() else None

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, **query)

    def post(self, path: str, body: Mapping[str, Any] | None = None) -> Any:
        return self.call("POST", path, body or {})

    def link(self, path: str, **query: Any) -> str:
        """The address of a route below /v1, for this tenant."""
        import httpx

        query = {name: value for name, value in (query | {"instanceId": self.instance}).items() if value}
        return str(httpx.URL(f"{self.url}/v1{path}", params=query))

    def items(self, path: str, limit: int | None = None, **query: Any) -> list[Resource]:
        """A list, across its pages."""
        found: list[Resource] = []
        for page in count(1):
            reply = self.get(path, page=page, pageSize=min(limit or 100, 100), **query)
            found += reply["items"]
            if not reply["items"] or len(found) >= min(reply["total"], limit or reply["total"]):
                break
        return found[:limit]

    def feed(self, name: str, direction: str) -> Resource:
        """A feed by its name on the command line, with the ids of the tenant's ready batch and job."""
        feeds = {feed["name"]: feed for feed in self.items("/feeds") if feed["direction"] == direction}
        return feeds[one_of(name, feeds, "FEED")]

    def upload(self, path: Path) -> str:
        """Send a file, and return its `fileUrl`."""
        return str(self.send_file(path)["fileUrl"])

    def send_file(self, path: Path) -> Resource:
        """Send a file, and return its upload."""
        with path.open("rb") as source, tempfile.TemporaryFile() as copy:
            # A pipe has no size until it has been read.
            if not path.is_file():
                shutil.copyfileobj(source, copy)
            content = source if path.is_file() else copy
            size = content.seek(0, os.SEEK_END)
            content.seek(0)
            upload = self.post("/batch-uploads", {"fileName": path.name, "fileSize": size})
            with self._open("PUT", upload["presignedUrl"], content=content):
                return dict(upload)

    def download(self, link: str, path: Path) -> None:
        """Save a file, whole or not at all."""

        def save(target: Path) -> None:
            with self._open("GET", link) as reply, target.open("wb") as file:
                file.writelines(reply.iter_bytes())

        # A pipe or a device is written to, and never replaced.
        if path.exists() and not path.is_file():
            return save(path)
        draft = path.resolve().with_name(f".{uuid.uuid4().hex}.part")
        try:
            save(draft)
            draft.replace(path.resolve())
        finally:
            draft.unlink(missing_ok=True)

    def execute(self, batch: str, job: str, parameters: Mapping[str, Any]) -> Resource:
        return dict(self.post(job_route(batch, job, "execute"), {"parameters": parameters}))

    def run(self, run_id: str) -> Resource:
        return dict(self.get(route("runs", run_id)))

    def watch(self, run: Resource) -> Iterator[Resource]:
        """The run again and again, until it has ended or waits for approval."""
        began = heard = time.monotonic()
        while True:
            try:
                yield (run := self.get(run_route(run)))
                if run["status"] not in UNFINISHED:
                    return
                heard = time.monotonic()
            except Transient:
                if time.monotonic() - heard > PATIENCE:
                    raise
            # A short run is seen to end at once, and a long one is asked about once a second.
            time.sleep(min(0.1 + (time.monotonic() - began) / 30, 1))

    @contextmanager
    def _open(self, method: str, url: str, **options: Any) -> Iterator["httpx.Response"]:
        import httpx

        # A link may lead to S3, which must not see the token.
        headers = {"Authorization": f"Bearer {self._token}"} if url.startswith(f"{self.url}/") else {}
        try:
            with self._http.stream(method, url, headers=headers, **options) as reply:
                if not reply.is_success:
                    raise _refusal(reply)
                yield reply
        except httpx.TransportError as error:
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
