"""Maps a file in our own columns: which entity each sheet holds, and which field each header names."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache

import numpy as np
import pyarrow as pa

from feedmill.engine.drafts import Draft, Mapped, trimmed
from feedmill.engine.params import ImportParams
from feedmill.engine.parse import cleared
from feedmill.engine.problems import origins
from feedmill.engine.schema import Schema
from feedmill.formats.sheet import ERRORS_HEADER, Sheet, Source
from feedmill.model.cells import Cells, filled
from feedmill.model.entity import Entity, Field, Spread
from feedmill.model.errors import BadInput
from feedmill.model.types import locale_tag


def fold(name: str) -> str:
    """A name without its case, spacing and punctuation."""
    # In the search for a header, whole cells and lines are tried against every name that we know.
    return _folded(name[:1000])


@lru_cache(4096)
def _folded(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def nearest(name: str, known: Iterable[str]) -> str:
    """A hint at the known name that is most like this one."""
    folded = {fold(each): each for each in known}
    found = get_close_matches(fold(name)[:100], folded, 1, cutoff=0)
    return f" (nearest known name: '{folded[found[0]]}')" if found else ""


@lru_cache(256)
def _fields(entity: Entity) -> dict[str, Field]:
    return {fold(field.name): field for field in entity.columns}


def column_of(entity: Entity, header: str) -> str | None:
    """The field, translation (`name.fr-FR`) or spread column (`attr.color`) that a header names."""
    fields = _fields(entity)
    base, _, rest = (part.strip() for part in header.partition("."))
    if rest and entity.spread and fold(base) == entity.spread.prefix:
        return f"{entity.spread.prefix}.{rest}"
    if field := fields.get(fold(header)):
        return field.name
    if rest and (field := fields.get(fold(base))) and field.translated and (tag := locale_tag(rest)):
        return f"{field.name}.{tag}"
    return None


def entity_named(entities: Sequence[Entity], name: str) -> Entity | None:
    # A full sheet continues on `products (2)`, and its error file is `products_errors.csv`.
    folded = fold(re.sub(r"(_errors|\s*\(\d+\))+$", "", name))
    return next(
        (each for each in entities if folded in map(fold, (each.name, each.label, *each.aliases))), None
    )


def map_source(source: Source, schema: Schema, entities: Sequence[Entity], params: ImportParams) -> Mapped:
    """`entities` are those that the feed takes, the likeliest first."""
    chosen = choose_entities(source.sheets, only_named(entities, params.entity))
    names = [entity.name for entity in entities]
    warnings = [
        f"Sheet '{sheet.name}' was left out{nearest(sheet.name, names)}"
        for at, sheet in enumerate(source.sheets)
        if at not in chosen
    ]
    # Only an export or a template, whose sheets are named, is meant to have no rows.
    sheets = [source.sheets[at] for at in chosen]
    if not any(
        len(each.rows) or (source.format != "csv" and entity_named(entities, each.name)) for each in sheets
    ):
        raise BadInput("The file is empty: it has a header but no rows")
    drafts = []
    for at, entity in chosen.items():
        place = f"sheet '{source.sheets[at].name}'" if len(source.sheets) > 1 else "input file"
        if not params.entity:
            _refuse_misfit(source.sheets[at], entity, schema)
        if not len(source.sheets[at].rows) and not has_key(entity, source.sheets[at]):
            continue
        columns = _columns(source.sheets[at], entity, place, params, warnings)
        drafts += _drafts(source.sheets[at], at, entity, columns, schema, params)
    return Mapped(drafts, list(chosen), warnings)


def only_named(entities: Sequence[Entity], asked: str | None) -> Sequence[Entity]:
    if not asked:
        return entities
    if (entity := entity_named(entities, asked)) is None:
        raise BadInput(f"entity: '{asked}' is not one of {', '.join(each.name for each in entities)}")
    return [entity]


def choose_entities(sheets: Sequence[Sheet], entities: Sequence[Entity]) -> dict[int, Entity]:
    named = {}
    for at, sheet in enumerate(sheets):
        # Entities may share an alias, as both kinds of policy do.
        if alike := [each for each in entities if entity_named([each], sheet.name)]:
            named[at] = max(alike, key=lambda each: _known(each, sheet))
    if named and len(sheets) > 1:
        return named
    # With no name to go by, sheets that hold no key are notes, unless there are no others.
    keyed = [at for at, sheet in enumerate(sheets) if any(has_key(each, sheet) for each in entities)]
    fullest = max(range(len(sheets)), key=lambda at: max(_known(each, sheets[at]) for each in entities))
    chosen = {at: _guess(sheets[at], entities) for at in keyed or [fullest]}
    if len(set(chosen.values())) < len(chosen):
        listed = ", ".join(f"'{sheets[at].name}'" for at in chosen)
        raise BadInput(
            f"More than one of the sheets {listed} holds the same entity. Give the one to import its name: "
            + ", ".join(sorted({each.name for each in chosen.values()}))
        )
    return chosen


def _known(entity: Entity, sheet: Sheet) -> int:
    return sum(column_of(entity, header) is not None for header in sheet.headers)


def _lacking(entity: Entity, sheet: Sheet) -> list[str]:
    found = {column_of(entity, header) for header in sheet.headers}
    return [name for name in entity.key if entity.field(name).required and name not in found]


def has_key(entity: Entity, sheet: Sheet) -> bool:
    return not _lacking(entity, sheet)


def _guess(sheet: Sheet, entities: Sequence[Entity]) -> Entity:
    scores = {entity: _known(entity, sheet) for entity in entities}
    best = [entity for entity in entities if scores[entity] == max(scores.values())]
    keyed = [entity for entity in best if has_key(entity, sheet)]
    # Files get names such as `products` whatever they hold, so only a perfect fit overrules one.
    perfect = keyed and scores[keyed[0]] == len(sheet.headers)
    if (
        (named := entity_named(entities, sheet.name))
        and has_key(named, sheet)
        and (named in best or not perfect)
    ):
        return named
    named = named if named in best else None
    if not keyed:
        close = has_key(entities[0], sheet) and scores[entities[0]] + 1 == scores[best[0]]
        return named or (entities[0] if close else best[0])
    # `name, status, categoryCode` is far likelier to be products that lost their key than categories.
    rival = entities[0] in best and entities[0] not in keyed
    if rival and (named or column_of(keyed[0], sheet.headers[0]) not in keyed[0].key):
        raise BadInput(
            f"Required column '{_lacking(entities[0], sheet)[0]}' missing from input file. "
            f"If the file holds {keyed[0].name}, set the entity parameter to {keyed[0].name}"
        )
    if len(keyed) > 1:
        options = " or ".join(entity.name for entity in keyed)
        raise BadInput(f"The columns of '{sheet.name}' fit {options}. Set the entity parameter to say which")
    return keyed[0]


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


def _resembles(header: str, name: str) -> bool:
    header, name = fold(header), fold(name)
    return (len(header) > 2 and name.startswith(header)) or bool(
        get_close_matches(header, [name], cutoff=0.7)
    )


def _columns(
    sheet: Sheet, entity: Entity, place: str, params: ImportParams, warnings: list[str]
) -> dict[str, int]:
    """Each known column's position."""
    columns: dict[str, int] = {}
    unknown = []
    for at, header in enumerate(sheet.headers):
        if name := column_of(entity, header):
            first = columns.setdefault(name, at)
            if first != at and not sheet.columns[first].text.equals(sheet.columns[at].text):
                raise BadInput(f"The {place} has two different columns for '{name}'. Remove one")
        elif not header.strip():
            unknown.append(f"number {at + 1}, which has no header,")
        elif fold(header) != fold(ERRORS_HEADER):
            unknown.append(f"'{header.strip()}'{nearest(header, [field.name for field in entity.columns])}")
    listed = f". Unknown columns: {', '.join(unknown[:20])}" if unknown else ""
    if lacking := _lacking(entity, sheet):
        raise BadInput(f"Required column '{lacking[0]}' missing from {place}{listed}")
    # Left out, such a column would send its rows to other records: a tier's price to the base price.
    for name in set(entity.key) - set(columns):
        for header in sheet.headers:
            if not column_of(entity, header) and _resembles(header, name):
                raise BadInput(
                    f"Column '{header}' of the {place} looks like the key column '{name}'. "
                    "Rename or remove it"
                )
    if unknown and set(columns) <= set(entity.key) and params.mode != "delete":
        raise BadInput(f"Only key columns were recognised in the {place}{listed}")
    warnings += [f"Column {each} of the {place} was left out" for each in unknown]
    return {name: at for name, at in columns.items() if params.mode != "delete" or name in entity.key}


