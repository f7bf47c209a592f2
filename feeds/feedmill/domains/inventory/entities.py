"""The entities of the inventory, their store, and the rules that span their records."""

from feedmill.domains.catalog.rules.prices import InOrder
from feedmill.domains.inventory.rules.counts import NewestCount
from feedmill.domains.inventory.rules.movements import Distinct, Movements
from feedmill.domains.inventory.rules.stock_holds import StockSwings
from feedmill.engine.schema import Schema
from feedmill.model.entity import Entity, Field, Reference
from feedmill.model.types import Boolean, Country, Date, Decimal, Identifier, Integer, Text, Timestamp
from feedmill.stores.sql.ledger import LedgerStore
from feedmill.stores.sql.migrations import migrate

ID = Identifier()
NAME = Text(1000)
SIGNED = Decimal(4)
QUANTITY = Decimal(4, minimum=0)
SKU_ID = Field("skuId", ID, required=True)
LOCATION_CODE = Field("locationCode", ID, required=True)
SKU = Reference("skus", ("skuId",))
LOCATION = Reference("locations", ("locationCode",))
LOT = Reference("lots", ("skuId", "lotCode"))

LOCATIONS = Entity(
    "locations",
    "Location",
    key=("locationCode",),
    fields=(
        LOCATION_CODE,
        Field("name", NAME, required=True),
        Field("type", Text(), "Such as WAREHOUSE or STORE."),
        Field("country", Country()),
        Field("status", Text(), "Such as ACTIVE. Channels do not count the stock of an INACTIVE one."),
    ),
    how_to_add="Add it in a locations sheet, or name it in the job's locationCode",
)
SKUS = Entity(
    "skus",
    "SKU",
    key=("skuId",),
    fields=(
        SKU_ID,
        Field("name", NAME),
        Field("unit", Text(), "What quantities count, such as EA or KG."),
        Field("hsCode", Text(32), "Its tariff number for customs."),
        Field("countryOfOrigin", Country()),
    ),
    how_to_add="The inventory keeps its own SKUs: add it to the catalog first, or to a skus sheet",
)
LOTS = Entity(
    "lots",
    "Lot",
    key=("skuId", "lotCode"),
    fields=(
        SKU_ID,
        Field("lotCode", ID, required=True),
        Field("manufactureDate", Date()),
        Field("expiryDate", Date(), "After this day, channels do not count the lot's stock."),
    ),
    references=(SKU,),
)
CHANNEL_POLICY = Entity(
    "locationChannelPolicy",
    "Channel policy",
    key=("locationCode", "channel"),
    fields=(
        LOCATION_CODE,
        Field("channel", ID, required=True),
        Field("enabled", Boolean(), "If false, the channel of that name does not count the stock here."),
        Field("priority", Integer()),
    ),
    references=(LOCATION,),
    aliases=("policies",),
    scope="locationCode",
)
REPLENISHMENT_POLICY = Entity(
    "replenishmentPolicy",
    "Replenishment policy",
    key=("skuId", "locationCode"),
    fields=(
        SKU_ID,
        LOCATION_CODE,
        Field("reorderPoint", QUANTITY, required=True),
        Field("reorderQuantity", QUANTITY, required=True),
    ),
    references=(SKU, LOCATION),
    aliases=("policies",),
    scope="locationCode",
)
RESERVATIONS = Entity(
    "reservations",
    "Reservation",
    key=("reservationId",),
    fields=(
        Field("reservationId", ID, required=True),
        SKU_ID,
        LOCATION_CODE,
        Field("quantity", QUANTITY, required=True),
        Field("orderId", ID),
        Field("expiresAt", Timestamp(end_of_day=True)),
    ),
    references=(SKU, LOCATION),
    scope="locationCode",
)
POSITIONS = Entity(
    "inventoryPositions",
    "Position",
    key=("skuId", "locationCode", "lotCode"),
    fields=(
        SKU_ID,
        LOCATION_CODE,
        Field("lotCode", ID),
        Field(
            "onHand",
            SIGNED,
            "Beside movements in the same file, the closing balance.",
            required=True,
            when_missing=("zero", "0"),
            pinnable=False,
        ),
        Field("reserved", QUANTITY, pinnable=False),
        Field("safetyStock", QUANTITY),
        Field("bin", ID),
        Field(
            "countedAt",
            Timestamp(),
            "A count from before the stored one is a conflict.",
            pinnable=False,
            owned_with="onHand",
        ),
        Field("moved", SIGNED, "What all movements have added to onHand.", derived=True),
    ),
    references=(SKU, LOCATION, LOT),
    aliases=("positions", "stock"),
    scope="locationCode",
)
TRANSACTIONS = Entity(
    "inventoryTransactions",
    "Transaction",
    key=("transactionId",),
    fields=(
        Field("transactionId", ID, "Each id moves stock once.", required=True),
        SKU_ID,
        LOCATION_CODE,
        Field("lotCode", ID),
        Field("quantity", SIGNED, "Negative takes stock away, whatever the type.", required=True),
        Field("type", Text(), "Such as RECEIPT, SALE or ADJUSTMENT."),
        Field("occurredAt", Timestamp(), "If before the position's countedAt, no stock moves."),
        Field("recordOnly", Boolean(), "Moves no stock. An export sets it where the position is gone."),
        Field("effect", SIGNED, "What it added to the position's onHand.", derived=True),
        Field("opens", Boolean(), "The position did not exist before.", derived=True),
        Field("posting", Text(16), "Tells it from a later posting of the same id.", derived=True),
        Field("balance", SIGNED, "The closing balance that came with it.", derived=True),
        Field("baseline", Text(48), "Stands for the count that it was added to.", derived=True),
    ),
    references=(SKU, LOCATION, LOT),
    aliases=("transactions", "movements"),
    append_only=True,
)
TRANSFERS = Entity(
    "transfers",
    "Transfer",
    key=("transferId",),
    fields=(
        Field("transferId", ID, required=True),
        SKU_ID,
        Field("fromLocationCode", ID, required=True),
        Field("toLocationCode", ID, required=True),
        Field(
            "quantity", QUANTITY, "A transfer is a record only: transactions move the stock.", required=True
        ),
        Field("status", Text(), "Such as IN_TRANSIT."),
    ),
    references=(
        SKU,
        Reference("locations", ("fromLocationCode",)),
        Reference("locations", ("toLocationCode",)),
    ),
)

INVENTORY = Schema(
    (
        LOCATIONS,
        SKUS,
        LOTS,
        CHANNEL_POLICY,
        REPLENISHMENT_POLICY,
        RESERVATIONS,
        POSITIONS,
        TRANSACTIONS,
        TRANSFERS,
    ),
    store=lambda run: LedgerStore(run.tenant),
    migrate=migrate,
    partitioned=("inventoryPositions", "skus", "lots", "replenishmentPolicy"),
    rules=(
        InOrder("lots", start="manufactureDate", end="expiryDate", or_equal=True),
        NewestCount("inventoryPositions", ledger="inventoryTransactions"),
        StockSwings("inventoryPositions"),
        Movements("inventoryTransactions", POSITIONS),
        Distinct("transfers", "fromLocationCode", "toLocationCode"),
    ),
)
