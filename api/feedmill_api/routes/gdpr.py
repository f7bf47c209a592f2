"""The records that GDPR runs leave, and the download of an export. The runs start like any other."""

import mimetypes
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response

from feedmill.control.actor import Actor
from feedmill.control.paging import Listing, listing
from feedmill.control.runs.queries.privacy import RECEIPTS, ErasureReceipt, ExportRecord
from feedmill.control.storage import given
from feedmill.control.transfers import downloads
from feedmill.domains.privacy.data_map import DataMap
from feedmill.domains.privacy.declarations import GDPR_DELETE
from feedmill.domains.privacy.receipts import ReceiptStatus
from feedmill_api.access import Paged, identify, needs
from feedmill_api.caller import Caller
from feedmill_api.file_responses import download_headers
from feedmill_api.paths import RunId
from feedmill_api.routes.uploads import BYTES

router = APIRouter(prefix="/gdpr", tags=["GDPR"])


async def _filters(
    user: Annotated[str | None, Query(alias="userId")] = None,
    run: Annotated[str | None, Query(alias="runRequestId")] = None,
) -> dict[str, Any]:
    return given(userId=user, runRequestId=run)


Filters = Annotated[dict[str, Any], Depends(_filters)]


@router.get("/map")
def get_map(_: Annotated[Actor, needs("gdprExport", "gdprDelete")]) -> DataMap:
    """The map of personal data in force, in the form that FEEDMILL_GDPR_MAP takes."""
    return GDPR_DELETE.data_map()


@router.get("/receipts")
def list_receipts(
    actor: Annotated[Actor, needs("gdprDelete")],
    only: Filters,
    paging: Paged,
    status: ReceiptStatus | None = None,
    search: Annotated[
        str | None, Query(max_length=200, description="The id of a user, run or receipt.")
    ] = None,
) -> Listing[ErasureReceipt]:
    """One for each person in each erasure, newest first. They never expire."""
    where = only | given(instanceId=actor.tenant, status=status)
    if search:
        where["$or"] = [{name: search.strip()} for name in ("userId", "runRequestId", "_id")]
    return listing(RECEIPTS, ErasureReceipt, where, "-startedAt _id", paging)


@router.get("/exports")
def list_exports(
    actor: Annotated[Actor, needs("gdprExport")], only: Filters, paging: Paged
) -> Listing[ExportRecord]:
    """Each export with its downloads, newest first. The record outlives the files."""
    return listing(
        downloads.EXPORTS, ExportRecord, only | {"instanceId": actor.tenant}, "-createdAt _id", paging
    )


@router.get("/exports/{runRequestId}/{name}", response_class=Response, responses={200: BYTES})
def download_export(
    run_id: RunId, name: str, caller: Annotated[Caller | None, Depends(identify)], token: str = ""
) -> Response:
    """The target of `downloadUrl` and `jsonUrl`, which only a reader with gdprDownload is given.

    The link is enough. A caller who is signed in must have that privilege too, and is the one recorded.
    """

    def signed_in(tenant: str) -> str | None:
        if caller is None:
            return None
        member = caller.tenants is None or tenant in caller.tenants
        Actor(caller.name, tenant, caller.privileges if member else frozenset()).require("gdprDownload")
        return caller.name

    kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
    return Response(
        downloads.download(run_id, name, token, signed_in), headers=download_headers(name), media_type=kind
    )
