"""A plan as it is kept in a run's folder: one Parquet file for each step, and a summary in JSON."""

import uuid
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, Field

from feedmill.engine.feed import Run
from feedmill.engine.problems import NO_ROW, ROW_BITS, SHEET_SHIFT
from feedmill.engine.schema import Schema
from feedmill.model.cells import Positions
from feedmill.model.columns import from_table
from feedmill.model.entity import KEY
from feedmill.stores.files import files
from feedmill.stores.records import Action, Changes, Store
from feedmill.stores.versions import PLANS, NewerFormat

# A Parquet row group, the least that a reader must load, has at most this many rows and about this size.
GROUP_ROWS, GROUP_BYTES = 5000, 2**22
# Long texts must not make a write too slow to stop.
TRIP_BYTES = 2**24
SIDES = ("before", "after")


class Step(BaseModel):
    """One action on records of one entity."""

    entity: str
    action: Action
    records: int
    bytes: int = 0
    # Only derived fields change, so the step is neither counted, shown nor undone.
    upkeep: bool = False

    @property
    def name(self) -> str:
        return f"{self.entity}.{'upkeep' if self.upkeep else self.action}"

    def round_trip(self, schema: Schema, store: Store) -> int:
        """How many of its records to write at once."""
        light = self.records * TRIP_BYTES // max(self.bytes, 1)
        return max(min(store.round_trip(schema[self.entity], self.action), light), 1)


class Summary(BaseModel):
    """Any feed's plan.json. Its format also covers the files beside it."""

    format: int = PLANS

    @classmethod
    def load(cls, run: Run[Any]) -> Self:
        saved = files().read(run.key("plan.json"))
        if (found := Summary.model_validate_json(saved).format) > PLANS:
            raise NewerFormat(f"The plan of run {run.id}", found, PLANS)
        return cls.model_validate_json(saved)

    def save(self, run: Run[Any]) -> None:
        files().write(run.key("plan.json"), self.model_dump_json().encode())


class Plan(Summary):
    folder: str
    # The key of the file that was planned. An undo has none.
    source: str | None
    sheets: list[str]
    rows: int
    failed_rows: int = 0
    problems: int = 0
    causes: list[dict[str, Any]] = Field(default_factory=list)
    # In the order in which they are applied.
    steps: list[Step] = Field(default_factory=list)
    unchanged: dict[str, int] = Field(default_factory=dict)
    conflicts: dict[str, int] = Field(default_factory=dict)
    warnings: list[str] = Field(default_factory=list)
    holds: list[dict[str, Any]] = Field(default_factory=list)
    # Why nothing may be applied.
    refusal: str | None = None
    error_file: str | None = None
    # Some of the problems are records that the store refused.
    lost: bool = False
    # The table `cells` has a row for each problem.
    has_cells: bool = False

    @staticmethod
    def new_folder(run: Run[Any]) -> str:
        # Never reused, so that planning again leaves the earlier plan whole until the new one is saved.
        return run.key(f"plan-{uuid.uuid4().hex[:8]}")

    def place(self, origin: int) -> dict[str, Any]:
        if origin == NO_ROW or self.source is None:
            return {"sheet": None, "row": None}
        return {"sheet": self.sheets[origin >> SHEET_SHIFT], "row": origin & ROW_BITS}

    def step(self, name: str) -> Step:
        return next(step for step in self.steps if step.name == name)

    def shown(self, entity: str | None = None, action: str | None = None) -> Iterator[Step]:
        for step in self.steps:
            if not step.upkeep and entity in (None, step.entity) and action in (None, step.action):
                yield step

    def add(self, changes: Changes, origin: Positions, at: Positions, *, upkeep: bool = False) -> None:
        """A step of the records at these positions, in their order."""
        values = {f"{side}:{name}": each for side in SIDES for name, each in getattr(changes, side).items()}
        table = pa.table({KEY: changes.keys, "origin": origin} | values)
        step = Step(entity=changes.entity.name, action=changes.action, records=len(at), upkeep=upkeep)
        step.bytes = self.write(step.name, table, at)
        self.steps.append(step)

    def changes(
        self, schema: Schema, step: Step, start: int = 0, stop: int | None = None
    ) -> tuple[Changes, Positions]:
        """A range of a step's records, and their origins."""
        columns = from_table(self.read(step.name, start, stop))
        before, after = (
            {name.partition(":")[2]: each for name, each in columns.items() if name.startswith(f"{side}:")}
            for side in SIDES
        )
        changes = Changes(schema[step.entity], step.action, columns[KEY], before, after)
        return changes, np.asarray(columns["origin"])

    def write(self, name: str, table: Any, at: Positions | None = None) -> int:
        """Write a table, or these rows of it a few at a time. Returns their size in memory."""
        group, size = min(GROUP_ROWS, table.num_rows * GROUP_BYTES // max(table.nbytes, 1) + 1), 0
        options = {"use_dictionary": False, "compression": "lz4", "write_statistics": False}
        with (
            files().writing(f"{self.folder}/{name}.parquet") as path,
            pq.ParquetWriter(path, table.schema, **options) as file,
        ):
            for start in range(0, table.num_rows if at is None else len(at), group):
                rows = table.slice(start, group) if at is None else table.take(at[start : start + group])
                file.write_table(rows)
                size += rows.nbytes
        return size

    def read(
        self, name: str, start: int = 0, stop: int | None = None, columns: list[str] | None = None
    ) -> Any:
        with files().reading(f"{self.folder}/{name}.parquet") as path, pq.ParquetFile(path) as file:
            stop = file.metadata.num_rows if stop is None else min(stop, file.metadata.num_rows)
            if start >= stop:
                return file.schema_arrow.empty_table()
            group = file.metadata.row_group(0).num_rows
            groups = range(start // group, (stop - 1) // group + 1)
            return file.read_row_groups(groups, columns).slice(start % group, stop - start)
