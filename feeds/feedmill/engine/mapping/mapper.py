"""The mapping stage: which profile each sheet follows, and the drafts that it then gives."""

import re
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from feedmill.engine.mapping.drafts import MappingResult
from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.headers import first_five, fold
from feedmill.engine.mapping.mapped_file import MappedFile, without_broken_rows
from feedmill.engine.mapping.named_sheets import named_sheet_layouts
from feedmill.engine.mapping.profile import folded
from feedmill.engine.mapping.profile_registry import Layout, domain
from feedmill.engine.mapping.record_rules import apply_rules
from feedmill.engine.mapping.refusals import refuse_columns, require_rows, unused_columns, unused_sheets
from feedmill.engine.mapping.row_selection import rows_to_leave_out, unpivoted
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.engine.mapping.sync_exclusions import sync_exclusions
from feedmill.engine.mapping.whole_lists import remove_unlisted_items
from feedmill.engine.problems import origins
from feedmill.formats.sheet import Sheet, Source
from feedmill.model.arrow.cells import Mask
from feedmill.model.arrow.columns import text
from feedmill.model.arrow.strings import trimmed
from feedmill.model.errors import BadInput


def match_layouts(source: Source, layouts: Sequence[Layout]) -> dict[int, Layout]:
    """For each sheet, the first layout that its headers fit, in the order of the layouts."""
    chosen: dict[int, Layout] = {}
    for each in layouts:
        sheets = enumerate(source.sheets)
        chosen |= {at: each for at, sheet in sheets if at not in chosen and each.fits(sheet.headers)}
    return chosen


def choose_layouts(source: Source, layouts: Sequence[Layout]) -> dict[int, Layout]:
    """The sheets to map, for a job that names its profile."""
    if layouts[0].profile.names_sheets:
        return named_sheet_layouts(source, layouts[0])
    if fitting := match_layouts(source, layouts):
        return fitting
    # No sheet fits fully, so take the sheet and layout that share most columns.
    pairs = [(at, each) for each in layouts for at in range(len(source.sheets))]
    return dict([max(pairs, key=lambda pair: sum(map(pair[1].knows, source.sheets[pair[0]].headers)))])


def carry_down(source: Source, chosen: dict[int, Layout]) -> Source:
    """The file with its carried values written out, so that a row of the error file stands alone."""
    sheets = [
        _carried(sheet, chosen[at]) if at in chosen else sheet for at, sheet in enumerate(source.sheets)
    ]
    return replace(source, sheets=sheets)


def _carried(sheet: Sheet, layout: Layout) -> Sheet:
    names = [fold(layout.rename(header)) for header in sheet.headers]
    wanted = folded(layout.profile.carry_down)
    group = fold(layout.profile.group_by or "")
    if not wanted or not group or group not in names:
        return sheet
    at = np.arange(len(sheet.rows))
    columns = [FieldValues(replace(each, text=trimmed(each.text)), at, at >= 0) for each in sheet.columns]
    leader = columns[names.index(group)]
    if group in wanted:
        leader = leader.take(np.maximum.accumulate(np.where(leader.stated, at, 0)))
        columns[names.index(group)] = leader
    # A cell such as #N/A starts a group too.
    groups = pc.coalesce(leader.text, pc.if_else(leader.faults.is_valid(), text(leader.at), None))
    if sheet.faults is not None:
        groups = pc.if_else(sheet.faults.is_valid(), None, groups)
    filled = [
        each.carried(groups).cells if name in wanted else own
        for name, each, own in zip(names, columns, sheet.columns, strict=True)
    ]
    return replace(sheet, columns=filled)


def map_sheets(file: MappedFile, chosen: dict[int, Layout]) -> list[SheetRows]:
    if not any(each.native for each in chosen.values()):
        file.sheets = list(map(without_broken_rows, file.sheets))
    mapped = []
    for at, layout in chosen.items():
        profile = layout.translated(file.sheets[at].headers)
        file.sheets = [unpivoted(each, profile) if n == at else each for n, each in enumerate(file.sheets)]
        rows = SheetRows(file, at, profile, layout.clear)
        if (left_out := rows_to_leave_out(rows)).any():
            if file.syncing:
                _keep_from_sync(rows, left_out, layout)
            file.left_out[at] = np.setdiff1d(rows.sheet.rows[left_out], rows.sheet.rows[~left_out])
            rows = rows.part(~left_out, file)
        _add_records(rows, layout)
        mapped.append(rows)
    return mapped


def _add_records(rows: SheetRows, layout: Layout) -> None:
    for step in layout.steps:
        step(rows)
    apply_rules(rows)


