"""Collects the records mapped from all of a file's sheets, and turns them into drafts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np
import pyarrow as pa

from feedmill.engine.mapping.drafts import Draft
from feedmill.engine.mapping.field_values import FieldValues, filtered
from feedmill.engine.mapping.headers import first_five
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
    # The fields that are left out for records that are stored.
    create_only: frozenset[str] = frozenset()
    # Created if missing and otherwise left alone, whatever the mode.
    implied: bool = False
    # Warn when they are created.
    announced: bool = False
    # These three are as in Draft.
    labels: dict[str, str] = field(default_factory=dict)
    owner: str | None = None
    removes: Mask | None = None
    # Pass every column on untouched, even an empty one.
    verbatim: bool = False

    @property
    def at(self) -> Positions:
        """Each record's row, as a position in its sheet."""
        return next(iter(self.fields.values())).at

    @property
    def listed(self) -> bool:
        """Whether the import's mode applies to these records."""
        return not self.implied and not self.owner

    def filter(self, where: Mask) -> "RecordSet":
        return replace(self, fields=filtered(self.fields, where), defaults=filtered(self.defaults, where))


@dataclass
class MappedFile:
    """One file while it is being mapped: the job's settings, store look-ups, and the records so far."""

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
    # For `sync`: the keys, perhaps partial, of records whose cells are blank. Blanks in `gaps` keep the
    # stored record; blanks in `emptied` say that it is gone.
    gaps: list[RecordSet] = field(default_factory=list)
    emptied: list[RecordSet] = field(default_factory=list)
    # By sheet, the numbers of the rows that gave no records because they were filtered.
    left_out: dict[int, Positions] = field(default_factory=dict)
    # The owners for which the file gives every record of an entity.
    whole_lists: list[RecordSet] = field(default_factory=list)
    # Another store, for looking up entities and fields that the feed's own store lacks.
    related: "MappedFile | None" = None
    # By entity, the owners whose records also come in other files.
    shared: dict[str, Column] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # The parameters that the job must still give.
    needed: list[str] = field(default_factory=list)
    # Other keys that sheets of this file give to its records.
    aliases: dict[str, str] = field(default_factory=dict)
    # Tables that steps build once for the whole file, by name.
    lookups: dict[str, dict[str, str]] = field(default_factory=dict)

    @cached_property
    def problems(self) -> Problems:
        return Problems([sheet.name for sheet in self.sheets])

    @property
    def mode(self) -> str:
        return getattr(self.params, "mode", "upsert")

    def __getitem__(self, name: str) -> Entity:
        return next(each for each in self.known if each.name == name)

    def entity(self, name: str) -> Entity | None:
        return next((each for each in self.known if each.name == name), None)

    def wants(self, name: str) -> bool:
        return any(each.name == name for each in self.wanted)

    def find(self, name: str, fields: list[str], by: str = KEY, among: Column | None = None) -> Columns:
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

    def key_columns(self, part: RecordSet) -> Columns:
        """KEY and its parts, with null for what is unreadable. The import's own checks report that."""
        cells = {name: each.cells for name, each in part.fields.items() if name in part.entity.key}
        draft = Draft(part.entity, part.at, cells, self.sheets[part.sheet].conventions)
        records = parse([draft], cast(Store, self.store), Problems([]), blank_clears=False)
        return records.given | {KEY: records.key}

    def keys(self, part: RecordSet) -> Column:
        return self.key_columns(part)[KEY]

    def drafts(self) -> list[Draft]:
        parts = [part for part in self.parts if not part.implied]
        if self.deleting:
            return [self._draft(part).keys_alone() for part in parts if part.listed]
        for entity in dict.fromkeys(part.entity for part in self.parts if part.implied):
            # Keep one implied record for each key, and none where a row lists that key.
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
        if not part.create_only and not any(gap.any() for gap in gaps.values()):
            return part
        keys = self.keys(part)
        new = locate(keys, self.find(part.entity.name, [], among=keys)[KEY]) < 0
        fields |= {name: each.only(new) for name, each in fields.items() if name in part.create_only}
        for name, default in part.defaults.items():
            given = fields[name].only(~gaps[name]) if name in fields else None
            fields[name] = given.otherwise(default.only(new)) if given else default.only(new)
        if part.announced and len(made := show_key(keys.filter(new).drop_null())):
            listed = first_five(f"'{key}'" for key in made)
            self.warnings.append(f"{len(made):,} {part.entity.name} did not exist and are created: {listed}")
        return replace(part, fields=fields)

    def _draft(self, part: RecordSet) -> Draft:
        sheet = self.sheets[part.sheet]
        kept = {
            name: each
            for name, each in part.fields.items()
            if part.verbatim
            or name in part.entity.key
            or each.stated.any()
            or (self.blank_clears and each.said.any())
        }
        return Draft(
            part.entity,
            origins(part.sheet, sheet.rows[part.at]),
            {name: each.cells for name, each in kept.items()},
            sheet.conventions,
            {name: each.label for name, each in (part.defaults | part.fields).items() if each.label}
            | part.labels,
            part.entity.name if part.implied else part.owner,
            part.removes,
            {name: np.logical_not(each.said) for name, each in kept.items() if not part.verbatim},
        )


def without_broken_rows(sheet: Sheet) -> Sheet:
    """Rows with misaligned cells are reported separately, and must not imply any records."""
    return sheet if sheet.faults is None else take_rows(sheet, np.flatnonzero(~filled(sheet.faults)))


def take_rows(sheet: Sheet, at: Positions) -> Sheet:
    faults = None if sheet.faults is None else sheet.faults.take(at)
    places = None if sheet.places is None else sheet.places.take(at)
    columns = [each.take(at) for each in sheet.columns]
    return replace(sheet, columns=columns, rows=sheet.rows[at], faults=faults, places=places)
