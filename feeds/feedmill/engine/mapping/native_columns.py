"""The built-in layout of our own columns, in which each header names a field and each row is a record."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial

import numpy as np
import pyarrow as pa

from feedmill.engine.mapping import headers, refusals
from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.headers import column_of, entity_named, fold, has_key, lacking_key
from feedmill.engine.mapping.mapped_file import MappedFile, RecordSet, without_broken_rows
from feedmill.engine.mapping.profile import Profile
from feedmill.engine.mapping.profile_registry import Layout, domain
from feedmill.engine.mapping.refusals import one_column, refuse_columns, unused_columns
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.engine.validate.parse import cleared
from feedmill.formats.sheet import Sheet, Source
from feedmill.model.arrow.cells import Cells
from feedmill.model.arrow.strings import trimmed
from feedmill.model.entity import Entity
from feedmill.model.errors import BadInput

NATIVE = Layout(Profile(profile_id=""), native=True)


def native_layouts(source: Source, file: MappedFile, entities: Sequence[Entity]) -> dict[int, Layout]:
    """A layout for each sheet to import. `entities` are all that the feed takes, the likeliest first."""
    if any(has_key(entity, sheet) for sheet in source.sheets for entity in entities):
        refuse_other_format(headers.choose_entities(source.sheets, file.wanted), file)
        return _layouts(source, file, entities)
    try:
        return _layouts(source, file, entities)
    except BadInput as error:
        if profile := domain().suggest(max(source.sheets, key=lambda each: len(each.headers)), file):
            raise _with_suggestion(error.message, profile) from None
        raise


def refuse_other_format(chosen: dict[int, Entity], file: MappedFile) -> None:
    """Refuse another system's file that has a few of our headers by chance, and would lose essential data."""
    if len(file.sheets) > 1 or file.deleting or len(file.wanted) == 1:
        return
    sheet, entity = file.sheets[0], chosen[0]
    unknown = [header for header in sheet.headers if fold(header) and not column_of(entity, header)]
    foreign = has_key(entity, sheet) and 2 * len(unknown) >= len(sheet.headers)
    if foreign and (found := domain().suggest(without_broken_rows(sheet), file)):
        rules = (record.fields.get(name) for record in found.records for name in domain().essential_fields)
        if lost := [header for rule in rules if rule for header in rule.column if header in unknown]:
            message = f"Read as {entity.name}, the file would lose '{lost[0]}' and most of its other columns"
            raise _with_suggestion(f"{message}. To import only the rest, set entity={entity.name}", found)


def _with_suggestion(message: str, profile: Profile) -> BadInput:
    return BadInput(
        f"{message}. To keep the file's columns, save a profile such as: {profile.outline()}",
        details={"suggestedProfile": profile.model_dump(exclude_defaults=True)},
    )


def _layouts(source: Source, file: MappedFile, entities: Sequence[Entity]) -> dict[int, Layout]:
    chosen = headers.choose_entities(source.sheets, file.wanted)
    names = [entity.name for entity in entities]
    advice = f". To import it, name it one of {', '.join(names)}"
    file.warnings += refusals.unused_sheets(
        source.sheets, chosen, lambda sheet: headers.nearest(sheet.name, names) or advice
    )
    sheets = [source.sheets[at] for at in chosen]
    # Only an export or a template, whose sheets are named, is meant to have no rows.
    if source.format == "csv" or not any(entity_named(entities, sheet.name) for sheet in sheets):
        refusals.require_rows(sheets)
    return {at: _layout(source.sheets[at], entity, file) for at, entity in chosen.items()}


