"""The first rows of a sheet as a profile maps them: each value beside the cells that it came from."""

import numpy as np
from pydantic import Field

from feedmill.engine.mapping.drafts import CLEAR
from feedmill.engine.mapping.profile import CamelCaseModel
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.engine.problems import ROW_BITS, SHEET_SHIFT
from feedmill.engine.validate.parse import parse_cells
from feedmill.engine.validate.records import CLEARED

SHOWN_ROWS = 10
SHOWN_LENGTH = 300
# With `unpivot`, one row of the file makes several.
MOST_ROWS = 100


class PreviewValue(CamelCaseModel):
    entity: str
    field: str
    value: str | None = Field(description="As it would be stored. Null if it has a problem.")
    problem: str | None
    cells: dict[str, str | None] = Field(description="What it came from, by header.")


class PreviewRow(CamelCaseModel):
    row: int
    filtered: bool = False
    problem: str | None = Field(default=None, description="Such as a `skip` formula that failed.")
    values: list[PreviewValue] = Field(default_factory=list)


def preview(rows: SheetRows) -> list[PreviewRow]:
    """The first rows that give records, and the filtered ones among them. Map the sheet first."""
    numbers = rows.sheet.rows
    first = np.unique(numbers)[: SHOWN_ROWS + 1]
    end = first[SHOWN_ROWS] if len(first) > SHOWN_ROWS else ROW_BITS
    shown = [PreviewRow(row=number) for number in numbers[numbers < end][:MOST_ROWS].tolist()]
    _add_values(rows, shown)

    left_out = rows.file.left_out.get(rows.index, numbers[:0])
    shown += [
        PreviewRow(row=number, filtered=True) for number in left_out[left_out < end][:SHOWN_ROWS].tolist()
    ]
    problems = {
        each["origin"] & ROW_BITS: each["message"]
        for each in rows.file.problems.table().to_pylist()
        if each["origin"] >> SHEET_SHIFT == rows.index
    }
    for each in shown:
        each.problem = problems.get(each.row)
        each.filtered &= not each.problem
    return sorted(shown, key=lambda each: each.row)


def _add_values(rows: SheetRows, shown: list[PreviewRow]) -> None:
    columns = zip(rows.sheet.headers, rows.sheet.columns, strict=True)
    texts = {header: cells.text[: len(shown)].to_pylist() for header, cells in columns}
    for part in rows.file.parts:
        if part.sheet != rows.index or part.at.min() >= len(shown):
            continue
        for name, values in (part.defaults | part.fields).items():
            if name in part.defaults:
                values = values.otherwise(part.defaults[name])
            # The whole column is parsed, since its other cells decide how a number or a date is read.
            parsed = parse_cells(part.entity.field(name).type, values.cells, rows.conventions)
            for at in np.flatnonzero(values.at < len(shown))[: MOST_ROWS * SHOWN_ROWS].tolist():
                row, value = values.at[at], parsed.values[at].as_py()
                cells = {header: _cut(texts[header][row]) for header in texts if header in values.headers}
                shown[row].values.append(
                    PreviewValue(
                        entity=part.entity.name,
                        field=name,
                        value=CLEAR if value == CLEARED else _cut(value),
                        problem=None if parsed.problems is None else parsed.problems[at].as_py(),
                        cells=cells,
                    )
                )


def _cut(text: str | None) -> str | None:
    return text and text[:SHOWN_LENGTH]
