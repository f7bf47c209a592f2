"""The changes of a plan, field by field: as pages, as a CSV file, and for some records."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.feed import Page
from feedmill.engine.plan.plan import Plan, Step
from feedmill.engine.problems import NO_ROW, ROW_BITS, SHEET_SHIFT
from feedmill.engine.schema import Schema
from feedmill.engine.validate.parse import parse_cells
from feedmill.formats.csv.writer import csv_bytes
from feedmill.formats.output import Heading, OutputTable
from feedmill.model.arrow.cells import Cells, Column, FileConventions, Positions, blank, mask
from feedmill.model.arrow.columns import Columns, differ, pick, select, stack, text
from feedmill.model.entity import KEY, OWNERSHIP, Entity, is_foreign, show_key
from feedmill.model.errors import BadInput
from feedmill.model.ownership import PINNED, Ownership
from feedmill.stores.contract import Changes
from feedmill.stores.files import files

CHANGE_COLUMNS = ("entity", "action", "key", "sheet", "row", "field", "before", "after")


def changes_page(plan: Plan, schema: Schema, steps: Sequence[Step], page: int, size: int) -> Page:
    items: list[dict[str, Any]] = []
    start = (page - 1) * size
    for step in steps:
        if len(items) < size and start < step.records:
            items += change_items(plan, schema, step, start, start + size - len(items))
        start = max(start - step.records, 0)
    return Page(items, sum(step.records for step in steps))


def _sides(found: Changes) -> Iterator[tuple[str, Column, Column]]:
    nothing = blank(len(found.keys))
    for name in found.before | found.after:
        if not found.entity.field(name).derived and not is_foreign(name):
            yield name, found.before.get(name, nothing), found.after.get(name, nothing)


def change_items(plan: Plan, schema: Schema, step: Step, start: int, stop: int) -> list[dict[str, Any]]:
    found, origin = plan.changes(schema, step, start, stop)
    keys = pa.table(found.entity.split(found.keys)).to_pylist()
    sides = [(name, before.to_pylist(), after.to_pylist()) for name, before, after in _sides(found)]
    items = []
    for at, key in enumerate(keys):
        fields = [(name, old[at], new[at]) for name, old, new in sides]
        items.append(change_item(plan, found.entity.name, step.kind, key, int(origin[at]), fields))
    for at, item in enumerate(items) if step.protected else ():
        ownership = Ownership.parse(found.before[OWNERSHIP][at].as_py())
        for field in item["fields"]:
            name = found.entity.field(field["name"]).owned_with or field["name"]
            owner = ownership.owner(name, in_the_rest=True)
            field |= {"pinned": owner == PINNED, "sender": owner if owner in ownership.senders else None}
    return items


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
    digest = hashlib.sha256(" ".join(step.name for step in steps).encode()).hexdigest()[:16]
    key = f"{plan.folder}/{digest}/changes.csv"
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
                "action": pa.repeat(step.kind, len(at)),
                "key": show_key(found.keys).take(at),
                "sheet": pick(pa.array(plan.sheets), sheet),
                "row": pc.if_else(sheet == NO_ROW, None, text(origin[at] & ROW_BITS)),
            }
            yield pa.record_batch({name: columns[name] for name in CHANGE_COLUMNS})


def typed_parts(entity: Entity, typed: dict[str, str]) -> dict[str, str]:
    """The canonical values of those key parts that a person typed, in the key's order."""
    parts = {}
    for name in filter(typed.get, entity.key):
        cells = Cells(pa.array([typed[name]], pa.string()))
        parts[name] = parse_cells(entity.field(name).type, cells, FileConventions()).values[0].as_py()
        if parts[name] is None:
            raise BadInput(f"{name}: a valid value is needed to name one of the {entity.name}")
    if not parts:
        raise BadInput(f"{entity.key[0]}: Give at least one part of the key: {', '.join(entity.key)}")
    return parts


def matching(plan: Plan, schema: Schema, step: Step, parts: dict[str, str]) -> Positions:
    """The positions of the step's records that have these key parts."""
    bounds = step.partition.keys if step.partition else None
    if bounds and (first := parts.get(bounds.field)) and not bounds.holds(first):
        return np.empty(0, dtype=np.int64)
    keys = schema[step.entity].split(plan.read(step.name, columns=[KEY])[KEY].combine_chunks())
    return np.flatnonzero(
        np.all([mask(pc.equal(keys[name], value)) for name, value in parts.items()], axis=0)
    )
