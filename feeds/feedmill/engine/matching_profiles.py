"""Offers a person the saved profiles that fit their file. A run never picks one by itself."""

from collections import defaultdict
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from feedmill.engine.feed import Run
from feedmill.engine.file_feed import FileFeed
from feedmill.engine.inspection import Inspection, inspect
from feedmill.engine.mapping.profile_registry import Layout, resolve, saved
from feedmill.engine.mapping.record_lists import record_options
from feedmill.formats.read import read
from feedmill.formats.sheet import Source
from feedmill.model.errors import BadInput
from feedmill.stores.files import files

# Enough to find the header.
FIRST_ROWS = 100


def inspect_with_offers(feed: FileFeed[Any], run: Run[Any]) -> Inspection:
    """The file through the one saved profile that is plainly its own; else as it is, with those that fit."""
    fitting = fitting_profiles(feed, run)
    if not fitting:
        return inspect(feed, run)
    first = replace(run, params=run.params.model_copy(update={"profile": fitting[0]}))
    try:
        plain = inspect(feed, run)
    except BadInput:
        plain = None
    if len(fitting) == 1:
        through = inspect(feed, first)
        # One that reads no more than we do without it may be meant for another file with these headers.
        if not plain or not plain.recognised or _mapped_headers(through) - _mapped_headers(plain):
            return through.model_copy(update={"saved_profiles": fitting})
    if not plain:
        # Only the profiles know the encoding, so the first one shows the headers and rows.
        plain = inspect(feed, first).model_copy(update={"profile": None, "title": None, "recognised": False})
    problem = None if plain.recognised else f"Several saved profiles fit. Name one of {', '.join(fitting)}"
    return plain.model_copy(update={"saved_profiles": fitting, "problem": problem})


def _mapped_headers(seen: Inspection) -> set[str]:
    return {column.header for sheet in seen.sheets for column in sheet.columns if column.maps_to}


def fitting_profiles(feed: FileFeed[Any], run: Run[Any]) -> list[str]:
    """The ids of those whose columns the file has, when it is read with their own settings."""
    wanted = {entity.name for entity in feed.targets(run.tenant)}
    # The file is read once for all the profiles that read it alike.
    groups: dict[tuple[str | None, int | None, str | None], list[Layout]] = defaultdict(list)
    for layout in map(resolve, saved(run.tenant)):
        profile, params = layout.profile, run.params
        if any(record.entity in wanted for record in profile.records):
            encoding, path = params.encoding or profile.encoding, params.record_path or profile.record_path
            groups[encoding, profile.header_row, path].append(layout)
    fitting = []
    for settings, layouts in groups.items():
        try:
            source = _read_start(feed, run, layouts, *settings)
        except BadInput:
            continue
        fitting += [each.profile.profile_id for each in layouts if _fits(each, source)]
    return sorted(fitting)


def _read_start(
    feed: FileFeed[Any],
    run: Run[Any],
    layouts: list[Layout],
    encoding: str | None,
    header_row: int | None,
    record_path: str | None,
) -> Source:
    assert run.file
    with files().opened(run.file, whole=False) as file:
        return read(
            file,
            PurePosixPath(run.file).name,
            knows=lambda name: any(each.knows(name) for each in layouts),
            encoding=encoding,
            header_row=header_row,
            max_size=run.max_file_size,
            first_rows=FIRST_ROWS,
            records=record_options(record_path, layouts, feed.targets(run.tenant)),
        )


def _fits(layout: Layout, source: Source) -> bool:
    if any(record.sheet for record in layout.profile.records):
        return layout.fits([header for sheet in source.sheets for header in sheet.headers])
    return any(layout.fits(sheet.headers) for sheet in source.sheets)
