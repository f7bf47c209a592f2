"""Listing a job's history at 1,000 and at 100,000 records.

MONGODB_URI=... python benchmarks/history.py
"""

import os
import statistics
import time
import uuid

from feedmill.control.actor import Actor
from feedmill.control.paging import Paging, Period
from feedmill.control.runs.queries.responses import list_runs
from feedmill.control.runs.state.record import HISTORY
from feedmill.control.storage import now
from feedmill.stores.mongo.connection import database

JOB = {"batchId": "batch", "jobId": "job"}
FILTERS = {"all": JOB, "by status": JOB | {"status": "COMPLETED"}, "tenant-wide": {}}


def fill(count: int) -> None:
    HISTORY().drop()
    record = JOB | {"instanceId": "shop", "status": "COMPLETED", "result": {"totalRecords": 5000}}
    HISTORY().insert_many(record | {"runRequestId": str(n), "startTime": now(-60 * n)} for n in range(count))
    HISTORY().create_indexes(list(HISTORY.indexes))


def milliseconds(filters: dict[str, str], count: int) -> float:
    began = time.perf_counter()
    found = list_runs(Actor("benchmark", "shop"), filters, Period(), Paging(), "")
    assert (found.total, len(found.items)) == (count, 20)
    return 1000 * (time.perf_counter() - began)


def main() -> None:
    os.environ["MONGODB_DATABASE"] = f"history_{uuid.uuid4().hex[:8]}"
    try:
        for count in (1_000, 100_000):
            fill(count)
            for name, filters in FILTERS.items():
                first, *later = (milliseconds(filters, count) for _ in range(42))
                print(
                    f"{count:>7,} {name:<12} first {first:6.1f} ms, then {statistics.median(later):5.1f} ms"
                )
    finally:
        database().client.drop_database(database())


if __name__ == "__main__":
    main()
