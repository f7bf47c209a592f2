"""Makes an error file safe to import by itself: duplicates come in pairs, and no cell is ambiguous."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.plan.plan import Plan
from feedmill.engine.problems import NO_ROW, Problems
from feedmill.formats.sheet import Sheet, Source
from feedmill.model.arrow.cells import Cells, Positions, Reading, join, mask
from feedmill.model.arrow.columns import locate
from feedmill.model.arrow.digit_shapes import ascii_width
from feedmill.model.arrow.strings import trimmed
from feedmill.model.fields.ambiguous_values import with_one_reading


def with_first_rows(source: Source, problems: pa.Table) -> pa.Table:
    """The problems, and an entry for each good row whose key a rejected row repeats.

    Alone in the error file, an uncorrected duplicate would import and overwrite the good row's record.
    """
    if "first" not in problems.column_names:
        return problems
    repeats = problems.filter(problems["first"].is_valid())
    first, at = np.unique(np.asarray(repeats["first"], dtype=np.int64), return_index=True)
    good = ~np.isin(first, np.append(problems["origin"], NO_ROW))
    if not good.any():
        return problems
    found, repeats = Problems([sheet.name for sheet in source.sheets]), repeats.take(at[good])
    found.include(problems)
    why = " repeats its key with other values. Correct that row, or keep only the right one of the two"
    message = join("This row is good, but ", found.name_rows(np.asarray(repeats["origin"])), why)
    found.add(first[good], None, None, repeats["column"].combine_chunks(), message)
    return found.table()


def logged_readings(source: Source) -> pa.Table | None:
    """How the file's cells with two readings were read, as a table to keep with its plan."""
    tables = [
        pa.table({"text": texts} | _repeated(len(texts), sheet=sheet.name, column=at, reading=reading))
        for sheet in source.sheets
        for at, cells in enumerate(sheet.columns)
        for log in cells.logs
        for texts, reading in log.entries
    ]
    return pa.concat_tables(tables) if tables else None


def _repeated(count: int, **values: str | int) -> dict[str, pa.Array]:
    return {name: pa.repeat(value, count) for name, value in values.items()}


def keep_readings(plan: Plan, readings: pa.Table | None) -> None:
    if readings is not None:
        plan.write("readings", readings)
        plan.readings_folder = plan.folder


def saved_readings(plan: Plan) -> pa.Table | None:
    folder = plan.readings_folder
    return plan.model_copy(update={"folder": folder}).read("readings") if folder else None


def readings_of_rows(plan: Plan, failed: Source) -> pa.Table | None:
    """The readings that these rows need, gathered from the partitions of a large plan."""
    found = []
    for readings in filter(None, map(saved_readings, plan.parts())):
        columns = (failed.sheets[0].columns[at] for at in readings["column"].unique().to_pylist())
        texts = pa.concat_arrays([ascii_width(trimmed(cells.text)) for cells in columns])
        found.append(readings.filter(locate(ascii_width(readings["text"].combine_chunks()), texts) >= 0))
    return pa.concat_tables(found) if found else None


def unambiguous(sheet: Sheet, rows: Positions, readings: pa.Table) -> Sheet:
    """The sheet, with each cell of these rows that has two readings rewritten to have one."""
    ours, columns = readings.filter(pc.equal(readings["sheet"], sheet.name)), list(sheet.columns)
    for at in ours["column"].unique().to_pylist():
        cells, own = sheet.columns[at], ours.filter(pc.equal(ours["column"], at))
        is_row = mask(pc.equal(own["reading"], "text row"))
        as_text = np.isin(sheet.rows[rows], own["text"].filter(is_row).cast(pa.int64()))
        rewritten = _rewritten(cells, rows[~as_text], own.filter(~is_row))
        for other, header in enumerate(sheet.headers):
            # A column that is repeated is read once, and its copies must stay equal.
            if header.lower() == sheet.headers[at].lower() and sheet.columns[other].text.equals(cells.text):
                columns[other] = rewritten
    return replace(sheet, columns=columns)


def _rewritten(cells: Cells, rows: Positions, readings: pa.Table) -> Cells:
    rows = rows if cells.typed is None else rows[~cells.typed[rows]]
    texts = ascii_width(trimmed(cells.text.take(rows)))
    logged = ascii_width(readings["text"].combine_chunks())
    needed = locate(logged, texts) >= 0
    found: dict[str, set[Reading]] = defaultdict(set)
    for text, reading in zip(
        logged.filter(needed).to_pylist(), readings["reading"].filter(needed).to_pylist(), strict=True
    ):
        found[text].add(reading)
    at = locate(texts, pa.array(list(found), pa.string()))
    where = np.zeros(len(cells.text), dtype=bool)
    where[rows[at >= 0]] = True
    plain = pa.array([with_one_reading(*each) for each in found.items()], pa.string())
    return replace(cells, text=pc.replace_with_mask(cells.text, where, plain.take(at[at >= 0])))
