"""How much a file may hold. Each limit is checked before the memory that it guards is spent."""

from dataclasses import dataclass

from feedmill.model.errors import BadInput

MB = 1024 * 1024
# For a file that is read whole, and for one that is read in blocks and planned in partitions.
FILE_SIZE, LARGE_FILE_SIZE = 100 * MB, 2048 * MB
# An Arrow column of strings holds under 2 GiB, and keys that are joined from cells must fit too.
LARGEST_FILE, MOST_TEXT = 1024 * MB, 1536 * MB
SHEETS = 1_000
ZIP_ENTRIES = 100_000
COLUMNS = 10_000
CELL_SIZE = 5 * MB
ROW_SIZE = 16 * MB
# For XML, JSON and Parquet: levels of nesting, and the values in one record's lists.
DEPTH = 100
RECORD_VALUES = 1_000_000
ENTITY_LENGTH = 1_000
# How much of a text file a preview reads.
PREVIEW_SIZE = 2 * MB
# For a workbook's parts that are parsed whole, such as its styles.
PART_SIZE = 32 * MB
PART_TAGS = 1_000_000

SEVERAL_LISTS = "it has several lists of records, and no recordPath"


def megabytes(size: float) -> str:
    return f"{size / MB:,.1f} MB".replace(".0 ", " ") if size >= MB else f"{size:,.0f} bytes"


def long_row(where: str) -> BadInput:
    return BadInput(f"{where} has a row longer than the limit of {megabytes(ROW_SIZE)}")


def needs_splitting(name: str, why: str) -> BadInput:
    """For a file that is too large to be read whole, and cannot be planned in partitions."""
    return BadInput(
        f"{name} is too large to be checked in one piece, and cannot be checked in parts, because {why}. "
        f"Split it into files of at most {megabytes(FILE_SIZE)}, or raise maxFileSize on the batch"
    )


class Limits:
    """The limits for one file, shared by its sheets. A larger `max_size` raises the totals in proportion."""

    def __init__(self, max_size: int | None = None) -> None:
        self.large, self._large_size = False, min(max_size or LARGE_FILE_SIZE, LARGE_FILE_SIZE)
        self.max_size = max_size = max_size and min(max_size, LARGEST_FILE)
        scale = max(1.0, (max_size or 0) / FILE_SIZE)
        self.rows = int(10_000_000 * scale)
        self.unpacked = int(2048 * MB * scale)
        self.packed_text = int(2 * FILE_SIZE * scale)
        # For the process that reads an .xls or .xlsb workbook.
        self.memory = int(768 * MB * scale)
        self.cells = Allowance(int(100_000_000 * scale), "cells (rows times columns)")
        self.text = Allowance(min(int(500 * MB * scale), MOST_TEXT), "bytes of text")
        self._all_text = Allowance(4 * LARGE_FILE_SIZE, "bytes of text")

    def allow_large(self) -> None:
        """For a file that is never held whole: it is read in blocks, or only its start is."""
        self.large, self.max_size = True, self._large_size
        self.packed_text, self.unpacked = LARGE_FILE_SIZE, 2 * LARGE_FILE_SIZE

    def next_block(self, where: str) -> None:
        """The cells so far have left memory."""
        self._all_text.spend(where, self.text.spent)
        self.text.spent = self.cells.spent = 0

    def check_size(self, name: str, size: int, *, sheets: int) -> None:
        if sheets > SHEETS:
            raise BadInput(f"{name} has {sheets:,} sheets, over the limit of {SHEETS:,}")
        limit = self.max_size or FILE_SIZE * (2 if sheets > 1 else 1)
        if size > limit:
            raise BadInput(
                f"{name} is {megabytes(size)}, over the size limit of {megabytes(limit)}. "
                f"Split the file{', or raise maxFileSize on the batch' if limit < LARGE_FILE_SIZE else ''}"
            )

    def most_unpacked(self, size: int, *, text: bool = False) -> int:
        """For an archive of this size; with `text`, for one CSV, XML or JSON file in it."""
        # Tables shrink 5 to 30 times in a zip, and a bomb about 1,000 times.
        return min(self.packed_text if text else self.unpacked, max(FILE_SIZE, 200 * size))

    def check_unpacked(self, name: str, size: int, unpacked: int, *, text: bool = False) -> None:
        if unpacked > (limit := self.most_unpacked(size, text=text)):
            raise BadInput(
                f"{name} unpacks to {megabytes(unpacked)}, over the limit of {megabytes(limit)}. "
                "Split the file"
            )

    def check_extent(self, where: str, rows: int, columns: int) -> None:
        if columns > COLUMNS:
            raise BadInput(f"{where} has more columns than the limit of {COLUMNS:,}")
        if rows > self.rows:
            raise BadInput(f"{where} has more rows than the limit of {self.rows:,}. Split the file")
        self.cells.check(where, rows * columns)


@dataclass
class Allowance:
    """A total that a file uses up as it is read."""

    limit: int
    unit: str
    spent: int = 0

    def check(self, where: str, amount: int) -> None:
        if self.spent + amount > self.limit:
            raise BadInput(f"{where} takes the file over the limit of {self.limit:,} {self.unit}. Split it")

    def spend(self, where: str, amount: int) -> None:
        self.check(where, amount)
        self.spent += amount
