"""Which stored records an edit has to read. One that names its records by id reads only those."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.edit.params import EditParams
from feedmill.engine.mapping.headers import column_of
from feedmill.formulas.tree import Call, Constant, Node, Reference
from feedmill.model.arrow.cells import blank
from feedmill.model.arrow.columns import Columns, locate, select
from feedmill.model.entity import KEY, SEPARATOR, Entity, join_key
from feedmill.stores.contract import Store


def candidates(params: EditParams, store: Store, fields: list[str] | None) -> Iterator[Columns]:
    """Pages with these fields of the records that `keys` allows, and for which `where` can be true."""
    entity = params.edited
    if params.keys is not None:
        return _with_key_starts(entity, store, fields, params.key_starts())
    for by in (entity.key[0], *entity.indexed):
        if params.where and (ids := _required_values(params.where.tree, entity, by)):
            return _with_ids(entity, store, fields, by, ids)
    return store.pages(entity, fields)


def _with_key_starts(
    entity: Entity, store: Store, fields: list[str] | None, starts: list[str]
) -> Iterator[Columns]:
    firsts = pa.array([start.partition(SEPARATOR)[0] for start in starts], pa.string())
    wanted = pa.array(starts, pa.string())
    for page in store.pages(entity, fields, entity.key[0] if len(entity.key) > 1 else KEY, firsts):
        parts = [part.fill_null("") for part in entity.split(page[KEY]).values()]
        named = [locate(join_key(parts[: at + 1]), wanted) >= 0 for at in range(len(parts))]
        yield select(page, np.flatnonzero(np.logical_or.reduce(named)))


def _with_ids(
    entity: Entity, store: Store, fields: list[str] | None, by: str, ids: set[str]
) -> Iterator[Columns]:
    """Formulas ignore case, and ids do not. An id that is stored just as typed means that one alone."""
    among = pa.array(sorted(ids))
    unknown = among.filter(locate(among, store.find(entity, [by], by, among)[by]) < 0)
    if len(unknown):
        stored = pc.unique(store.find(entity, [by])[by])
        among = pa.concat_arrays(
            [among, stored.filter(locate(pc.utf8_lower(stored), pc.utf8_lower(unknown)) >= 0)]
        )
    for page in store.pages(entity, None if fields is None else [*{*fields, by}], by, among):
        values = (page | entity.split(page[KEY])).get(by, blank(len(page[KEY])))
        yield select(page, np.flatnonzero(locate(values, among) >= 0))


def _required_values(node: Node, entity: Entity, field: str) -> set[str] | None:
    """The texts of which the field must equal one for the formula to be true. None if any value may do."""
    if not isinstance(node, Call):
        return None
    if node.name == "=":
        for column, value in (node.arguments, node.arguments[::-1]):
            named = isinstance(column, Reference) and column_of(entity, column.name) == field
            if named and isinstance(value, Constant) and isinstance(value.value, str) and value.value:
                return {value.value}
    found = [_required_values(each, entity, field) for each in node.arguments if node.name in ("AND", "OR")]
    known = [each for each in found if each]
    if node.name == "AND":
        return known[0] if known else None
    return set().union(*known) if known and len(known) == len(found) else None
