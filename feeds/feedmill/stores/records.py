"""What the engine asks of a store. Values pass as canonical text; a store sees one tenant's records."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from feedmill.model.cells import Column, Positions
from feedmill.model.columns import Columns, select
from feedmill.model.entity import KEY, Entity

Action = Literal["create", "update", "delete"]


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

    def take(self, at: Positions) -> "Changes":
        return Changes(
            self.entity, self.action, self.keys.take(at), select(self.before, at), select(self.after, at)
        )


class Store(ABC):
    @abstractmethod
    def find(
        self, entity: Entity, fields: Sequence[str] | None, by: str = KEY, among: Column | None = None
    ) -> Columns:
        """KEY and these fields (None: all outside the key, translations too) of the stored records.

        With `among`, only those whose `by` is one of its values are needed, though more may come.
        """

    @abstractmethod
    def scan(self, entity: Entity, since: datetime | None) -> Iterator[Columns]:
        """Whole records in pages. None comes twice, whatever is written meanwhile."""

    @abstractmethod
    def count(self, entity: Entity, since: datetime | None = None) -> int: ...

    @abstractmethod
    def write(self, changes: Changes) -> None:
        """Apply changes durably. Applying them again, or beside another run, loses and doubles nothing."""

    @abstractmethod
    def round_trip(self, entity: Entity, action: Action) -> int:
        """How many records to write at once: enough to be fast, and few enough to stop within seconds."""
