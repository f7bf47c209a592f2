"""An error file whose cells can be listed and changed under the row numbers of the file that it came from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from feedmill.engine.mapping.headers import fold
from feedmill.engine.plan.plan import Plan
from feedmill.engine.problems import NO_ROW, ROW_BITS, SHEET_SHIFT
from feedmill.engine.report.error_rows import with_first_rows
from feedmill.formats.error_file import write_errors
from feedmill.formats.sheet import ERRORS_HEADER, Sheet, Source
from feedmill.model.arrow.cells import Cells
from feedmill.model.arrow.strings import only
from feedmill.model.errors import BadInput, Conflict
from feedmill.model.strict_model import StrictModel


class Correction(StrictModel):
    """A new value for one cell of a bad row, or for all the bad cells of a column that are alike."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)

    column: str = Field(description="The header, as the file has it.")
    value: str = Field(description="As it would be typed into the file.")
    row: int | None = Field(default=None, description="One row, by its number in the run's errors.")
    was: str | None = Field(default=None, description="Without `row`: each bad cell that holds this text.")
    sheet: str | None = Field(default=None, description="Needed where several sheets fit.")


class BadCell(StrictModel):
    sheet: str
    row: int
    column: str
    value: str = Field(description="The whole cell. It is empty for a blank one.")
    message: str
    alike: int = Field(default=1, description="The bad cells of this column with this text, itself included.")


class ErrorFile:
    def __init__(self, plan: Plan, source: Source) -> None:
        """`source` is the plan's error file, as read."""
        self._source, self._problems = source, plan.read("problems")
        named = replace(source, sheets=[replace(source.sheets[0], name=name) for name in plan.sheets])
        listed = np.setdiff1d(with_first_rows(named, self._problems)["origin"], [NO_ROW])
        numbers, sizes = np.unique(listed >> SHEET_SHIFT, return_counts=True)
        # The error file has these rows in this order, which is all that ties the two together.
        if sizes.tolist() != [len(sheet.rows) for sheet in source.sheets]:
            raise Conflict("These rows cannot be corrected in place. Download the error file instead")
        self._plan = plan
        self._sheets = {plan.sheets[n]: sheet for n, sheet in zip(numbers, source.sheets, strict=True)}
        self._positions = {
            (plan.sheets[n], int(origin & ROW_BITS)): at
            for n in numbers
            for at, origin in enumerate(listed[listed >> SHEET_SHIFT == n])
        }
        self._columns = {name: _columns_by_name(sheet) for name, sheet in self._sheets.items()}

    def bad_cells(self) -> list[BadCell]:
        """In row order, without problems that are about no cell of the file."""
        found = []
        for problem in self._problems.select(["origin", "column", "message"]).to_pylist():
            place = self._plan.place(problem["origin"])
            if columns := self._named(place["sheet"], problem["column"] or ""):
                sheet, at = self._sheets[place["sheet"]], self._positions[place["sheet"], place["row"]]
                value = sheet.columns[columns[0]].text[at].as_py() or ""
                header = sheet.headers[columns[0]]
                found.append(BadCell(**place, column=header, value=value, message=problem["message"]))
        counts = Counter((cell.sheet, cell.column, cell.value) for cell in found)
        return [one.model_copy(update={"alike": counts[one.sheet, one.column, one.value]}) for one in found]

    def write_corrected(self, corrections: Sequence[Correction], path: Path) -> None:
        """Always in UTF-8, since the source's encoding may lack a character that was typed."""
        bad = self.bad_cells()
        values: dict[tuple[str, int], dict[int, str]] = {}
        # A correction of one cell wins over one of all that are alike.
        for one in sorted(corrections, key=lambda one: one.row is not None):
            name, rows = self._rows_of(one, bad)
            for column in self._named(name, one.column):
                changed = {self._positions[name, row]: one.value for row in rows}
                values.setdefault((name, column), {}).update(changed)
        sheets, failed = [], {}
        for name, sheet in self._sheets.items():
            columns = [_changed(cells, values.get((name, n), {})) for n, cells in enumerate(sheet.columns)]
            sheets.append(replace(sheet, columns=columns))
            # The messages stay: they mark an error file, for which `sync` deletes nothing.
            messages = sheet.columns[sheet.headers.index(ERRORS_HEADER)].text
            failed[sheet.name] = np.arange(len(sheet.rows)), messages
        write_errors(replace(self._source, sheets=sheets, encoding="utf-8"), failed, path)

    def _named(self, sheet: str, column: str) -> list[int]:
        """A column that the file repeats must stay equal to its copies, so this gives them all."""
        found = self._columns.get(sheet, {})
        return found.get(column) or found.get(fold(column), [])

    def _rows_of(self, one: Correction, bad: list[BadCell]) -> tuple[str, list[int]]:
        if (one.row is None) == (one.was is None):
            raise BadInput(f"{one.column}: Give either `row` for one cell, or `was` for all that are alike")
        sheets = [name for name in self._sheets if one.sheet in (None, name)]
        if not (sheets := [name for name in sheets if self._named(name, one.column)]):
            raise BadInput(f"{one.column}: The bad rows of {one.sheet or 'this file'} have no such column")
        found: dict[str, list[int]] = {}
        for name in sheets:
            header = self._sheets[name].headers[self._named(name, one.column)[0]]
            if one.row is None:
                rows = [c.row for c in bad if (c.sheet, c.column, c.value) == (name, header, one.was)]
            else:
                rows = [one.row] if (name, one.row) in self._positions else []
            if rows:
                found[name] = rows
        if not found:
            why = f"No bad cell holds '{one.was}'" if one.row is None else f"Row {one.row} has no error"
            raise BadInput(f"{one.column}: {why}")
        if len(found) > 1:
            raise BadInput(f"{one.column}: Name the sheet, which is one of {', '.join(found)}")
        return found.popitem()


def _columns_by_name(sheet: Sheet) -> dict[str, list[int]]:
    """Each header's positions, under its own spelling and under a loose one."""
    found: dict[str, list[int]] = {}
    for at, header in enumerate(sheet.headers):
        if header and header != ERRORS_HEADER:
            found.setdefault(header, []).append(at)
    return {fold(header): each for header, each in found.items() if fold(header)} | found


def _changed(cells: Cells, values: dict[int, str]) -> Cells:
    """What was typed is text, even where a workbook had a number or #N/A."""
    if not values:
        return cells
    where = np.isin(np.arange(len(cells.text)), list(values))
    typed = pa.array([values[at] or None for at in sorted(values)], pa.string())
    return replace(
        cells,
        text=pc.replace_with_mask(cells.text, where, typed),
        typed=None if cells.typed is None else cells.typed & ~where,
        faults=None if cells.faults is None else only(~where, cells.faults),
    )
