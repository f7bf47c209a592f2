"""Reads delimited text: finds its delimiter, repairs its quotes, and parses it with Arrow."""

import codecs
import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from feedmill.formats.batches import Batch, RawTable
from feedmill.formats.csv.formula_guard import unguard
from feedmill.formats.grid import HEADER_ROWS, count_known, find_header, header_names
from feedmill.formats.input_file import InputFile, Knows
from feedmill.formats.limits import MB, PREVIEW_SIZE, ROW_SIZE, long_row
from feedmill.formats.sheet import Dialect
from feedmill.model.arrow.cells import Column, Mask, blank, join, release_memory
from feedmill.model.arrow.strings import content, from_bytes
from feedmill.model.errors import BadInput

DELIMITERS = ",;\t|"
# Just under the longest field that the csv module takes.
SAMPLE_SIZE = 131_000
# What each thread parses at a time.
THREADED_SIZE = 2 * MB
# PHP's fputcsv does not double a quote that follows a backslash. Both characters are part of the value.
PHP_QUOTED = r'(?:[^"\\]|\\+[^\\]|"")*'
OPENING = re.compile(rb'(?:\xef\xbb\xbf)*(?:"?sep=([,;\t|:^~])"?[,;\t ]*(?:\r\n?|\n))?', re.IGNORECASE)


def read(file: InputFile) -> Iterator[RawTable]:
    file.limits.check_size(file.name, file.size, sheets=1)
    yield read_table(file)


def read_table(file: InputFile) -> RawTable:
    """The table comes as one batch, since how to read its quotes depends on the whole text."""
    name, knows, limits = file.name, file.knows, file.limits
    data, partial = _as_utf8(file)
    opening = OPENING.match(bytes(data[:SAMPLE_SIZE]))
    assert opening  # all of it is optional
    stated, prefix = opening[1], opening[0].decode()
    del data[: opening.end()]
    ended = data[-200:].rstrip(b" ").endswith((b"\n", b"\r", b"\x1a"))
    if data.endswith(b"\x1a"):  # how older systems mark the end of a file
        del data[-1]
    sample = data[:SAMPLE_SIZE].decode(errors="ignore")
    samples = {mark: _first_records(sample, mark) for mark in (stated.decode() if stated else DELIMITERS)}
    delimiter = _best_delimiter(samples, knows)
    # The parser is quickest with the records that have the width that it expects.
    width = max(Counter(map(len, samples[delimiter])).most_common(1), default=(1, 0))[0]
    limits.check_extent(name, 1, width)

    try:
        data = _repair_quotes(data, name, delimiter)
    except BadInput:
        if not partial:
            raise
        data = _repair_quotes(data + b'"', name, delimiter)  # the preview may end inside a quoted cell
    records = _count_lines(data)
    if b'"' in data and (records > limits.rows or records * width > limits.cells.limit - limits.cells.spent):
        quoted = re.escape(delimiter) + '"(?:[^"]|"")*"'  # line breaks inside cells start no row
        records = _count_lines(pc.replace_substring_regex(_one_cell(data), quoted, "")[0].as_py())
    limits.check_extent(name, records, width)
    uneven = _Uneven()
    even = _parse_if_even(data, name, delimiter, width) or _parse(data, name, delimiter, width, uneven.add)
    del data
    release_memory()
    widths = np.full(len(even[0]) + len(uneven.counts), width, np.int32)
    widths[np.asarray(uneven.numbers) - 1] = uneven.counts
    widest = max(width, int(widths.max(initial=0)))
    limits.check_extent(name, len(widths), widest)
    others = _parse(uneven.padded(delimiter, widest), name, delimiter, widest, None) if uneven.counts else []
    del uneven
    count = len(widths) - partial  # a preview's last record may be incomplete
    columns = {n: unguard(text[:count]) for n, text in enumerate(_interleave(even, others, widths == width))}
    newline = re.search(r"\r\n?|\n", sample)
    dialect = Dialect(delimiter, newline[0] if newline else "\n", prefix, ended or partial)
    # A spreadsheet does not show the sep= line, so it has no number.
    batch = Batch(columns, np.arange(1, count + 1))
    return RawTable(PurePosixPath(name).stem, name, [batch], dialect, widths[:count], partial=partial)


