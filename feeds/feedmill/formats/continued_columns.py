"""Text that is too long for a workbook's cell goes on in the next columns, such as `notes (continued 2)`."""

import math
import re
from dataclasses import replace

import pyarrow.compute as pc

from feedmill.formats.sheet import CELL_LENGTH, Sheet
from feedmill.model.arrow.cells import Cells, Column, filled
from feedmill.model.arrow.strings import lengths, only

# Excel counts some characters twice.
PIECE = CELL_LENGTH // 2


def pieces_needed(text: Column) -> int:
    if lengths(text).max(initial=0) <= CELL_LENGTH:
        return 1
    return math.ceil(int(pc.max(pc.utf8_length(text)).as_py()) / PIECE)


def piece_headers(name: str, count: int) -> list[str]:
    return [name, *(f"{name} (continued {number})" for number in range(2, count + 1))]


def pieces(text: Column, count: int) -> list[Column]:
    if count == 1:
        return [text]
    cut = (pc.utf8_slice_codeunits(text, start, start + PIECE) for start in range(0, count * PIECE, PIECE))
    return [only(lengths(piece) > 0, piece) for piece in cut]


def joined(sheet: Sheet) -> Sheet:
    """With each continued column as one."""
    columns, kept = list(sheet.columns), list[int]()
    for at, header in enumerate(sheet.headers):
        match = re.fullmatch(r"(.+) \(continued \d+\)", header)
        if not (match and kept and sheet.headers[kept[-1]] == match[1]):
            kept.append(at)
            continue
        start, rest = columns[kept[-1]], columns[at]
        text = pc.binary_join_element_wise(start.text, rest.text, "", null_handling="replace")
        whole = Cells(only(filled(start.text) | filled(rest.text), text), faults=start.faults)
        columns[kept[-1]] = whole.faulted(rest.faults)
    if len(kept) == len(columns):
        return sheet
    return replace(
        sheet,
        headers=[sheet.headers[at] for at in kept],
        columns=[columns[at] for at in kept],
        positions=[sheet.positions[at] for at in kept],
    )
