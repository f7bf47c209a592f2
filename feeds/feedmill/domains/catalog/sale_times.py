"""When a catalog's prices change by themselves, because a dated price starts or ends."""

from datetime import UTC, datetime

from feedmill.domains.catalog.entities import PRICES
from feedmill.stores.documents import Documents
from feedmill.stores.mongo.connection import Document, mongo_errors

DATES = ("startDate", "endDate")


def next_sale_change(catalog: Documents, after: datetime) -> datetime | None:
    """The first such moment after this one. MongoDB reads every price of the catalog to find it."""
    earliest = {name: {"$min": {"$cond": [{"$gt": [f"${name}", after]}, f"${name}", None]}} for name in DATES}
    steps: list[Document] = [
        {"$match": catalog.all | {"$or": [{name: {"$gt": after}} for name in DATES]}},
        {"$group": {"_id": None} | earliest},
    ]
    with mongo_errors():
        found: Document = next(catalog.database[PRICES.name].aggregate(steps), {})
    return min((one.replace(tzinfo=UTC) for one in found.values() if isinstance(one, datetime)), default=None)
