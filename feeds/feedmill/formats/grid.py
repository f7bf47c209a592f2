"""Finds the table in a grid of cells: its header, its rows and its columns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, zip_longest
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.formats.batches import RawTable, join_batches
from feedmill.formats.continued_columns import joined
from feedmill.formats.input_file import InputFile, Knows
from feedmill.formats.limits import CELL_SIZE, megabytes
from feedmill.formats.merged_cells import unmerged
from feedmill.formats.sheet import ERRORS_HEADER, Dialect, Sheet
from feedmill.model.arrow.cells import Cells, Column, FileConventions, Mask, Positions, filled
from feedmill.model.arrow.strings import SPACE, among, lengths, only, trimmed
from feedmill.model.errors import BadInput

# The header is among this many rows that have cells.
HEADER_ROWS = 50
NUMBER_OR_DATE = re.compile(r"[-+]?(?:[$€£¥] ?)?\d[\d\s.,'/:T-]{0,30}(?:[$€£¥%]|(?<=\s)[A-Z]{3})?")
OVERFLOW = 'The row has more cells than the header has columns; put quotes (") around a value that holds {!r}'


@dataclass(frozen=True)
class Grid:
    """All the cells of a `RawTable`, among which are the header and the rows."""

    table: RawTable
    columns: list[Cells]
    rows: Positions
    # See `Sheet`.
    positions: list[int]
    places: Column | None


def header_names(row: Sequence[str | None]) -> list[str]:
    return [(cell or "").strip(SPACE) for cell in row]


def count_known(names: Sequence[str], knows: Knows) -> int:
    return len({name.lower() for name in names if name and knows(name)})


def find_header(top: Sequence[Sequence[str]], knows: Knows) -> int:
    """Which of the first rows is the header. In doubt the earlier one, since rows above it are dropped."""
    sizes = [sum(map(bool, row)) for row in top]
    # The usual case. Asking every built-in profile about every cell takes a tenth of a second.
    if count_known(top[0], knows) == sizes[0] >= max(2, *sizes[:2]):
        return 0
    known = [count_known(row, knows) for row in top]
    for at, row in enumerate(top):
        # A few known words prove nothing in a row of data, or in a short line such as `Currency;EUR`.
        short = 2 * sizes[at] <= median(sizes[at:])
        if 2 * known[at] <= sizes[at] and (short or any(map(NUMBER_OR_DATE.fullmatch, row))):
            known[at] = 0
    best = max(known)
    for at, (count, below) in enumerate(zip(known, [*known[1:], 0], strict=True)):
        # Skip a row of group titles: the real header, right below it, has more known names.
        if count >= max(2, below) and (2 * count > best or count == sizes[at]):
            return at
    for at, count in enumerate(known):
        if count == 1 == max(sizes[at:]):  # a table of one column
            return at
    return _header_by_shape(top, sizes, known)


def _header_by_shape(top: Sequence[Sequence[str]], sizes: list[int], known: list[int]) -> int:
    """The first wide row, unless it is a title: then a row below it has more names, and no numbers."""
    first = best = next(at for at, size in enumerate(sizes) if 2 * size > max(sizes) or not any(sizes))
    # Whole numbers can be names, such as the sizes in an order form.
    names = sum(cell.isdigit() or not NUMBER_OR_DATE.fullmatch(cell) for cell in top[first] if cell)
    for at in range(first + 1, len(top)):
        only_words = not any(map(NUMBER_OR_DATE.fullmatch, top[at]))
        widest_yet = sizes[at] > max([names, *sizes[first + 1 : at]])
        if only_words and widest_yet and (known[at] > known[best] or _has_numbers_below(top, at)):
            best = at
        elif not only_words and sizes[at] >= median(sizes[at:]):
            break  # the data has begun
    return best


def _has_numbers_below(top: Sequence[Sequence[str]], at: int) -> bool:
    columns = zip_longest(*top[at:], fillvalue="")
    cells = ([cell for cell in column[1:] if cell] for column in columns if column[0])
    return any(2 * sum(bool(NUMBER_OR_DATE.fullmatch(cell)) for cell in each) > len(each) for each in cells)


def find_table(table: RawTable, file: InputFile) -> Sheet | None:
    """Reads the table's batches, and finds its header and rows. None if it has no cells."""
    whole = join_batches(table, file.limits, file.first_rows and file.first_rows + HEADER_ROWS)
    merged = {place: table.merged[n] for place, n in enumerate(whole.columns) if n in table.merged}
    grid = Grid(table, list(whole.columns.values()), whole.rows, list(whole.columns), whole.places)
    del whole
    _check_cell_sizes(grid)
    used = _used(grid.columns, len(grid.rows))
    if not used.any():
        return None
    if table.headers:
        return _without_header_row(grid, [table.headers[n] for n in grid.positions], used, file.locale)
    at, headers = _header(grid, used, file.knows, file.header_row)
    is_data = [name.lower() != ERRORS_HEADER.lower() for name in headers]
    _refuse_cut_off(grid, at, list(compress(headers, is_data)))
    for n, ranges in merged.items():
        below = [(top, bottom) for top, bottom in ranges if top > grid.rows[at]]
        grid.columns[n] = unmerged(grid.columns[n], grid.rows, below, file.limits.text, table.where)

    used[: at + 1] = False
    used &= ~_repeated_headers(grid, headers)
    if any(is_data) and not all(is_data):
        # In an error file, skip a row that has nothing left but its message.
        used &= _used(compress(grid.columns, is_data), len(used))
    # Consecutive rows are sliced with no copy. Otherwise each column is freed as soon as it is copied.
    start, count = int(used.argmax()), int(used.sum())
    body = slice(start, start + count) if used[start : start + count].all() else np.flatnonzero(used)
    columns = [grid.columns.pop(0).take(body) for _ in headers]
    kept = [n for n, cells in enumerate(columns) if headers[n] or _used([cells], count).any()]

    faults, overflow = None, 0
    if table.widths is not None and table.dialect:
        named = max(n for n, name in enumerate(headers) if name) + 1
        width = table.widths[at] if is_data[named - 1] else named
        unnamed = _used(columns[named:], count)
        spilled = unnamed & (table.widths[body] > width)
        overflow = sum(n >= (named if (spilled == unnamed).all() else int(width)) for n in kept)
        faults = only(spilled, OVERFLOW.format(table.dialect.delimiter)) if spilled.any() else None
    sheet = Sheet(
        table.name,
        [headers[n] for n in kept],
        [columns[n] for n in kept],
        grid.rows[body],
        FileConventions(file.locale, table.dialect.delimiter if table.dialect else None),
        faults,
        overflow,
        table.dialect or Dialect(),
        table.partial,
        positions=[grid.positions[n] for n in kept],
    )
    return joined(sheet)


