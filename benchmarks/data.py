"""Seeded, shuffled tables such as merchants send."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

WORDS = np.array(["soft", "light", "warm", "wool", "linen", "cotton", "canvas", "steel", "trail", "city"])
LOCATIONS = 20
CATEGORIES = 200


def _chance() -> Generator:
    return np.random.default_rng(7)


def _codes(prefix: str, numbers: np.ndarray) -> pd.Series:
    return prefix + pd.Series(numbers).astype(str).str.zfill(7)


def _words(chance: Generator, rows: int, count: int) -> list[str]:
    return [" ".join(row) for row in chance.choice(WORDS, (rows, count)).tolist()]


def _days(chance: Generator, rows: int) -> np.ndarray:
    return (np.datetime64("2024-01-01") + chance.integers(0, 1000, rows)).astype(str)


def locations() -> pd.DataFrame:
    return pd.DataFrame({"locationCode": _codes("W", np.arange(LOCATIONS)), "name": "Warehouse"})


def stocked_skus(positions: int) -> pd.DataFrame:
    return pd.DataFrame({"skuId": _codes("SKU-", np.arange(-(-positions // LOCATIONS))), "unit": "EA"})


def positions(rows: int) -> pd.DataFrame:
    chance = _chance()
    order = chance.permutation(rows)
    return pd.DataFrame(
        {
            "skuId": _codes("SKU-", order // LOCATIONS),
            "locationCode": _codes("W", order % LOCATIONS),
            "onHand": chance.integers(1, 5000, rows),
            "reserved": chance.integers(0, 50, rows),
            "safetyStock": chance.integers(0, 20, rows),
            "bin": "B" + pd.Series(chance.integers(0, 9999, rows)).astype(str),
            "countedAt": pd.Series(_days(chance, rows)) + " 08:30:00",
        }
    )


def categories() -> pd.DataFrame:
    return pd.DataFrame({"categoryCode": _codes("CAT-", np.arange(CATEGORIES)), "name": "Category"})


def products(rows: int, description_words: int = 25) -> pd.DataFrame:
    chance = _chance()
    return pd.DataFrame(
        {
            "productId": _codes("PRD-", chance.permutation(rows)),
            "name": _words(chance, rows, 4),
            "status": chance.choice(["ACTIVE", "INACTIVE", "DRAFT"], rows),
            "categoryCode": _codes("CAT-", chance.integers(0, CATEGORIES, rows)),
            "brand": chance.choice(WORDS, rows),
            "description": _words(chance, rows, description_words),
            "tags": pd.Series(chance.choice(WORDS[:7], rows)) + "|" + chance.choice(WORDS[7:], rows),
            "launchDate": _days(chance, rows),
        }
    )


def skus(rows: int) -> pd.DataFrame:
    """Five for each product."""
    numbers = _chance().permutation(rows)
    return pd.DataFrame({"skuId": _codes("SKU-", numbers), "productId": _codes("PRD-", numbers // 5)})


def prices(rows: int) -> pd.DataFrame:
    """Five currencies for each SKU."""
    chance = _chance()
    order = chance.permutation(rows)
    return pd.DataFrame(
        {
            "skuId": _codes("SKU-", order // 5),
            "currency": np.array(["EUR", "USD", "GBP", "CHF", "CAD"])[order % 5],
            "amount": [f"{cents / 100:.2f}" for cents in chance.integers(100, 99_999, rows).tolist()],
        }
    )


def shopify_products(rows: int) -> pd.DataFrame:
    """Four variants for each product."""
    first = np.arange(rows) % 4 == 0
    table = products(rows).where(pd.Series(first), axis=0)
    return pd.DataFrame(
        {
            "Handle": table["productId"].ffill(),
            "Title": table["name"],
            "Body (HTML)": table["description"],
            "Vendor": table["brand"],
            "Option1 Name": np.where(first, "Size", ""),
            "Option1 Value": np.resize(["S", "M", "L", "XL"], rows),
            "Variant SKU": skus(rows)["skuId"],
            "Variant Price": prices(rows)["amount"],
            "Image Src": "https://shop.example/" + table["productId"] + ".jpg",
        }
    )


def changed(table: pd.DataFrame, column: str, share: float = 0.01) -> pd.DataFrame:
    """The same table, with a share of one column's values changed."""
    table, rows = table.copy(), _chance().permutation(len(table))[: int(len(table) * share)]
    table.loc[rows, column] += 1 if pd.api.types.is_numeric_dtype(table[column]) else " new"
    return table


def save(table: pd.DataFrame, path: Path) -> Path:
    if path.suffix == ".xlsx":
        table.to_excel(path, index=False, engine="xlsxwriter")
    elif path.suffix == ".xml":
        table.to_xml(path, index=False, root_name="products", row_name="product")
    elif path.suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        table.to_csv(path, index=False)
    return path
