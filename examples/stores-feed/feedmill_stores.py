"""A feed for a chain's stores: `feedmill import stores stores.csv`."""

from feedmill.engine.importing import ImportFeed
from feedmill.engine.params import ImportParams
from feedmill.engine.schema import Schema
from feedmill.model.entity import Entity, Field
from feedmill.model.types import Country, Date, Identifier, Text
from feedmill.stores.documents import Documents

STORES = Entity(
    "stores",
    "Store",
    key=("storeCode",),
    fields=(
        Field("storeCode", Identifier(), required=True),
        Field("name", Text(200), required=True, translated=True),
        Field("country", Country()),
        Field("openedOn", Date(), "The first day of trading."),
    ),
)
STORES_IMPORT = ImportFeed(
    job_type="STORE_IMPORT",
    batch_id="store-import",
    name="stores",
    title="Store import",
    doc="Imports the list of stores.",
    service_type="retail-import",
    params=ImportParams,
    schema=Schema((STORES,), store=lambda run: Documents("retail", run.tenant, "all")),
    entities=(STORES,),
)
