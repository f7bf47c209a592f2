import json
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
from openpyxl.utils.datetime import MAC_EPOCH

from feedmill.formats.batches import join_batches
from feedmill.formats.input_file import InputFile
from feedmill.formats.limits import Limits
from feedmill.formats.xlsx import reader, xml_scanner
from feedmill.model.errors import BadInput
from tests.formats.files import load, parts, raw_workbook, rows, workbook, zipped

HEADER = '<row><c t="inlineStr"><is><t>sku</t></is></c></row>'
MEANINGS = [
    (27.0, "27"),
    (29.020000000000003, "29.02"),
    (0.1 + 0.2, "0.3"),
    (4006381333931, "4006381333931"),
    (1e21, "1" + "0" * 21),
    (-1.5e-9, "-0.0000000015"),
    (1 / 3, "0.333333333333333"),
    ((17, "0000"), "0017"),
    ((12345, "0000"), "12345"),
    ((1.5, "0000"), "1.5"),
    ((21341234, r"00000\-0000"), "02134-1234"),
    ((17, '"SKU-"0000'), "SKU-0017"),
    ((1234567, r'"40é"000\ 00"/A"'), "40é12345 67/A"),
    ((17, "#0000_);(0000)"), "0017"),
    ((17, "Standard"), "17"),
    ((0.19, "0%"), "0.19"),
    ((1234.5, "#,##0.00 [$€-de-DE];[Red]-#,##0.00"), "1234.5"),
    ((3, '0 "days"'), "3"),
    ((3, 'General" m"'), "3"),
    ((3, "0.00 USD"), "3"),
    (True, "true"),
    (False, "false"),
    (date(2021, 1, 1), "2021-01-01"),
    ((date(2021, 3, 4), "[$-409]d-mmm-yy;@"), "2021-03-04"),
    ((date(2021, 3, 4), "mm-dd-yy"), "2021-03-04"),
    (datetime(2021, 1, 1, 10, 10, 9, 700_000), "2021-01-01T10:10:10"),
    (datetime(2021, 1, 1, 23, 59, 59, 900_000), "2021-01-02"),
    (time(10, 10, 10), "10:10:10"),
    (timedelta(hours=255, minutes=10), "255:10:00"),
]


def column(path):
    return load(path).sheets[0].columns[0]


@pytest.mark.parametrize("epoch", [None, MAC_EPOCH])
def test_a_typed_cell_reads_as_its_user_means_it(tmp_path, epoch):
    cells = column(workbook(tmp_path, {"s": [["sku"], *([v] for v, _ in MEANINGS), ["1,5"]]}, epoch=epoch))
    assert cells.text.to_pylist() == [text for _, text in MEANINGS] + ["1,5"]
    assert cells.typed.tolist() == [True] * len(MEANINGS) + [False]
    assert cells.faults is None


@pytest.mark.parametrize(
    ("xml", "text"),
    [
        ('<c t="s"><v>0</v></c>', "rich text"),
        ("<c t='s' r='A2'>\n  <v>1</v>\n</c>", "a\r\nb_x0041_"),
        ('<c t="inlineStr"><v>9</v><is><t>a &amp;lt; b > c</t></is></c>', "a &lt; b > c"),
        ('<c t="inlineStr"><is><t>&#233;&#x1F600;&amp;#10;</t></is></c>', "é😀&#10;"),
        ('<c t="inlineStr"><!-- <v>1</v> --><is><t><![CDATA[<b>&</b>]]></t></is></c>', "<b>&</b>"),
        ('<c t="str"><f>A1&amp;"x"</f><v>skux</v></c>', "skux"),
        ("<c><v>\n 12 </v></c>", "12"),
        ("<c><f>1+1</f><v>2</v></c>", "2"),
        ('<c t="d"><v>2021-01-01T10:10:09.7Z</v></c>', "2021-01-01T10:10:10"),
    ],
)
def test_every_way_to_store_a_cell_is_read(tmp_path, xml, text):
    strings = (
        '<si><r><t xml:space="preserve">rich </t></r><r><rPr><b/></rPr><t>text</t></r>'
        "<rPh><t>no</t></rPh></si>"
        "<si><t>a_x000D_\r\nb_x005F_x0041_</t></si>"
    )
    cells = column(raw_workbook(tmp_path, f"{HEADER}<row>{xml}</row>", strings))
    assert (cells.text.to_pylist(), cells.faults) == ([text], None)


def test_elements_may_have_a_prefix(tmp_path):
    own = parts(raw_workbook(tmp_path, HEADER + "<row><c><v>1</v></c></row>"))
    sheet = own["xl/worksheets/sheet1.xml"].replace(b"xmlns", b"xmlns:x")
    own["xl/worksheets/sheet1.xml"] = sheet.replace(b"<", b"<x:").replace(b"<x:/", b"</x:")
    assert column(zipped(tmp_path / "x.xlsx", own)).text.to_pylist() == ["1"]


