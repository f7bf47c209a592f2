"""What every writer is given: a table to export, or the rejected rows for an error file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias
from zipfile import ZIP_DEFLATED, ZipFile

import pyarrow as pa
import pyarrow.compute as pc

from feedmill.formats.limits import MB
from feedmill.formats.sheet import ERRORS_HEADER, Sheet
from feedmill.model.arrow.cells import Cells, Column, Positions, unchunked
from feedmill.model.arrow.strings import ColumnBytes

Kind: TypeAlias = Literal["text", "identifier", "number", "date", "boolean", "mixed"]
# A workbook formats these as text. Otherwise Excel would drop the zeros of 0017, and shorten a barcode.
TEXT_KINDS = ("identifier", "text", "mixed")
# The characters that XML cannot hold, and their first bytes in UTF-8.
NOT_XML = "\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff"
NOT_XML_HINTS = bytes([*range(9), 11, 12, *range(14, 32), 0xEF])


@dataclass(frozen=True)
class Heading:
    """One column of an `OutputTable`."""

    name: str
    kind: Kind = "text"
    # Whether its cells are lists, which XML and JSON write item by item.
    listed: bool = False


@dataclass(frozen=True)
class OutputTable:
    """A table to export. Its batches hold canonical text, in the order of `columns`."""

    name: str
    columns: Sequence[Heading]
    batches: Iterable[pa.RecordBatch | pa.Table]

    def small_batches(self) -> Iterator[list[Column]]:
        for batch in self.batches:
            for span in _spans(batch.num_rows, batch.num_columns, batch.nbytes):
                yield [unchunked(column.cast(pa.string())) for column in batch[span].columns]


@dataclass(frozen=True)
class RejectedRows:
    """The rows of one sheet that go into the error file, with a message for each."""

    sheet: Sheet
    positions: Positions
    messages: Column
    encoding: str

    @property
    def kept(self) -> list[int]:
        """The positions of the sheet's columns, without the messages column of an earlier error file."""
        headers = self.sheet.headers[: len(self.sheet.headers) - self.sheet.overflow]
        return [n for n, name in enumerate(headers) if name.lower() != ERRORS_HEADER.lower()]

    @property
    def headers(self) -> list[str]:
        return [*(self.sheet.headers[n] for n in self.kept), ERRORS_HEADER]

    def batches(self) -> Iterator[tuple[list[Cells], Column, list[Cells]]]:
        """The cells under the header, the messages, and the cells that ran past the header."""
        columns, kept, count = self.sheet.columns, self.kept, len(self.positions)
        size = sum(cells.text.nbytes for cells in columns) * count // max(1, len(self.sheet.rows))
        for span in _spans(count, len(columns), size + self.messages.nbytes):
            taken = [cells.take(self.positions[span]) for cells in columns]
            yield [taken[n] for n in kept], self.messages[span], taken[len(taken) - self.sheet.overflow :]


def _spans(rows: int, columns: int, size: int) -> Iterator[slice]:
    """Ranges of rows that are small enough to write at once, for a table of `size` bytes."""
    step = max(1, rows * 8 * MB // max(1, size + 60 * rows * columns))
    return (slice(start, start + step) for start in range(0, rows, step))


def new_zip(path: Path) -> ZipFile:
    # Higher levels take three times as long, to save a fifth.
    return ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1)


def xml_escaped(text: Column) -> Column:
    # A parser would turn a bare carriage return into a line feed.
    for character, reference in {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}.items():
        if ColumnBytes(text).holds(character.encode()):
            text = pc.replace_substring(text, character, reference)
    return text
