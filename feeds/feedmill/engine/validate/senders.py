"""What a sender may write: its rows take the fields that they may, and the others are protected."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.params import ImportParams
from feedmill.engine.problems import EXAMPLES, NO_ROW, Tally
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import CLEARED, Records
from feedmill.model.arrow.cells import Column, Mask, blank, filled, mask
from feedmill.model.arrow.columns import Columns, differ, locate, select
from feedmill.model.arrow.groups import Groups
from feedmill.model.entity import OWNERSHIP, show_key
from feedmill.model.ownership import NOBODY, PINNED, THE_REST, Ownership, may_be_in_the_rest
from feedmill.stores.contract import Changes


@dataclass(frozen=True)
class _FieldUse:
    """What each record does with one field."""

    writes: Mask
    clears: Mask
    # It only adds items to a list or removes some, which leaves the list open to other senders.
    edits: Mask
    # The field is, or once written will be, among those that THE_REST stands for.
    was_in_the_rest: Mask
    will_be_in_the_rest: Mask


@dataclass
class _Verdict:
    """The outcome for one group of alike records."""

    ownership: Ownership
    protected: set[str] = field(default_factory=set)
    # It is not deleted, although a row asks for that.
    stays: bool = False
    # The value that returns, now that the record is listed again.
    restored: str | None = None


def apply_ownership(
    records: Records, planner: Planner, params: ImportParams, missing: Mask, edited: dict[str, Mask]
) -> None:
    """Give a sender's records their new ownership, and take back what it may not write.

    `missing` are the records that it no longer lists, and `edited` the lists that rows only add to or trim.
    """
    rules = _SenderRules(records, params, missing, edited)
    groups = Groups(len(records), rules.inputs())
    verdicts = [rules.judge(at) for at in groups.samples]
    records.given[OWNERSHIP] = groups.texts([each.ownership.text() for each in verdicts])
    _protect(records, planner, groups, verdicts)
    if (switch := records.entity.on_missing("deactivate")) and any(
        each.restored is not None for each in verdicts
    ):
        name, inactive = switch
        restored = groups.texts([each.restored for each in verdicts])
        still_off = pc.fill_null(pc.equal(records.before(name), inactive), False)
        records.given[name] = pc.coalesce(records.stated(name), pc.if_else(still_off, restored, None))


def protected_warnings(records: Records, planner: Planner) -> list[Tally]:
    """Call it once the records are checked, since a rejected one is not also protected."""
    if not (protected := planner.protected.get(records.entity.name)):
        return []
    text = "Changes were not written where a field belongs to another sender, or is pinned until released"
    return warning_about(records, ~records.bad & (locate(records.key, protected.keys) >= 0), text)


def warning_about(records: Records, where: Mask, text: str) -> list[Tally]:
    """A warning that counts these records and names the first, if there are any."""
    if not len(keys := records.key.filter(where)):
        return []
    first = [(0, key) for key in show_key(keys.take(pc.bottom_k_unstable(keys, EXAMPLES))).to_pylist()]
    text = f"{text}, in {records.entity.name} ({{count:,}}): {{examples}}"
    return [Tally(text=text, count=len(keys), examples=first)]


class _SenderRules:
    """Judges one record at a time. Records that are equal in all `inputs` get the same verdict."""

    def __init__(
        self, records: Records, params: ImportParams, missing: Mask, edited: dict[str, Mask]
    ) -> None:
        assert params.sender
        self.sender, self.priority = params.sender, params.priority
        self.records, self.missing, self.stored = records, missing, records.before(OWNERSHIP)
        # A record that rows only refer to, or that only must not count as missing, is not listed.
        self.listed = (records.origin != NO_ROW) & ~records.implied
        self.uses = {name: _use(records, name, edited.get(name)) for name in records.ownable}
        self.switch, self.replaced = records.entity.on_missing("deactivate"), blank(len(records))
        if self.switch and params.on_missing == "deactivate" and missing.any():
            name = self.switch[0]
            switched_off = missing & records.changed(name)
            self.replaced = pc.if_else(switched_off, records.before(name).fill_null(CLEARED), None)

    def inputs(self) -> list[Column | Mask]:
        flags = [flag for use in self.uses.values() for flag in vars(use).values()]
        texts = [each for each in (self.stored, self.replaced) if each.null_count < len(each)]
        return [*texts, self.listed, self.missing, self.records.exists, self.records.removes, *flags]

    def judge(self, at: int) -> _Verdict:
        verdict = _Verdict(Ownership.parse(self.stored[at].as_py()))
        if self.missing[at]:
            self._drop(at, verdict)
        elif self.records.removes[at]:
            self._delete(verdict)
        else:
            self._write(at, verdict)
        return verdict

    def _drop(self, at: int, verdict: _Verdict) -> None:
        """The sender leaves the record. While a pin blocks `onMissing`, it tries again with each file."""
        ownership = verdict.ownership
        written = (name for name, use in self.uses.items() if use.writes[at])
        verdict.protected = {name for name in written if ownership.owners.get(name) == PINNED}
        if not verdict.protected:
            del ownership.senders[self.sender]
            ownership.was = self.replaced[at].as_py()

    def _delete(self, verdict: _Verdict) -> None:
        ownership = verdict.ownership
        others = {*ownership.senders, *ownership.owners.values()}
        if not all(ownership.gives_way(other, self.sender, self.priority) for other in others):
            verdict.stays, verdict.protected = True, set(self.uses)
            ownership.senders.pop(self.sender, None)

    def _write(self, at: int, verdict: _Verdict) -> None:
        ownership, entity, taken = verdict.ownership, self.records.entity, {}
        if self.listed[at] and not self.records.exists[at]:
            ownership.owners[THE_REST] = self.sender
        for name, use in self.uses.items():
            if not use.writes[at]:
                continue
            owned_as = entity.field(name).owned_with or name
            owner = ownership.owner(owned_as, in_the_rest=use.was_in_the_rest[at])
            if not ownership.gives_way(owner, self.sender, self.priority):
                verdict.protected.add(name)
            elif not (use.edits[at] and owner == NOBODY):
                in_the_rest = use.will_be_in_the_rest[at] and not use.clears[at]
                if ownership.owner(owned_as, in_the_rest=in_the_rest) != self.sender:
                    taken[owned_as] = self.sender
        if self.listed[at]:
            ownership.senders[self.sender] = self.priority
            ownership.owners |= taken
            if self.switch and ownership.owners.get(self.switch[0]) != PINNED:
                verdict.restored = ownership.was
            ownership.was = None


def _use(records: Records, name: str, edited: Mask | None) -> _FieldUse:
    declared, given, never = (
        records.entity.field(name),
        records.given[name],
        np.zeros(len(records), dtype=bool),
    )
    had_value, cleared = filled(records.before(name)), mask(pc.equal(given, CLEARED))
    # Clearing a field that is blank already writes nothing, and so takes nothing.
    writes = filled(given) & (had_value | ~cleared)
    eligible = may_be_in_the_rest(declared)
    owned_value = filled(records.before(declared.owned_with)) if declared.owned_with else had_value
    return _FieldUse(
        writes,
        clears=writes & cleared,
        edits=never if edited is None else edited,
        was_in_the_rest=writes & owned_value if eligible else never,
        will_be_in_the_rest=writes if eligible else never,
    )


def _protect(records: Records, planner: Planner, groups: Groups, verdicts: list[_Verdict]) -> None:
    """Take the protected values out of the records, and note them for the preview."""
    if not any(each.protected or each.stays for each in verdicts):
        return
    affected = groups.flags([each.stays for each in verdicts])
    records.removes &= ~affected
    kept: Columns = {OWNERSHIP: records.before(OWNERSHIP)}
    sent = dict(kept)
    for name in records.ownable:
        if (blocked := groups.flags([name in each.protected for each in verdicts])).any():
            kept[name] = records.before(name)
            sent[name] = pc.if_else(blocked, records.after(name), kept[name])
            affected |= differ(kept[name], sent[name])
            records.given[name] = pc.if_else(pa.array(blocked), None, records.given[name])
    at = np.flatnonzero(affected)
    planner.protected[records.entity.name] = Changes(
        records.entity, "update", records.key.take(at), select(kept, at), select(sent, at)
    )
