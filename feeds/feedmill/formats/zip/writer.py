"""Writes tables as a zip of CSV files."""

from collections.abc import Iterable
from pathlib import Path

from feedmill.formats.csv.writer import csv_bytes, error_bytes
from feedmill.formats.deflate import deflate, new_member
from feedmill.formats.output import OutputTable, RejectedRows, new_zip
from feedmill.model.threads import in_threads


def write_zip(tables: Iterable[OutputTable], path: Path) -> None:
    _write(((table.name, csv_bytes(table)) for table in tables), path)


def write_errors(rejected: list[RejectedRows], path: Path) -> None:
    _write(((rows.sheet.name, error_bytes(rows)) for rows in rejected), path)


def _write(tables: Iterable[tuple[str, Iterable[bytes]]], path: Path) -> None:
    with new_zip(path) as archive:
        for name, text in tables:
            with new_member(archive, f"{name}.csv") as member:
                for piece in in_threads(deflate, text):
                    member.append(piece)