def test_errors_and_formulas_without_a_result_are_faults_and_keep_their_rows(tmp_path):
    cells = column(workbook(tmp_path, {"s": [["sku"], ["#N/A"], ["=1+1"], [(60, "yyyy-mm-dd")], ["ok"]]}))
    assert cells.text.to_pylist() == ["#N/A", None, None, "ok"]
    error, formula, day, fine = cells.faults.to_pylist()
    assert ("#N/A" in error, "formula" in formula, "does not exist" in day, fine) == (True, True, True, None)


def test_the_zero_that_a_library_stores_for_a_formula_is_not_its_result(tmp_path):
    body = '<row><c><f>2*3</f><v>0</v></c></row><row><c t="str"><f>""</f><v></v></c></row>'
    path = raw_workbook(tmp_path, HEADER + body)
    assert column(path).faults.is_valid().to_pylist() == [True]
    calculated = {name: xml.replace(b'fullCalcOnLoad="1"', b"") for name, xml in parts(path).items()}
    assert column(zipped(path, calculated)).text.to_pylist() == ["0"]


def test_tables_are_found_wherever_they_start_and_hidden_ones_are_named(tmp_path):
    table = [["Spring"], [], [], [None, "sku", "name"], [None, "A"], [], [None, "B", "x", None, "note"]]
    sheets = {"blank": [], "old": [["sku"], ["Z"]], "data": table, "bare": [["sku", "price"]]}
    source = load(workbook(tmp_path, sheets, hidden=["old"]))
    data, bare = source.sheets
    assert (source.format, source.left_out) == ("xlsx", ["old"])
    assert (data.headers, data.rows.tolist(), data.conventions.delimiter) == (
        ["sku", "name", ""],
        [5, 7],
        None,
    )
    assert rows(data) == [["A", None, None], ["B", "x", "note"]]
    assert (bare.name, bare.headers, rows(bare)) == ("bare", ["sku", "price"], [])


def test_text_merged_down_is_each_row_s_but_a_number_or_a_header_is_not(tmp_path):
    table = [["sku", "name", "price"], [None, None, "net"], ["A", "Shirt", 5], ["B"], ["C"], ["D"]]
    book = openpyxl.load_workbook(path := workbook(tmp_path, {"s": table}))
    for cells in ("A1:A2", "B3:B5", "C3:C4"):
        book.active.merge_cells(cells)
    book.save(path)
    (sheet,) = load(path).sheets
    assert rows(sheet) == [
        [None, None, "net"],
        ["A", "Shirt", "5"],
        ["B", "Shirt", None],
        ["C", "Shirt", None],
        ["D", None, None],
    ]
    assert ["merged" in (fault or "") for fault in sheet.columns[2].faults.to_pylist()] == [0, 0, 1, 0, 0]


def test_a_sheet_reads_the_same_in_many_blocks(tmp_path, monkeypatch):
    table = [["sku", "name", "price"]]
    table += [[f"S{n}", "#REF!" if n == 150 else None, n if n // 50 % 2 else None] for n in range(300)]
    monkeypatch.setattr(xml_scanner, "BLOCK_SIZE", 700)
    (sheet,) = load(workbook(tmp_path, {"s": table})).sheets
    assert rows(sheet) == [[sku, name, price and str(price)] for sku, name, price in table[1:]]
    assert sheet.columns[1].faults.is_valid().to_pylist() == [n == 150 for n in range(300)]
    assert sheet.columns[2].typed.tolist() == [row[2] is not None for row in table[1:]]


@pytest.mark.parametrize(
    "xml",
    [
        '<row><c t="s"><v>7</v></c></row>',
        "<row><c><v>abc</v></c></row>",
        '<row><c r="A2"><v>1</v></c><c r="A2"><v>2</v></c></row>',
        "<row><c><v>1<c></row>",
    ],
)
def test_cells_that_make_no_sense_mean_a_corrupt_workbook(tmp_path, xml):
    with pytest.raises(BadInput, match="corrupt"):
        load(raw_workbook(tmp_path, HEADER + xml))


def test_a_sheet_that_is_cut_short_is_not_read_in_part(tmp_path):
    own = parts(raw_workbook(tmp_path, HEADER * 3))
    own["xl/worksheets/sheet1.xml"] = own["xl/worksheets/sheet1.xml"][:-30]
    with pytest.raises(BadInput, match="corrupt"):
        load(zipped(tmp_path / "x.xlsx", own))


def test_public_workbooks_read_to_their_expected_cells(samples):
    expected = json.loads((samples / "xlsx-expected.json").read_text())
    assert expected
    for name, facts in expected.items():
        assert load(samples / name).sheets
        with (samples / name).open("rb") as stream:
            tables = reader.read(InputFile(stream, name, 0, bool, "utf-8", Limits()))
            grids = {table.name: join_batches(table, Limits(), None) for table in tables}
        for address, value in (facts["cells_stated_by_tests"] | facts["cells_read_here"]).items():
            title, _, cell = address.rpartition("!")
            grid = grids[title or next(iter(grids))]
            row, number = openpyxl.utils.cell.coordinate_to_tuple(cell)
            found = grid.columns[number - 1].text[grid.rows.tolist().index(row)].as_py()
            wanted = f"{value:05}" if "zero-padded" in name else str(value)
            assert (found or "") == wanted, (name, address)
