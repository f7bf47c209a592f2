"""The cells of an .xls workbook, from xlrd, which also gives their number formats. See `child_process.py`."""

import io
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import xlrd


def messages(file: IO[bytes], most_rows: int) -> Iterator[Any]:
    try:
        book = xlrd.open_workbook(
            file_contents=file.read(),
            logfile=io.StringIO(),
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
        )
    except xlrd.XLRDError as error:
        if "ncrypted" not in str(error) and "Can't find workbook" not in str(error):
            raise
        yield {"unsupported": "a workbook with a password, or another kind of Office file"}
        return
    # A built-in format whose code depends on the locale is known only by its id.
    codes = {key: each.format_str for key, each in book.format_map.items() if key > 81 or key < 14}
    formats = [codes.get(style.format_key) or style.format_key for style in book.xf_list]
    if book.biff_version < 50:  # its formats have no fixed ids
        formats = [book.format_map[style.format_key].format_str or 0 for style in book.xf_list]
    for number in range(book.nsheets):
        sheet = book.sheet_by_index(number)
        merged = [(left, top + 1, bottom) for top, bottom, left, _ in sheet.merged_cells if bottom > top + 1]
        yield {
            "name": sheet.name,
            "hidden": bool(sheet.visibility),
            "from1904": book.datemode,
            "merged": merged,
        }
        if not sheet.visibility:
            rows = ([at + 1, list(_cells(sheet.row(at), formats))] for at in range(sheet.nrows))
            yield from islice((row for row in rows if row[1]), most_rows)
        book.unload_sheet(number)


def _cells(row: list[Any], formats: list[str | int]) -> Iterator[tuple[int, str, str | int]]:
    for column, cell in enumerate(row):
        if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
            yield column, repr(cell.value), formats[cell.xf_index] if cell.xf_index < len(formats) else 0
        elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
            yield column, "true" if cell.value else "false", "<typed>"
        elif cell.ctype == xlrd.XL_CELL_ERROR:
            yield column, xlrd.error_text_from_code.get(cell.value, "#N/A"), "<error>"
        elif cell.value:
            yield column, cell.value, "<text>"
