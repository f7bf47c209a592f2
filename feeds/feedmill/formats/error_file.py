"""The error file: the rejected rows as their source had them, each with its reasons."""

import codecs
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

import pyarrow.compute as pc

from feedmill.formats.csv.formula_guard import guard
from feedmill.formats.csv.writer import fields, header_line, lines, quote, records
from feedmill.formats.sheet import ERRORS_HEADER, Sheet, Source
from feedmill.formats.write import spans
from feedmill.formats.xlsx.writer import CELL_LENGTH, Page, new_zip, write_workbook
from feedmill.model.arrow.cells import Cells, Column, Positions, join
from feedmill.model.arrow.strings import lengths, map_where


def error_file_name(source: Source) -> str:
    stem = PurePosixPath(source.name).stem.removesuffix("_errors")
    return f"{stem}_errors.{source.format}"


def write_errors(source: Source, errors: Mapping[str, tuple[Positions, Column]], path: Path) -> None:
    """`errors` has, by sheet name, ascending positions in that sheet and a message for each."""
    failed = []
    for sheet in source.sheets:
        if sheet.name in errors:
            at, messages = errors[sheet.name]
            failed.append(_Failed(sheet, at, messages))
    if not failed:
        sheet = source.sheets[0]
        failed = [_Failed(sheet, sheet.rows[:0], sheet.columns[0].text[:0])]
    if source.format == "xlsx":
        write_workbook((rows.page() for rows in failed), path)
    elif source.format == "zip":
        with new_zip(path) as archive:
            for rows in failed:
                with archive.open(f"{rows.sheet.name}.csv", "w") as member:
                    rows.write_csv(member, source.encoding)
    else:
        with path.open("wb") as file:
            failed[0].write_csv(file, source.encoding)


def _fitted(messages: Column) -> Column:
    """Cut in the middle, since the end names the row. Excel counts some characters twice."""
    end = CELL_LENGTH // 4 - 1
    return map_where(
        messages, lengths(messages) > CELL_LENGTH, lambda text: f"{text[:end]}…{text[end:][-end:]}"
    )


@dataclass(frozen=True)
class _Failed:
    sheet: Sheet
    positions: Positions
    messages: Column

    @property
    def kept(self) -> list[int]:
        """The source's columns, without the messages of an earlier run."""
        headers = self.sheet.headers[: len(self.sheet.headers) - self.sheet.overflow]
        return [n for n, name in enumerate(headers) if name.lower() != ERRORS_HEADER.lower()]

    @property
    def headers(self) -> list[str]:
        return [*(self.sheet.headers[n] for n in self.kept), ERRORS_HEADER]

    def batches(self) -> Iterator[tuple[list[Cells], Column, list[Cells]]]:
        """The cells under the header, the messages, and the cells that ran past the header."""
        columns, kept, count = self.sheet.columns, self.kept, len(self.positions)
        size = sum(cells.text.nbytes for cells in columns) * count // max(1, len(self.sheet.rows))
        for span in spans(count, len(columns), size + self.messages.nbytes):
            taken = [cells.take(self.positions[span]) for cells in columns]
            yield [taken[n] for n in kept], self.messages[span], taken[len(taken) - self.sheet.overflow :]

    def page(self) -> Page:
        as_text = [self.sheet.columns[n].typed is None for n in self.kept]
        batches = ([*cells, Cells(_fitted(messages))] for cells, messages, _ in self.batches())
        return Page(self.sheet.name, self.headers, [*as_text, True], batches)

    def write_csv(self, file: IO[bytes], encoding: str) -> None:
        # A message may quote a stored value that the source's encoding lacks.
        encoder = codecs.getincrementalencoder(encoding)("replace")
        file.writelines(encoder.encode(piece.decode()) for piece in self._csv())

    def _csv(self) -> Iterator[bytes]:
        dialect = self.sheet.dialect
        yield header_line(self.headers, dialect)
        for columns, messages, overflow in self.batches():
            text = records([*(fields(c, dialect) for c in columns), quote(guard(Cells(messages)))], dialect)
            if overflow:
                # They stay past the header, so that a row that nobody corrected is refused again.
                extra = records([fields(cells, dialect) for cells in overflow], dialect)
                text = join(text, pc.ascii_rtrim(join(dialect.delimiter, extra), dialect.delimiter))
            yield lines(text, dialect)
