"""What the formulas of an edit can see: a record's fields, its attribute values, and those of its parents."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow.compute as pc

from feedmill.engine.lookup import unknown_field
from feedmill.engine.mapping.headers import column_of, fold, is_spread
from feedmill.engine.schema import Schema
from feedmill.formulas import StoredColumn
from feedmill.model.arrow.cells import Column, Mask, blank, filled, mask
from feedmill.model.arrow.columns import Columns, locate, pick, select, stack
from feedmill.model.entity import KEY, UNREADABLE, Entity, Reference, join_key
from feedmill.stores.contract import Store


@dataclass(frozen=True)
class ColumnPath:
    """A column of the record itself, or of the parent that these references lead to."""

    references: tuple[Reference, ...]
    entity: Entity
    column: str


def parents_of(schema: Schema, entity: Entity) -> dict[str, tuple[Reference, ...]]:
    """The shortest way to each parent, named after the field that refers to it: `product` for productId."""
    found: dict[str, tuple[Reference, ...]] = {}
    ways: list[tuple[Reference, ...]] = [(each,) for each in entity.references]
    for way in ways:
        if (name := re.sub("(Id|Code)$", "", way[-1].fields[-1])) not in found:
            found[name] = way
            ways += [(*way, each) for each in schema[way[-1].target].references]
    return found


def column_path(schema: Schema, entity: Entity, name: str) -> ColumnPath:
    """What a name between brackets stands for. Raises BadInput."""
    parents = parents_of(schema, entity)
    first, _, rest = name.partition(".")
    way = next((each for parent, each in parents.items() if rest and fold(parent) == fold(first)), ())
    owner = schema[way[-1].target] if way else entity
    column = column_of(owner, rest if way else name)
    if column and (
        is_spread(owner, column) or any(column.partition(".")[0] == each.name for each in owner.columns)
    ):
        return ColumnPath(way, owner, column)
    known = [each.name for each in entity.columns]
    known += [
        f"{parent}.{each.name}" for parent, to in parents.items() for each in schema[to[-1].target].columns
    ]
    raise unknown_field(entity, name, known)


@dataclass
class StoredRows:
    """A page of stored records. It reads what else a formula names, for these records only."""

    schema: Schema
    store: Store
    entity: Entity
    # KEY, and the fields that were read with it.
    page: Columns
    # By entity and field, what all pages have read of parents that any page may refer to, such as products.
    parents: dict[tuple[str, str], Columns]
    # The records for which a value that was asked for could not be read.
    unreadable: Mask = field(init=False)
    _columns: dict[str, StoredColumn] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.unreadable = filled(self.page.get(UNREADABLE, blank(len(self))))

    def __len__(self) -> int:
        return len(self.page[KEY])

    def only(self, where: Mask) -> "StoredRows":
        kept = replace(self, page=select(self.page, np.flatnonzero(where)), _columns={})
        kept.unreadable = self.unreadable[where]
        return kept

    def column(self, name: str) -> StoredColumn:
        if name not in self._columns:
            path = column_path(self.schema, self.entity, name)
            entity, keys = self.entity, self.page[KEY]
            for step, reference in enumerate(path.references):
                parts = [self._values(entity, keys, each, own=not step) for each in reference.fields]
                entity, keys = self.schema[reference.target], join_key(parts)
            if entity.spread and is_spread(entity, path.column):
                self._columns[name] = self._spread(entity, keys, path.column.partition(".")[2])
            else:
                values = self._values(entity, keys, path.column, own=not path.references)
                self._columns[name] = StoredColumn(values, entity.field(path.column).type)
        return self._columns[name]

    def _values(self, entity: Entity, keys: Column, name: str, *, own: bool = False) -> Column:
        if name in entity.key:
            return entity.split(keys)[name]
        if own and name in self.page:
            return self.page[name]
        found = self._find(entity, name, pc.unique(keys).drop_null())
        at = locate(keys, found[KEY])
        if UNREADABLE in found:
            self.unreadable |= filled(pick(found[UNREADABLE], at))
        return pick(found[name], at)

    def _find(self, entity: Entity, name: str, keys: Column) -> Columns:
        # Records that are in the order of the pages serve only one page.
        if entity.key[0] == self.entity.key[0]:
            return self.store.find(entity, [name], among=keys)
        known = self.parents.get((entity.name, name), {KEY: blank(0)})
        new = keys.filter(locate(keys, known[KEY]) < 0)
        found = self.store.find(entity, [name], among=new)
        wanted = select(found, np.flatnonzero(locate(found[KEY], new) >= 0))
        self.parents[entity.name, name] = known = stack([known, wanted])
        return known

    def _spread(self, entity: Entity, keys: Column, code: str) -> StoredColumn:
        """A column such as `attr.color`, whose cells are records of another entity."""
        assert entity.spread
        other, value = self.schema[entity.spread.entity], entity.spread.value
        parts = {
            name: self._values(entity, keys, name) if entity.has(name) else blank(len(keys))
            for name in other.key
        }
        parts[entity.spread.name] = pc.if_else(mask(keys.is_valid()), code, None)
        return StoredColumn(self._values(other, other.join(parts), value), other.field(value).type)
