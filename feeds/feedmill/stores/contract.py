"""What the engine asks of a store. Values pass as canonical text; a store sees one tenant's records."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, Self, TypeVar

from feedmill.model.arrow.cells import Column, Positions
from feedmill.model.arrow.columns import Columns, select, stack
from feedmill.model.entity import KEY, OWNERSHIP, Entity

Action = Literal["create", "update", "delete"]
NO_LIMIT = 2**62
T = TypeVar("T")


@dataclass(frozen=True)
class Changes:
    """Planned records of one entity. `before` and `after` hold the fields outside the key."""

    entity: Entity
    action: Action
    keys: Column
    # Empty for a create.
    before: Columns
    # Empty for a delete. An update has the same columns in both, and writes the cells that differ.
    after: Columns
    # Whether a ledger's entries also change the records that they are about.
    with_effects: bool = True

    @property
    def only_ownership(self) -> bool:
        """No value changes, so the records do not count as updated, and keep their time of update."""
        return self.action == "update" and self.after.keys() == {OWNERSHIP}

    def take(self, at: Positions) -> "Changes":
        return replace(
            self, keys=self.keys.take(at), before=select(self.before, at), after=select(self.after, at)
        )


@dataclass(frozen=True)
class KeyRange:
    """The records whose key starts with `field`, and whose value of it is from `low` up to just below `high`.

    The separator sorts before every character of an identifier, so whole keys compare the same way.
    """

    field: str
    low: str = ""
    # None for no upper end.
    high: str | None = None

    def holds(self, key: str) -> bool:
        return self.low <= key and (self.high is None or key < self.high)

    def overlaps(self, other: "KeyRange") -> bool:
        """Whether a record can be in both."""
        return self.field != other.field or self.holds(other.low) or other.holds(self.low)


def read_ahead(pages: Iterator[T], count: int = 1) -> Iterator[T]:
    """Fetch pages in a thread, from now on, and stay `count` pages ahead of the caller."""
    pool = ThreadPoolExecutor(1)
    coming = deque(pool.submit(next, pages, None) for _ in range(count))

    def fetched() -> Iterator[T]:
        with pool:
            while (page := coming.popleft().result()) is not None:
                coming.append(pool.submit(next, pages, None))
                yield page

    return fetched()


class Store(ABC):
    """Where one tenant's records are kept. The engine reads it in pages, and writes planned changes."""

    # Unique among the tenant's stores. Runs that write to the same store wait for each other.
    name = "default"
    # The catalog that it holds, if any.
    catalog_id: str | None = None
    key_range: KeyRange | None = None

    def within(self, key_range: KeyRange | None) -> Self:
        """This store, but `pages` and `count` see only that range of each entity whose key starts so."""
        part = copy(self)
        part.key_range = key_range
        return part

    def range_of(self, entity: Entity) -> KeyRange | None:
        return self.key_range if self.key_range and self.key_range.field == entity.key[0] else None

    @abstractmethod
    def pages(
        self, entity: Entity, fields: Sequence[str] | None, by: str = KEY, among: Column | None = None
    ) -> Iterator[Columns]:
        """KEY and these fields (None: all outside the key, translations too) of the stored records.

        Without `among`, all come, in key order. With it, only those whose `by` is one of its values are
        needed, though more may come.
        Where needed, a page also has FOREIGN columns (if `fields` is None) or an UNREADABLE one (if not).
        """

    def find(
        self, entity: Entity, fields: Sequence[str] | None, by: str = KEY, among: Column | None = None
    ) -> Columns:
        """All of `pages`, concatenated."""
        return stack(self.pages(entity, fields, by, among), [KEY, *(fields or ())])

    @abstractmethod
    def scan(self, entity: Entity, since: datetime | None) -> Iterator[Columns]:
        """All declared fields, for an export. No record comes twice, whatever is written meanwhile."""

    @abstractmethod
    def count(self, entity: Entity, since: datetime | None = None, limit: int = NO_LIMIT) -> int: ...

    @abstractmethod
    def write(self, changes: Changes) -> None:
        """Apply changes durably. Applying them again, or beside another run, loses and doubles nothing."""

    def round_trip(self, entity: Entity, action: Action) -> int:
        """How many records to write at once: enough to be fast, and few enough to stop within seconds."""
        return 1000 if action == "update" else 2500