def _drafts(
    sheet: Sheet, index: int, entity: Entity, columns: dict[str, int], schema: Schema, params: ImportParams
) -> list[Draft]:
    prefix = f"{entity.spread.prefix}." if entity.spread else None
    spread = {name: at for name, at in columns.items() if prefix and name.startswith(prefix)}
    cells = {name: sheet.columns[at] for name, at in columns.items() if name not in spread}
    own = Draft(entity, origins(index, sheet.rows), cells, sheet.spelling)
    return [own] + [
        spread_draft(own, schema, name, sheet.columns[at], blank_clears=params.blank_cells == "clear")
        for name, at in spread.items()
    ]


def spread_draft(own: Draft, schema: Schema, header: str, cells: Cells, *, blank_clears: bool) -> Draft:
    """The records in one column such as `attr.color`, each with the key of its row's own record."""
    spread = own.entity.spread
    assert isinstance(spread, Spread)
    text = trimmed(cells.text)
    stated = filled(text) if cells.faults is None else filled(text) | filled(cells.faults)
    removes = cleared(text) | (~stated if blank_clears else False)
    at = np.flatnonzero(stated | removes)
    values = {name: own.cells[name].take(at) for name in own.entity.key} | {
        spread.name: Cells(pa.repeat(header.partition(".")[2], len(at))),
        spread.value: cells.take(at),
    }
    entity = schema[spread.entity]
    labels = {field.name: header for field in entity.columns} | {
        name: own.labels.get(name, name) for name in own.entity.key
    }
    return Draft(entity, own.origin[at], values, own.spelling, labels, own.entity.name, removes[at])
