"""A look at a file before it is imported: what it is, where its columns go, and what the job needs."""

from dataclasses import replace
from typing import Any

import numpy as np

from feedmill.engine.feed import Run
from feedmill.engine.file_feed import FileFeed
from feedmill.engine.importing import ImportFeed
from feedmill.engine.mapping.headers import choose_entities, column_of, has_key
from feedmill.engine.mapping.mapped_file import take_rows
from feedmill.engine.mapping.mapper import map_sheets
from feedmill.engine.mapping.native_columns import refuse_other_format
from feedmill.engine.mapping.preview import SHOWN_LENGTH, SHOWN_ROWS, PreviewRow, preview
from feedmill.engine.mapping.profile import CamelCaseModel, Profile
from feedmill.engine.mapping.profile_registry import BUILT_IN, domain, resolve
from feedmill.engine.mapping.row_selection import unpivot_columns
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.formats.sheet import Sheet, Source
from feedmill.model.errors import BadInput

# Enough to meet every column that is in use, and few enough to answer at once.
MAPPED_ROWS = 2000


class Header(CamelCaseModel):
    header: str
    # As `entity.field`. Empty for a column that would be left out.
    maps_to: list[str]
    suggestion: list[str]


class SheetView(CamelCaseModel):
    name: str
    # How many were read. If `partial`, the file has more.
    rows: int
    partial: bool
    record_path: str | None
    profile: str | None
    entity: str | None
    columns: list[Header]
    first_rows: list[list[str | None]]
    first_row_numbers: list[int]
    # Only through a profile of the tenant's own.
    preview: list[PreviewRow]


class Inspection(CamelCaseModel):
    file_name: str
    format: str
    # For XML and JSON: what the `recordPath` parameter could be.
    record_paths: list[str]
    recognised: bool
    # For the job's `profile` parameter.
    profile: str | None
    title: str | None
    sheets: list[SheetView]
    missing_parameters: list[str]
    # Why the file cannot be imported as it is.
    problem: str | None
    suggested_profile: Profile | None
    # The ids of those that fit. Unless `profile` is one of them, a person must choose.
    saved_profiles: list[str]


def inspect(feed: FileFeed[Any], run: Run[Any], unsaved: Profile | None = None) -> Inspection:
    intake = feed.intake(run, first_rows=MAPPED_ROWS, profile=unsaved)
    source, formats, problem = intake.source, intake.formats, None
    widest = max(range(len(source.sheets)), key=lambda at: len(source.sheets[at].headers))
    if unsaved and not unsaved.records and not unsaved.extends:
        # It says only where the table is, so far.
        widest, formats = next(iter(formats)) if unsaved.sheet else widest, {}
    some = replace(source, sheets=[_first(sheet, MAPPED_ROWS) for sheet in source.sheets])
    file = feed.start_mapping(run, some)
    entities = {}
    if not formats and isinstance(feed, ImportFeed):
        try:
            chosen = choose_entities(source.sheets, file.wanted)
            refuse_other_format(chosen, file)
            entities = {at: each for at, each in chosen.items() if has_key(each, source.sheets[at])}
        except BadInput as error:
            problem = error.message
    try:
        mapped = map_sheets(file, formats)
    except BadInput as error:
        mapped, problem = [], error.message
    targets = _targets(mapped, some)
    previews = {
        rows.index: preview(rows) for rows in mapped if rows.profile.profile_id not in ("", *BUILT_IN)
    }
    for at, entity in entities.items():
        named = ((header, column_of(entity, header)) for header in source.sheets[at].headers)
        targets[at] = {header: [f"{entity.name}.{name}"] for header, name in named if name}
    recognised = any(targets.values())
    if mapped and not recognised:
        problem = (
            f"The file holds nothing for this feed. Send it to the {next(iter(formats.values())).feed} feed"
        )

    suggested, hints = None, {}
    if not formats:
        at = widest
        if not entities and (suggested := domain().suggest(source.sheets[at], file)):
            if source.sheets[at].record_path:
                suggested = suggested.model_copy(update={"record_path": source.sheets[at].record_path})
            hints = _targets(map_sheets(feed.start_mapping(run, some), {at: resolve(suggested)}), some)
    names = list(dict.fromkeys(filter(None, (each.profile.profile_id for each in formats.values()))))
    several = len(names) > 1 and all(name in BUILT_IN for name in names)
    return Inspection(
        file_name=source.name,
        format=source.format,
        record_paths=source.record_paths[:100],
        recognised=recognised and not intake.problem,
        profile=run.params.profile or (names[0] if names and not several else None),
        title=", ".join(dict.fromkeys(each.title for each in formats.values() if each.title)) or None,
        sheets=[
            SheetView(
                name=sheet.name,
                rows=len(sheet.rows),
                partial=sheet.partial,
                record_path=sheet.record_path,
                profile=(formats[at].profile.profile_id or None) if at in formats else None,
                entity=entities[at].name if at in entities else None,
                columns=[
                    Header(
                        header=header,
                        maps_to=targets.get(at, {}).get(header, []),
                        suggestion=hints.get(at, {}).get(header, []),
                    )
                    for header in sheet.headers
                ],
                first_rows=_cells(_first(sheet, SHOWN_ROWS)),
                first_row_numbers=sheet.rows[:SHOWN_ROWS].tolist(),
                preview=previews.get(at, []),
            )
            for at, sheet in enumerate(source.sheets)
        ],
        missing_parameters=list(file.needed),
        problem=intake.problem
        or problem
        or (None if recognised else "The headers fit neither our columns nor a profile"),
        suggested_profile=suggested,
        saved_profiles=[],
    )


def _targets(mapped: list[SheetRows], source: Source) -> dict[int, dict[str, list[str]]]:
    """By sheet and header, the fields that a column fills."""
    found = {rows.index: dict(rows.targets) for rows in mapped}
    for rows in mapped:
        if unpivot := rows.profile.unpivot:
            sheet, fields = (
                source.sheets[rows.index],
                rows.targets[unpivot.value] + rows.targets[unpivot.name],
            )
            for at in unpivot_columns(sheet, rows.profile):
                found[rows.index][sheet.headers[at]] = list(dict.fromkeys(fields))
    return found


def _first(sheet: Sheet, count: int) -> Sheet:
    return take_rows(sheet, np.arange(min(count, len(sheet.rows))))


def _cells(sheet: Sheet) -> list[list[str | None]]:
    rows = zip(*(each.text.to_pylist() for each in sheet.columns), strict=True)
    return [[cell and cell[:SHOWN_LENGTH] for cell in row] for row in rows]
