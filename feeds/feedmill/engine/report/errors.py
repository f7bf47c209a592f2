"""A plan's problems, as people read them: pages, common causes and the error file."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.feed import Page, Run
from feedmill.engine.mapping.headers import fold
from feedmill.engine.plan.plan import Plan
from feedmill.engine.problems import NO_ROW, ROW_BITS, SHEET_SHIFT
from feedmill.engine.report.error_rows import unambiguous, with_first_rows
from feedmill.formats.error_file import error_file_name, write_errors
from feedmill.formats.sheet import Source
from feedmill.model.arrow.cells import AnyArray, Column, Positions, blank, join, mask
from feedmill.model.arrow.columns import from_table, text
from feedmill.model.entity import show_key
from feedmill.stores.files import files


def save_problems(plan: Plan, problems: pa.Table) -> None:
    plan.write("problems", problems)
    plan.problems = problems.num_rows
    listed = _count_rows(problems)
    plan.failed_rows = listed + plan.unlisted_rows
    rejecting = pc.or_(problems["entity"].is_valid(), pc.equal(problems["column"], "row"))
    plan.flawed_rows = listed - _count_rows(problems.filter(rejecting))
    plan.error_file, plan.has_cells = None, False


def _count_rows(problems: pa.Table) -> int:
    return len(np.setdiff1d(np.asarray(problems["origin"]), [NO_ROW]))


def write_error_file(
    run: Run[Any], plan: Plan, source: Source, problems: pa.Table, readings: pa.Table | None
) -> None:
    plan.write("cells", _cells(source, problems))
    plan.has_cells, plan.error_file = True, run.key(error_file_name(source))
    failed, sheets = _by_row(source, with_first_rows(source, problems)), list(source.sheets)
    for number, sheet in enumerate(sheets):
        if sheet.name in failed:
            at, messages = failed[sheet.name]
            if readings is not None:
                sheets[number] = unambiguous(sheet, at, readings)
            if sheet.places is not None:
                failed[sheet.name] = at, join(messages, " (", sheet.places.take(at), ")")
            elif (label := plan.row_label(run)) is not None:
                failed[sheet.name] = at, join(messages, " (row ", text(sheet.rows[at]), f"{label})")
    with files().writing(plan.error_file) as path:
        write_errors(replace(source, sheets=sheets), failed, path)


def errors_page(plan: Plan, page: int, size: int, cause: int | None = None) -> Page:
    span = ((page - 1) * size, page * size) if cause is None else (0, None)
    found, total = plan.read("problems", *span), plan.problems
    cells = from_table(plan.read("cells", *span)) if plan.has_cells else {}
    for name in ("value", "place"):
        found = found.append_column(name, cells.get(name, blank(len(found))))
    if cause is not None:
        found = found.filter(_of_cause(found, plan.causes[cause])) if cause < len(plan.causes) else found[:0]
        found, total = found.slice((page - 1) * size, size), len(found)
    found = found.select([name for name in found.column_names if name != "first"])
    found = found.set_column(2, "key", show_key(found["key"]))
    items = [plan.place(each.pop("origin")) | each for each in found.to_pylist()]
    for item in items:
        if place := item.pop("place"):
            item["message"] += f" ({place})"
    return Page(items, total)


def _kind(messages: AnyArray) -> AnyArray:
    return pc.replace_substring_regex(messages, r"'[^']*'|\d+", "")


def _of_cause(problems: pa.Table, cause: dict[str, Any]) -> AnyArray:
    same = pc.equal(_kind(problems["message"]), _kind(cause["example"]))
    for name in ("entity", "column"):
        same = pc.and_(same, pc.is_in(problems[name], pa.array([cause[name]], pa.string())))
    return same


def _cells(source: Source, problems: pa.Table) -> pa.Table:
    """The start of the cell that each problem is about, and in XML or JSON the place of its record."""
    origin, values, places = np.asarray(problems["origin"]), blank(len(problems)), blank(len(problems))
    names = [name for name in pc.unique(problems["column"]).to_pylist() if name]
    for at, sheet in enumerate(source.sheets):
        if sheet.places is not None:
            ours = origin >> SHEET_SHIFT == at
            found = sheet.places.take(np.searchsorted(sheet.rows, origin[ours] & ROW_BITS))
            places = pc.replace_with_mask(places, ours, found)
        for header, column in zip(sheet.headers, sheet.columns, strict=True):
            if named := [name for name in names if fold(name) == fold(header)]:
                here = (origin >> SHEET_SHIFT == at) & mask(pc.is_in(problems["column"], pa.array(named)))
                found = column.text.take(np.searchsorted(sheet.rows, origin[here] & ROW_BITS))
                values = pc.replace_with_mask(values, here, pc.utf8_slice_codeunits(found, 0, 200))
    return pa.table({"value": values, "place": places})


def commonest_causes(problems: pa.Table) -> list[dict[str, Any]]:
    """The commonest kinds of problem, each with its first case."""
    kinds = _kind(problems["message"])
    grouped = problems.append_column("kind", kinds).group_by(["entity", "column", "kind"], use_threads=False)
    found = grouped.aggregate([("message", "first"), ("origin", "count")]).sort_by(
        [("origin_count", "descending")]
    )
    names = {"message_first": "example", "origin_count": "count"}
    listed: list[dict[str, Any]] = found.slice(0, 20).drop_columns("kind").rename_columns(names).to_pylist()
    return listed


def _by_row(source: Source, problems: pa.Table) -> dict[str, tuple[Positions, Column]]:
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
