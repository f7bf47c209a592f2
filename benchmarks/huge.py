"""Files that are planned in partitions, each beside one of a tenth of its size."""

import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from benchmarks import data
from benchmarks.cases import CATALOG, OURS, POLARS, STOCK, Results, Wanted, catalogued, stocked
from benchmarks.measure import Bench, Measure
from benchmarks.memory import peak_memory
from feedmill.local.service import LocalService
from feedmill.local.state import SCHEDULER
from tests.merchant import Merchant
from tests.production.topology import WORKERS, Topology

Run = dict[str, Any]


def _timed(parents: Sequence[int], act: Callable[[], Run], expect: dict[str, int]) -> tuple[Run, Measure]:
    """The memory is that of the largest process below these."""
    time.sleep(1.5)  # for the last DAG run to end
    with ExitStack() as watching:
        marks = [watching.enter_context(peak_memory(parent)) for parent in parents]
        began = time.perf_counter()
        run = act()
        seconds = time.perf_counter() - began
    assert run["status"] == "COMPLETED" and expect.items() <= run["result"].items(), run
    return run, Measure(seconds, max(map(max, marks)))


def _lifecycle(
    bench: Bench, merchant: Merchant, parents: Sequence[int], kind: str, rows: int, where: str = ""
) -> Results:
    """Preview a first file and approve it, undo that, import it, import 1% changed, and export."""
    batch, export, sheet, make, column = {
        "positions": (STOCK, "inventory-export", "inventoryPositions", data.positions, "onHand"),
        "products": (CATALOG, "pim-catalog-export", "products", data.products, "name"),
    }[kind]
    first = bench.file(f"{kind}-{rows}.csv", lambda: make(rows))
    second = bench.file(f"changed-{kind}-{rows}.csv", lambda: data.changed(make(rows), column))
    history, last = f"/batches/{batch}/jobs/{batch}/history", Run()

    def then(action: str) -> Run:
        started = merchant.post(f"{history}/{last['runRequestId']}/{action}")
        return merchant.wait(f"{history}/{started['runRequestId']}")

    def exported() -> Run:
        run = merchant.send(None, export, format="csv", exportConfig={"sheets": [sheet]})
        merchant.download(run, "downloadUrl")
        return run

    for work, act, expect in (
        ("preview", lambda: merchant.send(first, batch, dryRun=True), {"created": rows}),
        ("approval of that", lambda: then("approve"), {"created": rows}),
        ("undo of that", lambda: then("undo"), {"deleted": rows}),
        ("import", lambda: merchant.send(first, batch), {"created": rows}),
        ("1% changed", lambda: merchant.send(second, batch), {"updated": rows // 100}),
        ("export to CSV", exported, {"totalRecords": rows}),
    ):
        last, measure = _timed(parents, act, expect)
        yield f"{rows:,} {kind}{where}, {work}", OURS, measure


def _scheduler(bench: Bench) -> list[int]:
    return [LocalService(SCHEDULER, bench.stack.home.path).process().pid]


def huge(bench: Bench, wanted: Wanted, rows: int = 10_000_000) -> Results:
    for size in (rows // 10, rows):
        yield from _lifecycle(bench, stocked(bench, size), _scheduler(bench), "positions", size)
        for work, name in (
            (("import", "positions"), ("1% changed", "changed-positions")) if wanted(POLARS) else ()
        ):
            script = bench.peer("polars_load", bench.folder / f"{name}-{size}.csv", bench.sql_url)
            yield f"{size:,} positions, {work}", POLARS, script


def huge_products(bench: Bench, wanted: Wanted, rows: int = 1_000_000) -> Results:
    for size in (rows // 10, rows):
        yield from _lifecycle(bench, catalogued(bench), _scheduler(bench), "products", size)


def celery(bench: Bench, wanted: Wanted, rows: int = 3_000_000) -> Results:
    """Two workers with one slot each, which share only the databases and an S3 bucket."""
    databases = {name: bench.stack.settings[name] for name in ("MONGODB_URI", "FEEDMILL_MYSQL_URL")}
    (folder := bench.folder / f"celery-{uuid.uuid4().hex[:7]}").mkdir()
    with Topology(folder, databases).up() as cluster:
        merchant = Merchant(cluster, "bench")
        merchant.send(bench.file("locations.csv", data.locations), STOCK)
        merchant.send(bench.file(f"skus-{rows}.csv", lambda: data.stocked_skus(rows)), STOCK, entity="skus")
        workers = [cluster.started[name].process().pid for name in WORKERS]
        yield from _lifecycle(bench, merchant, workers, "positions", rows, " on two Celery workers")


CASES = {each.__name__: each for each in (huge, huge_products, celery)}
