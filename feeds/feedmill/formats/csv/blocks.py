"""Cuts a large CSV file into blocks of whole records, each of which the ordinary reader can read.

Each block follows a copy of the file's start, so that all of them find the same delimiter and header.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import IO

import numpy as np

from feedmill.formats.batches import RawTable
from feedmill.formats.csv.reader import SAMPLE_SIZE, read_table
from feedmill.formats.input_file import InputFile
from feedmill.formats.limits import ROW_SIZE, long_row, needs_splitting
from feedmill.model.errors import BadInput

START_SIZE = SAMPLE_SIZE


def read(file: InputFile, block_size: int) -> Iterator[tuple[RawTable, int]]:
    """Each block's table, and the number of the last row that only repeats the file's start."""
    file.limits.check_size(file.name, file.size, sheets=1)
    if (file.encoding or "").startswith(("utf-16", "utf-32")) or re.match(rb"[^\r\n]*\r[^\n]", file.start):
        raise needs_splitting(file.name, "it is UTF-16, or its lines end in a lone carriage return")
    preview = read_table(replace(file, first_rows=1))
    assert preview.dialect
    file.stream.seek(0)
    delimiter = preview.dialect.delimiter
    start = _whole_records(file.stream, START_SIZE, delimiter, file.name)
    repeated = len(_widths(_table(file, start, 0)))
    rows = lines = 0
    while (block := _whole_records(file.stream, block_size, delimiter, file.name)) or not rows:
        table = _table(file, start + block, lines)
        batches = [
            replace(each, rows=np.where(each.rows > repeated, each.rows + rows, each.rows))
            for each in table.batches
        ]
        yield replace(table, batches=batches), repeated if rows else 0
        if not block:
            return
        rows, lines = rows + len(_widths(table)) - repeated, lines + block.count(b"\n")


def _widths(table: RawTable) -> np.ndarray:
    assert table.widths is not None
    return table.widths


def _table(file: InputFile, text: bytes, lines_left_out: int) -> RawTable:
    try:
        return read_table(replace(file, stream=io.BytesIO(text), size=len(text)))
    except BadInput as error:
        where, rest = error.message[: len(file.name)], error.message[len(file.name) :]
        rest = re.sub(r"(?<=^, line )\d+", lambda line: str(int(line[0]) + lines_left_out), rest)
        raise BadInput(where + rest) from None


@cache
def _closed_cells(delimiter: str) -> re.Pattern[bytes]:
    """Text in which every quoted cell is closed. A quote opens a cell only at its start, after any spaces."""
    ends = re.escape(delimiter) + r"\r\n"
    quoted = r'"(?:[^"]*+"")*+[^"]*+"'
    text = rf'(?:(?<![^{ends}]) *+{quoted}|(?! *+")[^{ends}])[^{ends}]*+'
    return re.compile(rf"(?:[{ends}]*+{text})*+[{ends}]*+".encode())


def _whole_records(stream: IO[bytes], size: int, delimiter: str, name: str) -> bytes:
    """At least this many bytes, up to a line end that is not inside a quoted cell."""
    parts = [stream.read(size) + stream.readline(ROW_SIZE)]
    closed, text, extra = _closed_cells(delimiter), parts[0], 0
    while b'"' in text and not closed.fullmatch(text) and (line := stream.readline(ROW_SIZE)):
        parts.append(line)
        # Going on inside a quoted cell is the same as opening one.
        text, extra = b'"' + line, extra + len(line)
        if extra > ROW_SIZE:
            raise long_row(name)
    if not parts[-1].endswith(b"\n") and stream.read(1):
        raise long_row(name)
    return b"".join(parts)
