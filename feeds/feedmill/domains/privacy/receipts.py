"""One receipt for each person in an erasure. It holds ids and counts, and never expires."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from feedmill.domains.privacy.params import ErasureParams
from feedmill.engine.feed import Run
from feedmill.stores.mongo.connection import Document, database

RECEIPTS = "gdpr_receipts"
# STARTED may be partly erased. HELD and RESTORED were planned, and then no longer to be erased.
ReceiptStatus = Literal["STARTED", "ERASED", "FAILED", "HELD", "RESTORED"]


@dataclass(frozen=True)
class Receipts:
    """A run's receipts. People are known by their place in its plan."""

    run: Run[ErasureParams]

    def _ids(self, places: Collection[int]) -> Document:
        return {"_id": {"$in": [self.id(place) for place in places]}}

    def id(self, place: int) -> str:
        return f"{self.run.id}-{place}"

    def outcomes(self, places: Collection[int]) -> dict[int, ReceiptStatus]:
        found = database()[RECEIPTS].find(
            self._ids(places), {"place": 1, "status": 1}, batch_size=len(places) + 1
        )
        return {receipt["place"]: receipt["status"] for receipt in found}

    def open(self, entries: Mapping[int, Document]) -> None:
        """Call it before the first write: a second try could no longer count the erased records."""
        params = self.run.params
        common = {
            "instanceId": self.run.tenant,
            "runRequestId": self.run.id,
            "basis": "request" if params.on_request else "retention",
            "retentionDays": None if params.on_request else params.retention_days,
            "requestedBy": self.run.triggered_by,
            "status": "STARTED",
            "startedAt": datetime.now(UTC),
        }
        if entries:
            new = [
                {"_id": self.id(place), "place": place} | common | entry for place, entry in entries.items()
            ]
            database()[RECEIPTS].insert_many(new, ordered=False)

    def close(self, places: Collection[int], outcome: ReceiptStatus, reason: str | None = None) -> None:
        verified = datetime.now(UTC) if outcome == "ERASED" else None
        if places:
            database()[RECEIPTS].update_many(
                self._ids(places) | {"status": {"$ne": "ERASED"}},
                {"$set": {"status": outcome, "reason": reason, "verifiedAt": verified}},
            )

    def find(self, **where: Any) -> Any:
        mine = {"instanceId": self.run.tenant, "runRequestId": self.run.id}
        return database()[RECEIPTS].find(mine | where, batch_size=10_000)
