"""Splits a large file's rows into Parquet files, one for each range of the first part of their key.

The file is parsed once, in blocks, which are then read twice more from a temporary file: to choose the ranges
and count what each column says about its decimal mark and date order, and to hand each row to its range.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import pairwise
from math import ceil
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import BaseModel

from feedmill.engine.mapping.drafts import Draft, WholeFile
from feedmill.engine.plan.plan import PARQUET
from feedmill.engine.problems import Problems
from feedmill.engine.report.saved_source import layout_of, read_rows, sheet_table, source_from
from feedmill.engine.schema import Schema
from feedmill.engine.validate.parse import parse, parse_cells
from feedmill.engine.validate.planner import Planner
from feedmill.formats.blocks import SameColumns
from feedmill.formats.limits import FILE_SIZE, MB, needs_splitting
from feedmill.formats.sheet import Source
from feedmill.model.arrow.cells import Column, Positions, blank, filled
from feedmill.model.arrow.columns import first_uses
from feedmill.model.entity import join_key
from feedmill.settings import settings
from feedmill.stores.contract import KeyRange, Store
from feedmill.stores.files import files

# Rows with one first key part stay together, so a partition may be larger than was meant, up to these.
LARGEST_BYTES, MOST_RECORDS = 128 * MB, 2_000_000
MOST_PARTITIONS = 256
# The ranges are chosen from this many rows of each block.
SAMPLED_ROWS = 2000
# A large plan lists no more errors than this, nor more than fit into FILE_SIZE with their rows.
MOST_PROBLEMS = 500_000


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
            log.column_counts = counts
    return source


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

    def stage(self, read: Iterable[Source], folder: str) -> StagedFile:
        blocks = SameColumns(read)
        ranges, counts, columns = self._survey(blocks)
        sizes, records = np.zeros((2, len(ranges)))
        rows, starts = 0, pa.array([each.low for each in ranges[1:]], pa.string())
        with ExitStack() as opened:
            paths = [opened.enter_context(files().writing(_key(folder, at))) for at in range(len(ranges))]
            writers = [opened.enter_context(pq.ParquetWriter(path, columns, **PARQUET)) for path in paths]
            for block in blocks:
                drafts = self.drafts_of(_read_as_part(block, counts))
                if self.syncing:
                    self._note_keys(block, drafts)
                table = sheet_table(0, block.sheets[0])
                table = pa.concat_tables([columns.empty_table(), table], promote_options="default")
                for number, at in enumerate(_rows_by_partition(_owners(drafts[0]), starts)):
                    if len(at):
                        writers[number].write_table(part := table.take(at))
                        sizes[number] += part.nbytes
                        records[number] += len(at) * _records_per_row(drafts)
                if sizes.max() > LARGEST_BYTES or records.max() > MOST_RECORDS:
                    why = f"too many of its rows have the same {ranges[0].field}, or none"
                    raise needs_splitting(block.name, why)
                rows += len(table)
        with files().writing(_key(folder, "last")) as path:
            pq.write_table(table.slice(len(table) - 1), path, **PARQUET)
        self._whole_file.keys = list(self._kinds.values())
        staged = StagedFile(
            folder=folder,
            layout=layout_of(block),
            ranges=ranges,
            column_counts=counts,
            whole_file=self._whole_file,
            most_problems=min(MOST_PROBLEMS, int(FILE_SIZE * rows / sizes.sum())),
        )
        files().write(f"{folder}/staged.json", staged.model_dump_json().encode())
        return staged

    def _survey(self, blocks: SameColumns) -> tuple[list[KeyRange], list[dict[str, int]], pa.Schema]:
        """The ranges, each column's counts, and the columns of the Parquet files."""
        counts = [Counter[str]() for _ in blocks.positions]
        random, schemas, owners, loads = np.random.default_rng(0), [], [], []
        for block in blocks:
            sheet = block.sheets[0]
            drafts = self.drafts_of(_read_as_part(block, [{} for _ in counts]))
            for draft in self._prepared(drafts):
                for name, cells in draft.cells.items():
                    if (kind := draft.entity.field(name).type).kind in ("number", "date"):
                        parse_cells(kind, cells, draft.conventions)
            for total, cells in zip(counts, sheet.columns, strict=True):
                total.update(next(iter(cells.logs)).own_counts)
            schemas.append(sheet_table(0, sheet).schema.empty_table())

            at = random.choice(len(sheet.rows), min(len(sheet.rows), SAMPLED_ROWS), replace=False)
            lengths = (
                pc.binary_length(cells.text.take(at)).fill_null(0).to_numpy() for cells in sheet.columns
            )
            size = sum(lengths) + 4 * len(sheet.columns)
            # The share of a partition that each sampled row stands for.
            load = np.maximum(
                size / settings().partition_bytes, _records_per_row(drafts) / self.schema.partition_records
            )
            loads.append(load * len(sheet.rows) / len(at))
            owners.append(_owners(drafts[0].take(at)))
        if (count := ceil(np.concatenate(loads).sum())) > MOST_PARTITIONS:
            raise needs_splitting(block.name, f"it would need more than {MOST_PARTITIONS} partitions")
        bounds = _quantiles(pa.concat_arrays(owners), np.concatenate(loads), count)
        ranges = [
            KeyRange(drafts[0].entity.key[0], low or "", high)
            for low, high in pairwise([None, *bounds, None])
        ]
        return ranges, list(map(dict, counts)), pa.concat_tables(schemas, promote_options="default").schema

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
        self._whole_file.unreadable |= faults is not None and faults.null_count < len(faults)
        for draft in self._prepared(drafts):
            entity = draft.entity
            records = parse([draft.keys_alone()], self.store, Problems([]), blank_clears=False)
            self._whole_file.unreadable |= bool(records.key.null_count)
            if entity is drafts[0].entity and not self._whole_file.unreadable:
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


def _records_per_row(drafts: Sequence[Draft]) -> float:
    return sum(len(draft.origin) for draft in drafts) / len(drafts[0].origin)


def _quantiles(owners: Column, loads: np.ndarray, count: int) -> list[str]:
    """The values at which ranges of equal load start, but for the first range. None of them is empty."""
    order = np.asarray(pc.sort_indices(owners))[: len(owners) - owners.null_count]
    if not len(order):
        return []
    total = np.cumsum(loads[order])
    at = np.searchsorted(total, np.arange(count) * total[-1] / count)
    starts: list[str] = pc.unique(owners.take(order[at])).to_pylist()
    return starts[1:]


def _rows_by_partition(owners: Column, starts: Column) -> list[Positions]:
    """A row without a key meets no other, so such rows are dealt out evenly."""
    numbers = np.asarray(pc.search_sorted(starts, owners.fill_null(""), side="right"), dtype=np.int16)
    keyless = ~filled(owners)
    numbers[keyless] = np.flatnonzero(keyless) % (len(starts) + 1)
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.searchsorted(numbers[order], np.arange(len(starts)) + 1))
