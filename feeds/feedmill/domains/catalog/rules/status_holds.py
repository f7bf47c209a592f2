"""Holds a file that takes much of a catalog off sale."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.commerce_params import CommerceParams
from feedmill.engine.holds.limits import growing_counts, show_changes
from feedmill.engine.params import ImportParams
from feedmill.engine.validate.measures import Counts, Limit, Measure
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import Records
from feedmill.engine.validate.rule import Rule
from feedmill.model.arrow.cells import Column, Mask, mask


def _is_active(status: Column) -> Mask:
    """A SKU or category without a status is not switched off."""
    return mask(pc.equal(status.fill_null("ACTIVE"), "ACTIVE"))


def _is_active_or_draft(status: Column) -> Mask:
    return ~mask(pc.equal(status, "INACTIVE"))


# Drafts come second, so that many of them cannot hide the loss of all that is on sale.
KINDS = (("active", _is_active), ("active or draft", _is_active_or_draft))


@dataclass(frozen=True)
class Deactivation(Rule):
    """Holds a run that deactivates more than `holdDeactivatePercent` of the active records."""

    def measures(self, records: Records, planner: Planner, limits: ImportParams) -> Iterator[Measure]:
        assert isinstance(limits, CommerceParams)
        if "status" in records.given and records.exists.any():
            for kind, counts in KINDS:
                change = f"deactivate {{}} {kind} {self.entity}"
                limit = Limit("deactivates", self.entity, change, limits.hold_deactivate_percent)
                yield _measure(limit, records, counts)

    def stored_sizes(self, measure: Measure, records: Records, enough: int) -> Iterator[Counts]:
        _, counts = KINDS[measure.order[1]]
        return growing_counts(_one_part(counts(page["status"])) for page in records.all_stored(["status"]))


def _measure(limit: Limit, records: Records, counts: Callable[[Column], Mask]) -> Measure:
    before, after = records.before("status"), records.after("status")
    counted = records.exists & counts(before)
    hits = np.flatnonzero(records.kept & counted & ~counts(after))
    found = Measure.of(
        limit,
        pa.repeat("", len(hits)),
        records.origin[hits],
        lambda at: show_changes(*(each.take(hits[at]) for each in (records.key, before, after))),
    )
    found.sizes[""] = int(np.count_nonzero(counted))
    return found


def _one_part(where: Mask) -> Column:
    return pa.repeat("", np.count_nonzero(where))
