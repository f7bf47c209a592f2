"""The cells of an .xlsb workbook, from calamine. See `child_process.py`."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import IO, Any
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from feedmill.formats.xlsb.padded_cells import padded_cells


def messages(file: IO[bytes], most_rows: int) -> Iterator[Any]:
    book = CalamineWorkbook.from_filelike(file)
    for tab in book.sheets_metadata:
        if tab.typ != SheetTypeEnum.WorkSheet:
            continue
        if tab.visible != SheetVisibleEnum.Visible:
            yield {"name": tab.name, "hidden": True}
            continue
        try:
            sheet: Any = book.get_sheet_by_name(tab.name)
        except CalamineError as error:
            raise (MemoryError() if "limit exceeded" in str(error) else error) from None
        merged = [
            (left, top + 1, bottom + 1)
            for (top, left), (bottom, _) in sheet.merged_cell_ranges
            if bottom > top
        ]
        yield {"name": tab.name, "hidden": False, "from1904": False, "merged": merged}
        if sheet.start:
            yield from islice(_rows(sheet, padded_cells(ZipFile(file), tab.name)), most_rows)


def _rows(sheet: Any, formats: dict[tuple[int, int], str]) -> Iterator[list[Any]]:
    """calamine's rows start at the sheet's first row, and their cells at its first filled column."""
    for top, row in enumerate(sheet.iter_rows(preserve_errors=True)):
        filled = ((at, value) for at, value in enumerate(row, sheet.start[1]) if value != "")
        if cells := [(at, *_cell(value, formats.get((top, at)))) for at, value in filled]:
            yield [top + 1, cells]


def _cell(value: Any, number_format: str | None) -> tuple[str, str | int]:
    if isinstance(value, str):
        return value, "<text>"
    if isinstance(value, CellError):
        return value.value, "<error>"
    if isinstance(value, time):
        value = datetime.combine(date.min, value) - datetime.min
    if isinstance(value, timedelta):
        return repr(value / timedelta(days=1)), "[h]:mm:ss"
    if isinstance(value, datetime):
        rounded = (value + timedelta(milliseconds=500)).isoformat(timespec="seconds")
        return rounded.removesuffix("T00:00:00"), "<typed>"
    if isinstance(value, bool | date):
        return str(value).lower(), "<typed>"
    return repr(value), number_format or 0
