"""What `sync` leaves alone although no row lists it.

A row of our own columns is one record, and blanks keep its values. A profile's row holds several records:
it omits those whose cells are blank, and may have no columns at all for others. Neither means a delete.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.mapping.drafts import Draft
from feedmill.engine.mapping.mapped_file import MappedFile, RecordSet
from feedmill.engine.params import ImportParams
from feedmill.engine.problems import NO_ROW
from feedmill.model.arrow.cells import Cells, Column, FileConventions, Mask, blank, filled
from feedmill.model.arrow.columns import Columns, locate
from feedmill.model.entity import KEY, Entity, join_key


def sync_exclusions(file: MappedFile) -> list[Draft]:
    """Stored records as bare keys, which change nothing and count as listed."""
    drafts = []
    for entity in dict.fromkeys(part.entity for part in file.parts if part.listed):
        keys, labels = _excluded_keys(file, entity), _key_headers(file, entity)
        canonical = np.ones(len(keys), dtype=bool)
        cells = {name: Cells(each, canonical) for name, each in entity.split(keys).items()}
        origin = np.full(len(keys), NO_ROW)
        drafts.append(Draft(entity, origin, cells, FileConventions(), labels, entity.name))
    return drafts


def _key_headers(file: MappedFile, entity: Entity) -> dict[str, str]:
    """The file's columns for key parts, even those that no row fills."""
    parts = (part for part in (*file.gaps, *file.emptied) if part.entity is entity)
    return {name: min(each.headers) for part in parts for name, each in part.fields.items() if each.headers}


def _excluded_keys(file: MappedFile, entity: Entity) -> Column:
    parts = [part for part in file.parts if part.entity is entity]
    listed = [part for part in parts if part.listed]
    gaps = [part for part in file.gaps if part.entity is entity]
    emptied = [part for part in file.emptied if part.entity is entity]
    # The first part of a key names the record's owner.
    owner = entity.key[0]
    owners = _all(file, [*gaps, *emptied, *(listed if len(entity.key) > 1 else ())], owner)
    if not len(owners):
        return owners
    fields = [name for each in entity.references for name in each.fields if name not in entity.key]
    found = file.find(entity.name, fields, owner, owners)
    found |= entity.split(found[KEY])

    stays = locate(found[owner], owners) >= 0
    for part in (*listed, *emptied):
        stays &= ~_alternatives(file, part, found)
    stays |= locate(found[KEY], _all(file, gaps, KEY)) >= 0
    stays |= locate(found[owner], file.shared.get(entity.name, blank(0))) >= 0
    stays &= _in_scope(file, entity, listed, found) & ~_orphaned(file, entity, found)
    return found[KEY].filter(stays & (locate(found[KEY], _all(file, parts, KEY)) < 0))


def _all(file: MappedFile, parts: list[RecordSet], name: str) -> Column:
    """One part of the keys of these records, or KEY."""
    return pa.concat_arrays([blank(0), *(file.key_columns(part)[name] for part in parts)])


def _alternatives(file: MappedFile, part: RecordSet, found: Columns) -> Mask:
    """The stored records that these rows could have listed: they differ only in key parts that cells give."""
    owner, *rest = part.entity.key
    free = {name for name in rest if part.entity.field(name).required and name not in part.fields}
    free |= {name for name, values in part.fields.items() if values.headers}
    fixed = [owner, *(name for name in rest if name not in free)]
    theirs, ours = (
        join_key([side[name].fill_null("") for name in fixed]) for side in (found, file.key_columns(part))
    )
    return locate(theirs, ours) >= 0


def _in_scope(file: MappedFile, entity: Entity, listed: list[RecordSet], found: Columns) -> Mask | bool:
    """The records in scopes that the file names. Listing any other would widen the sync to its scope."""
    assert isinstance(file.params, ImportParams)
    limits, scope = file.params.sync_scope.model_dump(by_alias=True), entity.scope
    if scope is None or scope not in entity.key or limits["all"] or limits.get(scope) is not None:
        return True
    return locate(pc.fill_null(found[scope], ""), pc.fill_null(_all(file, listed, scope), "")) >= 0


def _orphaned(file: MappedFile, entity: Entity, found: Columns) -> Mask:
    """Records that refer to a record which the file no longer lists."""
    orphaned = np.zeros(len(found[KEY]), dtype=bool)
    for reference in entity.references:
        targets = [part for part in (*file.parts, *file.gaps) if part.entity.name == reference.target]
        if any(part.listed for part in file.parts if part.entity.name == reference.target):
            wanted = join_key([found[name] for name in reference.fields])
            orphaned |= filled(wanted) & (locate(wanted, _all(file, targets, KEY)) < 0)
    return orphaned
