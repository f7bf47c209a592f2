"""A file's first rows as they stand, and its text under each likely encoding, for a person to choose from."""

import codecs
import re
from dataclasses import replace
from typing import IO

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from feedmill.formats.batches import RawTable, join_batches
from feedmill.formats.input_file import InputFile
from feedmill.formats.limits import PREVIEW_SIZE, Limits
from feedmill.formats.read import DAMAGE, format_of
from feedmill.formats.registry import FORMATS
from feedmill.formats.unpack import unpacked
from feedmill.model.errors import BadInput

SHOWN_ROWS = 50
SHOWN_COLUMNS = 200
SHOWN_LENGTH = 100
SAMPLE_WORDS = 6
# The likeliest first, by the names that the `encoding` parameter is stored under.
ENCODINGS = {
    "cp1252": "Western European (Windows)",
    "cp1250": "Central European (Windows)",
    "cp1251": "Cyrillic (Windows)",
    "cp1253": "Greek (Windows)",
    "cp1254": "Turkish (Windows)",
    "cp1257": "Baltic (Windows)",
    "cp1255": "Hebrew (Windows)",
    "cp1256": "Arabic (Windows)",
    "iso8859-2": "Central European (ISO)",
    "mac-roman": "Western European (Mac)",
    "cp850": "Western European (DOS)",
    "cp932": "Japanese",
    "gb18030": "Simplified Chinese",
    "cp950": "Traditional Chinese",
    "cp949": "Korean",
}


class EncodingChoice(BaseModel):
    encoding: str
    title: str
    # Words of the file that show whether this is the right one.
    sample: str


class RawRow(BaseModel):
    number: int
    cells: list[str | None]


class RawSheet(BaseModel):
    name: str
    # Those that have cells. Empty for XML and JSON, which have no header row to choose.
    rows: list[RawRow]


class FirstRows(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    # Empty where there is nothing to choose: the text is plain ASCII, or the format states its encoding.
    encodings: list[EncodingChoice] = []
    sheets: list[RawSheet] = []
    record_paths: list[str] = []
    # Why the rows cannot be shown.
    problem: str | None = None


def first_rows(stream: IO[bytes], name: str, size: int, encoding: str | None) -> FirstRows:
    """Reads only the file's start. With no `encoding`, the rows are shown in the first of the choices."""
    found = FirstRows()
    try:
        file = unpacked(
            InputFile(stream, name, size, lambda _: False, None, Limits(max(size, 2**28)), SHOWN_ROWS)
        )
        kind = format_of(file)
        if FORMATS[kind].in_blocks:
            file.limits.allow_large()
        if kind in ("csv", "zip"):
            found.encodings = encoding_choices(_text_sample(file))
            file = replace(file, encoding=encoding or next((each.encoding for each in found.encodings), None))
        found.sheets = [sheet for table in FORMATS[kind].read(file) if (sheet := _raw_sheet(table, file))]
        found.record_paths = file.record_paths
    except BadInput as error:
        found.problem = error.message
    except DAMAGE:
        found.problem = f"{name} is corrupt. Save and send it again"
    return found


def _raw_sheet(table: RawTable, file: InputFile) -> RawSheet | None:
    start = join_batches(table, file.limits, SHOWN_ROWS)
    if table.headers is not None:
        return RawSheet(name=table.name, rows=[])
    columns = [
        each.text[: 4 * SHOWN_ROWS].to_pylist() for each in list(start.columns.values())[:SHOWN_COLUMNS]
    ]
    rows = [
        RawRow(number=number, cells=[cell and cell[:SHOWN_LENGTH] for cell in cells])
        for number, *cells in zip(start.rows[: 4 * SHOWN_ROWS].tolist(), *columns, strict=False)
        if any(cell and cell.strip() for cell in cells)
    ]
    return RawSheet(name=table.name, rows=rows[:SHOWN_ROWS]) if rows else None


def _text_sample(file: InputFile) -> bytes:
    """The start of a CSV file, or of the first one in a zip that is not plain ASCII."""
    if not file.archive:
        sample = file.stream.read(PREVIEW_SIZE)
        file.stream.seek(0)
        return sample
    tables = [name for name in file.archive.namelist() if re.search(r"(?i)(^|/)[^./][^/]*\.[ct]sv$", name)]
    samples = (file.archive.open(name).read(PREVIEW_SIZE) for name in tables[:20])
    return next((each for each in samples if not each.isascii()), b"")


def encoding_choices(data: bytes) -> list[EncodingChoice]:
    """The encodings in which the bytes are valid. Of those that give the same words, only the likeliest."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        titles = {"utf-16": "Unicode (UTF-16)"}
    elif b"\0" in data[:200]:
        titles = {"utf-16-le": "Unicode (UTF-16 LE)", "utf-16-be": "Unicode (UTF-16 BE)"}
    elif data.isascii():
        return []
    elif _decoded(data, "utf-8"):
        titles = {"utf-8": "Unicode (UTF-8)"}
    else:
        titles = ENCODINGS
    choices: dict[str, EncodingChoice] = {}
    for encoding, title in titles.items():
        if text := _decoded(data, encoding):
            sample = _telling_words(text.lstrip("\ufeff"))
            choices.setdefault(sample, EncodingChoice(encoding=encoding, title=title, sample=sample))
    return list(choices.values())


def _decoded(data: bytes, encoding: str) -> str | None:
    try:
        # A full sample may end in the middle of a character.
        return codecs.getincrementaldecoder(encoding)().decode(data, final=len(data) < PREVIEW_SIZE)
    except UnicodeError:
        return None


def _telling_words(text: str) -> str:
    """The first words that each show another character beyond ASCII."""
    words: list[str] = []
    end = 0
    while len(words) < SAMPLE_WORDS:
        shown = re.escape("".join(words))
        if not (letter := re.compile(rf"[^\x00-\x7f{shown}]").search(text, end)):
            break
        before = re.split(r'[\s,;|"]', text[max(letter.start() - 15, 0) : letter.start()])[-1]
        after = re.split(r'[\s,;|"]', text[letter.end() : letter.end() + 15])[0]
        words.append(before + letter[0] + after)
        end = letter.end()
    return " · ".join(words) or " ".join(text[:60].split())
