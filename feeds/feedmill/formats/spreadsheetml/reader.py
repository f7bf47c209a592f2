"""Reads an Excel 2003 XML workbook a row at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from lxml import etree

from feedmill.formats.batches import RawTable
from feedmill.formats.cell_rows import ERROR, TEXT, TYPED, Cell, SheetBuilder
from feedmill.formats.input_file import InputFile
from feedmill.formats.limits import COLUMNS
from feedmill.formats.number_formats import boolean_text, iso_date
from feedmill.formats.xml.parser import elements, local_name

NAMESPACE = "urn:schemas-microsoft-com:office:spreadsheet"
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass
class _Worksheet:
    builder: SheetBuilder
    hidden: bool = False
    # The numbers of the last row and column that were declared, and each column's style.
    row: int = 0
    column: int = 0
    styles: dict[int, str] = field(default_factory=dict)


def matches(file: InputFile) -> bool:
    return file.opening.startswith("<") and bool(
        re.search(rf"<(\w+:)?Workbook\s[^>]*{NAMESPACE}", file.opening)
    )


def read(file: InputFile) -> Iterator[RawTable]:
    sheets: dict[etree._Element, _Worksheet] = {}
    formats: dict[str, str] = {}
    partial = False
    for element in elements(file, file.stream, "Style", "Column", "Row", "Visible"):
        if partial := element is None:
            break
        name, owner = local_name(element.tag), next(element.iterancestors("{*}Worksheet"), None)
        if name == "Style" and owner is None:
            own = element.find("{*}NumberFormat")
            code = formats.get(_get(element, "Parent"), "") if own is None else _get(own, "Format")
            # Some formats are names, such as `Short Date`. Only a code with zeros changes how a number reads.
            formats[_get(element, "ID")] = code if "0" in code else ""
        if owner is None:
            continue
        if owner not in sheets:
            sheets[owner] = _Worksheet(SheetBuilder(file, _get(owner, "Name")))
            file.limits.check_size(file.name, file.size, sheets=max(2, len(sheets)))
        sheet, span = sheets[owner], int(_get(element, "Span") or 0)
        if name == "Visible":
            sheet.hidden |= "Hidden" in (element.text or "")
        elif name == "Column":
            first = int(_get(element, "Index") or sheet.column + 1)
            sheet.column = first + span
            sheet.styles |= dict.fromkeys(
                range(max(first, 1), min(sheet.column, COLUMNS) + 1), _get(element, "StyleID")
            )
        elif name == "Row" and local_name(element.getparent().tag) == "Table":
            sheet.row = int(_get(element, "Index") or sheet.row + 1)
            sheet.builder.add(sheet.row, list(_cells(element, sheet, formats)))
            sheet.row += span
    for owner, sheet in sheets.items():
        if sheet.hidden:
            file.left_out.append(sheet.builder.name)
        else:
            yield sheet.builder.table(partial=partial and owner is next(reversed(sheets)))


def _get(element: etree._Element, name: str) -> str:
    return element.get(f"{{{NAMESPACE}}}{name}") or element.get(name) or ""


def _cells(row: etree._Element, sheet: _Worksheet, formats: dict[str, str]) -> Iterator[Cell]:
    column = 0
    for cell in row.iterchildren("{*}Cell"):
        previous, column = column, int(_get(cell, "Index") or column + 1)
        if column <= previous:
            raise ValueError("cells are out of order")
        if below := int(_get(cell, "MergeDown") or 0):
            sheet.builder.merged[column - 1].append((sheet.row, sheet.row + below))
        data = cell.find("{*}Data")
        if data is not None and (text := "".join(data.itertext())):
            style = _get(cell, "StyleID") or _get(row, "StyleID") or sheet.styles.get(column, "")
            yield column - 1, *_value(text, _get(data, "Type"), formats.get(style, ""))
        column += int(_get(cell, "MergeAcross") or 0)


def _value(text: str, kind: str, number_format: str) -> tuple[str, str]:
    # Scripts that write this format call anything of digits a number. Excel itself writes no leading zeros.
    if kind == "Number" and NUMBER.fullmatch(text.strip()) and not re.fullmatch(r"0\d+|\d{16,}", text):
        return text, number_format
    if kind == "DateTime":
        # A time alone is written on the day before Excel's first.
        return iso_date(text.strip().removeprefix("1899-12-31T")), TYPED
    if kind == "Boolean":
        return boolean_text(text), TYPED
    return text, ERROR if kind == "Error" else TEXT