def _as_utf8(file: InputFile) -> tuple[bytearray, bool]:
    """The text, and whether it is only the start of the file."""
    name, encoding = file.name, file.encoding or "utf-8"
    advice = "Save it as CSV UTF-8, or set the encoding parameter (such as windows-1252, utf-16 or utf-16-le)"
    data = bytearray()
    try:
        # In pieces, since one emoji makes Python take four bytes for each character of a text.
        for text in codecs.iterdecode(iter(lambda: file.stream.read(MB), b""), encoding):
            data += text.encode()
            if file.first_rows and len(data) > PREVIEW_SIZE and _count_lines(data) > 2 * HEADER_ROWS:
                return data[: max(data.rfind(b"\n"), data.rfind(b"\r"))], True
    except UnicodeDecodeError as error:
        line = _count_lines(data + error.object[: error.start].decode(encoding, "replace").encode())
        found = f"byte 0x{error.object[error.start]:02X}"
        problem = f"{name}, line {line}: {found} is not valid {encoding} text"
    except (LookupError, ValueError):
        problem = f"The encoding parameter {encoding!r} cannot be used for {name}"
    else:
        if not re.match(rb"[^\n\r]{0,200}\0", data):
            return data, False
        problem = f"{name}, line 1: this is not {encoding} text, nor a workbook"
    raise file.wrong_encoding(f"{problem}. {advice}")


def _count_lines(data: bytes | bytearray) -> int:
    """NumPy counts several times as fast as Python does. Pieces overlap by a byte, for a CRLF between two."""
    text, count, has_returns = np.frombuffer(data, np.uint8), 1, b"\r" in data
    for start in range(0, len(text), MB):
        piece = text[start : start + MB + 1]
        ends = piece == ord("\n")
        if has_returns:
            ends |= (piece == ord("\r")) & ~np.append(ends[1:], False)
        count += int(np.count_nonzero(ends[:MB]))
    return count


def _first_records(sample: str, delimiter: str) -> list[list[str]]:
    records = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
    return list(islice(filter(any, map(header_names, records)), HEADER_ROWS))


def _best_delimiter(samples: dict[str, list[list[str]]], knows: Knows) -> str:
    """Names are slow to look up, so a delimiter is skipped if it gives too few cells to beat the best yet."""
    widths = {mark: max(map(len, records), default=0) for mark, records in samples.items()}
    fits: dict[str, tuple[int, int, int]] = {}
    for mark in sorted(samples, key=lambda mark: -widths[mark]):
        if not fits or widths[mark] >= max(fits.values())[0]:
            fits[mark] = _fit(samples[mark], knows)
    return max((mark for mark in samples if mark in fits), key=lambda mark: fits[mark])


def _fit(records: list[list[str]], knows: Knows) -> tuple[int, int, int]:
    """How well a delimiter explains the first records: by known names, then by even rows."""
    if not records:
        return 0, HEADER_ROWS + 1, 0  # nothing but this delimiter, so it explains them all
    header = records[find_header(records, knows)]
    even = sum(len(record) == len(header) > 1 for record in records)
    return count_known(header, knows), even, len(header)


def _one_cell(data: bytearray) -> pa.LargeBinaryArray:
    """The whole text as an Arrow array of one value, with no copy, for Arrow's regex functions."""
    buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), 1, buffers)


def _is_quoted_as(data: bytearray, ends: str, inside: str) -> bool:
    """Whether every quoted cell holds what `inside` matches, and ends at its closing quote."""
    field = rf'(?:"{inside}"| *(?:[^" {ends}][^{ends}]*)?)'
    return bool(pc.match_substring_regex(_one_cell(data), rf"\A{field}(?:[{ends}]{field})*\z")[0].as_py())


