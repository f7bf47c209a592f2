"""Reads an .xls workbook. `cells.py` does the work, in a child process."""

from collections.abc import Iterator

from feedmill.formats.batches import RawTable
from feedmill.formats.child_process import read_in_child
from feedmill.formats.input_file import InputFile


def matches(file: InputFile) -> bool:
    # Excel 4 and earlier, which some ERP systems still write, start with a record and not with a container.
    return file.start.startswith(
        (b"\xd0\xcf\x11\xe0", b"\x09\x00\x04\x00", b"\x09\x02\x06\x00", b"\x09\x04\x06\x00")
    )


def read(file: InputFile) -> Iterator[RawTable]:
    return read_in_child(file, "feedmill.formats.xls.cells")
