import pytest

from feedmill.model.errors import BadInput
from tests.formats.files import load, rows, save, zipped

START = "sku,price,name\nA,1,x\n"


@pytest.mark.parametrize("text", [START + "B,5.00", START + "B", "sku,price,\nA,1,\nB,12"])
def test_a_short_last_line_with_no_line_end_refuses_the_file(tmp_path, text):
    with pytest.raises(BadInput, match=r"seems to be cut off: its last row, 3, has . of 3 cells"):
        load(save(tmp_path, text))


def test_so_it_does_inside_a_zip(tmp_path):
    with pytest.raises(BadInput, match=r"b\.csv seems to be cut off"):
        load(zipped(tmp_path / "x.zip", {"a.csv": START, "b.csv": START + "B,5"}))


@pytest.mark.parametrize(
    "text",
    [
        *(START + end for end in ("B,2,y", "B,2,", 'B,2,"y\nz"', "B,2\n", "B,2\r", "B,2\x1a", "B,2\n  ")),
        "sku,price,\nA,1\nB,2",
        "sku,price,_ImportErrors\nA,1,bad\nB,2",
    ],
)
def test_a_full_last_line_needs_no_line_end_and_an_ended_one_may_be_short(tmp_path, text):
    assert [row[:2] for row in rows(load(save(tmp_path, text)).sheets[0])] == [["A", "1"], ["B", "2"]]
