"""The error file: the rejected rows as their source had them, each with its reasons."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from feedmill.formats.output import RejectedRows
from feedmill.formats.registry import FORMATS
from feedmill.formats.sheet import Source
from feedmill.model.arrow.cells import Column, Positions


def error_file_name(source: Source) -> str:
    stem = PurePosixPath(source.name).stem.removesuffix("_errors")
    return f"{stem}_errors.{FORMATS[source.format].error_ending}"


def write_errors(source: Source, errors: Mapping[str, tuple[Positions, Column]], path: Path) -> None:
    """`errors` has, by sheet name, ascending positions in that sheet and a message for each."""
    first = source.sheets[0]
    failed = [RejectedRows(s, *errors[s.name], source.encoding) for s in source.sheets if s.name in errors]
    headers_only = RejectedRows(first, first.rows[:0], first.columns[0].text[:0], source.encoding)
    FORMATS[source.format].write_errors(failed or [headers_only], path)
