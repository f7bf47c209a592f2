"""From drafts to records: each cell in its canonical form, and each key once."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.mapping.drafts import CLEAR, Draft
from feedmill.engine.problems import Problems
from feedmill.engine.validate.records import CLEARED, Records
from feedmill.model.arrow.cells import Cells, Column, FileConventions, Mask, Parsed, blank, filled, join, mask
from feedmill.model.arrow.columns import differ
from feedmill.model.arrow.lists import single_values
from feedmill.model.arrow.strings import ColumnBytes, trimmed
from feedmill.model.entity import Field, show_key
from feedmill.model.threads import by_column
from feedmill.model.types import FieldType, TextList
from feedmill.stores.contract import Store

MISSING = "Required field is missing"


def parse(drafts: Sequence[Draft], store: Store, problems: Problems, *, blank_clears: bool) -> Records:
    records, *more = (_parse(draft, store, problems, blank_clears) for draft in drafts)
    if more:
        records.extend(more)
    return records


def cleared(text: Column) -> Mask:
    """Where trimmed text asks to remove the value."""
    likely = mask(pc.starts_with(text, "__")) if ColumnBytes(text).holds(b"_") else np.zeros(len(text), bool)
    return mask(pc.equal(pc.utf8_upper(text), CLEAR)) if likely.any() else likely


def parse_cells(kind: FieldType, cells: Cells, conventions: FileConventions) -> Parsed:
    """Canonical values, with CLEARED where a cell asks for it."""
    if cells.listed and not isinstance(kind, TextList):
        cells = single_values(cells)
    text = trimmed(cells.text)
    clear = cleared(text)
    skipped = clear if cells.faults is None else clear | filled(cells.faults)
    text = pc.if_else(skipped, None, text) if skipped.any() else text
    parsed = kind.parse(replace(cells, text=text, faults=None), conventions)
    problems = [each for each in (cells.faults, parsed.problems) if each is not None]
    values = pc.if_else(clear, CLEARED, parsed.values) if clear.any() else parsed.values
    return Parsed(values, pc.coalesce(*problems) if problems else None)


def _parse(draft: Draft, store: Store, problems: Problems, blank_clears: bool) -> Records:
    entity, size = draft.entity, len(draft.origin)
    parsed = by_column(
        lambda name: parse_cells(entity.field(name).type, draft.cells[name], draft.conventions),
        draft.cells,
        size,
    )
    given = {name: each.values for name, each in parsed.items()}
    unreadable = np.zeros(size, dtype=bool)
    for name in entity.key:
        given[name] = _key_part(entity.field(name), given.get(name, blank(size)))
        if name in parsed and (faults := parsed[name].problems) is not None:
            unreadable |= filled(faults)
    key = entity.join(given)
    records = Records.of(
        entity, store, problems, pc.if_else(unreadable, None, key) if unreadable.any() else key, given
    )
    records.origin, records.labels, records.owners = draft.origin, [draft.labels], [draft.owner]
    if draft.removes is not None:
        records.removes |= draft.removes

    for name, each in parsed.items():
        records.reject_each(name, each.problems)
        if blank_clears and name not in entity.key:
            given[name] = pc.if_else(
                draft.silent.get(name, False), given[name], given[name].fill_null(CLEARED)
            )
    for name in entity.key:
        if entity.field(name).required:
            records.reject(~filled(given[name]), name, MISSING)
    return records


def _key_part(field: Field, values: Column) -> Column:
    if (clear := pc.equal(values, CLEARED)).true_count:
        values = pc.if_else(clear, None, values)
    return values if field.default is None else pc.fill_null(values, field.default)


def drop_repeats(records: Records) -> None:
    """Keep the first record of each key. A later one counts as the same if equal, and is rejected if not."""
    later, earlier = records.index.repeats()
    if not len(later):
        return
    unlike = records.removes[later] != records.removes[earlier]
    for name in records.fields:
        unlike |= differ(records.given[name].take(later), records.given[name].take(earlier))

    twins, clashes = later[~unlike], np.zeros(len(records), dtype=bool)
    clashes[later[unlike]] = True
    entity, problems = records.entity, records.problems
    problems.share(
        entity.name, records.key.take(twins), records.origin[earlier[~unlike]], records.origin[twins]
    )
    where = problems.name_rows(records.origin[earlier[unlike]])
    shown = show_key(records.key.filter(pa.array(clashes)))
    message = join(
        f"{entity.label} '", shown, "' is already in ", where, " with other values (duplicate key)"
    )
    records.note(clashes, entity.key[0], message, first=records.origin[earlier[unlike]])
    records.bad |= clashes
    dropped = copy(records)
    dropped.keep(later[unlike])
    records.clashes = dropped
    records.keep(np.setdiff1d(np.arange(len(records)), later, assume_unique=True))
