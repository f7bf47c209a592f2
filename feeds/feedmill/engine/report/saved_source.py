"""A copy of a parsed file in its plan's folder, from which an error file can be written later.

The API server and the reconciler also end runs and report on them, and must never parse a whole file.
So a worker saves this copy as soon as rows may fail after planning, and a report loads only the failed rows.
"""

import json
from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from feedmill.engine.plan.plan import Plan
from feedmill.engine.problems import ROW_BITS, origins
from feedmill.formats.sheet import Dialect, Sheet, Source
from feedmill.model.arrow.cells import Cells, FileConventions, mask
from feedmill.model.arrow.columns import Columns, from_table
from feedmill.stores.files import files

PARTS = ("text", "typed", "faults")


def is_saved(plan: Plan) -> bool:
    return files().size(f"{plan.folder}/source.json") is not None


def save_source(plan: Plan, source: Source) -> None:
    for number, sheet in enumerate(source.sheets):
        plan.write(f"source{number}", sheet_table(number, sheet))
    files().write(f"{plan.folder}/source.json", layout_of(source).encode())


def load_failed_rows(plan: Plan, problems: pa.Table) -> Source:
    """The saved file, with only the rows that these problems name."""
    layout = files().read(f"{plan.folder}/source.json").decode()
    return source_from(layout, lambda number: read_rows(f"{plan.folder}/source{number}.parquet", problems))


def read_rows(key: str, problems: pa.Table | None = None) -> pa.Table:
    """A saved `sheet_table`, or those of its rows that the problems name."""
    wanted = None
    if problems is not None:
        named = [problems[name].drop_null() for name in ("origin", "first") if name in problems.column_names]
        wanted = pc.field("origin").isin(np.concatenate(named))
    with files().reading(key) as path:
        found: pa.Table = pq.read_table(path, filters=wanted)
    return found


def sheet_table(number: int, sheet: Sheet) -> pa.Table:
    columns = {"origin": origins(number, sheet.rows), "faults": sheet.faults, "places": sheet.places}
    for at, cells in enumerate(sheet.columns):
        columns |= {f"{part}{at}": getattr(cells, part) for part in PARTS}
    return pa.table({name: each for name, each in columns.items() if each is not None})


def layout_of(source: Source) -> str:
    """All but the rows, as JSON."""
    empty = [
        replace(each, columns=[], rows=each.rows[:0], faults=None, places=None) for each in source.sheets
    ]
    described = asdict(replace(source, sheets=empty))
    for sheet, saved in zip(source.sheets, described["sheets"], strict=True):
        saved["columns"] = [cells.listed for cells in sheet.columns]
    return json.dumps(described, default=list)


def source_from(layout: str, rows_of_sheet: Callable[[int], pa.Table]) -> Source:
    described = json.loads(layout)
    for number, sheet in enumerate(described["sheets"]):
        table = from_table(rows_of_sheet(number))
        described["sheets"][number] = replace(
            Sheet(**sheet),
            columns=[replace(_cells(table, at), listed=listed) for at, listed in enumerate(sheet["columns"])],
            rows=np.asarray(table["origin"]) & ROW_BITS,
            faults=table.get("faults"),
            places=table.get("places"),
            conventions=FileConventions(**sheet["conventions"]),
            dialect=Dialect(**sheet["dialect"]),
        )
    return Source(**described)


def _cells(table: Columns, at: int) -> Cells:
    typed = table.get(f"typed{at}")
    return Cells(table[f"text{at}"], None if typed is None else mask(typed), table.get(f"faults{at}"))
