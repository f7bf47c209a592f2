import shutil
import subprocess
from datetime import datetime

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from feedmill.formats.output import Heading, OutputTable
from feedmill.formats.xlsx import sheet_xml as xlsx
from feedmill.formats.xlsx.writer import write_xlsx
from feedmill.formats.zip.writer import write_zip
from tests.formats.files import load, parts, rows

COLUMNS = [
    Heading("sku", "identifier"),
    Heading("name"),
    Heading("price", "number"),
    Heading("from", "date"),
    Heading("active", "boolean"),
]
RECORDS = [
    ["0017", "=1+1", "-19.99", "2021-01-01", "true"],
    ["abc", " '😀 <b>&\nline ", "4006381333931", "2021-01-01T10:10:10", "false"],
    ["ABC", "img_x1200.jpg", "1234567890123.456", "2021-01-01T10:10:10Z", None],
]
PIECES = [
    *"'=+-@\",; \t\r\n\0\x0b\uffff\ufeff_&<😀",
    "_x000D_",
    "_x005F",
    "x0041",
    "#N/A",
    '="1"',
    "&amp;",
    "1",
]
TEXT = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), min_size=1, max_size=6).map("".join)
NUMBERS = st.from_regex(r"-?[1-9][0-9]{0,17}(\.[0-9]{0,6}[1-9])?|0|-?0\.[0-9]{0,18}[1-9]", fullmatch=True)
DATES = st.dates().map(str) | st.datetimes().map(lambda moment: moment.isoformat(timespec="seconds"))
CELLS = [st.none() | kind for kind in (TEXT, NUMBERS, DATES, st.sampled_from(["true", "false"]))]


def table(records, name="skus", size=2):
    columns = {c.name: pa.array([row[n] for row in records], pa.string()) for n, c in enumerate(COLUMNS)}
    return OutputTable(name, COLUMNS, iter(pa.table(columns).to_batches(size)))


@pytest.mark.parametrize("write", [write_xlsx, write_zip])
@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(records=st.lists(st.tuples(TEXT.map("{}k".format), *CELLS).map(list), max_size=8))
@example(records=RECORDS)
@example(records=[["k", "_x005F_x0041_x0042\x0b", "0", "9999-12-31T23:59:59", None]])
def test_writing_then_reading_changes_nothing(tmp_path_factory, write, records):
    path = tmp_path_factory.getbasetemp() / "round-trip"
    write([table(records)], path)
    (sheet,) = load(path).sheets
    assert (sheet.name, sheet.headers) == ("skus", [column.name for column in COLUMNS])
    assert rows(sheet) == records
    assert [sheet.faults, *(cells.faults for cells in sheet.columns)] == [None] * 6


def test_another_library_sees_text_as_text_and_exact_values_as_values(tmp_path):
    write_xlsx([table(RECORDS), table([], "empty")], tmp_path / "out.xlsx")
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    sheet = book["skus"]
    assert list(sheet.values)[1:] == [
        ("0017", "=1+1", -19.99, datetime(2021, 1, 1), True),
        ("abc", RECORDS[1][1], 4006381333931, datetime(2021, 1, 1, 10, 10, 10), False),
        tuple(RECORDS[2]),
    ]
    assert (sheet["B2"].data_type, sheet["A2"].number_format, sheet["C3"].number_format) == ("s", "@", "0")
    assert (sheet.freeze_panes, sheet.column_dimensions["A"].number_format) == ("A2", "@")
    assert sheet.column_dimensions["D"].width > 19
    assert list(book["empty"].values) == [tuple(column.name for column in COLUMNS)]


def test_csv_guards_formulas_but_not_negative_numbers(tmp_path):
    write_zip([table(RECORDS[:1])], tmp_path / "out.zip")
    assert parts(tmp_path / "out.zip") == {
        "skus.csv": b"sku,name,price,from,active\n0017,'=1+1,-19.99,2021-01-01,true\n"
    }


@pytest.mark.parametrize(("count", "names"), [(3, ["skus"]), (7, ["skus", "skus (2)", "skus (3)"])])
def test_a_full_sheet_continues_on_the_next(tmp_path, monkeypatch, count, names):
    monkeypatch.setattr(xlsx, "SHEET_ROWS", 4)
    records = [[f"S{n}", None, str(n), None, None] for n in range(count)]
    write_xlsx([table(records)], tmp_path / "out.xlsx")
    sheets = load(tmp_path / "out.xlsx").sheets
    assert [sheet.name for sheet in sheets] == names
    assert [row for sheet in sheets for row in rows(sheet)] == records


def test_a_text_too_long_for_a_cell_goes_on_in_the_next_columns_and_is_read_whole(tmp_path):
    texts = ["é" * 32_767, None, "😀" * 16_384, "a" * 16_383 + " " * 16_383 + "1.50"]
    records = [[f"S{at}", text, "1.5", None, None] for at, text in enumerate(texts)]
    write_xlsx([table(records)], tmp_path / "out.xlsx")
    header, fits, *others = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert header[:5] == ("sku", "name", "name (continued 2)", "name (continued 3)", "price")
    assert fits[:5] == ("S0", texts[0], None, None, 1.5)
    assert all(len(str(cell).encode("utf-16-le")) // 2 <= 32_767 for row in others for cell in row)
    assert rows(load(tmp_path / "out.xlsx").sheets[0]) == records


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_what_libreoffice_saves_reads_as_unchanged(programs, tmp_path):
    records = [*RECORDS, ["'1", "a\x0bb _x000D_", "0.000000123", "1899-01-01", None]]
    write_xlsx([table(records), table([], "empty")], tmp_path / "out.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "saved", "out.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=120)
    assert [rows(sheet) for sheet in load(tmp_path / "saved" / "out.xlsx").sheets] == [records, []]
