"""One partition and many give the same plan, errors and holds: two tenants get the same random files."""

import csv
import io
import json
import os
import random
from xml.sax.saxutils import escape

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from feedmill.engine.plan.plan import Plan
from feedmill.stores.files import files
from feedmill.stores.sql.migrations import migrate
from tests.engine.partitions.tiny import PartitionedShop
from tests.shop import Shop

# For a longer search, set FEEDMILL_SEEDS to their number.
SEEDS = range(int(os.environ.get("FEEDMILL_SEEDS", "1")))
IDS = [f"{prefix}{number}" for prefix in ("A", "b ", "Ü-") for number in range(1, 12)]
NUMBERS = {
    "plain": lambda r: str(r.choice([0, 0, 3, 7, 12, 9000])),
    "zero": lambda r: "0",
    "dots": lambda r: r.choice(["1.250", "2.500", "7", "7", "7", "7", "7", "3.5"]),
    # A rare cell settles how the others are read, and so most partitions lack the evidence.
    "commas": lambda r: r.choice(["1.250", "2,500", "4"]) if r.random() > 0.05 else "3,5",
    "mixed": lambda r: (
        r.choice(["1.250", "2,500", "4", "x"]) if r.random() > 0.1 else r.choice(["3,5", "3.5"])
    ),
}
DATES = {
    "iso": lambda r: f"2091-0{r.randint(1, 9)}-01",
    "day first": lambda r: f"0{r.randint(1, 9)}/04/2091" if r.random() > 0.06 else "25/04/2091",
    "both": lambda r: r.choice(["03/04/2091"] * 9 + ["25/04/2091", "04/25/2091"]),
}


def positions(r):
    number, date = NUMBERS[r.choice(list(NUMBERS))], DATES[r.choice(list(DATES))]
    # Only one SKU names the last location, so `sync` must learn of it from another partition.
    keys = [(sku, place) for sku in IDS for place in ("W1", "W2")] + [(r.choice(IDS), "W3")]
    keys += [(sku, "W3") for sku in IDS] if r.random() < 0.3 else []
    counted = r.random() < 0.5
    return [
        {"skuId": sku, "locationCode": place, "onHand": number(r), "bin": r.choice(["", 'B "1"', "B,2"])}
        | ({"countedAt": date(r)} if counted else {})
        for sku, place in keys
    ]


def products(r):
    number, date = NUMBERS[r.choice(list(NUMBERS))], DATES[r.choice(list(DATES))]
    status = r.choice(["ACTIVE", "ACTIVE", "INACTIVE"])
    return [
        {
            "productId": each,
            "name": r.choice(["Mug", "Mug", "Cap"]),
            "status": r.choice([status] * 4 + ["DRAFT"]),
        }
        | {"description": r.choice(["", 'Two\n"lines",\nor three']), "launchDate": date(r)}
        | {"categoryCode": r.choice(["ALL"] * 20 + ["NONE"]), "attr.size": r.choice(["", number(r)])}
        for each in [*IDS, *(f"{each}x" for each in IDS[::2])]
    ]


def prices(r):
    number, date = NUMBERS[r.choice(list(NUMBERS))], DATES[r.choice(list(DATES))]
    rows = [{"skuId": sku, "currency": "EUR", "startDate": "", "priceListId": ""} for sku in IDS]
    rows += [row | {"startDate": date(r)} for row in rows[: r.choice([0, 12, 33])]]
    rows = rows[r.choice([0, 0, 0, 25]) :]
    for other in ({"currency": "USD"}, {"priceListId": "B2B"}):
        rows += [row | other for row in r.sample(rows, min(r.choice([0, 1, 15]), len(rows)))]
    return [row | {"amount": number(r), "compareAtAmount": r.choice(["", "5"])} for row in rows]


def spoiled(r, rows):
    """Some of the rows, shuffled, with repeated, unknown and unreadable keys."""
    rows = r.sample(rows, int(len(rows) * r.choice([1, 0.9, 0.6])))
    key, *_, last = rows[0]
    rows += [row | r.choice([{}, {last: "8"}, {key: f" {row[key]} "}]) for row in r.sample(rows, 3)]
    rows += [rows[0] | {key: f"unknown {number}"} for number in range(r.choice([0, 0, 7]))]
    rows += [rows[1] | {key: ""}] * (r.random() < 0.15)
    r.shuffle(rows)
    return rows


