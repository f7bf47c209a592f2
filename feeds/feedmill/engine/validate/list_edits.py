"""Columns that add items to a stored list, or remove some, and leave its other items alone."""

import pyarrow.compute as pc

from feedmill.engine.validate.records import CLEARED, Records
from feedmill.model.arrow.cells import Cells, Column, FileConventions, Mask, blank, filled
from feedmill.model.arrow.columns import differ
from feedmill.model.arrow.groups import Groups
from feedmill.model.arrow.lists import join_items, split_items


def apply_list_edits(records: Records) -> dict[str, Mask]:
    """Replace those columns with the lists that result. Returns, by list, where they alone change it."""
    edited: dict[str, Mask] = {}
    for column in (each for each in records.entity.fields if each.edits and each.name in records.given):
        assert column.edits
        (verb, name), items = column.edits, records.given.pop(column.name)
        records.stored.pop(column.name, None)
        edited.setdefault(name, ~filled(records.stated(name)))
        current = records.after(name)
        groups = Groups(len(records), [current, items])
        texts = [_edit(_items(current, at), verb, _items(items, at)) for at in groups.samples]
        parsed = records.entity.field(name).type.parse(Cells(groups.texts(texts)), FileConventions())
        records.reject_each(column.name, parsed.problems)
        changes = differ(parsed.values, current) & filled(items)
        records.given[name] = pc.if_else(changes, parsed.values.fill_null(CLEARED), records.stated(name))
    for name, where in edited.items():
        # One column may have taken back what another did.
        idle = where & ~differ(records.before(name), records.after(name))
        records.given[name] = pc.if_else(idle, blank(len(records)), records.given[name])
    return edited


def _items(lists: Column, at: int) -> list[str]:
    return [item for item in split_items(lists[at].as_py() or "") if item]


def _edit(current: list[str], verb: str, items: list[str]) -> str | None:
    result = current + items if verb == "add" else [item for item in current if item not in items]
    # The last bar keeps a lone item from being split at its commas.
    return join_items([*result, ""]) or None