def _repair_quotes(data: bytearray, name: str, delimiter: str) -> bytearray:
    """The text as strict CSV. Arrow's parser would let a stray quote swallow the rows after it."""
    ends = re.escape(delimiter) + r"\r\n"
    if b'"' not in data or _is_quoted_as(data, ends, '(?:[^"]|"")*'):
        return data
    if b'\\"' in data and _is_quoted_as(data, ends, PHP_QUOTED):
        quoted = rf'(?<![^{ends}])"({PHP_QUOTED})"'.encode()
        return bytearray(re.sub(quoted, lambda cell: b'"%b"' % cell[1].replace(b'\\"', b'\\""'), data))
    settled, done = bytearray(), 0
    for found in re.finditer(rf'(?<![^{ends}]) *+"((?:[^"]++|"")*+)("?)([^{ends}]*+)'.encode(), data):
        inside, closed, after = found.groups()
        if closed and not after.strip():
            text = inside
        elif closed and not inside.endswith(b"\\") and not re.search(f"[{ends}]".encode(), inside):
            text = found[0].replace(b'"', b'""')  # the quotes are part of the text: "Slim" jeans
        else:
            raise BadInput(
                f"{name}, line {_count_lines(data[: found.start()])}: a quote opens a cell and is not closed "
                'at the end of it. Close it, and write a quote inside a quoted cell twice (""), not as \\"'
            )
        settled += data[done : found.start()] + b'"%b"' % text
        done = found.end()
    settled += data[done:]
    return settled


class _Uneven:
    """The records of another width than the parser expects, kept compactly to be parsed apart."""

    def __init__(self) -> None:
        self.numbers, self.counts, self.bounds = array("i"), array("i"), array("i", [0])
        self.texts = bytearray()

    def add(self, record: pyarrow.csv.InvalidRow) -> str:
        self.numbers.append(record.number)
        self.counts.append(record.actual_columns)
        self.texts += record.text.encode()
        self.bounds.append(len(self.texts))
        return "skip"

    def padded(self, delimiter: str, width: int) -> bytes:
        texts = from_bytes(self.texts, self.bounds).fill_null("")
        return content(join(texts, pc.binary_repeat(delimiter, width - np.asarray(self.counts)), "\n"))


def _interleave(
    even: list[pa.ChunkedArray], others: list[pa.ChunkedArray], is_even: Mask
) -> Iterator[Column]:
    """Puts records of the usual width and the others in file order. Empties both lists to save memory."""
    count = int(is_even.sum())
    order = np.where(is_even, is_even.cumsum() - 1, (~is_even).cumsum() + (count - 1)) if others else None
    while even or others:
        text = even.pop(0) if even else pa.chunked_array([blank(count)])
        if order is not None:
            yield pa.concat_arrays([*text.chunks, *others.pop(0).chunks]).take(order)
        else:
            yield text.combine_chunks()
        if text.nbytes > ROW_SIZE:
            del text
            release_memory()


def _parse_if_even(data: bytearray, name: str, delimiter: str, width: int) -> list[pa.ChunkedArray] | None:
    """Parses a large text on every core. None if a record has another width, or anything else is wrong."""
    if len(data) > THREADED_SIZE:
        with suppress(BadInput):
            return _parse(data, name, delimiter, width, None, threaded=True)
    return None


def _parse(
    data: bytes | bytearray,
    name: str,
    delimiter: str,
    width: int,
    on_other_width: Callable[[pyarrow.csv.InvalidRow], str] | None,
    threaded: bool = False,
) -> list[pa.ChunkedArray]:
    names, block_size = [str(n) for n in range(width)], THREADED_SIZE if threaded else ROW_SIZE
    has_quotes = b'"' in data
    # Arrow drops the LF of a CRLF that lies across two blocks, even inside a quoted cell.
    while has_quotes and any(
        data[at - 1 : at + 1] == b"\r\n" for at in range(block_size, len(data), block_size)
    ):
        block_size += 1 + block_size // 1000
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data or b"\n")),
            # With threads, the parser cannot number the records that it sets aside.
            pyarrow.csv.ReadOptions(column_names=names, block_size=block_size, use_threads=threaded),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=on_other_width,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid as error:
        if "straddl" in str(error):
            raise long_row(name) from None
        raise BadInput(f"{name} cannot be read as CSV. Save it again as CSV UTF-8") from None
    return list(table.columns)
