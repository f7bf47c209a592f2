import json

import pytest

from feedmill.model.errors import BadInput
from tests.formats.files import load, rows, save, zipped

CLEAN = 'sku,name,price\nA,"Red, large",1\nB,Blue,2\n'
ORDINARY = {
    "clean": (CLEAN, [2, 3]),
    "semicolons": ("sku;name;price\nA;Red, large;1\nB;Blue;2", [2, 3]),
    "tabs": ("sku\tname\tprice\nA\tRed, large\t1\nB\tBlue\t2\n", [2, 3]),
    "sep line": ("\ufeffsep=;\r\nsku;name;price\r\nA;Red, large;1\r\nB;Blue;2\r\n", [2, 3]),
    "mark before a quote": ("\ufeff" + CLEAN.replace("sku", '"sku"'), [2, 3]),
    "mark after a blank line": ("\n\t\ufeff" + CLEAN, [3, 4]),
    "CRLF": (CLEAN.replace("\n", "\r\n"), [2, 3]),
    "CR": (CLEAN.replace("\n", "\r"), [2, 3]),
    "mixed line ends": (CLEAN.replace("\n", "\r\n", 1), [2, 3]),
    "titles": ("Price\n# Exported; today; by; us\n\n" + CLEAN, [5, 6]),
    "group names": ("Name,,Price\n" + CLEAN, [3, 4]),
    "empty rows": (CLEAN.replace("\nB", "\n\n   \n,,\n,,,,,\nB") + ",,\n\n", [2, 7]),
    "empty columns": (',sku,,name,price,\n,A,,"Red, large",1,\n,B, ,Blue,2,\n', [2, 3]),
    "trailing separators": (CLEAN.replace("1\n", "1,,\n"), [2, 3]),
    "spaces around quotes": ('sku , name, "price"\nA, "Red, large" ,1\nB,Blue,2\n', [2, 3]),
    "end-of-file mark": (CLEAN + "\x1a", [2, 3]),
    "invisible marks": (CLEAN.replace("name", "\u200ename\u202c") + "\u2060,\u202f\n", [2, 3]),
    "pasted together": (CLEAN.replace("\nB", '\n\ufeff"SKU",name,price\nB'), [2, 4]),
}


def sheet_of(folder, data, **options):
    (sheet,) = load(save(folder, data), **options).sheets
    return sheet


@pytest.mark.parametrize("form", ORDINARY)
def test_an_ordinary_file_reads_like_a_clean_one(tmp_path, form):
    data, numbers = ORDINARY[form]
    sheet = sheet_of(tmp_path, data)
    assert (sheet.name, sheet.headers) == ("shop", ["sku", "name", "price"])
    assert rows(sheet) == [["A", "Red, large", "1"], ["B", "Blue", "2"]]
    assert (sheet.rows.tolist(), sheet.faults) == (numbers, None)


def test_unknown_names_still_give_the_header_and_delimiter(tmp_path):
    sheet = sheet_of(tmp_path, "Liste, Mai\n\nArtikel;Preis;Menge\nA;4,20;1,5\nB;1,00;2,5\n", locale="de")
    assert sheet.headers == ["Artikel", "Preis", "Menge"]
    assert (sheet.conventions.delimiter, sheet.conventions.locale) == (";", "de")


def test_cells_keep_their_text_and_rows_count_records(tmp_path):
    sheet = sheet_of(tmp_path, 'sku,name\n0017,"a ""b""\r\nc"\nNULL, 12" pipe \n"Slim" fit,""\nshort\n')
    assert rows(sheet) == [
        ["0017", 'a "b"\r\nc'],
        ["NULL", ' 12" pipe '],
        ['"Slim" fit', None],
        ["short", None],
    ]
    assert sheet.rows.tolist() == [2, 3, 4, 5]


def test_a_row_that_runs_past_the_header_is_a_fault_and_keeps_its_cells(tmp_path):
    sheet = sheet_of(tmp_path, "sku,price\nA,4,20\nB,5\nC\n")
    assert rows(sheet) == [["A", "4", "20"], ["B", "5", None], ["C", None, None]]
    assert ["more cells" in (fault or "") for fault in sheet.faults.to_pylist()] == [True, False, False]


def test_unnamed_and_repeated_columns_stay(tmp_path):
    sheet = sheet_of(tmp_path, "sku,,sku,_importErrors\nA,note,B,old\n,,,emptied\n")
    assert sheet.headers == ["sku", "", "sku", "_importErrors"]
    assert (rows(sheet), sheet.faults) == ([["A", "note", "B", "old"]], None)


def test_a_header_alone_is_a_sheet_with_no_rows(tmp_path):
    sheet = sheet_of(tmp_path, "sku,name")
    assert (sheet.headers, rows(sheet)) == (["sku", "name"], [])


def test_guards_go_and_spreadsheet_errors_are_faults(tmp_path):
    sheet = sheet_of(tmp_path, 'sku\n\'=1+1\n\'\'-a\n\'tis\n="0017"\n"=""08"""\n\'#N/A\n#N/A\n')
    (cells,) = sheet.columns
    assert cells.text.to_pylist() == ["=1+1", "'-a", "'tis", "0017", "08", "#N/A", "#N/A"]
    assert cells.faults.is_valid().to_pylist() == [False] * 6 + [True]


def test_errors_as_other_spreadsheets_show_them_are_faults_but_a_hashtag_is_text(tmp_path):
    shown = ["#NV", "#¡REF!", "#ERROR!", "#SPILL!", "#" * 255, "#SALE!", "###", "'#NV"]
    (cells,) = sheet_of(tmp_path, "\n".join(["sku", *shown])).columns
    assert cells.faults.is_valid().to_pylist() == [True] * 5 + [False] * 3