def _layout(sheet: Sheet, entity: Entity, file: MappedFile) -> Layout:
    if not getattr(file.params, "entity", None):
        _refuse_misfit(sheet, entity, file.known)
    if not len(sheet.rows) and lacking_key(entity, sheet):
        return NATIVE
    place = f"sheet '{sheet.name}'" if len(file.sheets) > 1 else "input file"
    cells, unknown = _columns(sheet, entity)
    if lacking := lacking_key(entity, sheet):
        raise refuse_columns(f"Required column '{lacking[0]}' missing from {place}", unknown)
    _refuse_misspelt_key(sheet, entity, set(entity.key) - set(cells), place)
    if unknown and set(cells) <= set(entity.key) and not file.deleting:
        raise refuse_columns(f"Only key columns were recognised in the {place}", unknown)
    file.warnings += [f"Column {each} of the {place} was left out" for each in unknown]
    return replace(NATIVE, steps=[partial(_add_records, entity, cells)])


def _refuse_misfit(sheet: Sheet, entity: Entity, known: Sequence[Entity]) -> None:
    """Refuse a sheet that starts with the key of another entity, whose values it may really hold."""
    first = sheet.headers[0]
    if column_of(entity, first) or entity_named([entity], sheet.name):
        return
    values = [header for header in sheet.headers if column_of(entity, header) not in (None, *entity.key)]
    for other in known:
        shares_values = any(column_of(other, each) not in (None, *entity.key) for each in values)
        if other.key == (column_of(other, first),) and shares_values:
            raise BadInput(
                f"'{sheet.name}' starts with the key of {other.name}, but would import as {entity.name}. "
                "Set the entity parameter to say what it holds"
            )


def _columns(sheet: Sheet, entity: Entity) -> tuple[dict[str, Cells], list[str]]:
    """The known columns by their own names, and what to call the others."""
    places: dict[str, list[int]] = defaultdict(list)
    for at, header in enumerate(sheet.headers):
        if name := column_of(entity, header):
            places[name].append(at)
    used = {sheet.headers[at] for each in places.values() for at in each}
    cells = {name: one_column(sheet, each, name) for name, each in places.items()}
    return cells, unused_columns(sheet, used, [field.name for field in entity.columns])


def _refuse_misspelt_key(sheet: Sheet, entity: Entity, absent: set[str], place: str) -> None:
    """Ignoring a misspelt optional key column would write its rows to the wrong records."""
    for name in absent:
        for header in sheet.headers:
            if not column_of(entity, header) and _resembles(fold(header), fold(name)):
                raise BadInput(
                    f"Column '{header}' of the {place} looks like the key column '{name}'. "
                    "Rename or remove it"
                )


def _resembles(header: str, name: str) -> bool:
    shortened = len(header) > 2 and name.startswith(header)
    return shortened or bool(get_close_matches(header, [name], cutoff=0.7))


def _add_records(entity: Entity, cells: dict[str, Cells], rows: SheetRows) -> None:
    columns = {name: FieldValues(each, rows.nothing.at, rows.all) for name, each in cells.items()}
    fields = {name: each for name, each in columns.items() if not headers.is_spread(entity, name)}
    own = RecordSet(entity, rows.index, fields, verbatim=True)
    spread = [_spread(own, rows.file, name, each) for name, each in columns.items() if name not in fields]
    rows.file.parts += [own, *spread]


def _spread(own: RecordSet, file: MappedFile, header: str, values: FieldValues) -> RecordSet:
    """The records in one column such as `attr.color`, each with the key of its row's own record."""
    spread = own.entity.spread
    assert spread
    entity = file[spread.entity]
    tidy = values.holding(trimmed(values.text))
    removes = cleared(tidy.text) | (~tidy.stated & file.blank_clears)
    at = np.flatnonzero(tidy.stated | removes)
    values = values.take(at)
    fields = {name: replace(values, cells=own.fields[name].cells.take(at)) for name in own.entity.key}
    fields[spread.name] = replace(values, cells=Cells(pa.repeat(header.partition(".")[2], len(at))))
    fields[spread.value] = values
    labels = {field.name: header for field in entity.columns if field.name not in own.entity.key}
    return RecordSet(
        entity, own.sheet, fields, labels=labels, owner=own.entity.name, removes=removes[at], verbatim=True
    )