def _without_header_row(grid: Grid, headers: list[str], used: Mask, locale: str | None) -> Sheet:
    if ERRORS_HEADER in headers:
        used &= _used(compress(grid.columns, [name != ERRORS_HEADER for name in headers]), len(used))
    body = slice(len(used)) if used.all() else np.flatnonzero(used)
    return Sheet(
        grid.table.name,
        headers,
        [grid.columns.pop(0).take(body) for _ in headers],
        grid.rows[body],
        FileConventions(locale),
        partial=grid.table.partial,
        record_path=grid.table.record_path,
        places=None if grid.places is None else grid.places.filter(used),
        positions=grid.positions,
    )


def _refuse_cut_off(grid: Grid, header: int, names: list[str]) -> None:
    """Refuses a CSV file whose last line has too few cells and no line end: it was cut off in transit."""
    widths, dialect = grid.table.widths, grid.table.dialect
    if widths is None or not dialect or dialect.last_line_ended or header == len(grid.rows) - 1:
        return
    named = max((n + 1 for n, name in enumerate(names) if name), default=0)
    # Where every line ends in a delimiter, the last one must too.
    width = max(named, min(len(names), int(widths[header:-1].min())))
    if widths[-1] < width:
        raise BadInput(
            f"{grid.table.where} seems to be cut off: its last row, {grid.rows[-1]}, has {widths[-1]} of "
            f"{width} cells and no line end. Send it again whole, or end the line if the row is complete"
        )


