"""Which senders list a record, and who owns each of its fields.

It is one short text in the record, so that a plan writes it together with the values:

    acme=*                             acme lists the record, and owns every value in it
    acme=*;erp:5=name;@pinned=brand    erp lists it too, at priority 5, and owns name; a person set brand
    @was=ACTIVE                        no sender lists it any more, and this status returns when one does

A store holds few distinct texts, so the work is done once for each of them and not for each record.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from feedmill.model.arrow.cells import Column, Mask
from feedmill.model.entity import Field

# The two owners that are not senders. No sender's id starts with @.
PINNED, NOBODY = "@pinned", "@nobody"
# In place of a field's name: the filled fields that are not named. The sender that created a record has them.
THE_REST = "*"
_WAS = "@was"
_ENTRY = re.compile(r"([^;:=]+)(?::(-?\d{1,10}))?(?:=([^;]*))?")
T = TypeVar("T")


@dataclass
class Ownership:
    """The ownership of one record."""

    # The senders that list it, each with its priority.
    senders: dict[str, int] = field(default_factory=dict)
    # By field: one of those senders, PINNED or NOBODY.
    owners: dict[str, str] = field(default_factory=dict)
    # The value that `onMissing` replaced, to restore when the record is listed again. Empty for a blank.
    was: str | None = None

    @classmethod
    def parse(cls, text: str | None) -> "Ownership":
        found = cls()
        for who, priority, names in _ENTRY.findall(text or ""):
            if who == _WAS:
                found.was = names
                continue
            if who not in (PINNED, NOBODY):
                found.senders[who] = int(priority or 0)
            found.owners |= dict.fromkeys(filter(None, names.split(",")), who)
        return found

    def text(self) -> str:
        """Equal ownerships give equal texts. A sender that has left `senders` loses its fields here."""
        names: dict[str, list[str]] = {sender: [] for sender in self.senders}
        for name, owner in sorted(self.owners.items()):
            if owner in self.senders or owner == PINNED:
                names.setdefault(owner, []).append(name)
            elif self.owners.get(THE_REST) in self.senders:
                names.setdefault(NOBODY, []).append(name)
        entries = [
            who + (f":{self.senders[who]}" if self.senders.get(who) else "") + f"={','.join(own)}".rstrip("=")
            for who, own in sorted(names.items())
        ]
        return ";".join(entries if self.was is None else [*entries, f"{_WAS}={self.was}"])

    def owner(self, name: str, *, in_the_rest: bool) -> str:
        return self.owners.get(name) or (self.owners.get(THE_REST, NOBODY) if in_the_rest else NOBODY)

    def gives_way(self, owner: str, sender: str, priority: int) -> bool:
        """Whether a sender may overwrite what this owner wrote."""
        return owner in (NOBODY, sender) or (owner != PINNED and priority > self.senders[owner])

    def changed_as(self, before: "Ownership", after: "Ownership", but: Collection[str]) -> "Ownership":
        """With the changes from `before` to `after`, but for those fields and what has changed otherwise."""
        wanted = {name: owner for name, owner in after.owners.items() if name not in but}
        expected = {name: owner for name, owner in before.owners.items() if name not in but}
        return Ownership(
            _merged(self.senders, before.senders, after.senders),
            _merged(self.owners, expected, wanted),
            after.was if self.was == before.was else self.was,
        )


def _merged(now: dict[str, T], before: dict[str, T], after: dict[str, T]) -> dict[str, T]:
    untouched = {name for name in before | after if now.get(name) == before.get(name)}
    kept = {name: value for name, value in now.items() if name not in untouched}
    return kept | {name: value for name, value in after.items() if name in untouched}


def may_be_in_the_rest(stored: Field) -> bool:
    """A default, or a list that senders add to, may be filled although no sender has set it."""
    return stored.default is None and not stored.shared


def where_ownership(texts: Column, test: Callable[[Ownership], bool]) -> Mask:
    """The records whose ownership passes a test."""
    distinct = texts.dictionary_encode(null_encoding="encode")
    passes = np.array([test(Ownership.parse(text)) for text in distinct.dictionary.to_pylist()], dtype=bool)
    return passes.take(np.asarray(distinct.indices))


def listed_by(sender: str, texts: Column) -> Mask:
    return where_ownership(texts, lambda ownership: sender in ownership.senders)
