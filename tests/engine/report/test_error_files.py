"""An error file's rows mean what they meant in their source, whatever becomes of its column of messages."""

import csv
import io

import pytest

from tests.profiles import save
from tests.shop import workbook


def table(content, delimiter=","):
    return list(csv.reader(io.StringIO(content.decode()), delimiter=delimiter))


def without_messages(done, delimiter=","):
    """The error file, corrected, and saved with commas and without its last column."""
    csv.writer(text := io.StringIO()).writerows(row[:-1] for row in table(done.file(), delimiter))
    return text.getvalue().replace("typo", "P1")


@pytest.mark.parametrize(
    ("cell", "neighbour", "meant"),
    [
        ("1.234", "1.234,5", "1234"),
        (" 1,234\xa0", "4,20", "1.234"),
        ("1,234", "9.99", "1234"),
        ("1.234", "9.99", "1.234"),
    ],
)
def test_a_number_with_two_readings_keeps_its_own_and_the_same_text_elsewhere_stays(
    stocked, cell, neighbour, meant
):
    done = stocked.send(f"skuId;productId;name;weight\nS1;P1;;{neighbour}\nnew;typo;{cell};{cell}\n")
    assert stocked.send(without_messages(done, ";")).counts == {"created": 1}
    assert stocked.stored("skus")["new"] == {"productId": "P1", "name": cell.strip(), "weight": meant}


@pytest.mark.parametrize(
    ("cell", "neighbour", "written"),
    [("03/04/2026", "13/04/2026", "2026-04-03"), ("3/4/26 10:00", "4/13/26", "2026-03-04 10:00")],
)
def test_a_date_with_two_readings_is_written_year_first(stocked, cell, neighbour, written):
    done = stocked.send(f"skuId,currency,amount,startDate\nS1,EUR,1,{neighbour}\nS9,EUR,1,{cell}\n")
    assert table(done.file())[1][3] == written
    assert stocked.send(done.file().decode().replace("S9", "S2")).counts == {"created": 1}


def test_the_locale_need_not_be_given_again_also_after_an_approval(stocked):
    shown = stocked.send("skuId,productId,weight\nS1,P1,2\nnew,typo,1.234\n", locale="de-DE", dryRun=True)
    stocked.send(without_messages(stocked.approve(shown)))
    assert stocked.stored("skus")["new"]["weight"] == "1234"


def test_a_workbook_s_text_cells_are_rewritten_too(stocked):
    rows = [["skuId", "productId", "weight"], ["S1", "P1", "4,20"], ["a", "P9", "1.234"], ["b", "P9", 1.234]]
    done = stocked.send(workbook(skus=rows))
    stocked.send("productId,name\nP9,Hat")
    stocked.send(done.file())
    assert [stocked.stored("skus")[key]["weight"] for key in "ab"] == ["1234", "1.234"]


def test_a_profile_s_scaled_column_keeps_its_reading(stocked):
    fields = {"skuId": "Nr", "productId": "Artikel", "weight": {"column": "Gramm", "scale": "0.001"}}
    save(stocked.tenant, profileId="lieferant", records=[{"entity": "skus", "fields": fields}])
    done = stocked.send("Nr;Artikel;Gramm\nS1;P1;4,5\nnew;typo;1.234\n", profile="lieferant")
    stocked.send(without_messages(done, ";"), profile="lieferant")
    assert stocked.stored("skus")["new"]["weight"] == "1.234"


def test_only_a_number_attribute_s_value_is_rewritten(stocked):
    stocked.send("attributeCode,name,type\nn,N,NUMBER\nt,T,TEXT")
    done = stocked.send("productId;attributeCode;value\nP2;n;4,5\ntypo;n;1.234\ntypo;t;2.345\n")
    assert [row[2] for row in table(done.file(), ";")[1:]] == ["1234", "2.345"]


@pytest.mark.parametrize(
    ("kind", "cell", "meant"), [("NUMBER", "1.234", "1234"), ("DATE", "03/04/2026", "2026-04-03")]
)
def test_a_column_may_hold_one_cell_as_text_and_as_another_type(stocked, kind, cell, meant):
    stocked.send(f"attributeCode,name,type,options\nn,N,{kind},\nt,T,TEXT,\ns,S,SELECT,{cell}")
    rows = "".join(f"typo;{code};{cell}\n" for code in "nts")
    done = stocked.send(f"productId;attributeCode;value\nP2;t;{cell}\n{rows}", locale="de-DE")
    assert stocked.send(without_messages(done, ";")).errors == []
    stored = stocked.stored("productAttributes").items()
    values = {key.split("/")[1]: each["value"] for key, each in stored if key.startswith("P1/")}
    assert values == {"n": meant, "t": cell, "s": cell}


def test_a_cell_that_its_column_contradicted_is_refused_again(stocked):
    done = stocked.send('skuId,weight\nS1,"4,20"\nS2,1.200\n')
    again = stocked.send(without_messages(done))
    assert again.errors == [(2, "weight: '1.200 (decimal or thousands?)' is not a number")]


def test_a_cell_that_nothing_settled_can_still_be_settled_by_the_locale(stocked):
    done = stocked.send("skuId;weight\nS1;1.200\n")
    stocked.send(done.file().decode(), locale="de-DE")
    assert stocked.stored("skus")["S1"]["weight"] == "1200"


def test_an_uncorrected_duplicate_is_refused_again(stocked):
    done = stocked.send("skuId,productId,name\nS8,P1,Other\nS9,P1,Good\nS9,P2,Wrong\n")
    assert (done["failedRecords"], len(done.errors)) == (1, 1)
    good, duplicate = table(done.file())[1:]
    assert good[-1].startswith("skuId: This row is good, but row 4 repeats its key")
    assert duplicate[:3] == ["S9", "P2", "Wrong"]
    again = stocked.send(without_messages(done))
    assert (again.counts, again["failedRecords"]) == ({"unchanged": 1}, 1)
    corrected = done.file().decode().replace("S9,P2", "S10,P2")
    assert stocked.send(corrected, mode="create").counts == {"created": 1, "unchanged": 1}


def test_an_uncorrected_duplicate_in_a_shop_s_file_does_not_move_the_variant(shop):
    header = "Type,SKU,Name,Parent,Regular price,Attribute 1 name,Attribute 1 value(s)\n"
    rows = "variable,HAT,Hat,,,Size,M\nvariable,CAP,Cap,,,Size,L\n"
    rows += "variation,S1,,HAT,5,Size,M\nvariation,S1,,CAP,7,Size,L\n"
    options = {"currency": "EUR", "profile": "woocommerce"}
    done = shop.send(header + rows, **options)
    before = shop.everything()
    assert shop.send(done.file().decode(), **options)["failedRecords"] == done["failedRecords"] == 1
    assert shop.everything() == before


def test_a_workbook_s_error_file_keeps_a_long_text_and_the_numbers_of_its_column(stocked):
    stocked.send("attributeCode,name,type\nn,N,NUMBER\nt,T,TEXT")
    header = ["productId", "attributeCode", "value", "value (continued 2)"]
    rows = [header, ["P9", "n", 1.234], ["P9", "t", "a" * 30_000, "b" * 30_000]]
    done = stocked.send(workbook(productAttributes=rows))
    stocked.send("productId,name\nP9,Hat")
    assert stocked.send(done.file(), locale="de-DE").errors == []
    values = {each["value"] for each in stocked.stored("productAttributes").values()}
    assert values == {"1.234", "a" * 30_000 + "b" * 30_000}
