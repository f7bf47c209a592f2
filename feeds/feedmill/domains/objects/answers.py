"""What services have answered for a run's objects and links. The first answer for an item stands."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from pymongo import UpdateOne

from feedmill.connectors.http_services import ItemResult
from feedmill.settings import settings
from feedmill.stores.mongo.connection import Document, database, mongo_errors

ANSWERS = "object_answers"
# Items in one document: a reply costs one write, not one for each item.
PAGE = 500
Kind = Literal["objects", "links"]


@dataclass(frozen=True)
class Answer:
    id: str | int | None = None
    error: str | None = None


@dataclass(frozen=True)
class Answers:
    """An item is known by its place in the run's plan, and its id is made of the two."""

    run_id: str

    def prefix(self, kind: Kind) -> str:
        return f"{self.run_id}_{kind[0]}"

    def record(self, results: Iterable[ItemResult]) -> int:
        """Returns how many of the results name an item of this run."""
        pages: dict[str, Document] = defaultdict(dict)
        for result in results:
            kind: Kind = "links" if result.link_id else "objects"
            named = re.fullmatch(
                rf"{re.escape(self.prefix(kind))}(0|[1-9]\d{{0,8}})",
                result.link_id or result.object_id or "",
                re.A,
            )
            if named:
                page = pages[f"{self.prefix(kind)}/{int(named[1]) // PAGE}"]
                page.setdefault(named[1], {"error": result.error} if result.error else {"id": result.id})
        # They outlast the run's history record, which counts from the run's end.
        expiry = datetime.now(UTC) + timedelta(days=settings().retention_days + 7)
        writes = [
            UpdateOne(
                {"_id": name},
                [{"$set": {"items": {"$mergeObjects": [{"$literal": items}, "$items"]}, "ttl": expiry}}],
                upsert=True,
            )
            for name, items in pages.items()
        ]
        if writes:
            with mongo_errors():
                database()[ANSWERS].bulk_write(writes, ordered=False)
        return sum(map(len, pages.values()))

    def read(self, kind: Kind, places: Iterable[int]) -> dict[int, Answer]:
        """The answers for these items, and perhaps for their neighbours."""
        pages = [f"{self.prefix(kind)}/{page}" for page in {place // PAGE for place in places}]
        with mongo_errors():
            found = list(database()[ANSWERS].find({"_id": {"$in": pages}}))
        return {int(place): Answer(**item) for page in found for place, item in page["items"].items()}