def _keep_from_sync(rows: SheetRows, left_out: Mask, layout: Layout) -> None:
    """A filtered row is not missing. Map such rows by themselves, only to learn which records they name."""
    file = rows.file
    apart = replace(file, parts=[], gaps=[], emptied=[], whole_lists=[], warnings=[], needed=[])
    apart.aliases, apart.lookups, apart.shared = dict(file.aliases), deepcopy(file.lookups), {}
    _add_records(rows.part(left_out, apart), layout)
    file.gaps += [*apart.parts, *apart.gaps, *apart.emptied]


def map_file(file: MappedFile, chosen: dict[int, Layout]) -> MappingResult:
    """Map each chosen sheet by its layout. Every imported file passes through here."""
    # Our own columns were checked when their layouts were chosen, and each of their rows is a whole record.
    native = any(each.native for each in chosen.values())
    broken = any(file.sheets[at].faults is not None for at in chosen)
    if not native:
        if not broken:
            require_rows(file.sheets[at] for at in chosen)
        if not any(each.profile.names_sheets for each in chosen.values()):
            file.warnings += unused_sheets(file.sheets, chosen, lambda sheet: _misfit(sheet, chosen.values()))
    sheets = map_sheets(file, chosen)
    if not native:
        _verify(file, sheets, chosen, broken)
    if not any(layout.partial for layout in chosen.values()):
        remove_unlisted_items(file)
    drafts = file.drafts() + (sync_exclusions(file) if file.syncing and not native else [])
    file.parts.clear()  # Frees their row positions before planning, which needs the most memory.
    filtered = [np.empty(0, dtype=np.int64), *(origins(at, rows) for at, rows in file.left_out.items())]
    return MappingResult(drafts, list(chosen), file.warnings, np.concatenate(filtered))


def _verify(file: MappedFile, sheets: list[SheetRows], chosen: dict[int, Layout], broken: bool) -> None:
    """Warn of unused columns, and refuse a file that lacks a parameter or gave too little."""
    if file.needed:
        advice = "The file names no {1}. Set the {0} parameter, such as {0}={2}"
        message = ". ".join(advice.format(name, *domain().parameters[name]) for name in file.needed)
        raise BadInput(message, details={"missingParameters": file.needed})
    for rows, layout in zip(sheets, chosen.values(), strict=True):
        # Only a saved profile gets hints at misspellings: a built-in one leaves many columns out on purpose.
        if names := unused_columns(rows.sheet, _not_lost(rows), () if layout.title else layout.columns):
            file.warnings.append(f"These columns{rows.place} were not carried over: {', '.join(names)}")
    # A file of which every row was filtered is not the wrong file.
    if not broken and (file.parts or not file.left_out):
        _require_content(file, sheets[0], chosen[sheets[0].index])
    for verify in {layout.verify for layout in chosen.values() if layout.verify}:
        verify(sheets)


def _not_lost(rows: SheetRows) -> set[str]:
    """The headers of the columns that were used, or that hold nothing."""
    columns = zip(rows.sheet.headers, rows.sheet.columns, strict=True)
    holding = {header for header, cells in columns if cells.text.null_count < len(cells.text)}
    used = {*rows.targets, *rows.consulted}
    # A path with a condition, as `price(@type=net)/amount`, uses the column `price/amount`.
    used |= {re.sub(r"\([^()]*=[^()]*\)", "", header) for header in used}
    return used | (set(rows.sheet.headers) - holding)


def _misfit(sheet: Sheet, layouts: Iterable[Layout]) -> str:
    """Why a sheet follows none of the profiles that other sheets do."""
    layout = max(layouts, key=lambda each: sum(map(each.knows, sheet.headers)))
    present = folded(map(layout.rename, sheet.headers))
    lacking = [f"'{name}'" for name in layout.columns if fold(name) not in present]
    if not lacking or not any(map(layout.knows, sheet.headers)):
        return ": its columns fit no profile"
    return f": the profile '{layout.profile.profile_id}' has columns that it lacks: {first_five(lacking)}"


def _require_content(file: MappedFile, rows: SheetRows, layout: Layout) -> None:
    """Refuse a file that gives no values: it is probably the wrong file, and would seem to succeed."""
    fields = [
        (part, name, each) for part in file.parts for name, each in (part.defaults | part.fields).items()
    ]
    known = {*rows.targets, *rows.consulted, *filter(layout.knows, rows.sheet.headers)}
    unknown = unused_columns(rows.sheet, known, layout.columns)
    stated = any(each.headers and name not in part.entity.key for part, name, each in fields)
    if stated or file.problems.table().num_rows or (fields and (file.deleting or not unknown)):
        return
    wanted = ", ".join(entity.name for entity in file.wanted)
    name = layout.profile.profile_id
    message = f"Read with the profile '{name}', the file" if name else "The file"
    message += f" holds no values for {wanted}"
    if layout.title and layout.feed != file.feed:
        raise BadInput(f"{message}. Send it to the {layout.feed} feed")
    raise refuse_columns(message, unknown)
