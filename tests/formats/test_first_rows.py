import gzip
import io

import pytest

from feedmill.formats.first_rows import encoding_choices, first_rows


def look(content, encoding=None):
    return first_rows(io.BytesIO(content), "list.csv", len(content), encoding)


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("Größe", "cp1252"), ("Łóżko", "cp1250"), ("Цена", "cp1251"), ("価格", "cp932"), ("Größe", "mac-roman")],
)
def test_one_choice_spells_the_files_words_correctly(word, encoding):
    choices = encoding_choices(f"sku;{word}\r\nA;1\r\n".encode(encoding))
    assert [each.encoding for each in choices if each.sample == word] == [encoding]


def test_unicode_and_ascii_leave_nothing_to_choose():
    found = [encoding_choices("a;Größe\n".encode(name)) for name in ("utf-8", "utf-8-sig", "utf-16")]
    assert [[each.encoding for each in choices] for choices in found] == [["utf-8"], ["utf-8"], ["utf-16"]]
    assert encoding_choices(b"a;b\n") == []


def test_rows_above_the_header_are_shown_with_their_numbers():
    content = gzip.compress("Töpferei\n\nsku;name\nA;Krug\n".encode("cp1252"))
    rows = [(row.number, row.cells) for row in look(content).sheets[0].rows]
    assert rows == [(1, ["Töpferei", None]), (3, ["sku", "name"]), (4, ["A", "Krug"])]
    assert look(content, "cp1251").sheets[0].rows[0].cells[0] == "Tцpferei"
    assert "cannot be used" in look(content, "klingon").problem
