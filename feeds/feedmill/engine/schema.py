"""Entities that refer to each other, the store that holds them, and the rules that span records."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from feedmill.engine.feed import Run
from feedmill.model.entity import Entity, Reference
from feedmill.stores.contract import Store

if TYPE_CHECKING:
    from feedmill.engine.validate.rule import Rule


@dataclass(frozen=True)
class Schema:
    """The entities of one domain, with their store and their rules."""

    # In the order of an export's sheets.
    entities: tuple[Entity, ...]
    store: Callable[[Run[Any]], Store]
    rules: tuple["Rule", ...] = ()
    # Brings the store's own schema up to date.
    migrate: Callable[[], None] = lambda: None
    # The entities whose large files are planned in partitions. Their rules must never compare two records
    # of a file that differ in the first part of their key, and their `scope` must be in the key.
    partitioned: tuple[str, ...] = ()
    # How many records a partition should have.
    partition_records: int = 500_000

    def __getitem__(self, name: str) -> Entity:
        return next(entity for entity in self.entities if entity.name == name)

    def level(self, entity: Entity) -> int:
        """How many entities must be written, one after the other, before this one."""
        targets = {reference.target for reference in entity.references} - {entity.name}
        return max((self.level(self[target]) + 1 for target in targets), default=0)

    @cached_property
    def in_load_order(self) -> list[Entity]:
        return sorted(self.entities, key=self.level)

    def rules_of(self, entity: Entity) -> list["Rule"]:
        return [rule for rule in self.rules if rule.entity == entity.name]

    def referrers(self, target: Entity) -> Iterator[tuple[Entity, Reference]]:
        for entity in self.entities:
            yield from ((entity, each) for each in entity.references if each.target == target.name)
