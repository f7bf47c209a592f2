"""Maps a file in our own columns, which needs no profile."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
import pyarrow as pa

from feedmill.engine.mapping.drafts import Draft, MappingResult
from feedmill.engine.mapping.headers import (
    choose_entities,
    column_of,
    entity_named,
    fold,
    is_spread,
    lacking_key,
    nearest,
    only_named,
)
from feedmill.engine.mapping.refusals import (
    one_column,
    refuse_columns,
    require_rows,
    unused_columns,
    unused_sheets,
)
from feedmill.engine.params import ImportParams
from feedmill.engine.problems import origins
from feedmill.engine.schema import Schema
from feedmill.engine.validate.parse import cleared
from feedmill.formats.sheet import Sheet, Source
from feedmill.model.arrow.cells import Cells, filled
from feedmill.model.arrow.strings import trimmed
from feedmill.model.entity import Entity
from feedmill.model.errors import BadInput


def map_source(
    source: Source, schema: Schema, entities: Sequence[Entity], params: ImportParams
) -> MappingResult:
    """`entities` are those that the feed takes, the likeliest first."""
    chosen = choose_entities(source.sheets, only_named(entities, params.entity))
    names = [entity.name for entity in entities]
    advice = f". To import it, name it one of {', '.join(names)}"
    warnings = unused_sheets(source.sheets, chosen, lambda sheet: nearest(sheet.name, names) or advice)
    sheets = [source.sheets[at] for at in chosen]
    # Only an export or a template, whose sheets are named, is meant to have no rows.
    if source.format == "csv" or not any(entity_named(entities, sheet.name) for sheet in sheets):
        require_rows(sheets)
    drafts, deleting = [], params.mode == "delete"
    for (at, entity), sheet in zip(chosen.items(), sheets, strict=True):
        if not params.entity:
            _refuse_misfit(sheet, entity, schema)
        if not len(sheet.rows) and lacking_key(entity, sheet):
            continue
        place = f"sheet '{sheet.name}'" if len(source.sheets) > 1 else "input file"
        cells, unknown = _columns(sheet, entity)
        _require_key(sheet, entity, cells, unknown, place)
        if unknown and set(cells) <= set(entity.key) and not deleting:
            raise refuse_columns(f"Only key columns were recognised in the {place}", unknown)
        warnings += [f"Column {each} of the {place} was left out" for each in unknown]
        spread = {name: cells.pop(name) for name in list(cells) if is_spread(entity, name)}
        own = Draft(entity, origins(at, sheet.rows), cells, sheet.conventions)
        if deleting:
            drafts.append(own.keys_alone())
        else:
            drafts += [own, *(_spread(own, schema, params, *each) for each in spread.items())]
    return MappingResult(drafts, list(chosen), warnings)


def _refuse_misfit(sheet: Sheet, entity: Entity, schema: Schema) -> None:
    """`skuId, productId, name, brand` is mostly columns of products, but the names are SKUs'."""
    first = sheet.headers[0]
    if column_of(entity, first) or entity_named([entity], sheet.name):
        return
    values = [header for header in sheet.headers if column_of(entity, header) not in (None, *entity.key)]
    for other in schema.entities:
        if other.key == (column_of(other, first),) and any(
            column_of(other, each) not in (None, *entity.key) for each in values
        ):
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


def _require_key(
    sheet: Sheet, entity: Entity, cells: dict[str, Cells], unknown: list[str], place: str
) -> None:
    if lacking := lacking_key(entity, sheet):
        raise refuse_columns(f"Required column '{lacking[0]}' missing from {place}", unknown)
    # Left out, such a column would send its rows to other records: a tier's price to the base price.
    for name in set(entity.key) - set(cells):
        for header in sheet.headers:
            if not column_of(entity, header) and _resembles(fold(header), fold(name)):
                raise BadInput(
                    f"Column '{header}' of the {place} looks like the key column '{name}'. "
                    "Rename or remove it"
                )


def _resembles(header: str, name: str) -> bool:
    shortened = len(header) > 2 and name.startswith(header)
    return shortened or bool(get_close_matches(header, [name], cutoff=0.7))


def _spread(own: Draft, schema: Schema, params: ImportParams, header: str, cells: Cells) -> Draft:
    """The records in one column such as `attr.color`, each with the key of its row's own record."""
    spread = own.entity.spread
    assert spread
    text = trimmed(cells.text)
    stated = filled(text) if cells.faults is None else filled(text) | filled(cells.faults)
    removes = cleared(text) | (~stated & (params.blank_cells == "clear"))
    at = np.flatnonzero(stated | removes)
    values = {name: own.cells[name].take(at) for name in own.entity.key} | {
        spread.name: Cells(pa.repeat(header.partition(".")[2], len(at))),
        spread.value: cells.take(at),
    }
    entity = schema[spread.entity]
    labels = {field.name: header for field in entity.columns if field.name not in own.entity.key}
    return Draft(entity, own.origin[at], values, own.conventions, labels, own.entity.name, removes[at])
