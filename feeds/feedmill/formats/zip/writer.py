"""Writes tables as a zip of CSV files."""

from collections.abc import Iterable
from pathlib import Path

from feedmill.formats.csv.writer import csv_bytes, error_bytes
from feedmill.formats.output import OutputTable, RejectedRows, new_zip


def write_zip(tables: Iterable[OutputTable], path: Path) -> None:
    with new_zip(path) as archive:
        for table in tables:
            with archive.open(f"{table.name}.csv", "w", force_zip64=True) as file:
                file.writelines(csv_bytes(table))


def write_errors(rejected: list[RejectedRows], path: Path) -> None:
    with new_zip(path) as archive:
        for rows in rejected:
            with archive.open(f"{rows.sheet.name}.csv", "w") as file:
                file.writelines(error_bytes(rows))
