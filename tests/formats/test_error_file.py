from datetime import datetime

import numpy as np
import openpyxl
import pyarrow as pa
import pytest

from feedmill.formats.error_file import error_file_name, write_errors
from tests.formats.files import load, parts, reject, rows, save, workbook, zipped


def test_only_the_failed_rows_are_written_and_only_the_message_is_quoted(tmp_path):
    data = (
        "productId,name,status,categoryCode\nPRD-001,T-Shirt,ACTIVE,CAT-TOPS\n"
        "PRD-002,,ACTIVE,CAT-TOPS\nPRD-003,Jeans,ACTIVE,CAT-NONE\n"
    )
    source = load(save(tmp_path, data, "catalog.csv"))
    messages = ["name: Required field is missing", "categoryCode: Category 'CAT-NONE' does not exist"]
    write_errors(source, {"catalog": (np.array([1, 2]), pa.array(messages))}, tmp_path / "out")
    assert error_file_name(source) == "catalog_errors.csv"
    assert (tmp_path / "out").read_bytes() == (
        b"productId,name,status,categoryCode,_importErrors\n"
        b'PRD-002,,ACTIVE,CAT-TOPS,"name: Required field is missing"\n'
        b"PRD-003,Jeans,ACTIVE,CAT-NONE,\"categoryCode: Category 'CAT-NONE' does not exist\"\n"
    )


@pytest.mark.parametrize(
    ("encoding", "opening"), [("utf-8", "\ufeff"), ("cp1252", "sep=;\r\n"), ("utf-16", "")]
)
def test_a_csv_error_file_keeps_its_source_s_form_and_replaces_old_messages(tmp_path, encoding, opening):
    data = f'{opening}sku;_importErrors;name;price\r\n=A1;old;"é;b";-4,20\r\n#N/A;old;\'#N/A;1\r\n'
    path = reject(load(save(tmp_path, data.encode(encoding)), encoding=encoding), tmp_path / "out")
    assert path.read_bytes().decode(encoding) == (
        f'{opening}sku;name;price;_importErrors\r\n\'=A1;"é;b";-4,20;"bad"\r\n#N/A;\'#N/A;1;"bad"\r\n'
    )


@pytest.mark.parametrize("end", ["", ","])
def test_a_row_with_too_many_cells_is_refused_again_until_it_is_corrected(tmp_path, end):
    path = reject(load(save(tmp_path, f"sku,price{end}\nA,4,20{end}\nB,x{end}\n")), tmp_path / "out.csv")
    assert path.read_text() == 'sku,price,_importErrors\nA,4,"bad",20\nB,x,"bad"\n'
    assert load(path).sheets[0].faults.is_valid().to_pylist() == [True, False]


def test_a_workbook_s_error_file_keeps_what_each_cell_means(tmp_path):
    moment = datetime(2021, 1, 1, 10, 10, 10)
    values = [(17, "0000"), "0017", 1.234, "1.234", moment, True, "#DIV/0!", "=1+1"]
    sheets = {"a & b": [["sku"], ["good"], *([value] for value in values)], "fine": [["sku"], ["A"]]}
    source = load(workbook(tmp_path, sheets))
    path = tmp_path / error_file_name(source)
    write_errors(source, {"a & b": (np.arange(1, 9), pa.array(["x" * 40_000] * 8))}, path)

    (sheet,) = load(path).sheets
    before, after = source.sheets[0].columns[0], sheet.columns[0]
    assert (path.name, sheet.name, sheet.headers) == ("shop_errors.xlsx", "a & b", ["sku", "_importErrors"])
    assert after.text.to_pylist() == [*before.text.to_pylist()[1:-1], "#N/A"]
    assert after.typed.tolist() == before.typed[1:].tolist()
    assert after.faults.is_valid().to_pylist() == [False] * 6 + [True] * 2
    shown = openpyxl.load_workbook(path).active
    assert [cell.value for cell in shown["A"][1:7]] == [17, "0017", 1.234, "1.234", moment, True]
    assert len(shown["B2"].value) <= 32_767


def test_a_zip_s_error_file_is_a_zip(tmp_path):
    source = load(zipped(tmp_path / "x.zip", {"a.csv": "sku;name\nA;x\nB;y\n", "b.csv": "sku\nC\nD\n"}))
    path = reject(source, tmp_path / "out.zip", [1])
    assert parts(path)["a.csv"] == b'sku;name;_importErrors\nB;y;"bad"\n'
    assert [rows(sheet) for sheet in load(path).sheets] == [[["B", "y", "bad"]], [["D", "bad"]]]
