"""A plan and its problems, as people read them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.apply.outcome import outcomes
from feedmill.engine.feed import Page, Slice
from feedmill.engine.mapping.headers import fold
from feedmill.engine.plan.plan import Plan, Step
from feedmill.engine.problems import NO_ROW, ROW_BITS, SHEET_SHIFT
from feedmill.engine.schema import Schema
from feedmill.formats.sheet import Source
from feedmill.formats.write import Heading, Table, csv_bytes
from feedmill.model.arrow.cells import Column, Positions, blank, join, mask
from feedmill.model.arrow.columns import Columns, differ, from_table, locate, pick, select, stack, text
from feedmill.model.entity import KEY, Entity, is_foreign, show_key
from feedmill.stores.contract import Changes
from feedmill.stores.files import files

CHANGE_COLUMNS = ("entity", "action", "key", "sheet", "row", "field", "before", "after")


def errors(plan: Plan, page: int, size: int, cause: int | None = None) -> Page:
    span = ((page - 1) * size, page * size) if cause is None else (0, None)
    found, total = plan.read("problems", *span), plan.problems
    found = found.append_column(
        "value", plan.read("cells", *span)[0] if plan.has_cells else blank(len(found))
    )
    if cause is not None:
        found = found.filter(_of_cause(found, plan.causes[cause])) if cause < len(plan.causes) else found[:0]
        found, total = found.slice((page - 1) * size, size), len(found)
    found = found.select([name for name in found.column_names if name != "first"])
    found = found.set_column(2, "key", show_key(found["key"]))
    return Page([plan.place(each.pop("origin")) | each for each in found.to_pylist()], total)


def _kind(messages: Any) -> Any:
    return pc.replace_substring_regex(messages, r"'[^']*'|\d+", "")


def _of_cause(problems: Any, cause: dict[str, Any]) -> Any:
    same = pc.equal(_kind(problems["message"]), _kind(cause["example"]))
    for name in ("entity", "column"):
        same = pc.and_(same, pc.is_in(problems[name], pa.array([cause[name]], pa.string())))
    return same


def cells(source: Source, problems: Any) -> Any:
    """The start of the cell that each problem is about, where its file has that column."""
    origin, values = np.asarray(problems["origin"]), blank(len(problems))
    names = [name for name in pc.unique(problems["column"]).to_pylist() if name]
    for at, sheet in enumerate(source.sheets):
        for header, column in zip(sheet.headers, sheet.columns, strict=True):
            if named := [name for name in names if fold(name) == fold(header)]:
                here = (origin >> SHEET_SHIFT == at) & mask(pc.is_in(problems["column"], pa.array(named)))
                found = column.text.take(np.searchsorted(sheet.rows, origin[here] & ROW_BITS))
                values = pc.replace_with_mask(values, here, pc.utf8_slice_codeunits(found, 0, 200))
    return pa.table({"value": values})


def causes(problems: Any) -> list[dict[str, Any]]:
    """The commonest kinds of problem, each with its first case."""
    kinds = _kind(problems["message"])
    grouped = problems.append_column("kind", kinds).group_by(["entity", "column", "kind"], use_threads=False)
    found = grouped.aggregate([("message", "first"), ("origin", "count")]).sort_by(
        [("origin_count", "descending")]
    )
    names = {"message_first": "example", "origin_count": "count"}
    listed: list[dict[str, Any]] = found.slice(0, 20).drop_columns("kind").rename_columns(names).to_pylist()
    return listed


def by_row(source: Source, problems: Any) -> dict[str, tuple[Positions, Column]]:
    """For the error file: each sheet's failed rows, with all their reasons as one text."""
    found = from_table(problems.filter(pc.not_equal(problems["origin"], NO_ROW)))
    origin, starts = np.unique(np.asarray(found["origin"]), return_index=True)
    reasons = pa.ListArray.from_arrays(
        [*starts.tolist(), len(found["origin"])], join(found["column"], ": ", found["message"])
    )
    messages = pc.binary_join(reasons, "; ")
    rows = {}
    for at, sheet in enumerate(source.sheets):
        if (here := origin >> SHEET_SHIFT == at).any():
            rows[sheet.name] = np.searchsorted(sheet.rows, origin[here] & ROW_BITS), messages.filter(here)
    return rows


def changes(plan: Plan, schema: Schema, steps: Sequence[Step], page: int, size: int) -> Page:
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
        {"entity": found.entity.name, "action": found.action, "key": key}
        | plan.place(int(origin[at]))
        | {
            "fields": [
                {"name": name, "before": old[at], "after": new[at]}
                for name, old, new in sides
                if old[at] != new[at]
            ]
        }
        for at, key in enumerate(keys)
    ]


def changes_file(plan: Plan, schema: Schema, steps: Sequence[Step]) -> str:
    # Named after what it holds, never after what the caller typed.
    key = f"{plan.folder}/{'-'.join(str(plan.steps.index(step)) for step in steps) or 'none'}/changes.csv"
    if files().size(key) is None:
        table = Table("changes", list(map(Heading, CHANGE_COLUMNS)), _change_rows(plan, schema, steps))
        with files().writing(key) as path, path.open("wb") as file:
            file.writelines(csv_bytes(table))
    return key


def _change_rows(plan: Plan, schema: Schema, steps: Sequence[Step]) -> Iterator[Any]:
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


def trace(
    plan: Plan, schema: Schema, slices: Sequence[Slice], entity: Entity, key: Column
) -> list[dict[str, Any]]:
    found = []
    for step in plan.shown(entity.name):
        at = int(locate(key, plan.read(step.name, columns=[KEY])[KEY].combine_chunks())[0])
        if at >= 0 and next(each for each in outcomes(plan, schema, slices) if each.step == step).written[at]:
            found += _items(plan, *plan.changes(schema, step, at, at + 1))
    return found
