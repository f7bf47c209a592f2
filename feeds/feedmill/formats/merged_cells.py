"""Cells merged down several rows. A workbook stores their value in the first row alone."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from feedmill.formats.limits import Allowance
from feedmill.formats.sheet import column_number
from feedmill.model.arrow.cells import Cells, Positions, filled, typed
from feedmill.model.arrow.strings import lengths, matching, only

# The first and last row of each merged range.
Ranges: TypeAlias = list[tuple[int, int]]

RANGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]+(\d{1,7})""")
SHARED = "The cell is merged with the one above, whose number may be each row's or their total; unmerge them"


def merged_ranges(xml: bytearray) -> dict[int, Ranges]:
    """The merged ranges that an XLSX sheet lists, by column."""
    ranges = defaultdict(list)
    for found in RANGE.finditer(xml):
        if found[2] != found[3]:
            ranges[column_number(found[1].decode()) - 1].append((int(found[2]), int(found[3])))
    return ranges


def unmerged(cells: Cells, rows: Positions, ranges: Ranges, room: Allowance, where: str) -> Cells:
    """Copies a merged value into each row that it covers. A number is a fault instead: it may be a sum."""
    tops, bottoms = np.array([(0, 0), *sorted(ranges)]).T
    own = np.searchsorted(tops, rows, "right") - 1
    first = np.minimum(np.searchsorted(rows, tops[own]), len(rows) - 1)
    covered = (rows <= bottoms[own]) & (rows[first] == tops[own]) & ~filled(cells.text)
    room.spend(where, int(lengths(cells.text)[first[covered]].sum()))
    cells = cells.take(np.where(covered, first, np.arange(len(rows))))
    number = matching(cells.text, r"^-?[\d.]+$", covered & typed(cells))
    if not number.any():
        return cells
    return replace(cells, text=only(~number, cells.text)).faulted(only(number, SHARED))