def as_file(r, rows):
    """Its content and its name."""
    kind = r.choice(["csv", "csv", "csv", "jsonl", "xml", "parquet"])
    filled = [{name: value for name, value in row.items() if value} for row in rows]
    if kind == "jsonl":
        content = "".join(json.dumps(row) + "\n" * r.choice([1, 1, 2]) for row in filled).encode()
    elif kind == "xml":
        items = (
            "".join(f"<{name}>{escape(value)}</{name}>" for name, value in row.items()) for row in filled
        )
        content = ("<rows>" + "".join(f"<row>{item}</row>\n" for item in items) + "</rows>").encode()
    elif kind == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), buffer := io.BytesIO(), row_group_size=20)
        content = buffer.getvalue()
    else:
        lines = [list(row.values()) for row in rows]
        if r.random() < 0.2:
            lines[-5].append("a cell too many")
        lines[9:9] = [[], list(rows[0])]
        writer = csv.writer(
            text := io.StringIO(), delimiter=r.choice(",;"), lineterminator=r.choice(["\n", "\r\n"])
        )
        writer.writerows([*r.choice([[], [["Stock list"], []]]), list(rows[0]), *lines])
        content = text.getvalue().encode()
    return content, f"file.{kind}"


def parameters(r, missing):
    found = {"mode": r.choice(["upsert"] * 3 + ["sync"] * 3 + ["update", "create", "delete"])}
    found |= {"approval": "auto", "holdMinimum": 4, "dryRun": r.random() < 0.25}
    found |= {"threshold": r.choice([100, 100, 100, 15]), "onUnknown": r.choice(["reject", "skip"])}
    if found["mode"] != "delete" and r.random() < 0.4:
        found |= {"sender": r.choice(["north", "south"]), "onMissing": r.choice(["keep", missing, "delete"])}
    return found


def seen(done):
    """All that a person can see of a run, and what the next week's holds use."""
    feed, run, result = done.feed, done.run, done.report.result.to_json()
    error_file = done.report.files.get("errorFileUrl")
    return result | {
        "warnings": sorted(result["warnings"]),
        "failure": str(done.report.failure),
        "errors": feed.errors(run, 1, 10_000).items,
        "error file": error_file and files().read(error_file),
        "changes": [
            each | {"fields": sorted(each["fields"], key=str)} for each in feed.changes(run, 1, 10_000).items
        ],
        "shrinkage": Plan.load(run).shrinkage,
    }


def compare(r, one, many, kinds, missing, rounds):
    partitions = []

    def both(act, runs=(None, None)):
        runs = [act(shop, run) for shop, run in zip((one, many), runs, strict=True)]
        whole, in_parts = map(seen, runs)
        for name in whole | in_parts:
            assert in_parts.get(name) == whole.get(name), name
        return runs

    for _ in range(rounds):
        content, name = as_file(r, spoiled(r, r.choice(kinds)(r)))
        options = parameters(r, missing)
        runs = both(lambda shop, _: shop.send(content, name=name, **options))  # noqa: B023
        assert not Plan.load(runs[0].run).partitions
        partitions.append(len(Plan.load(runs[1].run).partitions))
        if not runs[0].report.failure and (options["dryRun"] or runs[0].work.holds):
            runs = both(Shop.approve, runs)
        if not runs[0].report.failure and r.random() < 0.3:
            both(Shop.undo, runs)
    assert many.everything() == one.everything()
    assert min(partitions) > 0 and max(partitions) > 2


def rows_of(header, line):
    return "\n".join([header, *(line.format(each) for each in IDS)])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_catalog_is_planned_the_same_in_one_partition_and_in_many(catalog_store, tenant, seed):
    shops = Shop(tenant), PartitionedShop(f"{tenant}x")
    sheets = {
        "categories": "categoryCode,name\nALL,All",
        "attributes": "attributeCode,name,type\nsize,Size,NUMBER",
        "products": rows_of("productId,name,status", "{0},Mug,ACTIVE"),
        "skus": rows_of("skuId,productId", "{0},A1"),
        "prices": rows_of("skuId,currency,amount", "{0},EUR,7"),
    }
    for shop in shops:
        shop.send(sheets=sheets)
    compare(random.Random(seed), *shops, [products, prices], "deactivate", rounds=6)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_inventory_is_planned_the_same_in_one_partition_and_in_many(stores, tenant, seed):
    migrate()
    job = "INVENTORY_MULTI_SHEET_IMPORT"
    shops = Shop(tenant, job), PartitionedShop(f"{tenant}x", job)
    sheets = {
        "locations": "locationCode,name\nW1,North\nW2,South\nW3,East",
        "skus": rows_of("skuId", "{0}"),
        "positions": rows_of("skuId,locationCode,onHand", "{0},W1,5\n{0},W3,5"),
    }
    for shop in shops:
        shop.send(sheets=sheets)
    compare(random.Random(seed), *shops, [positions], "zero", rounds=6)
