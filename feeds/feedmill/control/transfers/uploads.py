"""Files that users bring: a record, a signed link to PUT the bytes, and the `fileUrl` that a run takes."""

import mimetypes
import re
import uuid
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator

from feedmill.control.actor import Actor
from feedmill.control.paging import Listing, Paging, listing
from feedmill.control.storage import Id, MongoCollection, Record, given, index, lifetimes, now
from feedmill.formats.first_rows import FirstRows, first_rows
from feedmill.formats.limits import FILE_SIZE, Limits
from feedmill.model.errors import BadInput, Forbidden, NotFound
from feedmill.stores.files import files

UPLOADS = MongoCollection(
    "batch_uploads",
    [
        index("uploadId", unique=True),
        index("instanceId uploadStatus -createdAt"),
        index("instanceId -createdAt"),
    ],
)
UploadStatus = Literal["PENDING", "UPLOADING", "COMPLETED", "FAILED"]
READ_IN_BLOCKS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".xml", ".parquet", ".gz")
UNFINISHED = ("PENDING", "UPLOADING")


def _plain(name: str) -> bool:
    return (
        name.strip() not in ("", ".", "..")
        and not re.search(r"[/\\\x00-\x1f\x7f]", name)
        and len(name.encode()) <= 220
    )


class NewUpload(Record):
    model_config = ConfigDict(json_schema_extra={"examples": [{"fileName": "catalog.csv", "fileSize": 1024}]})

    instance_id: Id | None = None
    business_id: str | None = Field(default=None, max_length=100)
    file_name: str
    file_size: int = Field(ge=0, description="The exact number of bytes that will be PUT.")
    file_type: str | None = Field(default=None, max_length=200)
    metadata: dict[str, Any] = Field(default={})

    @field_validator("file_name")
    @classmethod
    def _is_a_name(cls, name: str) -> str:
        if not _plain(name):
            raise ValueError("Give the file's name alone, without a folder, in at most 220 bytes")
        return name


class Upload(NewUpload):
    upload_id: str
    s3_key: str = Field(alias="s3Key")
    s3_bucket: str = Field(alias="s3Bucket")
    file_url: str
    presigned_url: str | None = Field(default=None, description="Until it expires, for those who may upload.")
    url_expiry: datetime
    upload_status: UploadStatus = "PENDING"
    created_at: datetime
    updated_at: datetime
    created_by: str


def key_of(tenant: str, file_url: object) -> str:
    """The key of one of the tenant's own files. Messages never repeat the address, which may be signed."""
    if file_url in (None, ""):
        raise BadInput("fileUrl: Required field is missing; POST /v1/batch-uploads gives one")
    key = file_url.removeprefix(files().url("")) if isinstance(file_url, str) else ""
    parts = key.split("/")
    if not 3 <= len(parts) <= 10 or parts[0] != "imports" or not all(map(_plain, parts)):
        raise BadInput(f"fileUrl: Must be an upload's fileUrl, which starts with {files().url('imports/')}")
    if parts[1] != tenant:
        raise Forbidden("fileUrl: The file belongs to another tenant")
    return key


def is_upload_of(actor: Actor, file_url: object) -> bool:
    key = key_of(actor.tenant, file_url)
    return bool(UPLOADS().find_one({"uploadId": key.split("/")[2], "s3Key": key, "createdBy": actor.name}))


def size_of(key: str) -> int:
    if (size := files().size(key)) is None:
        raise BadInput(
            f"fileUrl: '{PurePosixPath(key).name}' has not been uploaded; PUT it to its presignedUrl first"
        )
    return size


def check_size(name: str, size: int, max_size: int | None) -> None:
    """Before a file is opened, so a workbook gets the limit for several sheets. Its reader checks again."""
    limits = Limits(max_size)
    if name.lower().endswith(READ_IN_BLOCKS):
        limits.allow_large()
    limits.check_size(name, size, sheets=2)


def create_upload(actor: Actor, body: NewUpload, server: str) -> Upload:
    if body.file_size > FILE_SIZE:
        # Which batch will take the file is not known yet.
        larger = {"instanceId": actor.tenant, "isDeleted": False, "maxFileSize": {"$gte": body.file_size}}
        if not MongoCollection("batches")().find_one(larger):
            check_size(body.file_name, body.file_size, None)
    upload_id = str(uuid.uuid4())
    key = f"imports/{actor.tenant}/{upload_id}/{body.file_name}"
    upload = Upload(
        **body.model_dump(by_alias=False, exclude={"instance_id", "file_type"}),
        instance_id=actor.tenant,
        file_type=body.file_type or mimetypes.guess_type(body.file_name)[0],
        upload_id=upload_id,
        s3Key=key,
        s3Bucket=files().bucket,
        file_url=files().url(key),
        url_expiry=now(lifetimes().upload_seconds),
        created_at=now(),
        updated_at=now(),
        created_by=actor.name,
    )
    UPLOADS().insert_one(upload.model_dump())
    return _linked(actor, upload, server)


def mark_upload(key: str, status: UploadStatus) -> None:
    """Runs look at the file, so losing this write is harmless. A COMPLETED upload stays so."""
    UPLOADS(journal=False).update_one(
        {"uploadId": key.split("/")[2], "uploadStatus": {"$ne": "COMPLETED"}},
        {"$set": {"uploadStatus": status, "updatedAt": now()}},
    )


def _refreshed(upload: Upload) -> Upload:
    """S3 does not notify us of a PUT, so check whether the file has arrived."""
    if upload.upload_status in UNFINISHED:
        arrived = files().size(upload.s3_key) is not None
        if arrived or upload.url_expiry < now():
            upload.upload_status = "COMPLETED" if arrived else "FAILED"
            mark_upload(upload.s3_key, upload.upload_status)
    return upload


def _linked(actor: Actor, upload: Upload, server: str) -> Upload:
    if (seconds := round((upload.url_expiry - now()).total_seconds())) > 0 and actor.may("uploadBatchFile"):
        upload.presigned_url = files().link(upload.s3_key, seconds, server, put=upload.file_size)
    return upload


def get_upload(actor: Actor, upload_id: str, server: str) -> Upload:
    if not (found := UPLOADS().find_one({"uploadId": upload_id, "instanceId": actor.tenant})):
        raise NotFound(f"Upload '{upload_id}' does not exist", code="BATCH_UPLOAD_NOT_FOUND")
    return _linked(actor, _refreshed(Upload.model_validate(found)), server)


def first_rows_of(actor: Actor, upload_id: str, encoding: str | None) -> FirstRows:
    upload = get_upload(actor, upload_id, "")
    size = size_of(upload.s3_key)
    with files().opened(upload.s3_key, whole=False) as stream:
        return first_rows(stream, upload.file_name, size, encoding)


def list_uploads(tenant: str, status: UploadStatus | None, paging: Paging) -> Listing[Upload]:
    for found in UPLOADS().find({"instanceId": tenant, "uploadStatus": {"$in": UNFINISHED}}, limit=200):
        _refreshed(Upload.model_validate(found))
    return listing(UPLOADS, Upload, given(instanceId=tenant, uploadStatus=status), "-createdAt", paging)
