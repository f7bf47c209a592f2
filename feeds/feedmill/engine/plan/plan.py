"""A plan as it is kept in a run's folder: one Parquet file for each step, and a summary in JSON."""

import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import BaseModel, Field

from feedmill.engine.feed import Hold, Run
from feedmill.engine.mapping.profile import Profile
from feedmill.engine.problems import NO_ROW, ROW_BITS, SHEET_SHIFT
from feedmill.engine.schema import Schema
from feedmill.model.arrow.cells import Column, Positions, blank
from feedmill.model.arrow.columns import from_table
from feedmill.model.entity import KEY
from feedmill.model.threads import in_threads
from feedmill.stores.contract import Action, Changes, KeyRange, Store
from feedmill.stores.files import files
from feedmill.stores.format_versions import PLANS, NewerFormat

# A Parquet row group, the least that a reader must load, has at most this many rows and about this size.
GROUP_ROWS, GROUP_BYTES = 5000, 2**22
# Long texts must not make a write too slow to stop.
TRIP_BYTES = 2**24
SIDES = ("before", "after")
PARQUET = {"use_dictionary": False, "compression": "lz4", "write_statistics": False}


class Partition(BaseModel, frozen=True):
    """One key range of a large plan. It is a plan of its own, in a folder below that of the whole."""

    keys: KeyRange
    name: str


class Step(BaseModel):
    """One action on records of one entity."""

    entity: str
    action: Action
    records: int
    bytes: int = 0
    # Only derived fields change, so the step is neither counted, shown nor undone.
    upkeep: bool = False
    # Only ownership changes, so the step is neither counted nor shown. It is undone like any other.
    ownership: bool = False
    # What a sender may not write. It is shown and never applied: see `Plan.protected`.
    protected: bool = False
    # Runs on one store plan one at a time, so this orders their writes. Format 2 did not record it.
    planned_at: datetime | None = None
    # The plan's `revision` when the step was added.
    revision: int = 0
    # It was written before the plan was last checked again.
    applied: bool = False
    # In the journal: the store made these changes in consequence of the step before, as a movement does.
    implied: bool = False
    # In the journal: the end of the name of a table that holds only what was written.
    suffix: str = ""
    # In a large plan, each partition has its own steps.
    partition: Partition | None = None

    @property
    def kind(self) -> str:
        """Its action, or what it is in place of an ordinary update."""
        special = {"upkeep": self.upkeep, "ownership": self.ownership, "protected": self.protected}
        return next((name for name, applies in special.items() if applies), self.action)

    @property
    def name(self) -> str:
        name = f"{self.partition.name}/" if self.partition else ""
        name += f"{self.entity}.{self.kind}"
        return (f"{name}.{self.revision}" if self.revision else name) + self.suffix

    def may_touch(self, keys: KeyRange | None) -> bool:
        return keys is None or self.partition is None or keys.overlaps(self.partition.keys)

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
        self.format = PLANS
        files().write(run.key("plan.json"), self.model_dump_json().encode())


