"""Where a file gives an owner's complete list of items, removes the stored items that are not on it."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.mapped_file import MappedFile, RecordSet
from feedmill.model.arrow.cells import Cells, Column, blank
from feedmill.model.arrow.columns import locate
from feedmill.model.entity import KEY


def remove_unlisted_items(file: MappedFile) -> None:
    """These removals never put a run on hold, and are dropped if their row's new items are rejected."""
    if file.mode in ("create", "delete"):
        return
    for whole in file.whole_lists:
        entity, (owner, owners) = whole.entity, next(iter(whole.fields.items()))
        stored = file.find(entity.name, [], owner, owners.text)[KEY]
        parts = [part for part in file.parts if part.entity is entity]
        # Compare the unparsed keys first: most match, and then need no parsing.
        written = [entity.join({name: part.fields[name].text for name in entity.key}) for part in parts]
        if len(stored := _without(stored, written)):
            stored = _without(stored, [file.keys(part) for part in parts])
        key = entity.split(stored)
        at = locate(key[owner], owners.text)
        going = (at >= 0) & (locate(key[owner], file.shared.get(entity.name, blank(0))) < 0)
        if going.any():
            rows, every = owners.take(at[going]), np.ones(np.count_nonzero(going), dtype=bool)
            fields: dict[str, FieldValues] = {
                name: replace(rows, cells=Cells(each.filter(going), every)) for name, each in key.items()
            }
            file.parts.append(RecordSet(entity, whole.sheet, fields, owner=entity.name, removes=every))
    if file.mode == "update":
        # The list is a value of the record that is updated, so its new items are created.
        owned = {whole.entity: whole.entity.references[0].target for whole in file.whole_lists}
        file.parts[:] = [
            replace(part, owner=owned[part.entity]) if part.listed and part.entity in owned else part
            for part in file.parts
        ]


def _without(keys: Column, others: list[Column]) -> Column:
    return keys.filter(locate(keys, pa.concat_arrays([blank(0), *others])) < 0)
