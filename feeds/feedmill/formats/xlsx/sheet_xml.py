"""Writes a workbook in flat memory, building each sheet's XML a column at a time."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TypeAlias
from xml.sax.saxutils import quoteattr

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.formats.deflate import Deflated, ZipMember, deflate, new_member
from feedmill.formats.number_formats import DAY, EPOCH_1900, moment_text
from feedmill.formats.output import NOT_XML, NOT_XML_HINTS, new_zip, xml_escaped
from feedmill.formats.sheet import EXCEL_ERRORS, column_letters
from feedmill.model.arrow.cells import Cells, Column, Mask, filled, join, mask, typed
from feedmill.model.arrow.strings import (
    ColumnBytes,
    among,
    lengths,
    map_where,
    matching,
    only,
    transform_distinct,
)
from feedmill.model.threads import in_threads

SHEET_ROWS = 1_048_576
NAME_LENGTH = 31

XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
SCHEMAS = "http://schemas.openxmlformats.org"
MAIN = f'xmlns="{SCHEMAS}/spreadsheetml/2006/main"'
RELATIONS = f"{SCHEMAS}/officeDocument/2006/relationships"

# Cell styles, by position. The style of a code of n digits, with its zeros, is CODE + n.
GENERAL, HEADER, TEXT, DATE, MOMENT, CODE = 0, 1, 2, 3, 4, 4
CODE_DIGITS = 40
FORMATS = [r"yyyy\-mm\-dd", r"yyyy\-mm\-dd\ hh:mm:ss", *("0" * n for n in range(1, CODE_DIGITS + 1))]

# Characters that XML cannot hold, and the underscore of any text that looks like Excel's _x000B_ escape.
TO_ESCAPE = re.compile(f"[{NOT_XML}]|_(?=x[0-9A-Fa-f]{{4}}[_{NOT_XML}])")
# Fixed text and columns that give XML when they are joined row by row. Joining is slow, so it is put off.
Pieces: TypeAlias = list[Column | str]


@dataclass(frozen=True)
class Worksheet:
    """A table for a workbook. Typed cells become numbers, dates and booleans where that loses nothing."""

    name: str
    headers: Sequence[str]
    # The columns to format as text, so that what a user types there keeps its zeros.
    as_text: Sequence[bool]
    batches: Iterable[Sequence[Cells]]


def write_workbook(tables: Iterable[Worksheet], path: Path) -> None:
    names: list[str] = []
    with new_zip(path) as archive:
        for table in tables:
            for number, write in enumerate(_sheets(table), 1):
                suffix = f" ({number})" if number > 1 else ""
                names.append(table.name[: NAME_LENGTH - len(suffix)] + suffix)
                with new_member(archive, f"xl/worksheets/sheet{len(names)}.xml") as part:
                    write(part)
        if not names:
            raise ValueError("A workbook needs a sheet")
        for name, xml in _package(names).items():
            archive.writestr(name, XML + xml)


def _sheets(table: Worksheet) -> Iterator[Callable[[ZipMember], None]]:
    """For each sheet that the table needs, a function that writes it. Call one before taking the next."""
    batches = (batch for batch in table.batches if len(batch[0].text))
    batch = next(batches, None)
    header = [Cells(pa.array([name or None], pa.string())) for name in table.headers]
    widths = [_width(*columns) for columns in zip(header, batch or header, strict=True)]
    styles = [TEXT if as_text else GENERAL for as_text in table.as_text]
    count = 1

    def fitting() -> Iterator[tuple[Sequence[Cells], list[int], int]]:
        """The arguments of `_rows`, until the sheet is full."""
        nonlocal batch, count
        count = 1
        yield header, [HEADER] * len(header), 1
        while batch and count < SHEET_ROWS:
            length = len(batch[0].text)
            room = min(length, SHEET_ROWS - count)
            yield [cells.take(slice(room)) for cells in batch], styles, count + 1
            count += room
            batch = (
                [cells.take(slice(room, None)) for cells in batch] if room < length else next(batches, None)
            )

    def write(part: ZipMember) -> None:
        for rows in in_threads(lambda arguments: _rows(*arguments), fitting()):
            part.append(rows)
        part.append(deflate(b"</sheetData></worksheet>"))
        part.opening = _opening(widths, styles, count).encode()

    yield write
    while batch:
        yield write


def _width(header: Cells, cells: Cells) -> int:
    longest = max(pc.max(pc.utf8_length(column.text[:1000])).as_py() or 0 for column in (header, cells))
    # A date in a narrow column shows as ####, and the first rows may have none.
    return min(max(longest + 3, 12 if cells.typed is None or longest < 10 else 20), 60)


def _opening(widths: list[int], styles: list[int], rows: int) -> str:
    columns = "".join(
        f'<col min="{n}" max="{n}" width="{width}" style="{style}" customWidth="1"/>'
        for n, (width, style) in enumerate(zip(widths, styles, strict=True), 1)
    )
    return (
        f'{XML}<worksheet {MAIN}><dimension ref="A1:{column_letters(len(widths) - 1)}{rows}"/>'
        '<sheetViews><sheetView workbookViewId="0">'
        '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>'
        f"</sheetView></sheetViews><cols>{columns}</cols><sheetData>"
    )


def _rows(batch: Sequence[Cells], styles: list[int], first: int) -> Deflated:
    numbers = pa.array(np.arange(first, first + len(batch[0].text))).cast(pa.string())
    row: Pieces = ['<row r="', numbers, '">']
    for n, (cells, style) in enumerate(zip(batch, styles, strict=True)):
        if cells.faults is not None or cells.text.null_count < len(numbers):
            xml = _cells(cells, style)
            cell: Pieces = [f'<c r="{column_letters(n)}', numbers, *xml]
            # A blank cell is left out whole.
            row += cell if _written(xml).all() else [join(*cell)]
    merged: Pieces = []
    for fixed, group in groupby([*row, "</row>"], lambda piece: isinstance(piece, str)):
        pieces = list(group)
        merged += ["".join(map(str, pieces))] if fixed else pieces
    return deflate(ColumnBytes(pc.binary_join_element_wise(*merged, "", null_handling="replace")).data.data)


def _written(xml: Pieces) -> Mask:
    return np.asarray(np.logical_and.reduce([filled(each) for each in xml if not isinstance(each, str)]))


def _cells(cells: Cells, style: int) -> Pieces:
    """Each cell's XML after its address. Typed cells try number, date and boolean; the rest are text."""
    text, ways = cells.text, list[Pieces]()
    left = filled(text)
    if cells.faults is not None:
        error = only(among(text, EXCEL_ERRORS), text).fill_null("#N/A")
        ways.append(['" t="e"><v>', only(filled(cells.faults), error), "</v></c>"])
        left &= ~filled(cells.faults)
    for write in (_numbers, _dates, _booleans):
        if (tried := left & typed(cells)).any():
            ways.append(write(only(tried, text)))
            left &= ~_written(ways[-1])
    if left.any() or not ways:
        ways.append(_strings(only(left, text) if ways else text, style))
    return ways[0] if len(ways) == 1 else [pc.coalesce(*(join(*way) for way in ways))]


