"""Each job's published file. It is copied out of its run's folder, so it stays when the run expires.

One document says which file is up. Changing it is the only step of publishing that a reader can see.
"""

import hashlib
import secrets
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel
from pymongo.collection import Collection

from feedmill.model.errors import Conflict
from feedmill.stores.files import files
from feedmill.stores.mongo.connection import Document, database

PUBLICATIONS = "publications"


class CamelModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True)


class Edition(CamelModel):
    """A channel's file, and its rows for the next comparison."""

    run_request_id: str
    # When the catalog was read, or the file was put back.
    as_of: datetime
    file_key: str
    rows_key: str
    sha256: str
    # The numbers of rows, and of their bytes in memory.
    rows: int
    row_bytes: int
    items: int
    columns: list[str] = []
    # The values of the parameters in IDENTITY.
    identity: dict[str, Any]
    # The runs that had written only a part of their plan when the catalog was read.
    unfinished_runs: list[str] = []

    @property
    def file_name(self) -> str:
        return PurePosixPath(self.file_key).name

    @property
    def folder(self) -> str:
        return str(PurePosixPath(self.file_key).parent)

    def copied(self, file_folder: str, rows_folder: str) -> "Edition":
        keys = {"file_key": f"{file_folder}/{self.file_name}", "rows_key": f"{rows_folder}/rows.batches"}
        for name, key in keys.items():
            files().copy(getattr(self, name), key)
        return self.model_copy(update=keys)


class Publication(CamelModel):
    feed_id: str
    instance_id: str
    batch_id: str
    job_id: str
    # The secret part of the address.
    token: str
    current: Edition
    previous: Edition | None = None
    # When the file's bytes last changed, in whole seconds as HTTP has it.
    modified: datetime

    @property
    def folder(self) -> str:
        return f"published/{self.instance_id}/{self.feed_id}"

    def url(self, server: str) -> str:
        # Airflow's access log hides the value of a parameter that is called `token`.
        return f"{server}/v1/published/{self.feed_id}/{self.current.file_name}?token={self.token}"


def table() -> Collection[Document]:
    return database().get_collection(PUBLICATIONS)


def feed_id(tenant: str, batch_id: str, job_id: str) -> str:
    return hashlib.sha256(f"{tenant}/{batch_id}/{job_id}".encode()).hexdigest()[:24]


def find(id: str) -> Publication | None:
    found = table().find_one({"_id": id})
    return Publication.model_validate(found) if found else None


def new_token() -> str:
    return secrets.token_hex(24)


def refuse_if_newer(published: Publication | None, edition: Edition) -> None:
    if published and published.current.as_of > edition.as_of:
        newer = published.current.run_request_id
        raise Conflict(
            f"Run {newer} has published a newer file since, which stays up. Start a new run",
            code="CHANNEL_SUPERSEDED",
        )


def publish(tenant: str, batch_id: str, job_id: str, edition: Edition) -> None:
    """Doing it twice does no harm. Raises Conflict if newer data is up."""
    id, run_id = feed_id(tenant, batch_id, job_id), edition.run_request_id
    while not (old := find(id)) or old.current.run_request_id != run_id:
        refuse_if_newer(old, edition)
        now = datetime.now(UTC).replace(microsecond=0)
        ids: Document = {"feed_id": id, "instance_id": tenant, "batch_id": batch_id, "job_id": job_id}
        new = Publication(**ids, token=new_token(), current=edition, modified=now)
        same = old and old.current.sha256 == edition.sha256
        # The same bytes keep their place, since a channel may be in the middle of fetching them.
        folder = old.current.folder if old and same else f"{new.folder}/{run_id}"
        new.current = edition.copied(folder, folder)
        if not old:
            table().update_one({"_id": id}, {"$setOnInsert": new.model_dump()}, upsert=True)
            continue
        # A run that changes nothing must not push out the file that someone may want back.
        new.previous, dropped = (old.previous, None) if same else (old.current, old.previous)
        new.modified = old.modified if same else max(now, old.modified + timedelta(seconds=1))
        unchanged = {"_id": id, "current.runRequestId": old.current.run_request_id}
        replaced = table().update_one(unchanged, {"$set": new.model_dump(exclude={"token"})}).matched_count
        if replaced and dropped:
            files().delete(dropped.folder)


def withdraw(publication: Publication) -> None:
    table().delete_one({"_id": publication.feed_id})
    files().delete(publication.folder)
