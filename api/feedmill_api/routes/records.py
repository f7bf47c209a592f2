"""Look at the stored records, and edit them."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import ConfigDict, Field

from feedmill.control.actor import Actor
from feedmill.control.storage import Id, Record
from feedmill.domains.commerce_params import CatalogId
from feedmill.domains.records import RecordBrowser, RecordPage, StoreName, entity_in
from feedmill.model.errors import BadInput, NotFound
from feedmill_api.access import Airflow, needs
from feedmill_api.fileless import IdempotencyKey, StartedRun, start_ready_job
from feedmill_api.routes.runs import Executor

router = APIRouter(tags=["Records"])

Reader = Annotated[Actor, needs("viewRecords")]
Catalog = Annotated[CatalogId, Query(alias="catalogId")]
NOT_FILTERS = {"instanceId", "catalogId", "store", "q", "cursor", "pageSize", "view"}


@router.get("/records/{entity}")
def list_records(
    request: Request,
    actor: Reader,
    entity: str,
    catalog: Catalog = "master",
    store: Annotated[StoreName | None, Query(description="`inventory` for its `skus`.")] = None,
    q: Annotated[str, Query(max_length=200, pattern=r"^[^\x00]*$", description="Text to search for.")] = "",
    cursor: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
    size: Annotated[int, Query(alias="pageSize", ge=1, le=1000)] = 50,
    view: Annotated[bool, Query(description="Give each product as `/product-view` does.")] = False,
) -> RecordPage:
    """Records in key order, as an export writes them. Filter by any field, as in `&brand=Acme`."""
    filters = {name: value for name, value in request.query_params.items() if name not in NOT_FILTERS}
    if repeated := [name for name in filters if len(request.query_params.getlist(name)) > 1]:
        raise BadInput(f"{repeated[0][:100]}: Give one value")
    return RecordBrowser(actor.tenant, catalog).page(entity, store, filters, q, cursor, size, as_view=view)


@router.get("/product-view")
def get_product_view(
    actor: Reader,
    product: Annotated[str | None, Query(alias="productId", max_length=1000)] = None,
    sku: Annotated[str | None, Query(alias="skuId", max_length=1000)] = None,
    catalog: Catalog = "master",
    ended: Annotated[bool, Query(description="Also list the prices that have ended.")] = False,
) -> dict[str, Any]:
    """A product with its `media`, `attributes`, `categories` and `skus`, each with `prices` and `stock`."""
    return RecordBrowser(actor.tenant, catalog).product(product, sku, ended_prices=ended)


class Edit(Record):
    # Unknown fields are refused: ignoring a misspelt `dryRun` would write for real.
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={
            "examples": [
                {
                    "entity": "products",
                    "where": '[brand] = "Acme"',
                    "set": {"status": '"ACTIVE"'},
                    "dryRun": True,
                }
            ]
        },
    )

    instance_id: Id | None = None
    entity: str
    store: StoreName | None = Field(default=None, description="`inventory` for its `skus`.")
    catalog_id: CatalogId | None = None
    where: str | None = Field(default=None, description="A formula that is true for the records to edit.")
    keys: list[dict[str, str | None]] | None = Field(
        default=None, description="Only the records with these keys, or starts of keys."
    )
    set: dict[str, str] | None = Field(default=None, description="A formula for each new value.")
    release: list[str] | None = Field(default=None, description="Pinned fields that senders may write again.")
    timezone: str | None = Field(default=None, description="Of the times that state no offset; else UTC.")
    dry_run: bool | None = None
    parameters: dict[str, Any] = Field(default={}, description="Others of the run, such as `approval`.")


@router.post("/edits", status_code=202)
def start_edit(actor: Executor, airflow: Airflow, body: Edit, key: IdempotencyKey = None) -> StartedRun:
    """Change stored records by formulas. The run is previewed, held, approved and undone like an import."""
    try:
        store, _ = entity_in(body.entity, body.store)
    except NotFound as error:
        raise BadInput(error.message) from None
    given = body.parameters | body.model_dump(
        exclude={"instance_id", "store", "parameters"}, exclude_none=True
    )
    return start_ready_job(airflow, actor, f"{store.upper()}_EDIT", given, key)
