"""Text that is too long for a workbook's cell goes on in the next columns, such as `notes (continued 2)`."""

import math
import re
from dataclasses import replace

import pyarrow.compute as pc

from feedmill.formats.sheet import CELL_LENGTH, Sheet
from feedmill.model.arrow.cells import Cells, Column, Mask, filled
from feedmill.model.arrow.strings import lengths, only

# Excel counts some characters twice.
PIECE = CELL_LENGTH // 2


def _too_long(text: Column) -> Mask:
    """The values that no cell holds. Excel counts UTF-16 units, and no text has more of those than bytes."""
    long = lengths(text) > CELL_LENGTH
    long[long] = [len(each.encode("utf-16-le")) // 2 > CELL_LENGTH for each in text.filter(long).to_pylist()]
    return long


def pieces_needed(text: Column) -> int:
    longest = pc.max(pc.utf8_length(text.filter(_too_long(text)))).as_py()
    return math.ceil(longest / PIECE) if longest else 1


def piece_headers(name: str, count: int) -> list[str]:
    return [name, *(f"{name} (continued {number})" for number in range(2, count + 1))]


def pieces(cells: Cells, count: int) -> list[Cells]:
    """The column as this many. A value that fits into one cell stays whole, in the first."""
    if count == 1:
        return [cells]
    text = only(_too_long(cells.text), cells.text)
    first, *rest = (pc.utf8_slice_codeunits(text, at, at + PIECE) for at in range(0, count * PIECE, PIECE))
    return [
        replace(cells, text=pc.coalesce(first, cells.text)),
        *(Cells(only(lengths(piece) > 0, piece)) for piece in rest),
    ]


def joined(sheet: Sheet) -> Sheet:
    """The sheet with each column's continuations joined to it."""
    columns, kept = list(sheet.columns), list[int]()
    for at, header in enumerate(sheet.headers):
        match = re.fullmatch(r"(.+) \(continued \d+\)", header)
        if not (match and kept and sheet.headers[kept[-1]] == match[1]):
            kept.append(at)
            continue
        start, rest = columns[kept[-1]], columns[at]
        text = pc.binary_join_element_wise(start.text, rest.text, "", null_handling="replace")
        whole = replace(start, text=only(filled(start.text) | filled(rest.text), text))
        columns[kept[-1]] = whole.faulted(rest.faults)
    if len(kept) == len(columns):
        return sheet
    return replace(
        sheet,
        headers=[sheet.headers[at] for at in kept],
        columns=[columns[at] for at in kept],
        positions=[sheet.positions[at] for at in kept],
    )
