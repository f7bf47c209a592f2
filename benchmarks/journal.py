"""A page of changes and a trace, as a tenant's history grows."""

import statistics
import time
from collections.abc import Sequence

from benchmarks.cases import OURS, Results, Wanted
from benchmarks.measure import Bench, Measure
from tests.merchant import Merchant


def _products(prefix: str, name: str) -> str:
    return "productId,name\n" + "".join(f"{prefix}{number},{name}\n" for number in range(200))


def _median(merchant: Merchant, path: str, items: int) -> Measure:
    seconds = []
    for _ in range(21):
        began = time.perf_counter()
        assert len(merchant.api.get(path).raise_for_status().json()["items"]) == items
        seconds.append(time.perf_counter() - began)
    return Measure(statistics.median(seconds))


def journal(bench: Bench, wanted: Wanted, sizes: Sequence[int] = (300, 10_000)) -> Results:
    """Three runs are real. The others are copies of the third's history record and journal entry."""
    merchant = bench.empty()
    for prefix, name in (("TRACED", "old"), ("TRACED", "new"), ("OTHER", "other")):
        last = {"runRequestId": merchant.send(_products(prefix, name))["runRequestId"]}
    merchant.api.get("/changes").raise_for_status()
    database = bench.mongo[bench.pim.name.replace("pimdb", "foundationdb")]
    entry = database["journal"].find_one(last)
    record = database["batch_history"].find_one(last, {"_id": False, "outbox": False})
    assert entry and record and entry["terms"]
    runs = 3
    for size in sizes:
        copies = {
            number: {"runRequestId": f"{merchant.tenant}-{number}"} for number in range(runs + 1, size + 1)
        }
        database["batch_history"].insert_many(record | run for run in copies.values())
        database["journal"].insert_many(
            entry | run | {"_id": run["runRequestId"], "number": number} for number, run in copies.items()
        )
        runs = size
        page = _median(merchant, f"/changes?after={size // 2}-0&pageSize=100", 100)
        trace = _median(merchant, "/trace?entity=products&productId=TRACED7", 2)
        # The table shows hundredths of a second.
        yield f"100 pages of changes, {size:,} runs", OURS, Measure(100 * page.seconds)
        yield f"100 traces, {size:,} runs", OURS, Measure(100 * trace.seconds)
