"""What a skilled user would write instead. None of it validates, keeps history or can undo.

Each peer runs in a process of its own, and is timed after its imports.
"""

import html
import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import connectorx
import dlt
import pandas as pd
import polars as pl
import pymysql
import sqlalchemy as sa
from bson import Decimal128
from pydantic.alias_generators import to_snake
from pymongo import MongoClient, UpdateOne
from rustpy_xlsxwriter import FastExcel
from sqlalchemy.dialects.mysql import insert

from benchmarks.memory import high_water_mark

BATCH = 10_000
CORES = 2
# Whole numbers are quicker to read than decimals, and the author of a script knows that these are whole.
STORED_POSITIONS = """
    SELECT sku_id, location_code, CAST(on_hand AS SIGNED) AS on_hand, CAST(reserved AS SIGNED) AS reserved,
        CAST(safety_stock AS SIGNED) AS safety_stock, bin, counted_at
    FROM {}
"""


def _positions(path: str) -> pd.DataFrame:
    return pd.read_csv(path, dtype={"skuId": str, "locationCode": str}).rename(columns=to_snake)


def _stored_positions(url: str, table: str) -> pl.DataFrame:
    return connectorx.read_sql(
        url.replace("+pymysql", ""), STORED_POSITIONS.format(table), return_type="polars"
    )


