"""Channel jobs, and the addresses of their published files."""

from contextlib import suppress
from datetime import UTC
from email.utils import format_datetime, parsedate_to_datetime
from pathlib import PurePosixPath
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from fastapi.responses import StreamingResponse

from feedmill.control.definitions import published_feeds
from feedmill.control.definitions.published_feeds import ChannelJob, PublishedFile
from feedmill.control.paging import Listing
from feedmill.domains.channels.publications import Publication
from feedmill.stores.files import files
from feedmill_api.access import Paged, Server
from feedmill_api.file_responses import blocks, download_headers, gzipped, takes_gzip
from feedmill_api.paths import JOB, BatchId, JobId
from feedmill_api.routes.batches import Updater, Viewer
from feedmill_api.routes.uploads import BYTES

router = APIRouter(tags=["Channels"])

ADDRESS = "/published/{feedId}/{name}"
MEDIA_TYPES = {
    ".xml": "application/xml; charset=utf-8",
    ".csv": "text/csv",
    ".tsv": "text/tab-separated-values",
    ".jsonl": "application/jsonl",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".gz": "application/gzip",
    ".zip": "application/zip",
}


@router.get("/channels")
def list_channels(actor: Viewer, paging: Paged, server: Server) -> Listing[ChannelJob]:
    """The CHANNEL_EXPORT jobs of all batches, each with its published file."""
    return published_feeds.list_channel_jobs(actor, paging, server)


@router.post(JOB + "/replace-feed-url")
def replace_feed_url(actor: Updater, batch: BatchId, job: JobId, server: Server) -> PublishedFile:
    """Give the job's published file a new address. The old one stops answering at once."""
    return published_feeds.replace_address(actor, batch, job, server)


def _is_unchanged(request: Request, published: Publication) -> bool:
    if tags := request.headers.get("if-none-match"):
        return tags.strip() == "*" or f'"{published.current.sha256}"' in tags
    with suppress(ValueError):
        since = parsedate_to_datetime(request.headers.get("if-modified-since", ""))
        return published.modified <= since.replace(tzinfo=since.tzinfo or UTC)
    return False


@router.head(ADDRESS, include_in_schema=False)
@router.get(ADDRESS, response_class=Response, responses={200: BYTES, 304: {"description": "Not modified."}})
def get_published_file(
    request: Request, feed_id: Annotated[str, Path(alias="feedId")], name: str, token: str = ""
) -> Response:
    """A `feedUrl`, which needs no login. Any `name` will do, so it outlasts a change of format."""
    published = published_feeds.at_address(feed_id, token)
    key = published.current.file_key
    headers = download_headers(key) | {
        "Cache-Control": "private, no-cache",
        "ETag": f'"{published.current.sha256}"',
        "Last-Modified": format_datetime(published.modified.astimezone(UTC), usegmt=True),
        "X-Robots-Tag": "noindex",
    }
    if _is_unchanged(request, published):
        return Response(status_code=304, headers=headers)
    length, kind = {"Content-Length": str(files().size(key))}, MEDIA_TYPES[PurePosixPath(key).suffix]
    # Opened before the reply starts, so that a missing file is an error and not a short feed.
    file = files().opened(key, whole=False)
    if request.method == "HEAD":
        file.close()
        return Response(headers=headers | length, media_type=kind)
    if takes_gzip(request, key):
        return gzipped(file, headers, kind)
    return StreamingResponse(blocks(file), headers=headers | length, media_type=kind)
