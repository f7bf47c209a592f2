"""The apostrophe that keeps a spreadsheet from taking CSV text for a formula or an error."""

import re

import pyarrow.compute as pc

from feedmill.formats.sheet import EXCEL_ERRORS, error_fault
from feedmill.model.cells import Cells, Column, filled, join
from feedmill.model.strings import (
    Bytes,
    among,
    changed,
    each_distinct,
    matching,
    only,
)

# Text that already starts with apostrophes gets one more, so that removing one always restores it.
RISKY = rf"'*(\s*[=+\-@]|({'|'.join(map(re.escape, EXCEL_ERRORS))})$)"
NEGATIVE_NUMBER = r"^\s*-[0-9.,]+\s*$"


def guard(cells: Cells) -> Column:
    if not Bytes(cells.text).holds(b"=+-@#"):
        return cells.text
    risky = matching(cells.text, f"^{RISKY}")
    if risky.any():
        risky &= ~matching(cells.text, NEGATIVE_NUMBER)
    if cells.faults is not None:
        risky &= ~filled(cells.faults)
    return changed(cells.text, risky, lambda text: join("'", text))


def unguard(text: Column) -> Cells:
    if not Bytes(text).holds(b"'=#"):
        return Cells(text)
    errors = among(text, EXCEL_ERRORS)
    faults = each_distinct(only(errors, text), error_fault) if errors.any() else None
    guarded = matching(text, f"^'{RISKY}")
    # ="0017" is how exporters keep Excel from dropping zeros.
    text = changed(text, matching(text, r'^ *="[^"]*"$'), _unwrap)
    return Cells(changed(text, guarded, lambda found: pc.utf8_slice_codeunits(found, 1)), faults=faults)


def _unwrap(text: Column) -> Column:
    inner = pc.replace_substring_regex(text, r'^ *="|"$', "")
    return only(matching(inner, "(?s)."), inner)