def polars_load(path: str, url: str) -> None:
    """Reads the file and the table at once, and loads the rows that differ in key order, on every core."""

    def load(rows: pl.DataFrame) -> None:
        login = sa.make_url(url).translate_connect_args(username="user")
        with (
            tempfile.NamedTemporaryFile() as file,
            pymysql.connect(**login, local_infile=True, autocommit=True) as connection,
        ):
            rows.write_csv(file.name, include_header=False, datetime_format="%F %T")
            connection.cursor().execute(
                "LOAD DATA LOCAL INFILE %s REPLACE INTO TABLE loaded FIELDS TERMINATED BY ','", [file.name]
            )

    with ThreadPoolExecutor(CORES) as pool:
        reading = pool.submit(_stored_positions, url, "loaded")
        rows = pl.read_csv(path).rename(to_snake)
        if len(stored := reading.result()):
            rows = rows.with_columns(pl.col("counted_at").str.to_datetime("%F %T", time_unit="us"))
            rows = rows.join(stored, on=rows.columns, how="anti", nulls_equal=True)
        rows = rows.sort("sku_id", "location_code")
        list(pool.map(load, rows.iter_slices(len(rows) // CORES + 1)))


def rust_export(path: str, url: str) -> None:
    FastExcel(path).sheet("positions", _stored_positions(url, "positions")).save()


def sql_upsert(path: str, url: str) -> None:
    engine = sa.create_engine(url)
    table = sa.Table("positions", sa.MetaData(), autoload_with=engine)
    frame = _positions(path)
    statement = insert(table)
    values = {
        name: statement.inserted[name] for name in frame.columns if name not in table.primary_key.columns
    }
    upsert, rows = statement.on_duplicate_key_update(values), frame.to_dict("records")
    with engine.begin() as connection:
        for start in range(0, len(rows), BATCH):
            connection.execute(upsert, rows[start : start + BATCH])


def dlt_merge(path: str, url: str) -> None:
    short = {name: {"data_type": "text", "precision": 191} for name in ("sku_id", "location_code")}
    with tempfile.TemporaryDirectory() as folder:
        target = dlt.destinations.sqlalchemy(url, create_primary_keys=True)
        pipeline = dlt.pipeline("bench", folder, destination=target, dataset_name="bench_dlt")
        pipeline.run(
            _positions(path),
            table_name="positions",
            write_disposition="merge",
            primary_key=list(short),
            columns=short,
        )


def load_data(path: str, url: str) -> None:
    with sa.create_engine(url, connect_args={"local_infile": True}).begin() as connection:
        statement = "LOAD DATA LOCAL INFILE %s INTO TABLE positions FIELDS TERMINATED BY ',' IGNORE 1 LINES"
        connection.exec_driver_sql(statement, (path,))


def sql_export(path: str, url: str) -> None:
    with sa.create_engine(url).connect() as connection:
        pd.read_sql("SELECT * FROM positions", connection).to_excel(path, index=False, engine="xlsxwriter")


def _documents(path: str) -> list[dict[str, object]]:
    if path.endswith(".xlsx"):
        frame = pd.read_excel(path, dtype=str, engine="calamine")
    elif path.endswith(".xml"):
        frame = pd.read_xml(path, dtype=str)
    elif path.endswith(".jsonl"):
        frame = pd.read_json(path, lines=True, dtype=False)
    else:
        frame = pd.read_csv(path, dtype=str)
    if "amount" in frame:
        frame = frame.assign(
            _id=frame["skuId"] + ":" + frame["currency"], amount=frame["amount"].map(Decimal128)
        )
    else:
        frame = frame.assign(_id=frame["productId"])
    documents: list[dict[str, object]] = frame.to_dict("records")
    return documents


def mongo_upsert(path: str, uri: str, collection: str) -> None:
    writes = [UpdateOne({"_id": each.pop("_id")}, {"$set": each}, upsert=True) for each in _documents(path)]
    MongoClient(uri).bench[collection].bulk_write(writes, ordered=False)


def mongo_compare(path: str, uri: str, name: str) -> None:
    """Reads the file and the collection at once, and writes what is new or differs, on every core."""
    collection = MongoClient(uri).bench[name]

    def insert(rows: pl.DataFrame) -> None:
        collection.insert_many(rows.to_dicts(), ordered=False)

    def update(rows: pl.DataFrame) -> None:
        writes = [UpdateOne({"_id": each.pop("_id")}, {"$set": each}) for each in rows.to_dicts()]
        collection.bulk_write(writes, ordered=False)

    with ThreadPoolExecutor(CORES) as pool:
        reading = pool.submit(collection.find().to_list)
        rows = pl.read_csv(path, infer_schema=False).rename({"productId": "_id"}).sort("_id")
        stored = pl.DataFrame(reading.result(), schema=rows.schema)
        rows = rows.join(stored, on=rows.columns, how="anti", nulls_equal=True, maintain_order="left")
        for write, how in ((insert, "anti"), (update, "semi")):
            some = rows.join(stored, on="_id", how=how, maintain_order="left")
            list(pool.map(write, some.iter_slices(min(2500, len(some) // CORES + 1))))


def insert_many(path: str, uri: str, collection: str) -> None:
    MongoClient(uri).bench[collection].insert_many(_documents(path), ordered=False)


def mongo_export(path: str, uri: str, *collections: str) -> None:
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        for name in collections:
            frame = pd.DataFrame(MongoClient(uri).bench[name].find({}, {"_id": False}))
            if "amount" in frame:
                frame["amount"] = frame["amount"].map(Decimal128.to_decimal)
            frame.to_excel(book, sheet_name=name, index=False)


def google_feed(path: str, uri: str, database: str, url: str, tenant: str) -> None:
    def read(name: str, *fields: str) -> pd.DataFrame:
        ours = {"_id": {"$gte": f"{tenant}:master:", "$lt": f"{tenant}:master;"}}
        found = MongoClient(uri)[database][name].find(ours, dict.fromkeys(fields, True) | {"_id": False})
        return pd.DataFrame(found, columns=fields)

    def decimals(column: pd.Series) -> pd.Series:
        return column.map(Decimal128.to_decimal, na_action="ignore")

    products = read("products", "productId", "name", "description", "brand", "status", "categoryCode")
    products = products[products["status"] == "ACTIVE"]
    products["description"] = (
        products["description"].str.replace("<[^>]+>", "", regex=True).map(html.unescape)
    )
    images = read("media", "productId", "url", "position").sort_values("position")
    prices = read("prices", "skuId", "currency", "amount", "compareAtAmount")
    stock = pd.read_sql(
        "SELECT sku_id AS skuId, on_hand - reserved - safety_stock AS free FROM inventory_positions "
        "WHERE instance_id = %s",
        sa.create_engine(url),
        params=(tenant,),
    )
    items = (
        read("skus", "skuId", "productId", "options", "weight")
        .merge(products, on="productId")
        .merge(read("categories", "categoryCode", "name").rename(columns={"name": "category"}), how="left")
        .merge(prices[prices["currency"] == "EUR"], on="skuId")
        .merge(images.groupby("productId", as_index=False)["url"].agg(list), on="productId")
        .merge(stock.groupby("skuId", as_index=False)["free"].sum(), on="skuId", how="left")
    )
    items = items.assign(**{name: decimals(items[name]) for name in ("amount", "compareAtAmount", "weight")})
    rss = ElementTree.Element("rss", {"version": "2.0", "xmlns:g": "http://base.google.com/ns/1.0"})
    channel = ElementTree.SubElement(rss, "channel")
    for row in items.itertuples():
        reduced = pd.notna(row.compareAtAmount)
        item = ElementTree.SubElement(channel, "item")
        for name, value in (
            ("id", row.skuId),
            ("title", row.name[:150]),
            ("description", row.description[:5000]),
            ("link", f"https://shop.example/products/{row.productId}"),
            ("image_link", row.url[0]),
            *(("additional_image_link", each) for each in row.url[1:11]),
            ("price", f"{row.compareAtAmount if reduced else row.amount:.2f} EUR"),
            ("sale_price", reduced and f"{row.amount:.2f} EUR"),
            ("availability", "in_stock" if row.free > 0 else "out_of_stock"),
            ("condition", "new"),
            ("brand", row.brand),
            ("identifier_exists", "no"),
            ("item_group_id", row.productId),
            ("product_type", row.category),
            ("size", row.options.removeprefix("Size=")),
            ("shipping_weight", f"{row.weight} kg"),
        ):
            if value:
                ElementTree.SubElement(item, f"g:{name}").text = value
    ElementTree.ElementTree(rss).write(path, encoding="utf-8", xml_declaration=True)


if __name__ == "__main__":
    began = time.perf_counter()
    globals()[sys.argv[1]](*sys.argv[2:])
    megabytes = high_water_mark("self")
    print(json.dumps([time.perf_counter() - began, megabytes]))
