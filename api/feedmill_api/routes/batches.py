"""Batches and jobs."""

from typing import Annotated

from fastapi import APIRouter, Query

from feedmill.control.actor import Actor
from feedmill.control.definitions.batches import (
    BATCHES,
    JOBS,
    Batch,
    ExecutionType,
    Job,
    JobStatus,
    NewBatch,
    NewJob,
)
from feedmill.control.operations.deletion import delete_definition
from feedmill.control.paging import Listing
from feedmill.control.storage import given
from feedmill_api.access import Paged, needs
from feedmill_api.patches import patch_of
from feedmill_api.paths import BATCH, JOB, BatchId, JobId

router = APIRouter(tags=["Batches and jobs"])

Creator = Annotated[Actor, needs("createBatch")]
Viewer = Annotated[Actor, needs("viewBatch")]
Updater = Annotated[Actor, needs("updateBatch")]
Deleter = Annotated[Actor, needs("deleteBatch")]
BatchPatch = patch_of(NewBatch)
JobPatch = patch_of(NewJob)


@router.post("/batches", status_code=201)
def create_batch(actor: Creator, body: NewBatch) -> Batch:
    return BATCHES.create(actor, (), body)


@router.get("/batches")
def list_batches(
    actor: Viewer,
    paging: Paged,
    service: Annotated[str | None, Query(alias="serviceType")] = None,
    execution: Annotated[ExecutionType | None, Query(alias="executionType")] = None,
) -> Listing[Batch]:
    return BATCHES.page(actor.tenant, (), paging, given(serviceType=service, executionType=execution))


@router.get(BATCH)
def get_batch(actor: Viewer, batch: BatchId) -> Batch:
    return BATCHES.get(actor.tenant, batch)


@router.patch(BATCH)
def update_batch(actor: Updater, batch: BatchId, body: BatchPatch) -> Batch:  # type: ignore[valid-type]
    return BATCHES.update(actor, (batch,), body)


@router.delete(BATCH)
def delete_batch(actor: Deleter, batch: BatchId) -> Batch:
    """Its jobs and their schedules go with it. History stays, and the id can be used again."""
    return delete_definition(BATCHES, actor, batch)


@router.post(BATCH + "/jobs", status_code=201)
def create_job(actor: Creator, batch: BatchId, body: NewJob) -> Job:
    return JOBS.create(actor, (batch,), body)


@router.get(BATCH + "/jobs")
def list_jobs(actor: Viewer, batch: BatchId, paging: Paged, status: JobStatus | None = None) -> Listing[Job]:
    return JOBS.page(actor.tenant, (batch,), paging, given(status=status))


@router.get(JOB)
def get_job(actor: Viewer, batch: BatchId, job: JobId) -> Job:
    return JOBS.get(actor.tenant, batch, job)


@router.patch(JOB)
def update_job(actor: Updater, batch: BatchId, job: JobId, body: JobPatch) -> Job:  # type: ignore[valid-type]
    """`jobParams` is merged into what is stored, where a null removes a parameter."""
    return JOBS.update(actor, (batch, job), body)


@router.delete(JOB)
def delete_job(actor: Deleter, batch: BatchId, job: JobId) -> Job:
    return delete_definition(JOBS, actor, batch, job)
