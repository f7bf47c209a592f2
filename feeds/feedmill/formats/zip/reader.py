"""Reads each CSV file in a zip as one table."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from feedmill.formats.batches import RawTable
from feedmill.formats.csv.reader import read_table
from feedmill.formats.input_file import InputFile


def matches(file: InputFile) -> bool:
    return file.archive is not None


def read(file: InputFile) -> Iterator[RawTable]:
    assert file.archive
    tables, limits = [], file.limits
    for info in file.archive.infolist():
        path = PurePosixPath(info.filename.replace("\\", "/"))
        if info.is_dir() or path.name.startswith("."):  # macOS adds such files to every zip
            continue
        if path.suffix.lower() in (".csv", ".tsv"):
            tables.append((str(path), info))
            limits.check_unpacked(f"{path} in {file.name}", file.size, info.file_size, text=True)
        else:
            file.left_out.append(str(path))
    limits.check_size(file.name, file.size, sheets=len(tables))
    limits.text.spend(f"Unpacking {file.name}", sum(info.file_size for _, info in tables))
    for name, info in tables:
        member = replace(file, stream=file.archive.open(info), name=name)
        member.refuse_utf8()
        yield read_table(member)
