"""Splits a large file's rows into Parquet files, one for each range of the first part of their key.

The file is parsed once, in blocks, which are then read twice more from a temporary file: to choose the ranges
and count what each column says about its decimal mark and date order, and to hand each row to its range.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import ceil
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import BaseModel

from feedmill.engine.mapping.drafts import Draft, WholeFile
from feedmill.engine.mapping.mapped_file import take_rows
from feedmill.engine.plan.plan import PARQUET
from feedmill.engine.problems import Problems
from feedmill.engine.report.saved_source import layout_of, read_rows, sheet_table, source_from
from feedmill.engine.schema import Schema
from feedmill.engine.validate.parse import parse, parse_cells
from feedmill.engine.validate.planner import Planner
from feedmill.formats.blocks import SameColumns
from feedmill.formats.limits import MB, needs_splitting
from feedmill.formats.sheet import Source
from feedmill.model.arrow.cells import Column, Positions, blank, filled
from feedmill.model.arrow.columns import first_uses
from feedmill.model.entity import join_key
from feedmill.model.threads import in_threads
from feedmill.settings import settings
from feedmill.stores.contract import KeyRange, Store, read_ahead
from feedmill.stores.files import files

# Rows with one first key part stay together, so a partition may be larger than was meant, up to these.
LARGEST_BYTES, MOST_RECORDS = 128 * MB, 2_000_000
MOST_PARTITIONS = 256
# The ranges are chosen from this many rows of each block.
SAMPLED_ROWS = 2000
# A large plan lists no more errors than this, nor more than have rows of this size in all.
MOST_PROBLEMS, PROBLEM_BYTES = 200_000, 50 * MB


class StagedFile(BaseModel):
    """A large file as its partitions, with what each must know of the others."""

    folder: str
    # See `saved_source.layout_of`.
    layout: str
    ranges: list[KeyRange]
    # For each column: see `ReadingLog.column_counts`.
    column_counts: list[dict[str, int]]
    whole_file: WholeFile
    most_problems: int

    @classmethod
    def load(cls, folder: str) -> Self:
        return cls.model_validate_json(files().read(f"{folder}/staged.json"))

    def partition(self, number: int) -> Source:
        source = source_from(self.layout, lambda _: read_rows(_key(self.folder, number)))
        return _read_as_part(source, self.column_counts)

    def last_row(self) -> Source:
        return source_from(self.layout, lambda _: read_rows(_key(self.folder, "last")))

    def failed_rows(self, problems: pa.Table) -> Source:
        """The file, with only the rows that these problems name."""
        found = (read_rows(_key(self.folder, number), problems) for number in range(len(self.ranges)))
        return source_from(self.layout, lambda _: pa.concat_tables(found).sort_by("origin"))


def _key(folder: str, partition: int | str) -> str:
    return f"{folder}/rows-{partition}.parquet"


def _read_as_part(source: Source, column_counts: Iterable[dict[str, int]]) -> Source:
    for cells, counts in zip(source.sheets[0].columns, column_counts, strict=True):
        for log in cells.logs:
            log.column_counts = Counter(counts)
    return source


@dataclass(frozen=True)
class _Survey:
    """What one block shows of its file."""

    # For each column: see `ReadingLog.own_counts`.
    counts: list[Counter[str]]
    # The first part of the key, its values in some rows, and the share of a partition that each stands for.
    field: str
    owners: Column
    loads: NDArray[np.float64]
    records_per_row: float
    last_row: Source


@dataclass
class Stager:
    """Stages one file. Raises BadInput if it cannot be partitioned."""

    schema: Schema
    store: Store
    # Maps a block. The first draft has a record for each row, and its entity owns those of the others.
    drafts_of: Callable[[Source], list[Draft]]
    # Whether the run acts on the records that the file does not list.
    syncing: bool
    _whole_file: WholeFile = field(default_factory=WholeFile)
    # By what `sync` can tell apart, the first key of that kind.
    _kinds: dict[str, str] = field(default_factory=dict)

    def stage(self, read: Iterator[Source], folder: str) -> StagedFile:
        blocks = SameColumns(read_ahead(read))
        surveys = list(in_threads(self._survey, blocks))
        last = surveys[-1].last_row
        ranges = _ranges(surveys)
        counts = [dict(sum(each, Counter())) for each in zip(*(one.counts for one in surveys), strict=True)]
        # Not every block has typed cells or faults.
        ends = _united(sheet_table(0, each.last_row.sheets[0]) for each in surveys)
        starts = pa.array([each.low for each in ranges[1:]], pa.string())

        def split(block: Source) -> list[pa.Table]:
            drafts = self.drafts_of(_read_as_part(block, counts))
            if self.syncing:
                self._note_keys(block, drafts)
            table = _united([ends.slice(0, 0), sheet_table(0, block.sheets[0])])
            return [table.take(at) for at in _rows_by_partition(_owners(drafts[0]), starts)]

        sizes, rows, records = np.zeros((3, len(ranges)))
        with ExitStack() as opened:
            paths = [opened.enter_context(files().writing(_key(folder, at))) for at in range(len(ranges))]
            writers = [opened.enter_context(pq.ParquetWriter(each, ends.schema, **PARQUET)) for each in paths]
            for survey, parts in zip(surveys, in_threads(split, blocks), strict=True):
                sizes += [part.nbytes for part in parts]
                rows += [len(part) for part in parts]
                records += [len(part) * survey.records_per_row for part in parts]
                if sizes.max() > LARGEST_BYTES or records.max() > MOST_RECORDS:
                    why = f"too many of its rows have the same {survey.field}, or none"
                    raise needs_splitting(last.name, why)
                for writer, part in zip(writers, parts, strict=True):
                    if len(part):
                        writer.write_table(part)
        with files().writing(_key(folder, "last")) as path:
            pq.write_table(ends.slice(len(ends) - 1), path, **PARQUET)
        self._whole_file.keys = list(self._kinds.values())
        staged = StagedFile(
            folder=folder,
            layout=layout_of(last),
            ranges=ranges,
            column_counts=counts,
            whole_file=self._whole_file,
            most_problems=min(MOST_PROBLEMS, int(PROBLEM_BYTES * rows.sum() / sizes.sum())),
        )
        files().write(f"{folder}/staged.json", staged.model_dump_json().encode())
        return staged

    def _survey(self, block: Source) -> _Survey:
        sheet = block.sheets[0]
        drafts = self.drafts_of(_read_as_part(block, [{} for _ in sheet.columns]))
        for draft in self._prepared(drafts):
            for name, cells in draft.cells.items():
                if (kind := draft.entity.field(name).type).kind in ("number", "date"):
                    parse_cells(kind, cells, draft.conventions)
        counts = [Counter(next(iter(cells.logs)).own_counts) for cells in sheet.columns]

        rows = len(sheet.rows)
        at = np.random.default_rng(0).choice(rows, min(rows, SAMPLED_ROWS), replace=False)
        size = sum(4 + pc.binary_length(each.text.take(at)).fill_null(0).to_numpy() for each in sheet.columns)
        records = sum(len(draft.origin) for draft in drafts) / rows
        loads = np.maximum(size / settings().partition_bytes, records / self.schema.partition_records)
        last_row = replace(block, sheets=[take_rows(sheet, np.array([rows - 1]))])
        owners = _owners(drafts[0].take(at))
        return _Survey(counts, drafts[0].entity.key[0], owners, loads * rows / len(at), records, last_row)

    def _prepared(self, drafts: Sequence[Draft]) -> Iterator[Draft]:
        """The drafts as the checks will parse them."""
        planner = Planner(self.schema, self.store, Problems([]))
        for entity in dict.fromkeys(draft.entity for draft in drafts):
            own = [draft for draft in drafts if draft.entity is entity]
            for rule in self.schema.rules_of(entity):
                own = rule.prepare(own, planner)
            yield from own

    def _note_keys(self, block: Source, drafts: Sequence[Draft]) -> None:
        faults = block.sheets[0].faults
        if faults is not None and faults.null_count < len(faults):
            self._whole_file.unreadable = True
        for draft in self._prepared(drafts):
            entity = draft.entity
            records = parse([draft.keys_alone()], self.store, Problems([]), blank_clears=False)
            if records.key.null_count:
                self._whole_file.unreadable = True
            elif entity is drafts[0].entity:
                parts = [
                    each for rule in self.schema.rules_of(entity) for each in rule.sync_kinds(records.given)
                ]
                parts.append(records.given[entity.scope] if entity.scope else blank(len(records)))
                kinds = join_key([each.cast(pa.string()).fill_null("") for each in parts])
                first = first_uses(kinds)
                self._kinds |= zip(
                    kinds.filter(first).to_pylist(), records.key.filter(first).to_pylist(), strict=True
                )


def _owners(draft: Draft) -> Column:
    """The first part of each record's key, as it is stored. Null where it cannot be read."""
    name = draft.entity.key[0]
    return parse_cells(draft.entity.field(name).type, draft.cells[name], draft.conventions).values


