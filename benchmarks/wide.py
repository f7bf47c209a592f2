"""Feedmill on other shapes of file, through other interfaces, and at rest."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil

from benchmarks import data
from benchmarks.cases import CATALOG, OURS, STOCK, Results, Wanted, catalog, catalogued, stocked
from benchmarks.measure import Bench, Measure
from tests.merchant import Merchant


def _timed(action) -> Measure:
    began = time.perf_counter()
    action()
    return Measure(time.perf_counter() - began)


def scale(bench: Bench, wanted: Wanted) -> Results:
    for rows in (100_000, 1_000_000):
        merchant = stocked(bench, rows)
        path = bench.file(f"positions-{rows}.csv", lambda rows=rows: data.positions(rows))
        yield f"{rows:,} positions", OURS, bench.ours(merchant, path, STOCK, {"created": rows})
        expect = {"totalRecords": rows + rows // data.LOCATIONS + data.LOCATIONS}
        yield f"export {rows:,} positions", OURS, bench.ours(merchant, None, "inventory-export", expect)
    path = bench.file("ten.csv", lambda: data.changed(data.positions(rows).head(10), "onHand", 1))
    yield "10 rows against 1,000,000 stored", OURS, bench.ours(merchant, path, STOCK, {"updated": 10})


def largest(bench: Bench, wanted: Wanted, rows: int = 1_830_000) -> Results:
    merchant, path = stocked(bench, rows), bench.file("largest.csv", lambda: data.positions(rows))
    work = f"{path.stat().st_size / 2**20:.0f} MB of positions"
    yield work, OURS, bench.ours(merchant, path, STOCK, {"created": rows})
    yield f"{work}, again", OURS, bench.ours(merchant, path, STOCK, {"unchanged": rows})


def full_catalog(bench: Bench, wanted: Wanted) -> Results:
    """At full size even if MongoDB is emulated, where its peers take ten minutes."""
    return catalog(bench, wanted, 100_000, 500_000)


def undo(bench: Bench, wanted: Wanted, rows: int = 100_000) -> Results:
    merchant = stocked(bench, rows)
    merchant.send(bench.file(f"positions-{rows}.csv", lambda: data.positions(rows)), STOCK)
    path = bench.file("every.csv", lambda: data.changed(data.positions(rows), "onHand", 1))
    for approval in ("never", "auto"):
        work = f"{rows:,} positions, every row changed, approval={approval}"
        yield work, OURS, bench.ours(merchant, path, STOCK, {"updated": rows}, approval=approval)
        job = f"/batches/{STOCK}/jobs/{STOCK}/history"
        last = merchant.api.get(job).json()["items"][0]["runRequestId"]
        time.sleep(1.5)
        began = time.perf_counter()
        run = merchant.wait(f"{job}/{merchant.post(f'{job}/{last}/undo')['runRequestId']}")
        assert run["result"]["updated"] == rows, run
        yield "undo of that", OURS, Measure(time.perf_counter() - began)

    def movements() -> pd.DataFrame:
        table = data.positions(rows)[["skuId", "locationCode"]]
        return table.assign(transactionId=[f"T{n}" for n in range(rows)], quantity=-1)

    yield (
        f"{rows:,} movements",
        OURS,
        bench.ours(merchant, bench.file("moves.csv", movements), STOCK, {"created": rows}),
    )


def shapes(bench: Bench, wanted: Wanted) -> Results:
    merchant = catalogued(bench)
    codes = [f"a{n}" for n in range(292)]
    merchant.send(
        bench.file(
            "attributes.csv", lambda: pd.DataFrame({"attributeCode": codes, "name": "A", "type": "NUMBER"})
        )
    )

    def wide() -> pd.DataFrame:
        values = np.random.default_rng(7).integers(1, 9999, (1000, len(codes)))
        table = pd.DataFrame(values, columns=[f"attr.{code}" for code in codes])
        return data.products(1000).join(table.where(values % 10 == 0).astype("Int64"))

    work = "1,000 products with 300 columns, a tenth filled"
    yield work, OURS, bench.ours(merchant, bench.file("wide.csv", wide), CATALOG, {"successRecords": 1000})

    path = bench.file("long.csv", lambda: data.products(5000, description_words=3200))
    merchant, work = (
        catalogued(bench),
        f"5,000 products with long descriptions, {path.stat().st_size / 2**20:.0f} MB",
    )
    yield work, OURS, bench.ours(merchant, path, CATALOG, {"created": 5000})
    yield f"{work}, again", OURS, bench.ours(merchant, path, CATALOG, {"unchanged": 5000})

    def spoiled() -> pd.DataFrame:
        table = data.positions(100_000).astype({"onHand": object})
        table.loc[: 9000 - 1, "onHand"] = "many"
        return table

    work, path = "100,000 positions from XLSX, 9% bad", bench.file("spoiled.xlsx", spoiled)
    yield work, OURS, bench.ours(stocked(bench, 100_000), path, STOCK, {"failedRecords": 9000})

    work, path = (
        "10,000 Shopify rows (25,000 records)",
        bench.file("shopify.csv", lambda: data.shopify_products(10_000)),
    )
    yield work, OURS, bench.ours(bench.empty(), path, CATALOG, {"successRecords": 10_000}, currency="EUR")


def tenants(bench: Bench, wanted: Wanted) -> Results:
    path = bench.file("thousand.csv", lambda: data.products(1000).drop(columns="categoryCode"))
    first = bench.empty().tenant

    def send(number: int) -> None:
        assert Merchant(bench.stack, f"{first}-{number}").send(path)["result"]["created"] == 1000

    with ThreadPoolExecutor(20) as pool:
        yield "20 tenants at once, 1,000 products each", OURS, _timed(lambda: list(pool.map(send, range(20))))


def commands(bench: Bench, wanted: Wanted) -> Results:
    def feedmill(*arguments: object) -> Measure:
        time.sleep(1.5)
        return _timed(lambda: bench.stack.cli(*arguments, check=True))

    yield "`feedmill --help`", OURS, feedmill("--help")
    for rows in (100, 1_000_000):
        tenant = ("--instance", stocked(bench, rows).tenant)
        path = bench.file(f"positions-{rows}.csv", lambda rows=rows: data.positions(rows))
        yield f"`feedmill import`, {rows:,} positions", OURS, feedmill("import", "inventory", path, *tenant)
        saved = bench.folder / "saved.xlsx"
        yield (
            f"`feedmill export`, {rows:,} positions",
            OURS,
            feedmill("export", "inventory", "-o", saved, *tenant),
        )
    feedmill("down")
    yield "a second `feedmill up`", OURS, feedmill("up")


def idle(bench: Bench, wanted: Wanted) -> Results:
    services = [psutil.Process(pid) for pid in bench.stack.json("status")["pids"].values()]

    def used() -> float:
        total = 0.0
        for process in (
            each for service in services for each in (service, *service.children(recursive=True))
        ):
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    time.sleep(30)  # for the work that follows a start
    before = used()
    time.sleep(50)
    yield "CPU time of an idle stack, in each 100 s", OURS, Measure((used() - before) * 2)


CASES = {
    case.__name__: case for case in (scale, largest, full_catalog, undo, shapes, tenants, commands, idle)
}
