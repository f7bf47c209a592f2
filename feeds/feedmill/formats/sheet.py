"""A merchant's file as tables of text, whatever its format."""

from dataclasses import dataclass, field

from feedmill.model.arrow.cells import Cells, Column, FileConventions, Positions

ERRORS_HEADER = "_importErrors"
# The most that a workbook's cell holds.
CELL_LENGTH = 32_767
EXCEL_ERRORS = ("#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")


def error_fault(error: str) -> str:
    return f"The cell holds the spreadsheet error {error}; correct its formula or type the value"


def column_number(letters: str) -> int:
    """1 for A, 27 for AA, and 0 for none."""
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def column_letters(index: int) -> str:
    """A for 0, AA for 26."""
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)


@dataclass(frozen=True)
class Dialect:
    """How a CSV file is laid out, so that its error file can look the same."""

    delimiter: str = ","
    newline: str = "\n"
    # The byte order mark and the `sep=` line, where the file has them.
    opening: str = ""
    # False if the text stops with no line end, as a file that was cut off does.
    last_line_ended: bool = True


@dataclass(frozen=True)
class Sheet:
    """One table of a file, with its header found. Empty rows, and empty unnamed columns, are left out."""

    # The sheet's name, or the file's name without its ending.
    name: str
    headers: list[str]
    # One for each header. The text is not trimmed; a CSV guard apostrophe is already removed.
    columns: list[Cells]
    # Each row's number as a spreadsheet would show it.
    rows: Positions
    conventions: FileConventions
    # What is wrong with a row as a whole, such as more cells than headers; null elsewhere.
    faults: Column | None = None
    # How many of the last columns exist only because some rows run past the header.
    overflow: int = 0
    dialect: Dialect = Dialect()
    # Whether the table has more rows, which a preview did not read.
    partial: bool = False
    # For XML, JSON and Parquet: where the list of records is, and each row's place, as `record 12, line 57`.
    record_path: str | None = None
    places: Column | None = None
    # Each column's place in the file, by which the blocks of a large file line up.
    positions: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Source:
    """A file that has been read: its tables, and what its error file needs to look the same."""

    name: str
    # Its key in `registry.FORMATS`.
    format: str
    sheets: list[Sheet]
    encoding: str = "utf-8"
    # Hidden sheets, and files in a zip that are not CSV: they are not read, and the run warns of each.
    left_out: list[str] = field(default_factory=list)
    # What `recordPath` could be.
    record_paths: list[str] = field(default_factory=list)