def _numbers(text: Column) -> Pieces:
    sizes, digits = lengths(text), mask(pc.ascii_is_decimal(text))
    decimals = matching(text, r"^-?(0|[1-9]\d{0,99})(\.\d{1,99})?$", (sizes > 0) & ~digits)
    fits = decimals | (digits & (sizes <= CODE_DIGITS))
    if (fits & (sizes > 15)).any():
        fits &= lengths(pc.ascii_trim(pc.replace_substring(text, ".", ""), "-0")) <= 15
    # Without a format, Excel drops a code's zeros and shows a barcode as 4.00638E+12.
    padded = digits & (sizes > 1) & ColumnBytes(text).starting(b"0")
    styles = np.where(padded, CODE + sizes, np.where(digits & (sizes > 11), CODE + 1, GENERAL))
    styled: Pieces = ['" s="', pa.array(styles).cast(pa.string())] if styles.any() else []
    return [*styled, '"><v>', only(fits, text), "</v></c>"]


def _dates(text: Column) -> Pieces:
    """Null for a date that would not read back the same: with a zone, T00:00:00, or before March 1900."""

    def write(text: Column) -> Column:
        whole = pc.utf8_slice_codeunits(join(text, "T00:00:00"), 0, 19)
        moments = pc.strptime(whole, "%Y-%m-%dT%H:%M:%S", "s", error_is_null=True)
        fits = mask(pc.equal(moment_text(moments), text)) & mask(pc.greater_equal(text, "1900-03"))
        days = pa.array(moments.cast(pa.int64()).fill_null(0).to_numpy() / DAY + EPOCH_1900)
        styles = pc.if_else(lengths(text) > 10, str(MOMENT), str(DATE))
        return only(fits, join('" s="', styles, '"><v>', days.cast(pa.string()), "</v></c>"))

    return [transform_distinct(text, write)]


