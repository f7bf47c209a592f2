"""Writes one table in every format. A cell is text, a Decimal, a date, a list of texts, or None."""

import csv
import gzip
import io
import json
import struct
from datetime import date
from decimal import Decimal
from xml.sax.saxutils import escape, quoteattr

import pyarrow as pa
import pyarrow.parquet as pq
import xlwt
from lxml import etree

from tests.formats.files import zipped
from tests.shop import workbook

ODF = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "table", "text", "style")
)
EXCEL = "urn:schemas-microsoft-com:office:spreadsheet"


def _flat(records):
    """The header and the rows, with each list as a merchant types it into a cell."""

    def cell(value):
        return (
            "".join(item.replace("|", r"\|") + " |" for item in value) if isinstance(value, list) else value
        )

    return [list(records[0]), *([cell(value) for value in each.values()] for each in records)]


def _bytes(save):
    save(buffer := io.BytesIO())
    return buffer.getvalue()


def as_csv(records):
    csv.writer(text := io.StringIO()).writerows(_flat(records))
    return text.getvalue().encode()


def _object(record):
    def value(each):
        return str(each) if isinstance(each, Decimal) else json.dumps(each, default=str, ensure_ascii=False)

    return "{" + ", ".join(f'"{name}": {value(each)}' for name, each in record.items()) + "}"


def as_json(records):
    return f'{{"count": {len(records)}, "items": [{", ".join(map(_object, records))}]}}'.encode()


def as_json_lines(records):
    return "".join(_object(each) + "\n" for each in records).encode()


def as_xml(records):
    root = etree.Element("catalog")
    for record in records:
        item = etree.SubElement(root, "item")
        for name, value in record.items():
            # An empty element after a list's items keeps even a lone item a list.
            for each in [*value, None] if isinstance(value, list) else [value]:
                etree.SubElement(item, name).text = None if each is None else str(each)
    return etree.tostring(root, encoding="utf-8", xml_declaration=True, pretty_print=True)


def as_parquet(records):
    return _bytes(lambda file: pq.write_table(pa.Table.from_pylist(records), file))


def as_xls(records):
    book, day = xlwt.Workbook(), xlwt.easyxf(num_format_str="yyyy-mm-dd")
    sheet = book.add_sheet("s")
    for r, row in enumerate(_flat(records)):
        for c, value in enumerate(row):
            sheet.write(r, c, value, day if isinstance(value, date) else xlwt.Style.default_style)
    return _bytes(book.save)


def ods(tables, styles=""):
    content = (
        f"<office:document-content {ODF}><office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
        "</office:document-content>"
    )
    members = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "content.xml": content}
    return _bytes(lambda file: zipped(file, members))


def as_ods(records):
    def cell(value):
        if isinstance(value, Decimal):
            return f'<table:table-cell office:value-type="float" office:value="{value}"/>'
        if isinstance(value, date):
            return f'<table:table-cell office:value-type="date" office:date-value="{value}"/>'
        lines = "".join(f"<text:p>{escape(line)}</text:p>" for line in (value or "").split("\n"))
        return f'<table:table-cell office:value-type="string">{lines}</table:table-cell>'

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in _flat(records))
    return ods(f'<table:table table:name="s">{rows}</table:table>')


def excel_xml(inside):
    return f'<?xml version="1.0"?><Workbook xmlns="{EXCEL}" xmlns:ss="{EXCEL}">{inside}</Workbook>'.encode()


def as_excel_xml(records):
    def cell(value):
        kind = {Decimal: "Number", date: "DateTime"}.get(type(value), "String")
        text = f"{value}T00:00:00.000" if kind == "DateTime" else "" if value is None else str(value)
        return f"<Cell><Data ss:Type={quoteattr(kind)}>{escape(text)}</Data></Cell>"

    rows = "".join(f"<Row>{''.join(map(cell, row))}</Row>" for row in _flat(records))
    return excel_xml(f'<Worksheet ss:Name="s"><Table>{rows}</Table></Worksheet>')


def xlsb(cells, padded=()):
    """A workbook of the records in [MS-XLSB], from values by (row, column). No library writes this format."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    def record(kind, data=b""):
        return varint(kind) + varint(len(data)) + data

    def wide(text):
        return struct.pack("<I", len(data := text.encode("utf-16-le")) // 2) + data

    sheet = record(129) + record(148, bytes(16)) + record(145)
    for (row, column), value in cells.items():
        sheet += record(0, struct.pack("<I", row) + bytes(21))
        if isinstance(value, str):
            sheet += record(6, struct.pack("<II", column, 0) + wide(value))
        elif value is not None:
            is_date = isinstance(value, date)
            number = (value - date(1899, 12, 30)).days if is_date else value
            sheet += record(5, struct.pack("<IId", column, 2 if (row, column) in padded else is_date, number))
    styles = (
        record(615, struct.pack("<I", 1)) + record(44, struct.pack("<H", 164) + wide("0000")) + record(616)
    )
    styles += record(617, struct.pack("<I", 3)) + b"".join(
        record(47, struct.pack("<HH12x", 0, n)) for n in (0, 14, 164)
    )
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet"
    link = f'<Relationship Id="r1" Type="{kind}" Target="worksheets/sheet1.bin"/>'
    members = {
        "xl/workbook.bin": record(131)
        + record(143)
        + record(156, struct.pack("<II", 0, 1) + wide("r1") + wide("s"))
        + record(144)
        + record(132),
        "xl/_rels/workbook.bin.rels": f"<Relationships>{link}</Relationships>",
        "xl/styles.bin": record(278) + styles + record(618) + record(279),
        "xl/worksheets/sheet1.bin": sheet + record(146) + record(130),
    }
    return _bytes(lambda file: zipped(file, members))


def as_xlsb(records):
    return xlsb({(r, c): value for r, row in enumerate(_flat(records)) for c, value in enumerate(row)})


WRITERS = {
    "csv": as_csv,
    "xlsx": lambda records: workbook(s=_flat(records)),
    "xls": as_xls,
    "xlsb": as_xlsb,
    "ods": as_ods,
    "spreadsheetml": as_excel_xml,
    "xml": as_xml,
    "json": as_json,
    "jsonl": as_json_lines,
    "parquet": as_parquet,
    "zip": lambda records: _bytes(lambda file: zipped(file, {"s.csv": as_csv(records)})),
}
WRITERS |= {
    f"{name}.gz": lambda records, write=WRITERS[name]: gzip.compress(write(records))
    for name in ("csv", "xml", "json", "jsonl", "spreadsheetml")
}
