"""XML and JSON, as the tables that they give."""

import gzip
import json

import pytest

from feedmill.formats.input_file import RecordOptions
from feedmill.model.errors import BadInput
from tests.formats.files import load, reject, rows, save, zipped

TWO = [{"sku": "A", "name": "Hüt & co"}, {"sku": "B", "name": "Cap"}]
ITEMS = "<item><sku>A</sku><name>Hüt &amp; co</name></item>\n<item><sku>B</sku><name>Cap</name></item>"
LINES = "\n".join(json.dumps(each, ensure_ascii=False) for each in TWO)


def table(folder, data, name="shop.txt", **records):
    (sheet,) = load(save(folder, data, name), records=RecordOptions(**records)).sheets
    return [{h: v for h, v in zip(sheet.headers, row, strict=True) if v is not None} for row in rows(sheet)]


def declared(encoding, codec=None):
    return f'<?xml version="1.0" encoding="{encoding}"?>\n<c>{ITEMS}</c>'.encode(codec or encoding)


WAYS_TO_SAVE = {
    "array": json.dumps(TWO),
    "indented": json.dumps(TWO, indent="\t").replace("\n", "\r\n"),
    "wrapped": json.dumps({"name": "Feed", "id": 7, "data": {"total": 2, "goods": TWO}, "errors": []}),
    "byte order mark": json.dumps(TWO, ensure_ascii=False).encode("utf-8-sig"),
    "PowerShell": json.dumps(TWO, ensure_ascii=False).encode("utf-16"),
    "arrays": json.dumps([["sku", "name"], *(list(each.values()) for each in TWO)]),
    "nulls": json.dumps([None, *TWO, {}]),
    "lines": LINES,
    "lines with gaps": "\ufeff\n" + LINES.replace("\n", "\r\n\r\n") + "\r\n\r\n",
    "lines ended by CR": LINES.replace("\n", "\r"),
    "jq": "\n".join(json.dumps(each, indent=2) for each in TWO),
    "gzip": gzip.compress(LINES.encode()),
    "bare XML": f"<c>{ITEMS}</c>",
    "Latin-1": declared("ISO-8859-1"),
    "Windows": declared("windows-1252"),
    "UTF-16": declared("utf-16"),
    ".NET": declared("utf-16", "utf-8"),
    "PHP": b"\xef\xbb\xbf\n\n " + declared("utf-8"),
    "comments": f"<!-- a -->\n<c><?x y?>{ITEMS.replace('Cap', 'C<!-- b --><![CDATA[ap]]>')}</c>",
    "namespaces": f'<c xmlns="u" xmlns:g="v">{ITEMS.replace("sku>", "g:sku>")}</c>',
    "RSS": f"<rss version='2.0'><channel><name>Shop</name><image><url>u</url></image>{ITEMS}</channel></rss>",
    "DOCTYPE": f'<!DOCTYPE c SYSTEM "c.dtd" [<!ENTITY u "&#252;">]><c>{ITEMS.replace("ü", "&u;")}</c>',
    "gzip in parts": gzip.compress(b"<c>") + gzip.compress(f"{ITEMS}</c>".encode()),
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_each_way_to_save_a_file_gives_the_same_table(tmp_path, way):
    assert table(tmp_path, WAYS_TO_SAVE[way]) == TWO


def test_a_zip_with_one_xml_file_is_that_file(tmp_path):
    source = load(zipped(tmp_path / "x.zip", {"in/shop.xml": f"<c>{ITEMS}</c>", "__MACOSX/._shop.xml": ""}))
    assert (source.name, len(source.sheets[0].rows)) == ("shop.xml", 2)


def test_an_object_of_like_objects_is_a_list_by_key(tmp_path):
    data = json.dumps({"A": {"name": "Hat"}, "B": {"name": "Cap", "price": 2}})
    assert table(tmp_path, data) == [{"@key": "A", "name": "Hat"}, {"@key": "B", "name": "Cap", "price": "2"}]


def test_numbers_keep_their_digits(tmp_path):
    data = '[{"sku": 12345678901234567890, "price": 19.90, "on": true, "gone": NaN, "size": 1E3}]'
    assert table(tmp_path, data) == [
        {"sku": "12345678901234567890", "price": "19.90", "on": "true", "size": "1E3"}
    ]


def test_columns_are_paths_and_repeated_values_are_lists(tmp_path):
    data = """<c xmlns:g="g"><item sku="A"><price cur="EUR">5</price><size><w>2</w></size>
        <tag>a|b</tag><tag>c</tag><text>Very <b>good</b> &amp; new</text>
        <title>Hat</title><g:title>Hat</g:title><id>1</id><g:id>2</g:id>
        </item></c>"""
    assert table(tmp_path, data) == [
        {"@sku": "A", "price/@cur": "EUR", "price": "5", "size/w": "2", "tag": r"a\|b|c"}
        | {"text": "Very <b>good</b> &amp; new", "title": "Hat", "id": "2", "plain/id": "1"}
    ]


PRODUCT = {
    "id": 1,
    "images": [{"src": "a"}, {"src": "b"}],
    "variants": [{"sku": "S"}, {"sku": "M"}],
    "name": "T",
}
VARIANTS = [{"id": "1", "name": "T", "images/src": "a|b", "variants/sku": sku} for sku in "SM"]


@pytest.mark.parametrize("document", [[PRODUCT], PRODUCT, {"product": PRODUCT}, {"products": [PRODUCT]}])
def test_variants_give_a_row_each_even_of_a_lone_product(tmp_path, document):
    assert table(tmp_path, json.dumps(document)) == VARIANTS


@pytest.mark.parametrize(("outer", "inner"), [("feed", "product"), ("Waren", "Ware"), ("export", "style")])
def test_a_lone_xml_product_is_the_record_and_not_its_variants(tmp_path, outer, inner):
    variants = "<variant><sku>S</sku></variant><variant><sku>M</sku></variant>"
    data = f"<{outer}><{inner}><id>1</id>{variants}</{inner}></{outer}>"
    assert table(tmp_path, data) == [{"id": "1", "variant/sku": sku} for sku in "SM"]


def test_a_list_that_holds_a_key_gives_the_rows(tmp_path):
    found = table(tmp_path, json.dumps([PRODUCT]), key_columns=["images/src"])
    assert [(row["images/src"], row["variants/sku"]) for row in found] == [("a", "S|M"), ("b", "S|M")]


def test_a_record_path_may_lead_into_the_records(tmp_path):
    data = json.dumps({"shops": [{"name": "x"}], "products": [PRODUCT]})
    around = {"../id": "1", "../name": "T", "../images/src": "a|b"}
    assert table(tmp_path, data, path="products/variants") == [{"sku": sku} | around for sku in "SM"]
    with pytest.raises(BadInput, match=r"no records at 'goods'. It has 'shops', 'products'"):
        table(tmp_path, data, path="goods")


@pytest.mark.parametrize("path", ["c/items/item", "/c/g:items/item/", "items/item", "item", "c/items"])
def test_a_record_path_is_taken_as_people_write_it(tmp_path, path):
    assert table(tmp_path, f"<c><shop a='1'/><shop a='2'/><items>{ITEMS}</items></c>", path=path) == TWO


def test_repeated_groups_are_aligned_lists_and_can_be_picked_by_a_condition(tmp_path):
    data = """<c><head><currency>EUR</currency></head><item>
        <price type="net"><amount>5</amount></price>
        <price type="net"><from>10</from><amount>4</amount></price>
        <price type="list"><amount>9</amount></price>
        <f><n>Colour</n><v>red</v><v>blue</v></f><f><n>Note</n></f><f><n>Size</n><v>M</v></f></item></c>"""
    picked = {
        "price(@type=net, from=|1)/amount": "5",
        "price(from=10)/amount": "4",
        "f(n=colour)/v": "red|blue",
    }
    picked["document/c/head/currency"] = "EUR"
    assert table(tmp_path, data, columns=[*picked, "f(n=Weight)/v"]) == [
        {"price/@type": "net|net|list", "price/amount": "5|4|9", "price/from": "|10|"}
        | {"f/n": "Colour|Colour|Note|Size", "f/v": "red|blue||M"}
        | picked
    ]


def test_long_files_are_read_in_pieces_with_each_records_line(tmp_path):
    count, name = 70_000, "é" * 9
    xml = "".join(f"<ware><sku>{n}</sku><name>{name}</name></ware>\n" for n in range(count))
    items = [json.dumps({"sku": n, "name": name * 2}, ensure_ascii=False) for n in range(count)]
    for text in (
        f"<c><h>1</h><all>\n{xml}</all></c>",
        '{"all": [\n' + ",\n".join(items) + "]}",
        "\n" + "\n".join(items),
    ):
        (sheet,) = load(save(tmp_path, text)).sheets
        assert sheet.columns[0].text.to_pylist() == list(map(str, range(count)))
        assert sheet.places[-1].as_py() == "record 70000, line 70001"


@pytest.mark.parametrize(
    "data", [json.dumps({"items": TWO}, indent=1), f"<?xml version='1.0'?><c>{ITEMS}</c>"]
)
def test_a_file_that_is_cut_off_anywhere_is_refused(tmp_path, data):
    data = data.encode()
    for length in range(6, len(data)):
        with pytest.raises(BadInput, match=r"line \d+.*cut off"):
            load(save(tmp_path, data[:length]))
    with pytest.raises(BadInput, match="cut off"):
        load(save(tmp_path, gzip.compress(data)[:-4]))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (LINES[:-3], "line 2, column .*cut off"),
        ('{"sku": "A"}\n{"sku": \n{"sku": "C"}\n{"sku": "D"}\n', "line 4, column 1: this is not valid JSON"),
        ('[{"sku": "A"},\n{"sku": "B",}]', "line 2, column 13: this is not valid JSON"),
        (f"// exported today\n{LINES}", "line 1, column 1: this is not valid JSON"),
        ('[{"sku": "A"}] oops', "Extra data"),
        ('[{"sku": "A"}, "B"]', "both objects and other values"),
        ('[{"sku": "A"},\n{"sku": "\xfc"}]'.encode("latin-1"), "line 2: .* encoding parameter"),
        ("<c>\n<item><sku>\xfc</sku></item></c>".encode("latin-1"), "line 2, .* encoding parameter"),
        ("<c>\n<item><sku>A & B</sku></item></c>", "line 2, column .*Write & as &amp;"),
        ("<c>\n<item><sku>A</name></item></c>", "line 2, column .*mismatch"),
        ('<!DOCTYPE c SYSTEM "c.dtd"><c>\n<item><sku>A&nbsp;B</sku></item></c>', "line 2, .*nbsp"),
        ('{"products": []}', "is empty"),
        ('{"total": 0, "name": "Feed", "products": []}', "is empty"),
        ("<products/>", "is empty"),
    ],
)
def test_a_broken_file_is_refused_with_the_place(tmp_path, data, message):
    with pytest.raises(BadInput, match=message):
        load(save(tmp_path, data))


