"""What names mean: which entity a sheet holds, and which field a header names."""

import re
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice

from feedmill.formats.sheet import Sheet
from feedmill.model.entity import Entity, Field
from feedmill.model.errors import BadInput
from feedmill.model.types import FieldType, locale_tag


def fold(name: str) -> str:
    """A name without its case, spacing and punctuation."""
    # Cut and cached, because the search for the header row folds whole cells and lines many times.
    return _folded(name[:1000])


@lru_cache(4096)
def _folded(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def nearest(name: str, known: Iterable[str]) -> str:
    """A hint for a message, if the name looks like a misspelling of a known one."""
    folded = {fold(each): each for each in known}
    found = get_close_matches(fold(name)[:100], folded, 1, cutoff=0.75)
    return f" (nearest known name: '{folded[found[0]]}')" if found and folded[found[0]] != name else ""


def first_five(items: Iterable[object]) -> str:
    """For a message. An ellipsis shows that there are more."""
    first = [str(each) for each in islice(items, 6)]
    return ", ".join(first[:5]) + (" …" if len(first) > 5 else "")


def slip(given: Iterable[str], known: Collection[str]) -> str | None:
    """An error message for the first unknown name that is almost a known one."""
    folded = {fold(each): each for each in reversed(list(known))}
    for name in given:
        if name not in known and (alike := get_close_matches(fold(name)[:100], folded, 1, cutoff=0.85)):
            return f"{name}: Unknown name; write '{folded[alike[0]]}'"
    return None


@lru_cache(256)
def _fields(entity: Entity) -> dict[str, Field]:
    return {fold(field.name): field for field in entity.inputs}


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


def is_spread(entity: Entity, column: str) -> bool:
    return bool(entity.spread and column.startswith(f"{entity.spread.prefix}."))


def type_of(entity: Entity, column: str) -> FieldType | None:
    """None for a column such as `attr.color`, which is no field."""
    return None if is_spread(entity, column) else entity.field(column).type


def has_field(entity: Entity, name: str) -> bool:
    """Whether a rule's field, or translation, is one of this entity's. Two stores may share a name."""
    base, dot, _ = name.partition(".")
    fits = (each.name == name or (each.name == base and each.translated and dot) for each in entity.fields)
    return is_spread(entity, name) or any(fits)


def entity_named(entities: Sequence[Entity], name: str) -> Entity | None:
    # A full sheet continues on `name (2)`, and its error file is `name_errors.csv`.
    folded = fold(re.sub(r"(_errors|\s*\(\d+\))+$", "", name))
    found = (each for each in entities if folded in map(fold, (each.name, each.label, *each.aliases)))
    return next(found, None)


def require_entity(entities: Sequence[Entity], name: str, parameter: str) -> Entity:
    if entity := entity_named(entities, name):
        return entity
    raise BadInput(f"{parameter}: '{name}' is not one of {', '.join(each.name for each in entities)}")


def only_named(entities: Sequence[Entity], asked: str | None) -> Sequence[Entity]:
    return [require_entity(entities, asked, "entity")] if asked else entities


def choose_entities(sheets: Sequence[Sheet], entities: Sequence[Entity]) -> dict[int, Entity]:
    named = {}
    for at, sheet in enumerate(sheets):
        # Entities may share an alias. The one with more of these columns wins.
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


def lacking_key(entity: Entity, sheet: Sheet) -> list[str]:
    found = {column_of(entity, header) for header in sheet.headers}
    return [name for name in entity.key if entity.field(name).required and name not in found]


def has_key(entity: Entity, sheet: Sheet) -> bool:
    return not lacking_key(entity, sheet)


def _guess(sheet: Sheet, entities: Sequence[Entity]) -> Entity:
    scores = {entity: _known(entity, sheet) for entity in entities}
    best = [entity for entity in entities if scores[entity] == max(scores.values())]
    keyed = [entity for entity in best if has_key(entity, sheet)]
    # The sheet's name decides, unless every column belongs to another entity.
    perfect = keyed and scores[keyed[0]] == len(sheet.headers)
    named = entity_named(entities, sheet.name)
    if named and has_key(named, sheet) and (named in best or not perfect):
        return named
    named = named if named in best else None
    if not keyed:
        close = has_key(entities[0], sheet) and scores[entities[0]] + 1 == scores[best[0]]
        return named or (entities[0] if close else best[0])
    # A sheet that fits the feed's main entity as well as another has most likely lost its key column.
    rival = entities[0] in best and entities[0] not in keyed
    if rival and (named or column_of(keyed[0], sheet.headers[0]) not in keyed[0].key):
        raise BadInput(
            f"Required column '{lacking_key(entities[0], sheet)[0]}' missing from input file. "
            f"If the file holds {keyed[0].name}, set the entity parameter to {keyed[0].name}"
        )
    if len(keyed) > 1:
        options = " or ".join(entity.name for entity in keyed)
        raise BadInput(f"The columns of '{sheet.name}' fit {options}. Set the entity parameter to say which")
    return keyed[0]