def _united(tables: Iterable[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="default")


def _ranges(surveys: Sequence[_Survey]) -> list[KeyRange]:
    """Ranges of about equal load, each of which starts at a sampled row and so is not empty."""
    owners = pa.concat_arrays([each.owners for each in surveys])
    loads = np.concatenate([each.loads for each in surveys])
    if (count := ceil(loads.sum())) > MOST_PARTITIONS:
        raise needs_splitting(
            surveys[0].last_row.name, f"it would need more than {MOST_PARTITIONS} partitions"
        )
    starts = []
    if len(order := np.asarray(pc.sort_indices(owners))[: len(owners) - owners.null_count]):
        total = np.cumsum(loads[order])
        at = np.searchsorted(total, np.arange(count) * total[-1] / count)
        starts = pc.unique(owners.take(order[at])).to_pylist()[1:]
    return [KeyRange(surveys[0].field, low or "", high) for low, high in pairwise([None, *starts, None])]


def _rows_by_partition(owners: Column, starts: Column) -> list[Positions]:
    """A row without a key meets no other, so such rows are dealt out evenly."""
    numbers = np.asarray(pc.search_sorted(starts, owners.fill_null(""), side="right"), dtype=np.int16)
    keyless = ~filled(owners)
    numbers[keyless] = np.flatnonzero(keyless) % (len(starts) + 1)
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.searchsorted(numbers[order], np.arange(len(starts)) + 1))
