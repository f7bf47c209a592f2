"""Checks records against each other and the store, one entity at a time in load order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.mapping.drafts import WholeFile
from feedmill.engine.problems import Problems, Tally
from feedmill.engine.schema import Schema
from feedmill.engine.validate.parse import MISSING
from feedmill.engine.validate.records import CLEARED, Records
from feedmill.model.arrow.cells import Column, Mask, blank, filled, join, mask
from feedmill.model.arrow.columns import Columns, locate, pick, select, stack
from feedmill.model.entity import FOREIGN, KEY, Entity, Reference, join_key, show_key
from feedmill.stores.contract import Changes, Store


@dataclass(frozen=True)
class Veto:
    """Records that were found wrong only after others had relied on them. The file is then checked again."""

    entity: Entity
    keys: Column
    field: str
    messages: Column


@dataclass
class Planner:
    """The records of a file while they are validated. Rules read and change them through it."""

    schema: Schema
    store: Store
    problems: Problems
    # The records come from an earlier plan, to approve or undo it, and nothing may be added to them.
    replay: bool = False
    # See `Plan.restores`.
    restores: bool = False
    # In an undo: of an entity's field, the keys for which a later file has confirmed its value.
    confirmed_since: Callable[[str, str, Column], Mask] | None = None
    records: dict[str, Records] = field(default_factory=dict)
    # Updates of derived fields alone, which are written but not counted.
    upkeep: list[Changes] = field(default_factory=list)
    # By entity, what a sender may not write: the values that stay, and those that it sent.
    protected: dict[str, Changes] = field(default_factory=dict)
    warnings: list[str | Tally] = field(default_factory=list)
    vetoes: list[Veto] = field(default_factory=list)
    # What one rule has read from the store and another needs too.
    lookups: dict[str, Columns] = field(default_factory=dict)
    # Set if the records are one partition of a file.
    whole_file: WholeFile | None = None

    def kinds_in_file(self, entity: Entity) -> Columns | None:
        """In a partition: the parts of some keys that stand for all those of the file. See `WholeFile`."""
        return entity.split(pa.array(self.whole_file.keys, pa.string())) if self.whole_file else None

    def veto(self, records: Records, keys: Column, name: str, messages: Column) -> None:
        if len(keys):
            self.vetoes.append(Veto(records.entity, keys, name, messages))

    def records_of(self, entity: Entity) -> Records:
        """The entity's records so far, which may be none."""
        if entity.name not in self.records:
            nothing = Records.of(entity, self.store, self.problems, blank(0), entity.split(blank(0)))
            self.records[entity.name] = nothing
        return self.records[entity.name]

    def check(self, records: Records) -> None:
        """Check an entity's loaded records: required fields, references, then the schema's rules."""
        entity = records.entity
        self.records[entity.name] = records
        readable = filled(records.key) & ~records.removes
        if FOREIGN in records.given:
            # A record that is moved or restored comes back as it was, even with a value that we cannot read.
            readable &= ~filled(records.given[FOREIGN])
        for each in entity.columns:
            if each.required and each.name not in entity.key:
                given = records.stated(each.name)
                absent = ~records.exists & ~filled(given) | mask(pc.equal(given, CLEARED))
                records.reject(readable & absent, each.name, MISSING)
        for veto in self.vetoes:
            if veto.entity is entity:
                records.reject_each(veto.field, pick(veto.messages, locate(records.key, veto.keys)))
        for reference in entity.references:
            if reference.target != entity.name:
                self._check_reference(records, reference)
        for rule in self.schema.rules_of(entity):
            (rule.recheck if self.replay else rule.check)(records, self)
        # Last, since only then is it known which of the entity's own records are rejected.
        for reference in entity.references:
            if reference.target == entity.name:
                self._check_reference(records, reference)

    def view(
        self,
        name: str,
        fields: Sequence[str],
        by: str = KEY,
        among: Column | None = None,
        *,
        needed: bool = False,
    ) -> Columns:
        """As `Store.find`, but with the records as they will be when the plan so far is applied.

        With `needed`, records that are to be deleted are included, since a reference to one stops its delete.
        """
        stored = self.store.find(self.schema[name], fields, by, among)
        planned = self.records.get(name)
        if planned is None:
            return stored
        touched = planned.key.filter(planned.kept if needed else ~planned.bad)
        untouched = np.flatnonzero(locate(stored[KEY], touched) < 0)
        ours = {KEY: planned.key} | {each: planned.after(each) for each in fields}
        return stack([select(stored, untouched), select(ours, np.flatnonzero(planned.kept))])

    def _check_reference(self, records: Records, reference: Reference) -> None:
        """Reject the records whose target will not exist. One that keeps its target is not looked at."""
        if not set(reference.fields) & set(records.given):
            return
        at = np.flatnonzero(records.changed(*reference.fields) & ~records.removes)
        if not len(at):
            return
        target = self.records_of(self.schema[reference.target])
        wanted = join_key([records.after(name) for name in reference.fields])
        wanted = wanted if len(at) == len(records) else wanted.take(at)
        distinct = wanted.dictionary_encode()
        lost = self._absent(target, distinct.dictionary)
        if not lost.any():
            return
        lacking = mask(pa.array(lost).take(distinct.indices))
        at, wanted = at[lacking], wanted.filter(lacking)

        # Where the target is in the same row, the row already says what is wrong with it.
        listed = locate(wanted, target.key)
        row = np.append(target.origin, -1)[listed]
        told = (listed < 0) | (row != records.origin[at]) | (target is records)
        rejected = join("was rejected in ", self.problems.name_rows(np.maximum(row, 0)))
        absent = ". ".join(filter(None, ["does not exist", target.entity.how_to_add]))
        why = pc.if_else(listed >= 0, rejected, absent)
        message = join(f"{target.entity.label} '", show_key(wanted), "' ", why)
        where = np.zeros(len(records), dtype=bool)
        where[at[told]] = True
        records.note(where, reference.fields[-1], message.filter(told))
        records.bad[at] = True

    def _absent(self, target: Records, keys: Column) -> Mask:
        # A record that is about to be deleted counts as present, since this reference stops its delete.
        absent = locate(keys, target.key.filter(target.kept | target.exists)) < 0
        if absent.any():
            absent &= locate(keys, self.store.find(target.entity, [], among=keys.filter(absent))[KEY]) < 0
        return absent