def test_a_character_may_straddle_two_pieces_of_a_large_file(tmp_path):
    data = "sku,name\n" + f"A,{'😀' * 1000}\n" * 600
    assert rows(sheet_of(tmp_path, data)) == [["A", "😀" * 1000]] * 600
    with pytest.raises(BadInput, match="line 602: byte 0xE9"):
        sheet_of(tmp_path, data.encode() + b"B,caf\xe9s")


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16"])
def test_another_encoding_is_read_when_named_and_asked_for_when_not(tmp_path, encoding):
    data = "sku,name\nA,Café\n".encode(encoding)
    assert rows(sheet_of(tmp_path, data, encoding=encoding)) == [["A", "Café"]]
    with pytest.raises(BadInput, match=r"line [12]: .* encoding parameter"):
        sheet_of(tmp_path, data)


def test_utf8_is_not_garbled_by_the_encoding_of_an_earlier_file(tmp_path):
    plain = "sku,name\n" + "A,Tea\n" * 200_000
    assert len(rows(sheet_of(tmp_path, plain.encode(), encoding="windows-1252"))) == 200_000
    with pytest.raises(BadInput, match=r"is UTF-8 text, but .* says windows-1252"):
        sheet_of(tmp_path, (plain + "B,Café\n").encode(), encoding="windows-1252")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "is empty"),
        ("\ufeff \n,,\n", "is empty"),
        (b"sku\rA\r\nB\xff\n", "line 3: byte 0xFF"),
        ("sku,name\n".encode("utf-16-le"), "encoding parameter"),
        ('sku,name\nA,"open\nB,x\n', "line 2: a quote"),
        ('sku,name\nA,ok\nB,"open\nC,"closed"\nD,x\n', "line 3: a quote"),
        ("sku,name\nA,x\nname,sku\ny,B\n", "row 3: a second header"),
        ("sku,name\nA,x\nsku,price,name\nB,1,y\n", "row 3: a second header"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "corrupt"),
        ("\ufeff\r\n<TABLE><tr><td>sku", "a web page"),
        ("{\\rtf1\\ansi\nsku,name\\\nA,b}", "rich text"),
        ('sku,name\nA,"12\\" pipe\nB,x\n', "line 2: a quote .* twice"),
        ('"sku,name"\n"A,b"\n', "row 1: all the headers are in one cell"),
        ("sku,name;;\nA,b;;\n", "ends in a semicolon"),
        ("“sku”,“name”\n“A”,“b”\n", "only straight double quotes"),
        ("'sku','name'\n'A','b'\n", "only straight double quotes"),
        (b"PK\x03\x04 and no more", "corrupt"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(tmp_path, data, message):
    with pytest.raises(BadInput, match=message):
        sheet_of(tmp_path, data)


@pytest.mark.parametrize("encoding", ["klingon", "hex"])
def test_an_unknown_encoding_is_refused(tmp_path, encoding):
    with pytest.raises(BadInput, match=f"encoding parameter '{encoding}'"):
        sheet_of(tmp_path, CLEAN, encoding=encoding)


def test_a_zip_gives_a_sheet_for_each_csv_file(tmp_path):
    members = {"x/skus.csv": CLEAN, "prices.CSV": "sku;price\nA;1,5", "none.csv": "", "logo.png": "x"}
    source = load(zipped(tmp_path / "misnamed.csv", members | {"__MACOSX/x/._skus.csv": b"\0\xff"}))
    assert (source.format, source.left_out) == ("zip", ["logo.png"])
    assert [(s.name, s.conventions.delimiter) for s in source.sheets] == [("skus", ","), ("prices", ";")]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"a/x.csv": CLEAN, "b/x.csv": CLEAN}, "two tables named 'x'"),
        ({"book.xlsx": "x"}, "not read: book.xlsx"),
        ({"mimetype": "x", "META-INF/manifest.xml": "x"}, "no spreadsheet"),
        ({"Index/Document.iwa": "x"}, "a Numbers document"),
    ],
)
def test_an_unusable_zip_is_refused_with_its_cause(tmp_path, members, message):
    with pytest.raises(BadInput, match=message):
        load(zipped(tmp_path / "shop.zip", members))


def test_csv_spectrum_reads_to_its_expected_cells(samples):
    paths = sorted(samples.glob("csv-spectrum/*.csv"))
    assert paths
    for path in paths:
        (sheet,) = load(path, known=()).sheets
        found = [{h: cell or "" for h, cell in zip(sheet.headers, row, strict=True)} for row in rows(sheet)]
        assert found == json.loads(path.with_suffix(".json").read_text()), path.name


def test_a_quote_after_a_backslash_is_read_as_php_wrote_it(tmp_path):
    data = 'sku,name\nA,"3\\" wide, ""steel"""\nB,"<a href=\\"x\\">\n2\\\\""\nC,1\\"\n'
    assert rows(sheet_of(tmp_path, data)) == [
        ["A", '3\\" wide, "steel"'],
        ["B", '<a href=\\"x\\">\n2\\\\"'],
        ["C", '1\\"'],
    ]
    assert rows(sheet_of(tmp_path, 'sku,name\nA,"C:\\"\nB,"x"\n')) == [["A", "C:\\"], ["B", "x"]]


def test_a_byte_order_mark_outranks_the_encoding_parameter(tmp_path):
    source = load(save(tmp_path, "\ufeffsku\né\n"), encoding="cp1252")
    assert (rows(source.sheets[0]), source.encoding) == ([["é"]], "utf-8")
