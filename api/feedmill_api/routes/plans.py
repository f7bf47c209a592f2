"""What a run rejected or changes."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from fastapi import APIRouter, Query
from fastapi.responses import RedirectResponse

from feedmill.control.runs.queries import plans
from feedmill.control.runs.queries.plans import Action, Rows
from feedmill.stores.files import files
from feedmill_api.access import Paged, Server
from feedmill_api.paths import RUN
from feedmill_api.routes.runs import ToView, Viewer

router = APIRouter(tags=["Plans"])


@router.get(RUN + "/errors")
def list_errors(
    actor: Viewer,
    run: ToView,
    paging: Paged,
    cause: Annotated[int | None, Query(ge=0, description="A position in `result.errorCauses`.")] = None,
) -> Rows:
    return plans.errors(actor, run, paging, cause)


@router.get(RUN + "/changes", response_model=Rows, responses={303: {"description": "To the CSV file."}})
def list_changes(
    actor: Viewer,
    run: ToView,
    paging: Paged,
    server: Server,
    entity: str | None = None,
    action: Action | None = None,
    format: Literal["json", "csv"] = "json",
) -> Rows | RedirectResponse:
    """Each planned record, with its fields before and after. `format=csv` downloads them all."""
    if format == "csv":
        # Relative where we serve the file, so that a page follows it under any of the server's names.
        link = files().link(plans.changes_file(actor, run, entity, action), 600, urlsplit(server).path)
        return RedirectResponse(link, 303)
    return plans.changes(actor, run, paging, entity, action)
