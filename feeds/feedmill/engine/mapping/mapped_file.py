"""What a file yields: the records of all its sheets, gathered and then turned into drafts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np
import pyarrow as pa

from feedmill.engine.mapping.drafts import Draft
from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.headers import fold
from feedmill.engine.params import FileParams
from feedmill.engine.problems import Problems, origins
from feedmill.engine.validate.parse import parse
from feedmill.formats.sheet import Sheet
from feedmill.model.arrow.cells import Column, Mask, Positions, blank, filled
from feedmill.model.arrow.columns import Columns, first_uses, locate, pick
from feedmill.model.entity import KEY, Entity, show_key
from feedmill.stores.contract import Store

Fields = dict[str, FieldValues]


@dataclass(frozen=True)
class RecordSet:
    """Records of one entity from one sheet."""

    entity: Entity
    sheet: int
    fields: Fields
    # For blanks in the records that are not stored yet.
    defaults: Fields = field(default_factory=dict)
    # Created if missing and otherwise left alone, whatever the mode.
    implied: bool = False
    # Creating them is worth a warning.
    announced: bool = False
    owner: str | None = None
    removes: Mask | None = None

    @property
    def at(self) -> Positions:
        """Each record's row, as a position in its sheet."""
        return next(iter(self.fields.values())).at

    @property
    def listed(self) -> bool:
        """Whether the import's mode applies to these records."""
        return not self.implied and not self.owner

    def filter(self, where: Mask) -> "RecordSet":
        fields, defaults = (
            {name: each.filter(where) for name, each in side.items()} for side in (self.fields, self.defaults)
        )
        return replace(self, fields=fields, defaults=defaults)


@dataclass
class MappedFile:
    sheets: Sequence[Sheet]
    # The feed's name, the entities that it takes, and all those of its store.
    feed: str
    wanted: Sequence[Entity]
    known: Sequence[Entity]
    store: Store | None
    params: FileParams
    deleting: bool = False
    syncing: bool = False
    blank_clears: bool = False
    parts: list[RecordSet] = field(default_factory=list)
    # For `sync`: the keys, or their first parts, of records that rows lack for blank cells. In `emptied`,
    # the blanks mean that there is no such record.
    gaps: list[RecordSet] = field(default_factory=list)
    emptied: list[RecordSet] = field(default_factory=list)
    # The owners, such as products, for which the file gives every record of an entity.
    whole_lists: list[RecordSet] = field(default_factory=list)
    # Where to look up what the feed's own store has no place for, as the catalog is to the inventory.
    related: "MappedFile | None" = None
    # By entity, the owners whose records also come in other files.
    shared: dict[str, Column] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # The parameters that the job must still give.
    needed: dict[str, str] = field(default_factory=dict)
    # Other names that sheets of this file give to products.
    aliases: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # A row whose cells have slipped is reported apart. It must not be the one to bring in a category.
        self.sheets = [
            sheet if sheet.faults is None else take_rows(sheet, np.flatnonzero(~filled(sheet.faults)))
            for sheet in self.sheets
        ]

    @cached_property
    def problems(self) -> Problems:
        return Problems([sheet.name for sheet in self.sheets])

    @property
    def mode(self) -> str:
        return getattr(self.params, "mode", "upsert")

    def entity(self, name: str) -> Entity | None:
        return next((each for each in self.known if each.name == name), None)

    def wants(self, name: str) -> bool:
        return any(each.name == name for each in self.wanted)

    def find(
        self, name: str, fields: list[str], by: str = KEY, among: Column | None = None
    ) -> dict[str, Column]:
        """As `Store.find`. For an entity or field that the feed's store lacks, the related store answers."""
        entity = self.entity(name)
        if not self.store or not entity or not set(fields) <= {each.name for each in entity.fields}:
            if self.related:
                return self.related.find(name, fields, by, among)
            return dict.fromkeys([KEY, *fields], blank(0))
        return self.store.find(entity, fields, by, among)

    def stored(self, name: str, wanted: str, keys: Column) -> Column:
        """One field, or KEY, of the stored records with these keys."""
        found = self.find(name, [] if wanted == KEY else [wanted], among=keys)
        return pick(found[wanted], locate(keys, found[KEY]))

    @cached_property
    def attribute_codes(self) -> dict[str, str]:
        """The codes in use, by their folded form, so that `Color` fills the attribute `color`."""
        return {fold(code): code for code in self.find("attributes", [])[KEY].to_pylist()}

    def key_columns(self, part: RecordSet) -> Columns:
        """KEY and its parts, with null for what is unreadable. The import's own checks report that."""
        draft, store = self._draft(part).keys_alone(), cast(Store, self.store)
        records = parse([draft], store, Problems([]), blank_clears=False)
        return records.given | {KEY: records.key}

    def keys(self, part: RecordSet) -> Column:
        return self.key_columns(part)[KEY]

    def drafts(self) -> list[Draft]:
        parts = [part for part in self.parts if not part.implied]
        if self.deleting:
            return [self._draft(part).keys_alone() for part in parts if part.listed]
        for entity in dict.fromkeys(part.entity for part in self.parts if part.implied):
            # Each is implied once, and only if no row lists it.
            implied = [part for part in self.parts if part.implied and part.entity is entity]
            listed = [part for part in parts if part.entity is entity]
            first = first_uses(pa.concat_arrays([self.keys(part) for part in listed + implied]))
            edges = np.cumsum([len(part.at) for part in listed + implied])
            parts += map(RecordSet.filter, implied, np.split(first, edges)[len(listed) : -1])
        return [self._draft(self._with_defaults(part)) for part in parts]

    def _with_defaults(self, part: RecordSet) -> RecordSet:
        fields = dict(part.fields)
        gaps = {
            name: each.stated & ~fields[name].stated if name in fields else each.stated
            for name, each in part.defaults.items()
        }
        if not any(gap.any() for gap in gaps.values()):
            return part
        keys = self.keys(part)
        new = locate(keys, self.find(part.entity.name, [], among=keys)[KEY]) < 0
        for name, default in part.defaults.items():
            given = fields[name].only(~gaps[name]) if name in fields else None
            fields[name] = given.otherwise(default.only(new)) if given else default.only(new)
        if part.announced and len(made := show_key(keys.filter(new).drop_null())):
            listed = ", ".join(f"'{key}'" for key in made[:5].to_pylist()) + (" …" if len(made) > 5 else "")
            self.warnings.append(f"{len(made):,} {part.entity.name} did not exist and are created: {listed}")
        return replace(part, fields=fields)

    def _draft(self, part: RecordSet) -> Draft:
        sheet = self.sheets[part.sheet]
        spoken = {
            name: each
            for name, each in part.fields.items()
            if name in part.entity.key or each.stated.any() or (self.blank_clears and each.said.any())
        }
        return Draft(
            part.entity,
            origins(part.sheet, sheet.rows[part.at]),
            {name: each.cells for name, each in spoken.items()},
            sheet.conventions,
            {name: each.label for name, each in (part.defaults | part.fields).items() if each.label},
            part.entity.name if part.implied else part.owner,
            part.removes,
            {name: np.logical_not(each.said) for name, each in spoken.items()},
        )


def take_rows(sheet: Sheet, at: Positions) -> Sheet:
    faults = None if sheet.faults is None else sheet.faults.take(at)
    return replace(
        sheet, columns=[each.take(at) for each in sheet.columns], rows=sheet.rows[at], faults=faults
    )
