"""A preview reads only the start of a file."""

import io
import os

import pytest

from feedmill.formats.read import read
from tests.formats.files import KNOWN, raw_workbook, rows, save, zipped

COUNT = 60_000


class Counting(io.FileIO):
    taken = 0

    def read(self, size=-1):
        data = super().read(size)
        self.taken += len(data)
        return data


def names():
    return [os.urandom(80).hex() for _ in range(COUNT)]


def text():
    return "sku,name\n" + "".join(f'{n},"{name[:9]}\n{name}\n"\n' for n, name in enumerate(names()))


def book(folder):
    row = '<row><c t="s"><v>{}</v></c>' + '<c s="0"/>' * 30 + "</row>"
    strings = "".join(f"<si><t>{name}</t></si>" for name in ["sku", *names(), *names()])
    return raw_workbook(folder, "".join(map(row.format, range(COUNT + 1))), strings)


def lines(folder):
    return save(folder, "".join(f'{{"sku": "{name}"}}\n' for name in names()))


def xml(folder):
    return save(folder, "<c>" + "".join(f"<item><sku>{name}</sku></item>" for name in names()) + "</c>")


@pytest.mark.parametrize(
    "make",
    [lambda at: save(at, text()), lambda at: zipped(at / "x.zip", {"a.csv": text()}), book, lines, xml],
)
def test_a_preview_has_the_first_rows_and_leaves_the_rest_unread(tmp_path, make):
    path = make(tmp_path)
    with Counting(path) as file:
        (start,) = read(file, path.name, knows=KNOWN.__contains__, first_rows=2000).sheets
        taken = file.taken
        (whole,) = read(file, path.name, knows=KNOWN.__contains__).sheets
    assert (start.partial, whole.partial, len(whole.rows)) == (True, False, COUNT)
    assert len(start.rows) >= 2000 and rows(start) == rows(whole)[: len(start.rows)]
    assert taken < file.taken - taken
