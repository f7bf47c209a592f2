"""Which rows a profile maps: `unpivot` makes more of them, and `skip` filters some out."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from feedmill.engine.mapping.computed_columns import add_computed_columns, formula_inputs, log_text_readings
from feedmill.engine.mapping.field_values import FieldValues, stacked
from feedmill.engine.mapping.headers import fold
from feedmill.engine.mapping.mapped_file import take_rows
from feedmill.engine.mapping.profile import HeaderRenamer, Profile
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.engine.problems import UNKNOWN_SKIPPED
from feedmill.formats.sheet import Sheet
from feedmill.model.arrow.cells import Cells, Mask, filled
from feedmill.model.arrow.strings import trimmed
from feedmill.model.errors import BadInput


def unpivot_columns(sheet: Sheet, profile: Profile) -> dict[int, str]:
    """By position in the sheet, the profile's name for each column to unpivot."""
    listed = profile.unpivot.columns if profile.unpivot else []
    # Only case and spacing are ignored, since the sizes 10.5 and 105 differ in punctuation alone.
    names = {"".join(name.casefold().split()): name for name in listed}
    headers = (
        "".join(each.casefold().split()) for each in map(HeaderRenamer(profile.headers), sheet.headers)
    )
    return {at: names[header] for at, header in enumerate(headers) if header in names}


def unpivoted(sheet: Sheet, profile: Profile) -> Sheet:
    """A row for each filled cell of the `unpivot` columns. Each keeps the number of its row in the file."""
    if not (unpivot := profile.unpivot):
        return sheet
    if not (names := unpivot_columns(sheet, profile)):
        listed = ", ".join(f"'{name}'" for name in unpivot.columns[:10])
        raise BadInput(f"'{sheet.name}' has none of the columns that the profile unpivots: {listed}")
    others = [at for at in range(len(sheet.headers)) if at not in names]
    if taken := [at for at in others if fold(sheet.headers[at]) in (fold(unpivot.name), fold(unpivot.value))]:
        raise BadInput(
            f"unpivot: '{sheet.name}' already has a column '{sheet.headers[taken[0]]}'. Choose another name"
        )
    every = np.arange(len(sheet.rows))
    columns = (replace(sheet.columns[at], text=trimmed(sheet.columns[at].text)) for at in names)
    parts = [
        each.filter(each.stated) for each in (FieldValues(cells, every, every >= 0) for cells in columns)
    ]
    values = stacked(parts)
    order = np.argsort(values.at, kind="stable")
    which = np.repeat(np.arange(len(parts)), [len(each.at) for each in parts])[order]
    rest = take_rows(replace(sheet, columns=[sheet.columns[at] for at in others]), values.at[order])
    return replace(
        rest,
        headers=[*(sheet.headers[at] for at in others), unpivot.name, unpivot.value],
        columns=[*rest.columns, Cells(pa.array(list(names.values())).take(which)), values.cells.take(order)],
    )


def rows_to_leave_out(rows: SheetRows) -> Mask:
    """Computes the sheet's formulas and matches, and returns the rows that must give no records."""
    records, skip = rows.profile.records, rows.profile.skip
    unmatched, left_out = add_computed_columns(rows), ~rows.all
    if skip:
        condition = skip.condition(formula_inputs(rows))
        rows.consulted.update(*(rows[name].headers for name in skip.columns))
        left_out |= condition.mask
        if condition.faults is not None:
            rows.report(replace(rows.nothing, label="row"), condition.faults)
            left_out |= filled(condition.faults)
    log_text_readings(rows, records)
    if getattr(rows.file.params, "on_unknown", None) == "skip":
        rows.warn(unmatched & ~left_out, UNKNOWN_SKIPPED)
        left_out |= unmatched
    return left_out