def _booleans(text: Column) -> Pieces:
    digit = pc.index_in(text, pa.array(["false", "true"])).cast(pa.string())
    return ['" t="b"><v>', digit, "</v></c>"]


def _escape_controls(text: str) -> str:
    return TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _strings(text: Column, style: int) -> Pieces:
    if ColumnBytes(text).holds(NOT_XML_HINTS + b"_"):
        text = map_where(text, matching(text, f"[{NOT_XML}]|_x[0-9A-Fa-f]{{4}}"), _escape_controls)
    text = xml_escaped(text)
    space = ' xml:space="preserve"' if ColumnBytes(text).holds(b" \t\n&") else ""
    styled = f' s="{style}"' if style else ""
    return [f'"{styled} t="inlineStr"><is><t{space}>', text, "</t></is></c>"]


def _package(names: list[str]) -> dict[str, str]:
    """The parts that tie the sheets together."""
    parts = [("worksheet", f"worksheets/sheet{n}.xml") for n in range(1, len(names) + 1)]
    parts.append(("styles", "styles.xml"))
    types = "".join(
        f'<Override PartName="/xl/{part}" '
        f'ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.{kind}+xml"/>'
        for kind, part in [("sheet.main", "workbook.xml"), *parts]
    )
    sheets = "".join(
        f'<sheet name={quoteattr(_escape_controls(name))} sheetId="{n}" r:id="rId{n}"/>'
        for n, name in enumerate(names, 1)
    )
    return {
        "[Content_Types].xml": f'<Types xmlns="{SCHEMAS}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        f'<Default Extension="xml" ContentType="application/xml"/>{types}</Types>',
        "_rels/.rels": _relations([("officeDocument", "xl/workbook.xml")]),
        "xl/workbook.xml": f'<workbook {MAIN} xmlns:r="{RELATIONS}"><bookViews><workbookView/></bookViews>'
        f"<sheets>{sheets}</sheets></workbook>",
        "xl/_rels/workbook.xml.rels": _relations(parts),
        "xl/styles.xml": _styles(),
    }


def _relations(parts: list[tuple[str, str]]) -> str:
    links = "".join(
        f'<Relationship Id="rId{n}" Type="{RELATIONS}/{kind}" Target="{part}"/>'
        for n, (kind, part) in enumerate(parts, 1)
    )
    return f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{links}</Relationships>'


def _styles() -> str:
    own = dict(enumerate(FORMATS, 164))  # lower numbers are built in, such as 49 for text
    formats = "".join(f'<numFmt numFmtId="{n}" formatCode="{code}"/>' for n, code in own.items())
    styles = [
        f'<xf numFmtId="{n}" fontId="{int(style == HEADER)}" fillId="0" borderId="0" xfId="0" '
        'applyNumberFormat="1" applyFont="1"/>'
        for style, n in enumerate([0, 49, 49, *own])
    ]
    font = '<sz val="11"/><name val="Calibri"/>'
    return (
        f'<styleSheet {MAIN}><numFmts count="{len(own)}">{formats}</numFmts>'
        f'<fonts count="2"><font>{font}</font><font><b/>{font}</font></fonts>'
        '<fills count="2"><fill><patternFill patternType="none"/></fill>'
        '<fill><patternFill patternType="gray125"/></fill></fills>'
        '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
        '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
        f'<cellXfs count="{len(styles)}">{"".join(styles)}</cellXfs>'
        '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
    )
