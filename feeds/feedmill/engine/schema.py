"""Entities that refer to each other, the store that holds them, and the rules that span records."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from feedmill.engine.feed import Hold, Run
from feedmill.engine.mapping.drafts import Draft
from feedmill.engine.params import ImportParams
from feedmill.engine.validate.records import Records
from feedmill.model.arrow.cells import Column
from feedmill.model.entity import Entity, Reference
from feedmill.stores.contract import Store

if TYPE_CHECKING:
    from feedmill.engine.validate.planner import Planner


@dataclass(frozen=True)
class Rule:
    """What a field type cannot check alone. Every hook sees the entities before its own as planned."""

    entity: str

    def prepare(self, drafts: list[Draft], planner: "Planner") -> list[Draft]:
        """Fill in or reread cells whose meaning depends on other records."""
        return drafts

    def sync_deletes(
        self, unlisted: Column, drafts: list[Draft], records: Records, planner: "Planner"
    ) -> Column:
        """Which of these keys, stored but not in the file, `sync` may delete."""
        return unlisted

    def check(self, records: Records, planner: "Planner") -> None:
        """Reject a file's records, or give them derived values."""

    def recheck(self, records: Records, planner: "Planner") -> None:
        """The same for an approval or an undo, which also sees what becomes of the later entities."""
        self.check(records, planner)

    def follow(self, records: Records, planner: "Planner") -> None:
        """Once the whole file is checked: add the changes that follow from it, or `veto` records."""

    def finish(self, records: Records, planner: "Planner") -> None:
        """The same, once it is also settled what will be deleted."""

    def holds(self, records: Records, planner: "Planner", limits: ImportParams) -> Iterable[Hold]:
        """Say why a person should look at these changes first."""
        return ()


@dataclass(frozen=True)
class Schema:
    # In the order of an export's sheets.
    entities: tuple[Entity, ...]
    store: Callable[[Run[Any]], Store]
    rules: tuple[Rule, ...] = ()
    # Brings the store's own schema up to date.
    migrate: Callable[[], None] = lambda: None

    def __getitem__(self, name: str) -> Entity:
        return next(entity for entity in self.entities if entity.name == name)

    def level(self, entity: Entity) -> int:
        """How many entities must be written, one after the other, before this one."""
        targets = {reference.target for reference in entity.references} - {entity.name}
        return max((self.level(self[target]) + 1 for target in targets), default=0)

    @cached_property
    def in_load_order(self) -> list[Entity]:
        return sorted(self.entities, key=self.level)

    def rules_of(self, entity: Entity) -> list[Rule]:
        return [rule for rule in self.rules if rule.entity == entity.name]

    def referrers(self, target: Entity) -> Iterator[tuple[Entity, Reference]]:
        for entity in self.entities:
            yield from ((entity, each) for each in entity.references if each.target == target.name)
