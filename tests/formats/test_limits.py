import random

import pytest

from feedmill.formats import limits
from feedmill.formats.limits import MB
from feedmill.model.errors import BadInput
from tests.formats.files import load, parts, raw_workbook, reject, save, workbook, zipped

NUMBER = "<c><v>1</v></c>"


def with_styles(folder, xml):
    return zipped(folder / "x.xlsx", parts(raw_workbook(folder, "")) | {"xl/styles.xml": xml})


PAST_A_LIMIT = {
    "endless line": (lambda at: save(at, "sku\n" + "x" * 33 * MB), "row longer than the limit of 16 MB"),
    "long cell": (lambda at: save(at, "sku\n" + "x" * 6 * MB), "row 2: a cell is longer .* 5 MB"),
    "wide header": (lambda at: save(at, "c," * 100_000), "more columns than the limit of 10,000"),
    "wide row": (lambda at: save(at, "a,b\n" * 99 + "c," * 100_000), "more columns than the limit"),
    "line breaks": (lambda at: save(at, "a" + "\n" * 11_000_000), "more rows than the limit"),
    "sparse": (lambda at: save(at, "a," * 9_000 + "\n" * 20_000), "limit of 100,000,000 cells"),
    "zip bomb": (lambda at: zipped(at / "x.zip", {"a.csv": bytes(101 * MB)}), "unpacks to 101 MB"),
    "many sheets": (lambda at: zipped(at / "x.zip", {f"{n}.csv": "a" for n in range(1001)}), "1,001 sheets"),
    "far cell": (
        lambda at: raw_workbook(at, '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'),
        "XFD1048576, past the limit of 10,000 columns",
    ),
    "sparse sheet": (
        lambda at: raw_workbook(at, f"<row>{NUMBER * 9_000}</row>" + f"<row>{NUMBER}</row>" * 20_000),
        "limit of 100,000,000 cells",
    ),
    "endless row": (lambda at: raw_workbook(at, "<row>" + " " * 20 * MB), "row longer than the limit"),
    "one string everywhere": (
        lambda at: raw_workbook(at, '<row><c t="s"><v>0</v></c></row>' * 999, f"<si><t>{'x' * MB}</t></si>"),
        "bytes of text",
    ),
    "endless styles": (lambda at: with_styles(at, "<a>" * 2 * MB), "styles.xml is over the limit"),
    "entities": (lambda at: with_styles(at, '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'), "corrupt"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused_by_name(tmp_path, case):
    make, message = PAST_A_LIMIT[case]
    with pytest.raises(BadInput, match=message):
        load(make(tmp_path))


def test_a_workbook_of_several_sheets_may_be_twice_as_large(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_SIZE", 4_000)
    with pytest.raises(BadInput, match="over the size limit of 4,000 bytes"):
        load(workbook(tmp_path, {"a": [["sku"]]}))
    assert len(load(workbook(tmp_path, {"a": [["sku"]], "b": [["sku"]]})).sheets) == 2


def test_max_size_replaces_both_size_limits(tmp_path):
    assert load(save(tmp_path, "sku\nA\n"), max_size=6).sheets
    for path in save(tmp_path, "sku\nAB\n"), workbook(tmp_path, {"a": [["sku"]], "b": [["sku"]]}):
        with pytest.raises(BadInput, match=r"limit of 6 bytes.*maxFileSize"):
            load(path, max_size=6)


def test_formatting_and_line_breaks_in_cells_do_not_count_towards_the_extent(tmp_path):
    formatted = f'<row>{NUMBER}</row><row r="1048576"><c r="XFD1048576" s="0"/></row>'
    assert load(raw_workbook(tmp_path, formatted)).sheets[0].headers == ["1"]
    tall = "sku,name" + "," * 998 + '\nA,"x' + "\n" * 200_000 + '"' + "," * 998
    assert load(save(tmp_path, tall)).sheets[0].rows.tolist() == [2]


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 4)):
        at, other = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
        noise = bytes([chance.choice(b'",;\t\r\n <>/&=09eE-\0\xff')])
        data[at : at + chance.choice([0, 1, 1, 9])] = chance.choice([b"", noise, data[other : other + 12]])
    return bytes(data)


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_file_gives_a_result_or_a_refusal(tmp_path, seed):
    chance = random.Random(seed)
    text = b'\xef\xbb\xbfsep=,\nTitle\nsku,name,price\nA,"x, ""y""\nz",1\n\'=1,#N/A,="07"\nB\n'
    table = [["sku", "name"], [(17, "0000"), "a & é"], [(44197.5, "yyyy-mm-dd"), True], ["#N/A", "=1"]]
    table.append([(0.5, "h:mm"), 1e-9])
    book = workbook(tmp_path, {"s": table}).read_bytes()
    own, outcomes = parts(tmp_path / "shop.xlsx"), set()
    for _ in range(60):
        part = chance.choice([*own, *["xl/worksheets/sheet1.xml"] * 12])
        for path in (
            save(tmp_path, damaged(text, chance)),
            save(tmp_path, damaged(book, chance), "bytes.xlsx"),
            zipped(tmp_path / "xml.xlsx", own | {part: damaged(own[part], chance)}),
        ):
            try:
                source = load(path)
            except BadInput:
                outcomes.add("refused")
                continue
            outcomes.add(source.format)
            for sheet in source.sheets:
                assert [len(cells.text) for cells in sheet.columns] == [len(sheet.rows)] * len(sheet.headers)
            reject(source, tmp_path / "errors")
    assert outcomes == {"refused", "csv", "xlsx"}
