"""Pins: a field that a person has updated is kept against every sender, until it is released."""

from collections.abc import Callable, Collection

import numpy as np
import pyarrow.compute as pc

from feedmill.engine.problems import NO_ROW, Tally
from feedmill.engine.validate.records import Records
from feedmill.engine.validate.senders import warning_about
from feedmill.model.arrow.cells import Mask, filled
from feedmill.model.arrow.groups import Groups
from feedmill.model.entity import OWNERSHIP
from feedmill.model.ownership import NOBODY, PINNED, Ownership, may_be_in_the_rest, where_ownership


def pin_updates(records: Records) -> list[Tally]:
    """Pin the fields that rows change in stored records, and warn of those that were a sender's.

    Call it once the records are checked.
    """
    updating = records.kept & records.exists & (records.origin != NO_ROW)
    if records.entity.append_only or not updating.any():
        return []
    names = [name for name in records.ownable if records.entity.field(name).pinnable]
    changed = {name: where for name in names if (where := updating & records.changed(name)).any()}

    def pin(ownership: Ownership, name: str) -> None:
        ownership.owners[name] = PINNED

    _change_owners(records, changed, pin)
    if not changed or records.before(OWNERSHIP).null_count == len(records):
        return []
    taken = np.logical_or.reduce([where & _of_a_sender(records, name) for name, where in changed.items()])
    text = "This run has no sender, so it pins fields that senders' files then cannot change until released"
    return warning_about(records, taken, text)


def _of_a_sender(records: Records, name: str) -> Mask:
    def owned(*, in_the_rest: bool) -> Mask:
        return where_ownership(
            records.before(OWNERSHIP), lambda each: each.owner(name, in_the_rest=in_the_rest) in each.senders
        )

    in_the_rest = filled(records.before(name)) & may_be_in_the_rest(records.entity.field(name))
    return np.where(in_the_rest, owned(in_the_rest=True), owned(in_the_rest=False))


def release_pins(records: Records, names: Collection[str]) -> None:
    """Let senders write these fields of the records again. The first one to send a field then owns it."""

    def release(ownership: Ownership, name: str) -> None:
        if ownership.owners.get(name) == PINNED:
            ownership.owners[name] = NOBODY

    if not records.entity.append_only:
        listed = records.kept & records.exists & (records.origin != NO_ROW)
        _change_owners(records, dict.fromkeys(names, listed), release)


def _change_owners(
    records: Records, fields: dict[str, Mask], change: Callable[[Ownership, str], None]
) -> None:
    """Only the ownership of the affected records is read, so that a daily file pays for what it changes."""
    if not fields:
        return
    affected = np.logical_or.reduce(list(fields.values()))
    earlier = records.stated(OWNERSHIP)
    records.load_ownership(affected | np.asarray(earlier.is_valid()))
    current = records.after(OWNERSHIP)
    groups, texts = Groups(len(records), [current, *fields.values()]), []
    for at in groups.samples:
        ownership = Ownership.parse(current[at].as_py())
        for name in (name for name, where in fields.items() if where[at]):
            change(ownership, name)
        texts.append(ownership.text())
    records.given[OWNERSHIP] = pc.if_else(affected, groups.texts(texts), earlier)
