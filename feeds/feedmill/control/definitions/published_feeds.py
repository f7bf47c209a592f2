"""The addresses of jobs' published files: who may see one, replacing it, and serving it."""

import hmac
from collections.abc import Iterable
from datetime import datetime

from pydantic import Field

from feedmill.control.actor import Actor
from feedmill.control.definitions.batches import JOBS, Job
from feedmill.control.outbox import event, push_events
from feedmill.control.paging import Listing, Paging, listing
from feedmill.control.storage import MongoCollection, Record, index
from feedmill.domains.channels import publications
from feedmill.domains.channels.feed import CHANNEL_EXPORT
from feedmill.domains.channels.publications import Publication
from feedmill.model.errors import Conflict, Forbidden

PUBLICATIONS = MongoCollection(publications.PUBLICATIONS, [index("instanceId")], outbox=True)
# An address never expires and outlasts its reader's account, so it is not for those who may only look.
TO_SEE_ADDRESS = "executeBatch"


class PublishedFile(Record):
    feed_url: str | None = Field(description=f"Null without the privilege {TO_SEE_ADDRESS}.")
    run_request_id: str
    as_of: datetime = Field(description="When the catalog was read, or the file was put back.")
    items: int
    has_previous: bool = Field(description="Undoing the run puts the previous file back.")


class ChannelJob(Job):
    published: PublishedFile | None = None


def of_jobs(
    actor: Actor, jobs: Iterable[tuple[str, str]], server: str
) -> dict[tuple[str, str], PublishedFile]:
    """By batch and job id, for those that have published."""
    ids = [publications.feed_id(actor.tenant, *job) for job in jobs]
    found = map(Publication.model_validate, PUBLICATIONS().find({"_id": {"$in": ids}}) if ids else ())
    return {
        (each.batch_id, each.job_id): PublishedFile(
            feed_url=each.url(server) if actor.may(TO_SEE_ADDRESS) else None,
            has_previous=bool(each.previous),
            **each.current.model_dump(include={"run_request_id", "as_of", "items"}),
        )
        for each in found
    }


def list_channel_jobs(actor: Actor, paging: Paging, server: str) -> Listing[ChannelJob]:
    """The ready job is among them only once it has a channel or a file."""
    published = PUBLICATIONS().distinct("jobId", {"instanceId": actor.tenant})
    where = JOBS.where(actor.tenant, ()) | {"jobParams.jobType": CHANNEL_EXPORT.job_type}
    where["$or"] = [{"ready": {"$ne": True}}, {"jobId": {"$in": published}}]
    jobs = listing(JOBS.table, ChannelJob, where, "name _id", paging)
    files = of_jobs(actor, [(job.batch_id, job.job_id) for job in jobs.items], server)
    for job in jobs.items:
        job.published = files.get((job.batch_id, job.job_id))
    return jobs


def replace_address(actor: Actor, batch_id: str, job_id: str, server: str) -> PublishedFile:
    JOBS.get(actor.tenant, batch_id, job_id)
    replaced = event(
        "batch.job.feed_url_replaced", actor.tenant, batchId=batch_id, jobId=job_id, replacedBy=actor.name
    )
    where = {"_id": publications.feed_id(actor.tenant, batch_id, job_id)}
    update = {"$set": {"token": publications.new_token()}} | push_events(replaced)
    if not PUBLICATIONS().update_one(where, update).matched_count:
        raise Conflict(
            f"Job '{job_id}' has published nothing, so it has no address", code="CHANNEL_NOT_PUBLISHED"
        )
    return of_jobs(actor, [(batch_id, job_id)], server)[batch_id, job_id]


def at_address(feed_id: str, token: str) -> Publication:
    found = publications.find(feed_id)
    if found and hmac.compare_digest(found.token.encode(), token.encode()) and _has_job(found):
        return found
    raise Forbidden(
        "This address is not valid: it may have been replaced, or its job deleted", code="LINK_INVALID"
    )


def _has_job(found: Publication) -> bool:
    return bool(JOBS.table().find_one(JOBS.where(found.instance_id, (found.batch_id, found.job_id)), ["_id"]))


def withdraw_orphans(**where: str) -> None:
    """Remove the files of deleted jobs, so that a new job with the same id starts with no address."""
    for found in map(Publication.model_validate, list(PUBLICATIONS().find(where))):
        if not _has_job(found):
            publications.withdraw(found)
