"""One stack, and the means to time Feedmill and its peers on the same servers."""

import json
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import sqlalchemy as sa
from pymongo import MongoClient

from benchmarks import data
from benchmarks.memory import peak_memory
from feedmill.domains.catalog.entities import PIM
from feedmill.local.service import LocalService
from feedmill.local.state import SCHEDULER
from feedmill.stores.documents import indexes_of
from tests.merchant import Merchant
from tests.stack import Stack


@dataclass(frozen=True)
class Measure:
    seconds: float
    megabytes: float | None = None


class Bench:
    def __init__(self, stack: Stack, folder: Path) -> None:
        self.stack, self.folder = stack, folder
        self.mongo_uri, stage = stack.settings["MONGODB_URI"], stack.settings["STAGE"]
        self.mongo: MongoClient[Any] = MongoClient(self.mongo_uri)
        self.pim, self.inventory = self.mongo[f"pimdb_{stage}"], f"inventorydb_{stage}"
        self.sql = sa.create_engine(stack.settings["FEEDMILL_MYSQL_URL"], isolation_level="AUTOCOMMIT")
        self.sql_url = self.sql.url.set(database="bench").render_as_string(False)

    def file(self, name: str, make: Callable[[], pd.DataFrame]) -> Path:
        path = self.folder / name
        return path if path.exists() else data.save(make(), path)

    def query(self, *statements: str) -> Any:
        with self.sql.connect() as connection:
            found = [connection.exec_driver_sql(statement) for statement in statements][-1]
            return tuple(found.one()) if found.returns_rows else None

    def empty(self) -> Merchant:
        """Empty every store, ours and the peers', and give a new tenant."""
        for database in ("bench", self.pim.name):
            self.mongo.drop_database(database)
        # Our imports pay for these, as they do in production.
        for entity in PIM.entities:
            if indexes := indexes_of(entity):
                self.pim[entity.name].create_indexes(indexes)
        # The search index's collection is made once for all tenants, and not by each import.
        self.pim.create_collection("feedmill_products_words")
        self.query(
            *(f"DROP DATABASE IF EXISTS {name}" for name in ("bench", "bench_dlt", "bench_dlt_staging")),
            f"TRUNCATE {self.inventory}.inventory_positions",
            "CREATE DATABASE bench",
            """CREATE TABLE bench.positions (
                sku_id VARCHAR(191), location_code VARCHAR(191), on_hand DECIMAL(18, 4) NOT NULL,
                reserved DECIMAL(18, 4), safety_stock DECIMAL(18, 4), bin VARCHAR(191), counted_at DATETIME,
                PRIMARY KEY (sku_id, location_code)) COLLATE utf8mb4_bin""",
            "CREATE TABLE bench.loaded LIKE bench.positions",
        )
        return Merchant(self.stack, f"b{uuid.uuid4().hex[:7]}")

    def ours(
        self, merchant: Merchant, path: Path | None, batch: str, expect: dict[str, int], **parameters: Any
    ) -> Measure:
        """From the start of the upload to COMPLETED, and for an export until its file is downloaded."""
        time.sleep(1.5)  # for the last DAG run to end
        with peak_memory(LocalService(SCHEDULER, self.stack.home.path).process().pid) as marks:
            began = time.perf_counter()
            run = merchant.send(path, batch, **parameters)
            if "downloadUrl" in (run["result"] or ()):
                merchant.download(run, "downloadUrl")
            seconds = time.perf_counter() - began
        assert run["status"] == "COMPLETED" and expect.items() <= run["result"].items(), run
        return Measure(seconds, max(marks))

    def peer(self, name: str, *arguments: object) -> Measure:
        time.sleep(1.5)
        command = [sys.executable, "-m", "benchmarks.peers", name, *map(str, arguments)]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        return Measure(*json.loads(output.splitlines()[-1]))
