"""A field's `match`: finds the key of a stored record by another of its values, such as its GTIN."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.headers import fold, is_spread
from feedmill.engine.mapping.mapped_file import MappedFile
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.engine.validate.parse import parse_cells
from feedmill.model.arrow.cells import Cells, Column, Mask, filled, join, mask
from feedmill.model.arrow.columns import differ, locate, pick
from feedmill.model.arrow.strings import map_distinct
from feedmill.model.entity import KEY, Entity
from feedmill.model.errors import BadInput
from feedmill.model.fields.text import GTIN_LENGTHS
from feedmill.model.types import Gtin


def entity_to_search(entities: Sequence[Entity], key: str, by: str) -> Entity:
    """The entity whose records have both the field `key` and the value `by`.

    That is the key's own entity, or else one that refers to it: a product is found by the GTIN of its SKU.
    """
    own = [each for each in entities if each.key == (key,)]
    if not own:
        raise BadInput(f"match gives the key of a stored record, such as skuId, and '{key}' is not one")
    referring = [each for each in entities if len(each.key) == 1 and each.has(key)]
    for each in (*own, *referring):
        if is_spread(each, by) or (each.has(by) and by != key):
            return each
    raise BadInput(f"match: '{by}' is no other field of {own[0].name}. Name one such as gtin, or attr.<code>")


def match_stored(
    rows: SheetRows, key: str, by: str, values: FieldValues, *, has_default: bool
) -> tuple[FieldValues, Mask]:
    """The keys for these values, and where a value matches no record and so fails."""
    files = [each for each in (rows.file, rows.file.related) if each and each.store]
    entity = entity_to_search([entity for each in files for entity in each.known], key, by)
    file = next(each for each in files if entity in each.known)
    if is_spread(entity, by):
        wanted, problems = values.text, values.cells.faults
        stored, keys = _attribute_values(file, entity, key, by, wanted)
    else:
        parsed = parse_cells(entity.field(by).type, values.cells, rows.conventions)
        wanted, stored, keys = _field_values(file, entity, key, by, parsed.values)
        problems = parsed.problems

    order = pc.sort_indices(keys)
    stored, keys = stored.take(order), keys.take(order)
    first = pick(keys, locate(wanted, stored))
    last = pick(keys[::-1], locate(wanted, stored[::-1]))
    several = differ(first, last)
    unknown = filled(wanted) & ~filled(first) & (not has_default)
    cells = Cells(pc.if_else(several, None, first), np.ones(len(first), dtype=bool), problems)
    found = FieldValues(cells, values.at, values.said, values.label, values.headers)
    quoted = join(f" stored {entity.label} has the {by} '", pc.utf8_slice_codeunits(values.text, 0, 60), "'")
    found = found.faulted(several, join("More than one", quoted, ": '", first, "' and '", last, "'"))
    return found.faulted(unknown, join("No", quoted)), unknown


def _field_values(
    file: MappedFile, entity: Entity, key: str, by: str, wanted: Column
) -> tuple[Column, Column, Column]:
    """The wanted and the stored values in a form that can be compared, and the key for each stored one."""
    is_gtin, among = isinstance(entity.field(by).type, Gtin), wanted
    if is_gtin:
        # Leading zeros do not count: a 12-digit UPC is the same GTIN as its 13-digit EAN.
        wanted = pc.ascii_ltrim(wanted, "0")
        among = pa.concat_arrays([pc.ascii_lpad(wanted, length, "0") for length in GTIN_LENGTHS])
    fields = [name for name in (key, by) if name not in entity.key]
    found = file.find(entity.name, fields, KEY if by in entity.key else by, among)
    found |= entity.split(found[KEY])
    stored = pc.ascii_ltrim(found[by], "0") if is_gtin else found[by]
    return wanted, stored.filter(filled(found[key])), found[key].drop_null()


def _attribute_values(
    file: MappedFile, entity: Entity, key: str, by: str, wanted: Column
) -> tuple[Column, Column]:
    """The stored values of a column such as `attr.supplier_no`, and the key for each."""
    spread = entity.spread
    assert spread
    found = file.find(spread.entity, [spread.value], spread.value, wanted)
    found |= file[spread.entity].split(found[KEY])
    same_code = pc.equal(map_distinct(found[spread.name], fold), fold(by.partition(".")[2]))
    here = mask(same_code) & filled(found[key])
    return found[spread.value].filter(here), found[key].filter(here)
