"""Holds a file that takes much of a catalog off sale."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.commerce_params import CommerceParams
from feedmill.engine.feed import Hold
from feedmill.engine.holds.limits import Limit, growing_counts, show_changes
from feedmill.engine.params import ImportParams
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import Records
from feedmill.engine.validate.rule import Rule
from feedmill.model.arrow.cells import Column, Mask, mask


def _is_active(status: Column) -> Mask:
    """A SKU or category without a status is not switched off."""
    return mask(pc.equal(status.fill_null("ACTIVE"), "ACTIVE"))


def _is_active_or_draft(status: Column) -> Mask:
    return ~mask(pc.equal(status, "INACTIVE"))


@dataclass(frozen=True)
class Deactivation(Rule):
    """Holds a run that deactivates more than `holdDeactivatePercent` of the active records."""

    def holds(self, records: Records, planner: Planner, limits: ImportParams) -> Iterator[Hold]:
        assert isinstance(limits, CommerceParams)
        if "status" in records.given and records.exists.any():
            # Drafts come second, so that many of them cannot hide the loss of all that is on sale.
            found = list(self._judge(records, limits, _is_active, "active"))
            yield from found or self._judge(records, limits, _is_active_or_draft, "active or draft")

    def _judge(
        self, records: Records, limits: CommerceParams, counts: Callable[[Column], Mask], kind: str
    ) -> Iterator[Hold]:
        before, after = records.before("status"), records.after("status")
        counted = records.exists & counts(before)
        hits = np.flatnonzero(records.kept & counted & ~counts(after))
        pages = (counts(page["status"]) for page in records.all_stored(["status"]))
        change = f"deactivate {{}} {kind} {self.entity}"
        limit = Limit("deactivates", self.entity, change, limits.hold_deactivate_percent, limits.hold_minimum)
        return limit.judge(
            pa.repeat("", len(hits)),
            growing_counts(_one_part(counted), map(_one_part, pages)),
            lambda at: show_changes(*(each.take(hits[at]) for each in (records.key, before, after))),
        )


def _one_part(where: Mask) -> Column:
    return pa.repeat("", np.count_nonzero(where))
