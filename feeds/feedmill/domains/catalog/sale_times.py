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


def sales_in_force(catalog: Documents, at: datetime) -> str:
    """The number and sum of the dated prices in force. It changes when a write begins or ends a sale."""
    dated: Document = {"$or": [{name: {"$type": "date"}} for name in DATES]}
    in_force: Document = {"startDate": {"$not": {"$gt": at}}, "endDate": {"$not": {"$lte": at}}}
    steps: list[Document] = [
        {"$match": catalog.all | dated | in_force},
        {"$group": {"_id": None, "count": {"$sum": 1}, "sum": {"$sum": "$amount"}}},
    ]
    with mongo_errors():
        found: Document = next(catalog.database[PRICES.name].aggregate(steps), {})
    return f"{found.get('count', 0)} {found.get('sum', 0)}"
