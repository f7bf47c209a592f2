"""A supplier's stock through five formulas, beside the same values in plain columns."""

import numpy as np
import pandas as pd

from benchmarks import data
from benchmarks.cases import OURS, STOCK, Results, Wanted, stocked
from benchmarks.measure import Bench

FIELDS = {
    "skuId": {"formula": '"SKU-" & [Art. no]'},
    "locationCode": "Depot",
    "onHand": {"formula": 'IF([State] = "sold out", 0, [Packs] * [Pack size])'},
    "reserved": {"formula": "ROUND([Ordered] * 0.5)"},
    "safetyStock": {"formula": "CEILING([Sold a week] / 7 * 3, 1)"},
    "bin": {"formula": 'UPPER([Aisle]) & "-" & [Shelf]'},
    "countedAt": "Counted",
}
PROFILE = {"profileId": "supplier", "records": [{"entity": "inventoryPositions", "fields": FIELDS}]}


def supplier_stock(rows: int) -> pd.DataFrame:
    positions, chance = data.positions(rows), np.random.default_rng(8)
    return pd.DataFrame(
        {
            "Art. no": positions["skuId"].str.removeprefix("SKU-"),
            "Depot": positions["locationCode"],
            "State": chance.choice(["in stock", "sold out"], rows, p=[0.9, 0.1]),
            "Packs": chance.integers(1, 400, rows),
            "Pack size": chance.choice([1, 6, 12], rows),
            "Ordered": positions["reserved"],
            "Sold a week": chance.integers(0, 50, rows),
            "Aisle": chance.choice(list("abcdef"), rows),
            "Shelf": chance.integers(1, 999, rows),
            "Counted": positions["countedAt"],
        }
    )


def plain_stock(rows: int) -> pd.DataFrame:
    """What the formulas should give, worked out by pandas."""
    given = supplier_stock(rows)
    return data.positions(rows).assign(
        onHand=(given["Packs"] * given["Pack size"]).where(given["State"] != "sold out", 0),
        reserved=(given["Ordered"] + 1) // 2,
        safetyStock=-(-given["Sold a week"] * 3 // 7),
        bin=given["Aisle"].str.upper() + "-" + given["Shelf"].astype(str),
    )


def formulas(bench: Bench, wanted: Wanted, rows: int = 1_000_000) -> Results:
    """The target is at most 1.5 times the time of plain columns."""
    plain = bench.file(f"plain-{rows}.csv", lambda: plain_stock(rows))
    computed = bench.file(f"supplier-{rows}.csv", lambda: supplier_stock(rows))
    work, created = f"{rows:,} positions", {"created": rows}
    yield f"{work}, in plain columns", OURS, bench.ours(stocked(bench, rows), plain, STOCK, created)
    merchant = stocked(bench, rows)
    merchant.post("/profiles", **PROFILE)
    yield (
        f"{work}, by five formulas",
        OURS,
        bench.ours(merchant, computed, STOCK, created, profile="supplier"),
    )
    assert merchant.send(plain, STOCK)["result"]["unchanged"] == rows
