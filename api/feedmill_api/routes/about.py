"""What a client needs to know first: who it is, and which feeds there are."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import ConfigDict, Field

from feedmill.control.actor import Actor
from feedmill.control.paging import Listing
from feedmill.control.runs.commands.start import dag_id
from feedmill.control.storage import Record
from feedmill.domains import feeds
from feedmill_api.access import Paged, Who, needs

router = APIRouter(tags=["About"])


class Me(Record):
    name: str
    tenants: list[str] | None = Field(description="Null is every tenant.")
    privileges: list[str]
    operator: bool = Field(description="May use Airflow's own UI and API.")
    jobs: list[str] | None = Field(description="The jobs that an API key is limited to. Null is every job.")


class FeedInfo(Record):
    """A feed may add more, such as its entities and their columns."""

    model_config = ConfigDict(extra="allow")

    job_type: str
    name: str
    title: str
    description: str
    direction: str
    batch_id: str
    job_id: str
    dag_id: str
    privilege: str | None
    undoable: bool
    parameters: dict[str, Any] = Field(description="A JSON schema.")


@router.get("/me")
async def who_am_i(caller: Who) -> Me:
    return Me(
        name=caller.name,
        tenants=None if caller.tenants is None else sorted(caller.tenants),
        privileges=sorted(caller.privileges),
        operator=caller.operator,
        jobs=None if caller.jobs is None else sorted(caller.jobs),
    )


@router.get("/feeds")
def list_feeds(_: Annotated[Actor, needs()], paging: Paged) -> Listing[FeedInfo]:
    items = [
        FeedInfo(
            job_type=feed.job_type,
            name=feed.name,
            title=feed.title,
            description=feed.doc,
            direction=feed.direction,
            batch_id=feed.batch_id,
            job_id=feed.batch_id,
            dag_id=dag_id(feed),
            privilege=feed.privilege,
            undoable=not feed.why_no_undo,
            parameters=feed.params.model_json_schema(),
            **feed.describe(),
        )
        for feed in feeds().values()
    ]
    return paging.cut(items)