def _header(grid: Grid, used: Mask, knows: Knows, header_row: int | None) -> tuple[int, list[str]]:
    """The header row's position and its names."""
    first = np.flatnonzero(used)[:HEADER_ROWS]
    rows = zip(*(cells.text.take(first).to_pylist() for cells in grid.columns), strict=True)
    top = [header_names(row) for row in rows]
    best = find_header(top, knows)
    if header_row and len(asked := np.flatnonzero(used & (grid.rows == header_row))):
        names = header_names([cells.text[int(asked[0])].as_py() for cells in grid.columns])
        # A row with more known names still wins: an error file starts with its header, and titles may grow.
        if count_known(names, knows) >= count_known(top[best], knows):
            return int(asked[0]), names
    if why := _wrong_delimiter([name for name in top[best] if name], knows, grid.table.dialect):
        raise BadInput(f"{grid.table.where}, row {grid.rows[first[best]]}: {why}")
    return int(first[best]), top[best]


def _wrong_delimiter(names: list[str], knows: Knows, dialect: Dialect | None) -> str | None:
    """Why the header seems wrongly split, if it does. Its names might still match, but the data would not."""
    if (
        len(names) == 1
        and not knows(names[0])
        and count_known(re.split("[,;\t|，]", names[0], maxsplit=50), knows) > 1
    ):
        return (
            "all the headers are in one cell, as when a spreadsheet opens CSV with the wrong delimiter. "
            "Send the original file, or split the column with Text to Columns"
        )
    if dialect and len(names) > 1 and dialect.delimiter == "," and names[-1].endswith(";"):
        return (
            "the cells are separated by commas, but the line ends in a semicolon. Remove those from each line"
        )
    if dialect and names and all(re.fullmatch("['‘“„].+['’”“]", name) for name in names):
        return f'the cells stand in quotes like {names[0][:60]}. CSV has only straight double quotes (")'
    return None


def _check_cell_sizes(grid: Grid) -> None:
    for cells in grid.columns:
        if cells.text.nbytes > CELL_SIZE and (long := lengths(cells.text) > CELL_SIZE).any():
            raise BadInput(
                f"{grid.table.where}, row {grid.rows[long.argmax()]}: "
                f"a cell is longer than the limit of {megabytes(CELL_SIZE)}"
            )


def _used(columns: Iterable[Cells], length: int) -> Mask:
    """The rows that hold more than white space. Each column is checked only in rows that are blank so far."""
    used = np.zeros(length, bool)
    for cells in columns:
        if cells.faults is not None:
            used |= filled(cells.faults)
        doubt = ~used & filled(cells.text)
        text = cells.text if doubt.all() else cells.text.filter(doubt)
        used[doubt] = filled(trimmed(text))
        if used.all():
            break
    return used


def _plain(text: Column) -> Column:
    # A byte order mark in the middle of a file hides the quote after it from the parser.
    return pc.ascii_lower(pc.utf8_trim(text, SPACE + '"'))


def _repeated_headers(grid: Grid, headers: list[str]) -> Mask:
    """The rows that repeat the header, as when files were pasted together."""
    names = [name.strip('"').encode().lower().decode() for name in headers]
    wanted = [name for name in names if name]
    repeats = np.zeros(len(grid.rows), bool)
    if not wanted:
        return repeats
    at = np.flatnonzero(among(_plain(grid.columns[names.index(wanted[0])].text), wanted))
    found = [_plain(cells.text.take(at)) for cells in grid.columns]
    hits = among(pa.chunked_array(found), wanted).reshape(len(found), len(at))
    likely = np.flatnonzero(hits.sum(axis=0) >= len(wanted))
    rows = zip(*(text.take(likely).fill_null("").to_pylist() for text in found), strict=True)
    for position, row in zip(at[likely], rows, strict=True):
        if list(row) == names:
            repeats[position] = True
        elif len(wanted) > 1 and set(row) >= set(wanted):
            raise BadInput(
                f"{grid.table.where}, row {grid.rows[position]}: a second header starts here, with its "
                "columns in other places. Give both tables the same columns, or send them as two files"
            )
    return repeats