@pytest.mark.parametrize(
    "doctype",
    ['[<!ENTITY e SYSTEM "{}/text">]', 'SYSTEM "{}/own.dtd"', '[<!ENTITY % p SYSTEM "{}/own.dtd"> %p;]'],
)
def test_nothing_outside_the_file_is_read(tmp_path, doctype):
    save(tmp_path, "private", "text")
    save(tmp_path, '<!ENTITY e "private">', "own.dtd")
    data = f"<!DOCTYPE c {doctype.format(tmp_path.as_uri())}><c><item><sku>A&e;</sku></item></c>"
    with pytest.raises(BadInput, match="Nothing outside the file is read") as refusal:
        load(save(tmp_path, data))
    assert "private" not in refusal.value.message


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (json.dumps({"a": {"b": [PRODUCT | {"tags": ["x|y", "z\\", None, "w"], "price": 1.25}]}}), {}),
        (json.dumps(PRODUCT) + "\n" + json.dumps(PRODUCT), {"records": RecordOptions("variants")}),
        (
            f"<c><items>{ITEMS}</items><groups><group id='1'/></groups></c>".encode("cp1252"),
            {"encoding": "cp1252"},
        ),
    ],
)
def test_the_error_file_gives_the_same_tables(tmp_path, data, options):
    source = load(save(tmp_path, data), **options)
    again = load(reject(source, tmp_path / "errors", message="≠"), **options)
    for before, after in zip(source.sheets, again.sheets, strict=True):
        assert (after.record_path, after.headers) == (before.record_path, [*before.headers, "_importErrors"])
        assert rows(after) == [[*row, "≠"] for row in rows(before)]
        assert [(c.listed, c.typed is None) for c in after.columns[:-1]] == [
            (c.listed, c.typed is None) for c in before.columns
        ]
