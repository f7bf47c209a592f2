"""Small files for the readers, and plain views of what they read."""

import zipfile

import numpy as np
import openpyxl
import pyarrow as pa

from feedmill.formats.error_file import write_errors
from feedmill.formats.read import read

KNOWN = {"sku", "name", "price", "_importerrors"}
MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'


def load(path, known=KNOWN, **options):
    with path.open("rb") as file:
        return read(file, path.name, knows=lambda header: header.lower() in known, **options)


def save(folder, data, name="shop.csv"):
    (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder / name


def rows(sheet):
    return [list(row) for row in zip(*(cells.text.to_pylist() for cells in sheet.columns), strict=True)]


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def workbook(folder, sheets, hidden=(), epoch=None):
    """Written by openpyxl. A cell is a value, or a value and its number format."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    book.epoch = epoch or book.epoch
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for r, row in enumerate(table, 1):
            for c, cell in enumerate(row, 1):
                value, code = cell if isinstance(cell, tuple) else (cell, None)
                written = sheet.cell(r, c, value)
                written.number_format = code or written.number_format
    book.save(folder / "shop.xlsx")
    return folder / "shop.xlsx"


def raw_workbook(folder, sheet_data, strings=""):
    """A workbook with these rows and shared strings, given as XML."""
    path = workbook(folder, {"s": []})
    own = parts(path)
    link = b'<Relationship Id="own" Type="x/sharedStrings" Target="strings.xml"/></Relationships>'
    own["xl/_rels/workbook.xml.rels"] = own["xl/_rels/workbook.xml.rels"].replace(b"</Relationships>", link)
    own["xl/strings.xml"] = f"<sst {MAIN}>{strings}</sst>"
    own["xl/worksheets/sheet1.xml"] = f"<worksheet {MAIN}><sheetData>{sheet_data}</sheetData></worksheet>"
    return zipped(path, own)


def reject(source, path, positions=None, message="bad"):
    """Write the error file for these rows of each sheet, or for all."""
    errors = {}
    for sheet in source.sheets:
        at = np.arange(len(sheet.rows)) if positions is None else np.array(positions, np.int64)
        errors[sheet.name] = (at, pa.array([message] * len(at), pa.string()))
    write_errors(source, errors, path)
    return path
