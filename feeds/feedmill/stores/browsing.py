"""What a store must do so that people can page through its records, filter and search them."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from feedmill.model.arrow.cells import Column
from feedmill.model.entity import Entity
from feedmill.stores.contract import Store

# How many values of a key part to ask for in one query.
LOOKUPS = 200


@dataclass(frozen=True)
class Query:
    """Which records a person wants to see."""

    # Canonical values by field, with None for a blank. A list must have the value's items.
    equal: Mapping[str, str | None] = field(default_factory=dict)
    # The start of a key or, if `by_words`, words of the entity's searched fields.
    text: str = ""
    by_words: bool = True
    # The keys of further records that count as matching the text.
    also: Sequence[str] = ()
    after: str | None = None
    limit: int = 50

    @property
    def key_starts(self) -> set[str]:
        """Keys are case-sensitive, but people type them in any case."""
        return {self.text, self.text.upper(), self.text.lower(), self.text.capitalize()}


class BrowsableStore(Store):
    @abstractmethod
    def browse(self, entity: Entity, query: Query) -> Column:
        """The keys of the first records that match, in key order."""