class Plan(Summary):
    """All that an import will write, with its problems and holds. The tables are files in `folder`."""

    folder: str
    # The key of the file that was planned. An undo has none.
    source: str | None
    sheets: list[str]
    rows: int
    failed_rows: int = 0
    # Rows that `skip` or `onUnknown` passed over.
    filtered_rows: int = 0
    problems: int = 0
    causes: list[dict[str, Any]] = Field(default_factory=list)
    # In the order in which they are applied.
    steps: list[Step] = Field(default_factory=list)
    protected: list[Step] = Field(default_factory=list)
    unchanged: dict[str, int] = Field(default_factory=dict)
    # The entities whose unchanged keys are kept, each in the table `<entity>.unchanged`.
    unchanged_tables: list[str] = Field(default_factory=list)
    # By entity, the fields that the file has values for.
    stated: dict[str, list[str]] = Field(default_factory=dict)
    # How often it has been checked again. Steps of different revisions never share a name.
    revision: int = 0
    conflicts: dict[str, int] = Field(default_factory=dict)
    warnings: list[str] = Field(default_factory=list)
    holds: list[Hold] = Field(default_factory=list)
    # For each entity that loses records: by part of the store, those deleted less those created.
    shrinkage: dict[str, dict[str, int]] = Field(default_factory=dict)
    # Why nothing may be applied.
    refusal: str | None = None
    error_file: str | None = None
    # Some of the problems are records that the store refused.
    lost: bool = False
    # The table `cells` has a row for each problem.
    has_cells: bool = False
    # The ids of the profiles that mapped the file.
    profile: str | None = None
    # The profiles that the job named. A saved one may change before the file is read again.
    asked: list[Profile] = Field(default_factory=list)
    # Failed rows whose records were all accepted, and lack only the value of a lenient field.
    flawed_rows: int = 0
    # The folder of the table `readings`, if the file has ambiguous cells such as 1,234.
    readings_folder: str | None = None
    # Whether each CSV file ended with a line end. None for a workbook, and in older plans.
    last_line_ended: bool | None = None
    # A rollback, or its undo. It states every record as it shall be, so a ledger's entries have no effects.
    restores: bool = False
    # A large plan's partitions, in key order. They hold its unchanged keys, readings and all its problems.
    partitions: list[Partition] = Field(default_factory=list)
    # Set if this is the plan of one partition.
    keys: KeyRange | None = None
    # The folder of a large file's staged rows.
    staged: str | None = None
    # Failed rows that are counted, but are too many to be listed.
    unlisted_rows: int = 0

    @staticmethod
    def new_folder(run: Run[Any]) -> str:
        # Never reused, so that planning again leaves the earlier plan whole until the new one is saved.
        return run.key(f"plan-{uuid.uuid4().hex[:8]}")

    def part(self, partition: Partition) -> "Plan":
        """One partition's own plan, with what was decided for the whole."""
        own = Plan.model_validate_json(files().read(f"{self.folder}/{partition.name}/plan.json"))
        return own.model_copy(
            update={name: getattr(self, name) for name in ("holds", "warnings", "shrinkage")}
        )

    def parts(self, keys: KeyRange | None = None) -> Iterator["Plan"]:
        """The plans of the partitions that overlap a range. A small plan is its own only partition."""
        if not self.partitions:
            yield self
        yield from (self.part(each) for each in self.partitions if not keys or keys.overlaps(each.keys))

    def tolerated(self, run: Run[Any]) -> int:
        """How many more rows may fail."""
        if run.strict:
            return -self.failed_rows
        return int(self.rows * run.error_threshold / 100 + 1e-9) - self.failed_rows + self.flawed_rows

    def row_label(self, run: Run[Any]) -> str | None:
        """The text after a row's number in the error file. None if that file gives no row numbers."""
        return "" if self.profile else None

    def place(self, origin: int) -> dict[str, Any]:
        if origin == NO_ROW or self.source is None:
            return {"sheet": None, "row": None}
        return {"sheet": self.sheets[origin >> SHEET_SHIFT], "row": origin & ROW_BITS}

    def step(self, name: str) -> Step:
        return next(step for step in self.steps if step.name == name)

    def shown(self, entity: str | None = None, action: str | None = None) -> Iterator[Step]:
        for step in self.steps:
            if step.kind == step.action and entity in (None, step.entity) and action in (None, step.action):
                yield step

    def preview(self, entity: str | None, action: str | None) -> Iterator[Step]:
        """The changes, and then what is protected."""
        yield from self.shown(entity, action)
        if action in (None, "protected"):
            yield from (step for step in self.protected if entity in (None, step.entity))

    def add_protected(self, changes: Changes, origin: Positions, at: Positions) -> None:
        step = Step(entity=changes.entity.name, action="update", records=0, protected=True)
        self._add_step(step, changes, origin, at)

    def add(self, changes: Changes, origin: Positions, at: Positions, *, upkeep: bool = False) -> None:
        """A step of the records at these positions, in their order."""
        step = Step(entity=changes.entity.name, action=changes.action, records=0, upkeep=upkeep)
        step.ownership = changes.only_ownership
        step.planned_at, step.revision = datetime.now(UTC), self.revision
        self._add_step(step, changes, origin, at)

    def keep_applied(self, step: Step, changes: Changes, origin: Positions, at: Positions) -> None:
        """Add the records that an earlier revision's step has already written."""
        self._add_step(step.model_copy(update={"applied": True}), changes, origin, at)

    def _add_step(self, step: Step, changes: Changes, origin: Positions, at: Positions) -> None:
        self.write_step(step, changes, origin, at)
        (self.protected if step.protected else self.steps).append(step)

    def write_step(self, step: Step, changes: Changes, origin: Positions, at: Positions) -> None:
        values = {f"{side}:{name}": each for side in SIDES for name, each in getattr(changes, side).items()}
        table = pa.table({KEY: changes.keys, "origin": origin} | values)
        step.records, step.bytes = len(at), self.write(step.name, table, at)

    def add_unchanged(self, entity: str, keys: Column) -> None:
        """An older file must not change these records either, so their keys are kept."""
        if entity in self.unchanged_tables:
            keys = pa.concat_arrays([self.unchanged_keys(entity), keys])
        else:
            self.unchanged_tables.append(entity)
        with files().writing(f"{self.folder}/{entity}.unchanged.parquet") as path:
            pq.write_table(pa.table({KEY: keys}), path, **PARQUET)

    def unchanged_keys(self, entity: str) -> Column:
        return self.read(f"{entity}.unchanged")[KEY].combine_chunks()

    def listed_keys(self, entity: str) -> Column:
        """The keys of all the entity's records that the run listed or deleted."""
        keys = [self.read(step.name, columns=[KEY])[KEY].combine_chunks() for step in self.shown(entity)]
        unchanged = self.unchanged_keys(entity) if entity in self.unchanged_tables else blank(0)
        return pa.concat_arrays([*keys, unchanged])

    def validation_problems(self) -> pa.Table:
        """The plan's problems, without those of records that the store refused."""
        problems = self.read("problems")
        return problems.filter(pc.not_equal(problems["column"], "store"))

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

    def write(self, name: str, table: pa.Table, at: Positions | None = None) -> int:
        """Write a table, or these rows of it a few at a time. Returns their size in memory."""
        group, size = min(GROUP_ROWS, table.num_rows * GROUP_BYTES // max(table.nbytes, 1) + 1), 0

        def rows_from(start: int) -> pa.Table:
            return table.slice(start, group) if at is None else table.take(at[start : start + group])

        with (
            files().writing(f"{self.folder}/{name}.parquet") as path,
            pq.ParquetWriter(path, table.schema, **PARQUET) as file,
        ):
            for rows in in_threads(rows_from, range(0, table.num_rows if at is None else len(at), group)):
                file.write_table(rows)
                size += rows.nbytes
        return size

    def read(
        self, name: str, start: int = 0, stop: int | None = None, columns: list[str] | None = None
    ) -> pa.Table:
        with files().reading(f"{self.folder}/{name}.parquet") as path, pq.ParquetFile(path) as file:
            stop = file.metadata.num_rows if stop is None else min(stop, file.metadata.num_rows)
            if start >= stop:
                return file.schema_arrow.empty_table()
            group = file.metadata.row_group(0).num_rows
            groups = range(start // group, (stop - 1) // group + 1)
            return file.read_row_groups(groups, columns).slice(start % group, stop - start)
