"""Many tenants at once, and one tenant who asks for far more than another."""

import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.drills.drill import check_events
from tests.drills.workloads import (
    CatalogExport,
    CatalogImport,
    DrilledMerchant,
    Erasure,
    StockExport,
    StockImport,
    StockUndo,
)
from tests.merchant import ENDED

TENANTS, HUGE, FLOOD = 20, 150_000, 50
# A small import may take this many times as long beside a greedy tenant as alone.
SLOWDOWN = 15


class Replies:
    """Notes the status and time of every reply to the merchants that it makes."""

    def __init__(self, stack):
        self.stack, self.statuses, self.seconds = stack, [], []

    def merchant(self):
        merchant = DrilledMerchant(self.stack)
        merchant.api.event_hooks["response"].append(self._note)
        return merchant

    def _note(self, reply):
        reply.read()
        self.statuses.append(reply.status_code)
        self.seconds.append(reply.elapsed.total_seconds())


def _all_ended(merchant):
    """Poll as the console does. Gives the tenant's runs by id."""
    limit = time.monotonic() + 600
    while True:
        runs = merchant.api.get("/runs", params={"pageSize": 100}).raise_for_status().json()["items"]
        if all(run["status"] in ENDED for run in runs):
            return {run["runRequestId"]: run for run in runs}
        assert time.monotonic() < limit, Counter(run["status"] for run in runs)
        time.sleep(1)


def _together(*workloads):
    """Run them at once, and give what each left."""
    for workload in workloads:
        workload.start()
    runs, outcomes = _all_ended(workloads[0].merchant), []
    for workload in workloads:
        run = runs[workload.path.rpartition("/")[2]]
        assert run["status"] == "COMPLETED", run
        check_events(workload.merchant, run)
        outcomes.append(workload.outcome(run))
    return outcomes


def _ten_runs(merchant):
    catalog, stock = CatalogImport(merchant, 150), StockImport(merchant, 500, 50)
    first = _together(catalog, stock, Erasure(merchant, 3))
    second = _together(
        *(export for _ in range(2) for export in (CatalogExport(catalog), StockExport(stock))),
        CatalogImport(merchant, 150),
    )
    return first + second + _together(StockUndo(stock), CatalogImport(merchant, 300))


def crowd(stack):
    alone = _ten_runs(DrilledMerchant(stack))
    replies, began = Replies(stack), time.monotonic()
    with ThreadPoolExecutor(TENANTS) as pool:
        outcomes = list(pool.map(_ten_runs, [replies.merchant() for _ in range(TENANTS)]))
    assert all(each == alone for each in outcomes), "A tenant's data is not that of a tenant alone"
    assert max(replies.statuses) < 400, Counter(replies.statuses)
    cuts = statistics.quantiles(replies.seconds, n=100)
    return (
        f"{TENANTS} tenants completed {TENANTS * len(alone)} runs in {time.monotonic() - began:.0f} s. "
        f"{len(replies.statuses):,} replies, none an error: median {cuts[49]:.2f} s, p99 {cuts[98]:.2f} s"
    )


def _small(stack):
    workload = CatalogImport(DrilledMerchant(stack), 75)
    workload.start()
    run = workload.merchant.wait(workload.path)
    assert run["status"] == "COMPLETED", run
    return run["duration"]


def _beside(stack, greedy, name, alone):
    """Time one small import after another, for as long as the greedy tenant's runs last."""
    with ThreadPoolExecutor(1) as pool:
        theirs, times = pool.submit(_all_ended, greedy), []
        while not times or not theirs.done():
            times.append(_small(stack))
    runs = theirs.result().values()
    assert {run["status"] for run in runs} == {"COMPLETED"}, runs
    said = (
        f"Beside {name}, which took {max(run['duration'] for run in runs):.0f} s, {len(times)} small imports "
        f"took {statistics.median(times):.1f} s (median) and {max(times):.1f} s at most; alone, {alone:.1f} s"
    )
    assert max(times) < SLOWDOWN * alone, said
    return said


def _alone(stack):
    return statistics.median(_small(stack) for _ in range(3))


def huge(stack):
    alone, workload = _alone(stack), CatalogImport(DrilledMerchant(stack), HUGE)
    workload.start()
    return _beside(stack, workload.merchant, f"an import of {HUGE * 4 // 3:,} records", alone)


def flood(stack):
    alone, workload = _alone(stack), CatalogImport(DrilledMerchant(stack), 750)
    workload.merchant.allow_parallel(workload.batch)
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda number: workload.start(catalogId=f"c{number}"), range(FLOOD)))
    return _beside(stack, workload.merchant, f"{FLOOD} runs of one tenant", alone)
