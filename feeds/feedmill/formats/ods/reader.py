"""Reads an OpenDocument spreadsheet, zipped (.ods) or flat (.fods), a row at a time."""

import re
from collections.abc import Iterator

from lxml import etree

from feedmill.formats.batches import RawTable
from feedmill.formats.cell_rows import ERROR, TEXT, TYPED, Cell, SheetBuilder
from feedmill.formats.input_file import InputFile
from feedmill.formats.limits import CELL_SIZE, long_row
from feedmill.formats.number_formats import iso_date
from feedmill.formats.sheet import EXCEL_ERRORS
from feedmill.formats.xml.parser import elements, local_name

KIND = "application/vnd.oasis.opendocument.spreadsheet"
OFFICE, TABLE, STYLE, TEXTS = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "table", "style", "text")
)
CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"
# A whole number as a format such as `0000`, `"SKU-"0000` or `00000-0000` shows it.
CODE = re.compile(r"([^\W\d]+-?)?\d[\d-]*")


def matches(file: InputFile) -> bool:
    if not file.archive:
        return bool(re.search(r"<office:document\s", file.opening[:200]))
    return "mimetype" in file.archive.namelist() and file.archive.open("mimetype").read(100).startswith(
        KIND.encode()
    )


def read(file: InputFile) -> Iterator[RawTable]:
    stream = file.stream
    if file.archive:
        if "content.xml" not in file.members or b"<" not in file.archive.open("content.xml").read(4)[:4]:
            raise file.unsupported("an OpenDocument file with a password")
        stream, file.encoding = file.archive.open("content.xml"), None
    sheets: dict[etree._Element, SheetBuilder] = {}
    hidden_styles, number, partial = set(), 1, False
    for element in elements(file, stream, "table-row", "table-properties"):
        if partial := element is None:
            break
        if element.get(TABLE + "display") == "false":
            hidden_styles.add(element.getparent().get(STYLE + "name"))
        table = next(element.iterancestors(TABLE + "table"), None)
        # A table inside a cell belongs to a drawing.
        if table is None or table.getparent().tag != OFFICE + "spreadsheet":
            continue
        if table not in sheets:
            sheets[table], number = SheetBuilder(file, table.get(TABLE + "name", "")), 1
            file.limits.check_size(file.name, file.size, sheets=max(2, len(sheets)))
        times = max(1, int(element.get(TABLE + "number-rows-repeated", 1)))
        if table.get(TABLE + "style-name") not in hidden_styles:
            sheets[table].add(number, list(_cells(element, sheets[table], number)), times)
        number += times
    for table, sheet in sheets.items():
        if table.get(TABLE + "style-name") in hidden_styles:
            file.left_out.append(sheet.name)
        yield sheet.table(partial=partial and table is next(reversed(sheets)))


def _cells(row: etree._Element, sheet: SheetBuilder, number: int) -> Iterator[Cell]:
    column = 0
    for cell in row.iterchildren(TABLE + "table-cell", TABLE + "covered-table-cell"):
        times = max(1, int(cell.get(TABLE + "number-columns-repeated", 1)))
        if (height := int(cell.get(TABLE + "number-rows-spanned", 1))) > 1:
            sheet.merged[column].append((number, number + height - 1))
        text, kind = _value(cell, sheet.where) if cell.tag == TABLE + "table-cell" else ("", TEXT)
        if text:
            sheet.limits.check_extent(sheet.where, 1, column + times)
            yield from ((at, text, kind) for at in range(column, column + times))
        column += times


def _value(cell: etree._Element, where: str) -> tuple[str, str | int]:
    kind = cell.get(OFFICE + "value-type")
    pieces = [piece for line in cell.iterchildren(TEXTS + "p") for piece in ("\n", *_pieces(line))][1:]
    if sum(piece if isinstance(piece, int) else len(piece) for piece in pieces) > 2 * CELL_SIZE:
        raise long_row(where)
    shown = "".join(" " * piece if isinstance(piece, int) else piece for piece in pieces)
    if cell.get(CALC + "value-type") == "error" or (cell.get(TABLE + "formula") and shown in EXCEL_ERRORS):
        return shown or "#N/A", ERROR
    if kind in ("float", "percentage", "currency"):
        value = cell.attrib[OFFICE + "value"]
        is_code = kind == "float" and CODE.fullmatch(shown) and re.sub(r"\D", "", shown).lstrip("0") == value
        return (shown, TYPED) if is_code and len(value) <= 15 else (value, 0)
    if kind == "date":
        return iso_date(cell.attrib[OFFICE + "date-value"]), TYPED
    if kind == "time":
        units = {"D": 86_400, "H": 3600, "M": 60, "S": 1}
        parts = re.findall(r"([\d.]+)([DHMS])", stored := cell.attrib[OFFICE + "time-value"])
        seconds = sum(float(count) * units[unit] for count, unit in parts)
        return repr((-seconds if stored.startswith("-") else seconds) / 86_400), "[h]:mm:ss"
    if kind == "boolean":
        return cell.attrib[OFFICE + "boolean-value"], TYPED
    return cell.get(OFFICE + "string-value") or shown, TEXT


def _pieces(element: etree._Element) -> Iterator[str | int]:
    """A paragraph's text. A number stands for that many spaces."""
    yield element.text or ""
    for child in element:
        name = local_name(child.tag)
        if name == "s":
            yield max(0, int(child.get(TEXTS + "c", 1)))
        elif name in ("tab", "line-break"):
            yield "\t" if name == "tab" else "\n"
        else:
            yield from _pieces(child)
        yield child.tail or ""
