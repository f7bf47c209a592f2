"""What starts a job besides a request or a schedule: its parameters `after` and `onSaleChange`."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from pydantic import Field, field_validator
from pymongo.errors import DuplicateKeyError

from feedmill.control.storage import MongoCollection, Record, index, now
from feedmill.model.errors import BadInput
from feedmill.stores.mongo.connection import Document

# One document for each tenant, while a request is saving a job's `after`.
LINK_LOCKS = MongoCollection("chain_locks", [index("until", expireAfterSeconds=0)])
# The lock of a server that has died is free again after this long.
LOCK_SECONDS = 30


class ChainParams(Record):
    """Parameters that only a job can have, and not one of its runs or schedules."""

    after: str | None = None
    on_sale_change: bool | None = None
    # The longest normal wait between two files. After that, the job's supplier is late.
    expect_every_hours: float | None = Field(default=None, gt=0, le=366 * 24)

    @field_validator("after")
    @classmethod
    def _names_a_job(cls, after: str | None) -> str | None:
        if after and (after.count("/") != 1 or not all(after.split("/"))):
            raise ValueError("Name a job as batchId/jobId, such as nightly/catalog")
        return after or None


JOB_ONLY = tuple(str(field.alias) for field in ChainParams.model_fields.values())


class ChainLink(Record):
    """A job's checked `after` and `onSaleChange`. What happened before `since` does not start the job."""

    after: str | None = None
    on_sale_change: bool = False
    since: datetime


def refuse_cycle(job: str, after: str, predecessors: dict[str, str]) -> None:
    """`predecessors` has the saved `after` of each of the tenant's jobs. All are named as batchId/jobId."""
    path = [job, after]
    while path[-1] not in path[:-1] and path[-1] in predecessors:
        path.append(predecessors[path[-1]])
    if path[-1] == job:
        raise BadInput(f"after: These jobs would start each other in a cycle: {' after '.join(path)}")


@contextmanager
def one_link_at_a_time(tenant: str, values: Document) -> Iterator[None]:
    """Held while a job is checked and saved, since two saves at once could each make half of a cycle."""
    if not (values.get("jobParams") or {}).get("after"):
        yield
        return
    owner = uuid.uuid4().hex
    while True:
        try:
            taken = {"$set": {"owner": owner, "until": now(LOCK_SECONDS)}}
            LINK_LOCKS().update_one({"_id": tenant, "until": {"$lt": now()}}, taken, upsert=True)
            break
        except DuplicateKeyError:
            time.sleep(0.05)
    try:
        yield
    finally:
        LINK_LOCKS().delete_one({"_id": tenant, "owner": owner})
