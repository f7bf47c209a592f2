"""The changes of a plan, field by field: as pages, as a CSV file, and for one record."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.apply.outcome import outcomes
from feedmill.engine.feed import Page, Slice
from feedmill.engine.plan.plan import Plan, Step
from feedmill.engine.problems import NO_ROW, ROW_BITS, SHEET_SHIFT
from feedmill.engine.schema import Schema
from feedmill.engine.validate.parse import parse_cells
from feedmill.formats.csv.writer import csv_bytes
from feedmill.formats.output import Heading, OutputTable
from feedmill.model.arrow.cells import Cells, Column, FileConventions, Positions, blank
from feedmill.model.arrow.columns import Columns, differ, locate, pick, select, stack, text
from feedmill.model.entity import KEY, Entity, is_foreign, show_key
from feedmill.model.errors import BadInput
from feedmill.stores.contract import Changes
from feedmill.stores.files import files

CHANGE_COLUMNS = ("entity", "action", "key", "sheet", "row", "field", "before", "after")


def changes_page(plan: Plan, schema: Schema, steps: Sequence[Step], page: int, size: int) -> Page:
    items: list[dict[str, Any]] = []
    start = (page - 1) * size
    for step in steps:
        if len(items) < size and start < step.records:
            items += _items(plan, *plan.changes(schema, step, start, start + size - len(items)))
        start = max(start - step.records, 0)
    return Page(items, sum(step.records for step in steps))


def _sides(found: Changes) -> Iterator[tuple[str, Column, Column]]:
    nothing = blank(len(found.keys))
    for name in found.before | found.after:
        if not found.entity.field(name).derived and not is_foreign(name):
            yield name, found.before.get(name, nothing), found.after.get(name, nothing)


def _items(plan: Plan, found: Changes, origin: Positions) -> list[dict[str, Any]]:
    keys = pa.table(found.entity.split(found.keys)).to_pylist()
    sides = [(name, before.to_pylist(), after.to_pylist()) for name, before, after in _sides(found)]
    return [
        change_item(
            plan,
            found.entity.name,
            found.action,
            key,
            int(origin[at]),
            [(name, old[at], new[at]) for name, old, new in sides],
        )
        for at, key in enumerate(keys)
    ]


def change_item(
    plan: Plan,
    entity: str,
    action: str,
    key: dict[str, Any],
    origin: int,
    fields: Iterable[tuple[str, Any, Any]],
) -> dict[str, Any]:
    """One record of a page of changes. Each field is its name, and its value before and after."""
    changed = [{"name": name, "before": old, "after": new} for name, old, new in fields if old != new]
    return {"entity": entity, "action": action, "key": key} | plan.place(origin) | {"fields": changed}


def changes_file(plan: Plan, schema: Schema, steps: Sequence[Step]) -> str:
    # Named after what it holds, never after what the caller typed.
    key = f"{plan.folder}/{'-'.join(str(plan.steps.index(step)) for step in steps) or 'none'}/changes.csv"
    if files().size(key) is None:
        table = OutputTable("changes", list(map(Heading, CHANGE_COLUMNS)), _change_rows(plan, schema, steps))
        with files().writing(key) as path, path.open("wb") as file:
            file.writelines(csv_bytes(table))
    return key


def _change_rows(plan: Plan, schema: Schema, steps: Sequence[Step]) -> Iterator[pa.RecordBatch]:
    """Record batches with a row for each changed field, or one for a record that has only its key."""
    for step in steps:
        for start in range(0, step.records, 50_000):
            found, origin = plan.changes(schema, step, start, start + 50_000)
            places, parts = [], list[Columns]()
            for name, before, after in _sides(found):
                places.append(at := np.flatnonzero(differ(before, after)))
                parts.append(
                    {"field": pa.repeat(name, len(at)), "before": before.take(at), "after": after.take(at)}
                )
            places.append(bare := np.setdiff1d(np.arange(len(origin)), np.concatenate([[], *places])))
            parts.append({"field": blank(len(bare))})
            order = np.argsort(at := np.concatenate(places), kind="stable")
            at = at[order]
            sheet = np.where(plan.source is None, NO_ROW, origin[at] >> SHEET_SHIFT)
            columns = select(stack(parts, CHANGE_COLUMNS[-3:]), order) | {
                "entity": pa.repeat(step.entity, len(at)),
                "action": pa.repeat(step.action, len(at)),
                "key": show_key(found.keys).take(at),
                "sheet": pick(pa.array(plan.sheets), sheet),
                "row": pc.if_else(sheet == NO_ROW, None, text(origin[at] & ROW_BITS)),
            }
            yield pa.record_batch({name: columns[name] for name in CHANGE_COLUMNS})


def typed_key(entity: Entity, key: dict[str, str]) -> Column:
    """The canonical key of a record, from the parts that a person typed."""
    parts = {}
    for field in map(entity.field, entity.key):
        value = key.get(field.name) or field.default
        cells = Cells(pa.array([value], pa.string()))
        parts[field.name] = parse_cells(field.type, cells, FileConventions()).values
        if parts[field.name].null_count and (value or field.required):
            raise BadInput(f"{field.name}: a valid value is needed to name one of the {entity.name}")
    return entity.join(parts)


def trace(
    plan: Plan, schema: Schema, slices: Sequence[Slice], entity: Entity, key: Column
) -> list[dict[str, Any]]:
    """What the plan has written to the record with this key."""
    found = []
    for step in plan.shown(entity.name):
        at = int(locate(key, plan.read(step.name, columns=[KEY])[KEY].combine_chunks())[0])
        if at >= 0 and next(each for each in outcomes(plan, schema, slices) if each.step == step).written[at]:
            found += _items(plan, *plan.changes(schema, step, at, at + 1))
    return found
