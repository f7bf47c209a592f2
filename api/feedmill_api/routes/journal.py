"""What was written, from the journal: the change feed, the trace of a record, and rollback."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from pydantic import ConfigDict, Field

from feedmill.control.cron.timing import moment
from feedmill.control.runs.queries import journal
from feedmill.control.runs.queries.plans import Rows
from feedmill.control.storage import Id, Record, given
from feedmill.model.errors import BadInput
from feedmill_api.access import Airflow, Paged
from feedmill_api.fileless import IdempotencyKey, StartedRun, start_ready_job
from feedmill_api.routes.records import Reader
from feedmill_api.routes.runs import Executor, Viewer

router = APIRouter(tags=["Journal"])

EntityName = Query(pattern=r"^\w+$", max_length=100, examples=["products"])
Catalog = Annotated[str | None, Query(alias="catalogId")]


@router.get("/changes")
def follow_changes(
    actor: Reader,
    after: Annotated[
        str | None,
        Query(pattern=journal.CURSOR_PATTERN, description="An earlier reply's `next`, or `latest`."),
    ] = None,
    entity: Annotated[str | None, EntityName] = None,
    catalog: Catalog = None,
    size: Annotated[int, Query(alias="pageSize", ge=1, le=1000)] = 100,
) -> journal.ChangeFeedPage:
    """Every record that runs created, updated or deleted, oldest first."""
    return journal.change_feed(actor, after, size, entity, catalog)


@router.get("/trace")
def trace_record(
    request: Request,
    actor: Viewer,
    paging: Paged,
    entity: Annotated[str, EntityName],
    catalog: Catalog = None,
    job_type: Annotated[str | None, Query(alias="jobType")] = None,
) -> Rows:
    """What runs changed in some records, newest first. Give any of their key columns, as in `&skuId=S-1`."""
    only = given(catalogId=catalog, jobType=job_type)
    return journal.trace(actor, entity, dict(request.query_params), paging, only)


class Rollback(Record):
    # Unknown fields are refused: ignoring a misspelt `dryRun` would write for real.
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"to": "2026-08-07T10:00:00Z", "dryRun": True}]}
    )

    instance_id: Id | None = None
    to: str = Field(description="An ISO time, or the start of a day. Without an offset it is in UTC.")
    store: Literal["catalog", "inventory"] = "catalog"
    catalog_id: str | None = Field(default=None, description="By default `master`.")
    dry_run: bool = False


@router.post("/rollbacks", status_code=202)
def roll_back(actor: Executor, airflow: Airflow, body: Rollback, key: IdempotencyKey = None) -> StartedRun:
    """Start a run that takes back all that runs have written to a catalog, or the inventory, since `to`."""
    if body.catalog_id and body.store != "catalog":
        raise BadInput("catalogId: The inventory belongs to no catalog, and is rolled back whole")
    parameters = given(to=moment(body.to, "to").isoformat(), catalogId=body.catalog_id, dryRun=body.dry_run)
    return start_ready_job(airflow, actor, f"{body.store.upper()}_ROLLBACK", parameters, key)
