"""What .xls, .xlsb, .ods, Excel 2003 XML and Parquet hold beyond plain cells."""

import io
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt

from feedmill.model.errors import BadInput
from tests.formats.files import load, rows, save
from tests.formats.writers import WRITERS, excel_xml, ods, xlsb


def rich_xls():
    book = xlwt.Workbook()
    sheet, hidden = book.add_sheet("s"), book.add_sheet("old")
    hidden.visibility = 1
    hidden.write(0, 0, "sku")
    for column, name in enumerate(["sku", "name", "price"]):
        sheet.write(1, column, name)
    sheet.write(2, 0, 17, xlwt.easyxf(num_format_str="0000"))
    sheet.write_merge(2, 3, 1, 1, "Big  hat")
    sheet.write(2, 2, 0.1 + 0.2)
    sheet.write(3, 0, 4006381333931)
    sheet.row(3).set_cell_error(2, "#N/A!")
    book.save(file := io.BytesIO())
    return file.getvalue()


def rich_ods():
    def cell(text, more=""):
        return f"<table:table-cell {more}><text:p>{text}</text:p></table:table-cell>"

    number = 'office:value-type="float" office:value="{}"'.format
    hat = cell("Big <text:s/>hat", 'table:number-rows-spanned="2"')
    lines = [
        '<table:table-cell table:number-columns-repeated="16384"/>',
        cell("sku") + cell("name") + cell("price"),
        cell("0017", number(17)) + hat + cell("0,30 €", number(0.1 + 0.2)),
        cell("4E+12", number(4006381333931))
        + "<table:covered-table-cell/>"
        + cell("#N/A", 'table:formula="NA()"'),
    ]
    table = "".join(f"<table:table-row>{line}</table:table-row>" for line in lines)
    table += f'<table:table-row table:number-rows-repeated="1048572">{lines[0]}</table:table-row>'
    return ods(
        f'<table:table table:name="s">{table}</table:table>'
        f'<table:table table:name="old" table:style-name="h">{table}</table:table>',
        '<style:style style:name="h"><style:table-properties table:display="false"/></style:style>',
    )


def rich_excel_xml():
    def cell(text, kind="String", more=""):
        return f'<Cell {more}><Data ss:Type="{kind}">{text}</Data></Cell>'

    hat = cell("Big  <B>hat</B>", more='ss:MergeDown="1"')
    error = cell("#N/A", "Error", 'ss:Index="3"')
    table = (
        '<Table><Column ss:StyleID="code"/>'
        f'<Row ss:Index="2">{cell("sku")}{cell("name")}{cell("price")}</Row>'
        f"<Row>{cell(17, 'Number')}{hat}{cell(0.1 + 0.2, 'Number')}</Row>"
        f"<Row>{cell(4006381333931, 'Number')}{error}</Row></Table>"
    )
    return excel_xml(
        '<Styles><Style ss:ID="code"><NumberFormat ss:Format="0000"/></Style></Styles>'
        f'<Worksheet ss:Name="s">{table}</Worksheet><Worksheet ss:Name="old">{table}'
        "<WorksheetOptions><Visible>SheetHidden</Visible></WorksheetOptions></Worksheet>"
    )


@pytest.mark.parametrize("make", [rich_xls, rich_ods, rich_excel_xml])
def test_cells_read_as_in_xlsx(tmp_path, make):
    source = load(save(tmp_path, make()))
    (sheet,) = source.sheets
    assert rows(sheet) == [["0017", "Big  hat", "0.3"], ["4006381333931", "Big  hat", "#N/A"]]
    assert (sheet.rows.tolist(), source.left_out) == ([3, 4], ["old"])
    assert sheet.columns[2].faults.is_valid().to_pylist() == [False, True]


def test_an_xlsb_table_keeps_its_row_numbers_and_leading_zeros(tmp_path):
    cells = {(2, 1): "sku", (2, 2): "price", (4, 1): 17, (4, 2): 0.1 + 0.2}
    (sheet,) = load(save(tmp_path, xlsb(cells, padded=[(4, 1)]))).sheets
    assert (sheet.rows.tolist(), rows(sheet)) == ([5], [["0017", "0.3"]])


@pytest.mark.parametrize("nested", [False, True])
def test_parquet_values_keep_their_digits(tmp_path, nested):
    values = {
        "sku": (pa.array([2**64 - 1], pa.uint64()), "18446744073709551615"),
        "price": ([Decimal("19.90")], "19.90"),
        "single": (pa.array([19.9], pa.float32()), "19.9"),
        "tiny": ([1e-7], "0.0000001"),
        "missing": ([float("nan")], None),
        "on": ([True], "true"),
        "at": (
            pa.array([datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)], pa.timestamp("us", "Asia/Tokyo")),
            "2026-01-02T03:04:05Z",
        ),
        "day": ([datetime(2026, 1, 2)], "2026-01-02"),
    }
    columns = {name: column for name, (column, _) in values.items()} | {"__index_level_0__": [7]}
    wanted = [[text for _, text in values.values()]]
    if nested:
        columns["attr"] = pa.array([[("colour", "red")]], pa.map_(pa.string(), pa.string()))
        columns["variants"] = [[{"size": "S"}, {"size": "M"}]]
        wanted = [[*wanted[0], "red", size] for size in "SM"]
    pq.write_table(pa.table(columns), tmp_path / "x")
    assert rows(load(tmp_path / "x").sheets[0]) == wanted


@pytest.mark.parametrize("name", ["xls", "xlsb", "ods", "spreadsheetml", "parquet"])
def test_a_file_that_is_cut_off_is_refused(tmp_path, name):
    data = WRITERS[name]([{"sku": f"A{n}", "price": Decimal(n)} for n in range(500)])
    with pytest.raises(BadInput, match=r"corrupt|cut off"):
        load(save(tmp_path, data[: len(data) * 2 // 3]))
