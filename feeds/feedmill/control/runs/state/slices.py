"""A run's slices, which lanes claim. One that a store refused is split in place, so it is a list of parts."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace

from feedmill.control.runs.state import lease
from feedmill.control.storage import MongoCollection, index, order
from feedmill.engine.feed import Slice
from feedmill.stores.mongo.connection import Document

SLICES = MongoCollection("batch_slices", [index("run open stage number")])
OPEN = ("pending", "started")
# More slices than all lanes can hold, so that reading this many finds a free one if there is any.
LOOK_AHEAD = 48


@dataclass(frozen=True)
class StoredSlice:
    """A slice as lanes claim it. It has several parts once a refusal has split it."""

    id: str
    parts: list[Slice]
    # The lane that is applying it now.
    holder: str | None

    @property
    def stage(self) -> int:
        return self.parts[0].stage


def _read(where: Document, limit: int = 0) -> list[StoredSlice]:
    found = SLICES().find(where, sort=order("stage number"), limit=limit)
    return [
        StoredSlice(one["_id"], [Slice(**part) for part in one["parts"]], lease.holder(one)) for one in found
    ]


def _fields(parts: Sequence[Slice]) -> Document:
    return {"parts": [asdict(part) for part in parts], "open": any(part.state in OPEN for part in parts)}


def parts_of(stored: Iterable[StoredSlice]) -> list[Slice]:
    return [part for one in stored for part in one.parts]


def chunks(parts: Iterable[Slice], chunk_size: int) -> int:
    return sum(-((part.start - part.stop) // chunk_size) for part in parts)


def tally(parts: Sequence[Slice], chunk_size: int) -> dict[str, int]:
    return {
        "totalChunks": chunks(parts, chunk_size),
        "processedChunks": chunks((part for part in parts if part.state == "done"), chunk_size),
        "failedChunks": chunks((part for part in parts if part.state == "failed"), chunk_size),
    }


def save_plan(run_id: str, parts: Sequence[Slice]) -> None:
    # Not journalled: the write that marks the run as planned follows, and flushes these too.
    table = SLICES(journal=False)
    table.delete_many({"run": run_id})
    if parts:
        table.insert_many(
            {"_id": f"{run_id}/{number}", "run": run_id, "stage": part.stage, "number": number}
            | _fields([part])
            for number, part in enumerate(parts)
        )


def partition_queue(run_id: str) -> str:
    """Takes the place of a run's id, for the partitions that its lanes are to plan."""
    return f"{run_id}.partitions"


def _all_of(run_id: str) -> Document:
    """By `_id`. A slice that ends moves within the other index, so a scan of that one can miss it."""
    return {"_id": {"$gt": f"{run_id}/", "$lt": f"{run_id}0"}}


def every(run_id: str) -> list[StoredSlice]:
    return _read(_all_of(run_id))


def ahead(run_id: str) -> list[StoredSlice]:
    """The first slices that are not finished."""
    return _read({"run": run_id, "open": True}, LOOK_AHEAD)


def failed(run_id: str) -> list[Slice]:
    return [
        part
        for part in parts_of(_read(_all_of(run_id) | {"parts.state": "failed"}))
        if part.state == "failed"
    ]


def claim(stored: StoredSlice, owner: str) -> bool:
    """Take a slice, if it is still as it was read, and mark it as maybe written."""
    parts = [replace(part, state="started") if part.state == "pending" else part for part in stored.parts]
    unchanged = {"_id": stored.id} | _fields(stored.parts) | lease.free_for(owner)
    return SLICES().update_one(unchanged, {"$set": _fields(parts) | lease.taken_by(owner)}).matched_count == 1


def put_back(stored: StoredSlice, parts: Sequence[Slice], owner: str) -> bool:
    """False if another lane has taken it meanwhile."""
    mine = {"_id": stored.id, "lease.owner": owner}
    return SLICES().update_one(mine, {"$set": _fields(parts) | lease.RELEASED}).matched_count == 1


def reopen(run_id: str) -> None:
    """Give failed chunks another go, and with them the later stages, which left out what needed them."""
    stored = every(run_id)
    first = min((part.stage for part in parts_of(stored) if part.state == "failed"), default=None)
    if first is None:
        return
    # Backwards, so that after a crash the failed chunks are still there to show where to start.
    for one in reversed(stored):
        again = ("failed", "done") if one.stage > first else ("failed",)
        parts = [
            replace(part, state="started", error=None) if part.state in again else part for part in one.parts
        ]
        if parts != one.parts:
            SLICES(journal=False).update_one({"_id": one.id}, {"$set": _fields(parts)})
