"""Ownership in an approval, a retry or an undo. Other senders may have changed their part of it since."""

import numpy as np

from feedmill.engine.validate.records import Records
from feedmill.model.arrow.cells import Column, Mask, blank
from feedmill.model.arrow.columns import differ
from feedmill.model.arrow.groups import Groups
from feedmill.model.entity import OWNERSHIP
from feedmill.model.ownership import NOBODY, Ownership
from feedmill.stores.contract import Changes


def _versions(records: Records, changes: Changes) -> list[Column]:
    """The ownership as it is stored now, as the step expects it, and as the step would leave it."""
    sides = (records.stored, changes.before, changes.after)
    return [side.get(OWNERSHIP, blank(len(records))) for side in sides]


def taken_since(records: Records, changes: Changes) -> Mask:
    """The records in which the step would overrule a sender or a pin that its plan knew nothing of."""
    versions = _versions(records, changes)
    if not differ(versions[0], versions[1]).any():
        return np.zeros(len(records), dtype=bool)
    written = {
        records.entity.field(name).owned_with or name: differ(changes.before[name], after)
        for name, after in changes.after.items()
        if name != OWNERSHIP
    }
    groups, taken = Groups(len(records), [*versions, *written.values()]), []
    for at in groups.samples:
        now, expected, wanted = (Ownership.parse(each[at].as_py()) for each in versions)
        names = [name for name, where in written.items() if where[at]]
        # A delete, or what `onMissing` does, was planned for a record that no other sender lists.
        abandons = changes.action == "delete" or (names and expected.senders.keys() - wanted.senders.keys())
        newcomers = now.senders.keys() - expected.senders.keys()
        owners = (
            (now.owners.get(name), expected.owners.get(name), wanted.owners.get(name)) for name in names
        )
        overruled = any(owner not in (None, NOBODY, *known) for owner, *known in owners)
        taken.append(bool(abandons and newcomers) or overruled)
    return groups.flags(taken)


def merge_ownership(records: Records, changes: Changes, left_alone: dict[str, Mask]) -> None:
    """Make the step's changes of ownership in the stored one. A field that is left alone keeps its owner."""
    versions = _versions(records, changes)
    if not differ(versions[1], versions[2]).any():
        return
    groups, texts = Groups(len(records), [*versions, *left_alone.values()]), []
    for at in groups.samples:
        now, expected, wanted = (Ownership.parse(each[at].as_py()) for each in versions)
        kept = {name for name, where in left_alone.items() if where[at]}
        texts.append(now.changed_as(expected, wanted, but=kept).text())
    records.given[OWNERSHIP] = groups.texts(texts)
