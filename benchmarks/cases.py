"""Each case yields (work, contender, measure) for one round, and checks what was stored."""

import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks import data
from benchmarks.measure import Bench, Measure
from feedmill.local.programs import conda
from tests.stack import Stack

OURS = "Feedmill"
Results = Iterator[tuple[str, str, Measure]]
# Whether a peer, or a limit, is still worth its time in this round.
Wanted = Callable[[str], bool]
POLARS, RUST_XLSX = "Polars, ConnectorX, LOAD DATA", "ConnectorX, rustpy-xlsxwriter"
PRODUCT_SCRIPT = "Polars, PyMongo find and insert_many"
# The peers to beat. The others take minutes, and `--fastest` leaves them out.
FASTEST = {POLARS, RUST_XLSX, PRODUCT_SCRIPT}
CATALOG, STOCK = "pim-catalog-import", "inventory-import"
EMULATED = bool(conda("mongodb=7.0").launcher)
# An emulated MongoDB upserts about 1,000 documents a second, so the peers would take hours at full size.
PRODUCTS, WORKBOOK, PRICES = (50_000, 25_000, 25_000) if EMULATED else (200_000, 100_000, 500_000)


def stocked(bench: Bench, rows: int):
    merchant = bench.empty()
    merchant.send(bench.file("locations.csv", data.locations), STOCK)
    merchant.send(bench.file(f"skus-{rows}.csv", lambda: data.stocked_skus(rows)), STOCK, entity="skus")
    return merchant


