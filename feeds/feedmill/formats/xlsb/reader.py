"""Reads an .xlsb workbook. `cells.py` does the work, in a child process."""

from collections.abc import Iterator

from feedmill.formats.batches import RawTable
from feedmill.formats.child_process import read_in_child
from feedmill.formats.input_file import InputFile


def matches(file: InputFile) -> bool:
    return "xl/workbook.bin" in file.members


def read(file: InputFile) -> Iterator[RawTable]:
    return read_in_child(file, "feedmill.formats.xlsb.cells")
