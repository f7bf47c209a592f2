"""The apostrophe that keeps a spreadsheet from taking CSV text for a formula or an error."""

import re

import pyarrow.compute as pc

from feedmill.formats.text import EXCEL_ERRORS, among, change, each, error_fault, holds, matches, only
from feedmill.model.cells import Cells, Column, filled, join

# Text that already starts with apostrophes gets one more, so that removing one always restores it.
RISKY = rf"'*(\s*[=+\-@]|({'|'.join(map(re.escape, EXCEL_ERRORS))})$)"
NEGATIVE_NUMBER = r"^\s*-[0-9.,]+\s*$"


def guard(cells: Cells) -> Column:
    if not holds(cells.text, b"=+-@#"):
        return cells.text
    risky = matches(cells.text, f"^{RISKY}")
    if risky.any():
        risky &= ~matches(cells.text, NEGATIVE_NUMBER)
    if cells.faults is not None:
        risky &= ~filled(cells.faults)
    return change(cells.text, risky, lambda text: join("'", text))


def unguard(text: Column) -> Cells:
    if not holds(text, b"'=#"):
        return Cells(text)
    errors = among(text, EXCEL_ERRORS)
    faults = each(error_fault)(only(errors, text)) if errors.any() else None
    guarded = matches(text, f"^'{RISKY}")
    # ="0017" is how exporters keep Excel from dropping zeros.
    text = change(text, matches(text, r'^ *="[^"]*"$'), _unwrap)
    return Cells(change(text, guarded, lambda found: pc.utf8_slice_codeunits(found, 1)), faults=faults)


def _unwrap(text: Column) -> Column:
    inner = pc.replace_substring_regex(text, r'^ *="|"$', "")
    return only(matches(inner, "(?s)."), inner)
