"""The base class of a domain's checks across records, and of its holds."""

from collections.abc import Iterable
from dataclasses import dataclass

from feedmill.engine.mapping.drafts import Draft
from feedmill.engine.params import ImportParams
from feedmill.engine.validate.measures import Counts, Measure
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import Records
from feedmill.model.arrow.cells import Column, Positions
from feedmill.model.arrow.columns import Columns
from feedmill.stores.contract import Changes, Store


@dataclass(frozen=True)
class Rule:
    """A check that a field type cannot make alone. Override the hooks you need, and list it in a `Schema`.

    The hooks run in this order. Each sees the entities that load before its own as the plan leaves them.
    """

    entity: str

    def prepare(self, drafts: list[Draft], planner: Planner) -> list[Draft]:
        """Fill in or reread cells whose meaning depends on other records."""
        return drafts

    def sync_deletes(
        self, unlisted: Column, drafts: list[Draft], records: Records, planner: Planner
    ) -> Column:
        """Which of these keys, stored but not in the file, `sync` may delete."""
        return unlisted

    def sync_kinds(self, keys: Columns) -> list[Column]:
        """All that `sync_deletes` asks about the file's keys. A partition sees one key of each such kind."""
        return []

    def check(self, records: Records, planner: Planner) -> None:
        """Reject a file's records, or give them derived values."""

    def recheck(self, records: Records, planner: Planner) -> None:
        """The same for an approval or an undo, which also sees what becomes of the later entities."""
        self.check(records, planner)

    def follow(self, records: Records, planner: Planner) -> None:
        """Once the whole file is checked: add the changes that follow from it, or `veto` records."""

    def finish(self, records: Records, planner: Planner) -> None:
        """The same, once it is also settled what will be deleted."""

    def measures(self, records: Records, planner: Planner, limits: ImportParams) -> Iterable[Measure]:
        """Count the changes of which too many hold the run. A run gets one hold for each reason."""
        return ()

    def stored_sizes(self, measure: Measure, records: Records, enough: int) -> Iterable[Counts]:
        """Growing lower bounds on the sizes of a measure's parts, which end with the true ones.

        `records` is empty, and gives the store. A size of `enough` passes, so none need be counted further.
        """
        return ()

    def implied(self, written: Changes, store: Store) -> Iterable[tuple[Changes, Positions]]:
        """For the journal: what these entries of a ledger have just done to other records, and which did."""
        return ()
