"""Gives each sheet that a profile names the records that are to come from it."""

from dataclasses import replace

from feedmill.engine.mapping.headers import fold
from feedmill.engine.mapping.profile import RecordRule, folded
from feedmill.engine.mapping.profile_registry import Layout
from feedmill.engine.mapping.row_selection import unpivot_columns
from feedmill.formats.sheet import ERRORS_HEADER, Sheet, Source
from feedmill.model.errors import BadInput


def named_sheet_layouts(source: Source, layout: Layout) -> dict[int, Layout]:
    """By sheet, the layout with only that sheet's records."""
    profile, sheets = layout.profile, source.sheets
    groups: dict[str | None, list[RecordRule]] = {} if profile.records else {profile.sheet: []}
    for record in profile.records:
        groups.setdefault(record.sheet or profile.sheet, []).append(record)
    places = {fold(sheet.name): at for at, sheet in enumerate(sheets)}
    unnamed = [at for name, at in places.items() if name not in folded(filter(None, groups))]
    # An error file has only the sheets in which rows failed.
    corrected = any(fold(ERRORS_HEADER) in folded(sheet.headers) for sheet in sheets)

    chosen: dict[int, Layout] = {}
    for name, records in groups.items():
        own = profile.model_copy(update={"records": records})
        # The steps of a built-in profile belong to the main sheet.
        part = replace(layout, profile=own) if name == profile.sheet else Layout(own, feed=layout.feed)
        if name is None:
            at = max(unnamed, key=lambda at: sum(map(part.knows, sheets[at].headers)), default=None)
        else:
            # A lone table needs no name. That of a CSV file is the file's, which changes.
            at = 0 if len(sheets) == len(groups) == 1 else places.get(fold(name))
        if at in chosen:
            raise BadInput(f"The profile spells the name of the sheet '{name}' in two ways. Use one")
        if at is not None:
            chosen[at] = part
        elif not corrected:
            raise _no_sheet(source, name)
    if not chosen:
        raise _no_sheet(source, next(iter(groups)))
    if len(groups) > 1:
        _keep_where_columns_are(chosen, sheets, corrected)
    return chosen


def _keep_where_columns_are(chosen: dict[int, Layout], sheets: list[Sheet], corrected: bool) -> None:
    """Of several sheets, `unpivot` and `skip` apply to those that have their columns."""

    def applies(option: str, sheet: Sheet, layout: Layout) -> bool:
        profile = layout.profile
        if option == "unpivot":
            return bool(unpivot_columns(sheet, profile))
        made = [profile.unpivot.name, profile.unpivot.value] if profile.unpivot else []
        present = folded([*map(layout.rename, sheet.headers), *made])
        return folded(profile.skip.columns if profile.skip else ()) <= present

    for option in ("unpivot", "skip"):
        lacking = [at for at, layout in chosen.items() if not applies(option, sheets[at], layout)]
        # If no sheet has them, the option stays, and the file is refused for its missing column.
        for at in lacking if corrected or len(lacking) < len(chosen) else ():
            chosen[at] = replace(chosen[at], profile=chosen[at].profile.model_copy(update={option: None}))


def _no_sheet(source: Source, name: str | None) -> BadInput:
    wanted = f"the sheet '{name}'" if name else "one more sheet"
    listed = ", ".join(f"'{sheet.name}'" for sheet in source.sheets[:20])
    return BadInput(f"The profile reads {wanted}, but {source.name} has only {listed}")