def positions(bench: Bench, wanted: Wanted, rows: int = 1_000_000) -> Results:
    merchant = stocked(bench, rows)
    first = bench.file(f"positions-{rows}.csv", lambda: data.positions(rows))
    second = bench.file(f"changed-{rows}.csv", lambda: data.changed(data.positions(rows), "onHand"))
    if wanted(name := "limit: bare LOAD DATA"):
        yield f"{rows:,} positions, CSV to empty MySQL", name, bench.peer("load_data", first, bench.sql_url)
        bench.query("TRUNCATE bench.positions")
    for work, path, expect in (
        (f"{rows:,} positions, CSV to empty MySQL", first, {"created": rows}),
        (f"{rows:,} positions, 1% changed", second, {"updated": rows // 100}),
    ):
        yield work, OURS, bench.ours(merchant, path, STOCK, expect)
        tables = [f"{bench.inventory}.inventory_positions"]
        for name, peer, table in (
            (POLARS, "polars_load", "bench.loaded"),
            ("pandas, SQLAlchemy upsert", "sql_upsert", "bench.positions"),
            ("dlt merge", "dlt_merge", "bench_dlt.positions"),
        ):
            if wanted(name):
                yield work, name, bench.peer(peer, path, bench.sql_url)
                tables.append(table)
        total = pd.read_csv(path, usecols=["onHand"])["onHand"].sum()
        assert {bench.query(f"SELECT COUNT(*), SUM(on_hand) FROM {table}") for table in tables} == {
            (rows, total)
        }
    work = f"{rows:,} positions, the same file again"
    yield work, OURS, bench.ours(merchant, second, STOCK, {"unchanged": rows})
    if wanted(POLARS):
        yield work, POLARS, bench.peer("polars_load", second, bench.sql_url)


def one_row(bench: Bench, wanted: Wanted) -> Results:
    """What every run costs, whatever its size."""
    merchant = stocked(bench, 1)
    merchant.send(bench.file("categories.csv", data.categories))
    for work, batch, make in (("position", STOCK, data.positions), ("product", CATALOG, data.products)):
        path = bench.file(f"one-{work}.csv", partial(make, 1))
        yield f"one {work}", OURS, bench.ours(merchant, path, batch, {"created": 1})


def sender(bench: Bench, wanted: Wanted, rows: int = 1_000_000) -> Results:
    """What naming a sender adds to a first import, and to the same file again."""
    path = bench.file(f"positions-{rows}.csv", lambda: data.positions(rows))
    for name, parameters in ((OURS, {"sender": "acme"}), ("limit: Feedmill with no sender", {})):
        merchant = stocked(bench, rows)
        for work, count in (("first file", "created"), ("same file again", "unchanged")):
            measure = bench.ours(merchant, path, STOCK, {count: rows}, **parameters)
            yield f"{rows:,} positions of a sender, {work}", name, measure


def stock_export(bench: Bench, wanted: Wanted, rows: int = 200_000) -> Results:
    merchant, work = stocked(bench, rows), f"export {rows:,} positions to XLSX"
    path = bench.file(f"positions-{rows}.csv", lambda: data.positions(rows))
    merchant.send(path, STOCK)
    only = {"sheets": ["inventoryPositions"]}
    yield (
        work,
        OURS,
        bench.ours(merchant, None, "inventory-export", {"totalRecords": rows}, exportConfig=only),
    )
    peers = {RUST_XLSX: "rust_export", "pandas, XlsxWriter": "sql_export"}
    if names := list(filter(wanted, peers)):
        bench.peer("load_data", path, bench.sql_url)
    for name in names:
        yield work, name, bench.peer(peers[name], bench.folder / "export.xlsx", bench.sql_url)


def large_stock_export(bench: Bench, wanted: Wanted) -> Results:
    return stock_export(bench, lambda name: name in FASTEST and wanted(name), 1_000_000)


def _mongoimport(bench: Bench, path: Path) -> Measure:
    config = bench.folder / "mongoimport.yaml"
    config.write_text(f"uri: {bench.mongo_uri}")
    options = (
        f"--config={config} -d bench -c merged --type=csv --headerline --mode=merge --upsertFields=productId"
    )
    command = conda("mongo-tools").command("mongoimport", *options.split(), "-j2", "--quiet", str(path))
    bench.mongo.bench.merged.create_index("productId", unique=True)
    began = time.perf_counter()
    subprocess.run(command, check=True)
    return Measure(time.perf_counter() - began)


def _names(collection) -> dict[str, str]:
    return {
        each.get("productId", each["_id"]): each["name"]
        for each in collection.find({}, ["productId", "name"])
    }


def catalogued(bench: Bench):
    merchant = bench.empty()
    merchant.send(bench.file("categories.csv", data.categories))
    return merchant


def products(bench: Bench, wanted: Wanted, rows: int = PRODUCTS) -> Results:
    merchant = catalogued(bench)
    first = bench.file(f"products-{rows}.csv", lambda: data.products(rows))
    second = bench.file(f"renamed-{rows}.csv", lambda: data.changed(data.products(rows), "name"))
    if wanted(name := "limit: bare insert_many"):
        yield (
            f"{rows:,} products, CSV to empty MongoDB",
            name,
            bench.peer("insert_many", first, bench.mongo_uri, "bare"),
        )
    for work, path, expect in (
        (f"{rows:,} products, CSV to empty MongoDB", first, {"created": rows}),
        (f"{rows:,} products, 1% changed", second, {"updated": rows // 100}),
    ):
        yield work, OURS, bench.ours(merchant, path, CATALOG, expect)
        for name, peer, collection in (
            (PRODUCT_SCRIPT, "mongo_compare", "compared"),
            ("pandas, PyMongo upserts", "mongo_upsert", "products"),
        ):
            if wanted(name):
                yield work, name, bench.peer(peer, path, bench.mongo_uri, collection)
        if wanted(name := "mongoimport merge"):
            yield work, name, _mongoimport(bench, path)
    expected = pd.read_csv(second, index_col="productId")["name"].to_dict()
    assert _names(bench.pim.products) == expected
    assert all(_names(bench.mongo.bench[name]) in ({}, expected) for name in ("compared", "products"))


def catalog(bench: Bench, wanted: Wanted, rows: int = WORKBOOK, prices: int = PRICES) -> Results:
    """A workbook of products, then prices, then an export of it all."""
    merchant, uri = catalogued(bench), bench.mongo_uri
    work, path = (
        f"{rows:,} products from XLSX",
        bench.file(f"products-{rows}.xlsx", lambda: data.products(rows)),
    )
    yield work, OURS, bench.ours(merchant, path, CATALOG, {"created": rows})
    yield work, "pandas, calamine, PyMongo upserts", bench.peer("mongo_upsert", path, uri, "products")
    assert _names(bench.pim.products) == _names(bench.mongo.bench.products)

    merchant.send(bench.file(f"catalog-skus-{prices}.csv", lambda: data.skus(prices // 5)))
    work, path = f"{prices:,} prices", bench.file(f"prices-{prices}.csv", lambda: data.prices(prices))
    yield work, OURS, bench.ours(merchant, path, "pim-price-import", {"created": prices})
    yield work, "pandas, PyMongo upserts", bench.peer("mongo_upsert", path, uri, "prices")
    total = [{"$group": {"_id": None, "sum": {"$sum": "$amount"}}}]
    ours, theirs = (each.prices.aggregate(total).next()["sum"] for each in (bench.pim, bench.mongo.bench))
    assert ours.to_decimal() == theirs.to_decimal()

    work, sheets = f"export {rows + prices:,} products and prices to XLSX", ["products", "prices"]
    expect = {"totalRecords": rows + prices}
    yield (
        work,
        OURS,
        bench.ours(merchant, None, "pim-catalog-export", expect, exportConfig={"sheets": sheets}),
    )
    yield work, "pandas, XlsxWriter", bench.peer("mongo_export", bench.folder / "export.xlsx", uri, *sheets)


def _nested(bench: Bench, wanted: Wanted, ending: str, title: str, megabytes: float) -> Results:
    """Products in a file of just under this size, since 100 MB is the default limit."""
    # Longer descriptions give an emulated MongoDB fewer documents for the same number of bytes.
    make = partial(data.products, description_words=300 if EMULATED else 25)
    sample = bench.file(f"sample.{ending}", partial(make, 2000))
    rows = int(0.995 * megabytes * 2**20 / sample.stat().st_size * 2000)
    merchant, path = catalogued(bench), bench.file(f"products-{rows}.{ending}", partial(make, rows))
    work = f"{rows:,} products, {megabytes:g} MB of {title}"
    yield work, OURS, bench.ours(merchant, path, CATALOG, {"created": rows})
    if wanted(name := "pandas, PyMongo upserts"):
        yield work, name, bench.peer("mongo_upsert", path, bench.mongo_uri, "products")
        assert _names(bench.pim.products) == _names(bench.mongo.bench.products)


def xml(bench: Bench, wanted: Wanted, megabytes: float = 100) -> Results:
    return _nested(bench, wanted, "xml", "XML", megabytes)


def jsonl(bench: Bench, wanted: Wanted, megabytes: float = 100) -> Results:
    return _nested(bench, wanted, "jsonl", "JSON Lines", megabytes)


EMPTY_TASKS = """
from airflow.sdk import DAG, task
with DAG("empty", schedule=None) as dag:
    first, second, third = (task(lambda: None, task_id=name)() for name in "abc")
    first >> second >> third
"""


def small(bench: Bench, wanted: Wanted) -> Results:
    merchant, work = catalogued(bench), "100 products"
    yield (
        work,
        OURS,
        bench.ours(
            merchant, bench.file("hundred.csv", partial(data.products, 100)), CATALOG, {"created": 100}
        ),
    )

    (dags := bench.folder / "dags").mkdir(exist_ok=True)
    (dags / "empty.py").write_text(EMPTY_TASKS)
    defaults = {
        "AIRFLOW__CORE__DAGS_FOLDER": str(dags),
        "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
        "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "1",
        "STAGE": "defaults",
    }
    servers = {name: bench.stack.settings[name] for name in ("MONGODB_URI", "FEEDMILL_MYSQL_URL")}
    with Stack(bench.folder / "defaults", servers | defaults).up() as stack:
        airflow = stack.login()
        for _ in ("to warm it", "to time it"):
            time.sleep(2)
            body, began = {"dag_run_id": uuid.uuid4().hex, "logical_date": None}, time.perf_counter()
            airflow.post("/api/v2/dags/empty/dagRuns", json=body).raise_for_status()
            while (
                state := airflow.get(f"/api/v2/dags/empty/dagRuns/{body['dag_run_id']}").json()["state"]
            ) != "success":
                assert state != "failed"
                time.sleep(0.1)
        measure = Measure(time.perf_counter() - began)
    yield work, "three empty tasks on Airflow's defaults", measure


CASES = {
    case.__name__: case
    for case in (
        *(positions, sender, stock_export, large_stock_export),
        *(products, catalog, xml, jsonl, small, one_row),
    )
}
