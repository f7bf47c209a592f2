"""An error file reads as its source did, though it lacks the rows that showed how a column is written."""

import csv
import io

import numpy as np
import pyarrow as pa
import pytest

from feedmill.engine.parse import parse_cells
from feedmill.formats.errors import write_errors
from feedmill.model.types import Date, Decimal
from tests.formats.files import load, save, workbook
from tests.shop import Shop

NUMBER, DATE = Decimal(4), Date()


def source_file(folder, form, cells):
    table = [["sku", "Price"], *([f"A{n}", cell] for n, cell in enumerate(cells))]
    if form == "xlsx":
        return workbook(folder, {"s": table})
    csv.writer(text := io.StringIO(), delimiter=form).writerows(table)
    return save(folder, text.getvalue())


def first_row_rejected(path, message="sku: bad", **options):
    source = load(path, **options)
    errors = path.with_stem(f"{path.stem}_errors")
    write_errors(source, {source.sheets[0].name: (np.array([0]), pa.array([message]))}, errors)
    return errors


def read_back(path, kind, **options):
    (sheet,) = load(path, **options).sheets
    return parse_cells(kind, sheet.columns[1], sheet.spelling).values.to_pylist()


def message_of(path):
    return load(path).sheets[0].columns[-1].text[0].as_py()


@pytest.mark.parametrize("form", [",", ";", "xlsx"])
@pytest.mark.parametrize(
    ("kind", "cells", "meant"),
    [
        (NUMBER, ["1.234", "1.234,50", "4,20"], "1234"),
        (NUMBER, [" 1,234\xa0", "4,20"], "1.234"),
        (NUMBER, ["1,234", "9.99"], "1234"),
        (NUMBER, ["1.234", "9.99"], "1.234"),
        (DATE, ["03/04/2026", "13/04/2026"], "2026-04-03"),
        (DATE, ["3/4/26 10:00", "4/13/26"], "2026-03-04"),
    ],
)
def test_a_cell_with_two_readings_keeps_its_own_through_error_files(tmp_path, form, kind, cells, meant):
    path = source_file(tmp_path, form, cells)
    for _ in range(3):
        assert read_back(path, kind)[0] == meant
        assert load(path).sheets[0].columns[1].text[0].as_py() == cells[0]
        path = first_row_rejected(path)


def test_the_locale_of_the_first_run_need_not_be_given_again(tmp_path):
    errors = first_row_rejected(source_file(tmp_path, ",", ["1.234"]), locale="de-DE")
    assert read_back(errors, NUMBER) == ["1234"]


def test_a_corrected_cell_is_read_in_its_column_s_way(tmp_path):
    errors = first_row_rejected(source_file(tmp_path, ",", ["tbc", "1.234,50"]), "price: bad (row 2)")
    assert message_of(errors) == "price: bad [Price is written like 1.234,5] (row 2)"
    assert read_back(save(tmp_path, errors.read_text().replace("tbc", "2.500")), NUMBER) == ["2500"]


def test_a_correction_in_the_other_way_flips_no_cell(tmp_path):
    errors = first_row_rejected(source_file(tmp_path, ";", ["1,234", "4,20"]))
    assert read_back(save(tmp_path, errors.read_text() + "B;4.5\nC;5.5\n"), NUMBER) == [None, "4.5", "5.5"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.234", "9.99"], "sku: bad"),
        (["tbc", "9.99"], "price: bad"),
        (["4,20", "1,50"], "sku: bad"),
        (["2026-02-30", "2026-04-03"], "price: bad"),
        (["1,234", "4,20"], "price: '1,234' could have a decimal mark or a thousands mark"),
    ],
)
def test_there_is_no_note_where_none_is_needed_or_the_reading_was_left_open(tmp_path, cells, message):
    assert message_of(first_row_rejected(source_file(tmp_path, ",", cells), message)) == message


@pytest.mark.parametrize("cells", [["1.200", "4,20"], ["1.200", "1.234,50"]])
def test_a_cell_refused_for_its_two_readings_is_refused_until_a_locale_settles_it(tmp_path, cells):
    path = source_file(tmp_path, ",", cells)
    for _ in range(2):
        assert read_back(path, NUMBER)[0] is None
        path = first_row_rejected(path, "price: '1.200' could have a decimal mark or a thousands mark")
    assert read_back(path, NUMBER, locale="de-DE") == ["1200"]


def test_a_message_too_long_for_a_cell_keeps_its_end(tmp_path):
    path = source_file(tmp_path, "xlsx", ["1,234", "4,20"])
    errors = first_row_rejected(path, f"sku: {'x' * 40_000} (row 2)")
    assert message_of(errors).endswith("x [Price is written like 1.234,5] (row 2)")


def test_a_corrected_error_file_stores_what_its_source_meant(stores, tenant):
    shop = Shop(tenant)
    shop.send(sheets={"products": "productId,name\nP,Shirt", "skus": "skuId,productId\nS1,P\nS2,P"})
    prices = 'skuId,currency,amount,startDate\nS1,EUR,"1.234,50",13/04/2026\n'
    prices += 'S1,USD,"2,50",\ntypo,EUR,1.200,03/04/2026\n'
    corrected = shop.send(prices).file().decode().replace("typo", "S2")
    assert shop.send(corrected).counts == {"created": 1}
    assert shop.stored("prices")["S2/EUR//1/2026-04-03T00:00:00Z"]["amount"] == "1200"
