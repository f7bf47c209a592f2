"""Uploads, and the signed links of files that are kept in a folder."""

from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import contextmanager_in_threadpool
from fastapi.responses import FileResponse
from starlette.requests import ClientDisconnect

from feedmill.control.actor import Actor
from feedmill.control.paging import Listing
from feedmill.control.transfers import uploads
from feedmill.control.transfers.uploads import NewUpload, Upload, UploadStatus
from feedmill.formats.first_rows import FirstRows
from feedmill.model.errors import BadInput
from feedmill.stores.files import LocalFileStore, files
from feedmill_api.access import Paged, Server, needs
from feedmill_api.errors import BodyTooLarge
from feedmill_api.file_responses import BLOCK_SIZE, download_headers, gzipped, takes_gzip

router = APIRouter(tags=["Files"])

Viewer = Annotated[Actor, needs("viewBatchUpload")]
# Each piece of a request has at most a few hundred KB.
PIECES_AT_ONCE = 16
BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


@router.post("/batch-uploads", status_code=201)
def create_upload(
    actor: Annotated[Actor, needs("uploadBatchFile")], body: NewUpload, server: Server
) -> Upload:
    """PUT the bytes to `presignedUrl`, with no token, and then give `fileUrl` to a run."""
    return uploads.create_upload(actor, body, server)


@router.get("/batch-uploads")
def list_uploads(
    actor: Viewer, paging: Paged, status: Annotated[UploadStatus | None, Query(alias="uploadStatus")] = None
) -> Listing[Upload]:
    return uploads.list_uploads(actor.tenant, status, paging)


@router.get("/batch-uploads/{uploadId}")
def get_upload(actor: Viewer, upload: Annotated[str, Path(alias="uploadId")], server: Server) -> Upload:
    return uploads.get_upload(actor, upload, server)


@router.get("/batch-uploads/{uploadId}/first-rows")
def get_first_rows(
    actor: Annotated[Actor, needs("uploadBatchFile")],
    upload: Annotated[str, Path(alias="uploadId")],
    encoding: str | None = None,
) -> FirstRows:
    """The start of each sheet as it stands, and the words of a CSV file under each likely encoding."""
    return uploads.first_rows_of(actor, upload, encoding)


@router.put("/files/{key:path}", response_class=Response, openapi_extra={"requestBody": BYTES})
async def put_file(request: Request, key: str, token: str = "") -> None:
    """The target of a `presignedUrl`. Takes exactly `fileSize` bytes."""
    size, received = LocalFileStore.admit(key, token, put=True), 0
    await to_thread.run_sync(uploads.mark_upload, key, "UPLOADING")
    status: UploadStatus = "FAILED"
    try:
        async with contextmanager_in_threadpool(files().writing(key)) as path:
            with path.open("wb") as file:
                waiting: list[bytes] = []
                async for piece in request.stream():
                    if (received := received + len(piece)) > size:
                        raise BodyTooLarge(f"The file is larger than its fileSize of {size:,} bytes")
                    waiting.append(piece)
                    # Handing each piece to a thread would take longer than writing it.
                    if len(waiting) == PIECES_AT_ONCE:
                        await to_thread.run_sync(file.writelines, waiting)
                        waiting.clear()
                await to_thread.run_sync(file.writelines, waiting)
            if received < size:
                raise BadInput(f"The file has {received:,} bytes, and its fileSize is {size:,}")
        status = "COMPLETED"
    except ClientDisconnect:
        raise BadInput("The upload was cut off") from None
    finally:
        await to_thread.run_sync(uploads.mark_upload, key, status)


@router.get("/files/{key:path}", response_class=FileResponse, responses={200: BYTES})
def get_file(request: Request, key: str, token: str = "") -> Response:
    """The target of a link in a run's result."""
    LocalFileStore.admit(key, token, put=False)
    # A local file's path stays valid after the context ends.
    with files().reading(key) as path:
        response = FileResponse(path, headers=download_headers(key))
    if takes_gzip(request, key):
        return gzipped(path.open("rb"), download_headers(key), response.media_type)
    # Each piece is read in a thread, and the usual 64 KB take less time than getting there.
    response.chunk_size = BLOCK_SIZE
    return response
