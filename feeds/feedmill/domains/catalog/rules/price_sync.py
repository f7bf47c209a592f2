"""`sync` deletes only the kind of price that the file is about."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.mapping.drafts import Draft
from feedmill.engine.problems import NO_ROW
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import Records
from feedmill.engine.validate.rule import Rule
from feedmill.model.arrow.cells import Column, Mask, filled, mask
from feedmill.model.arrow.columns import Columns, locate, select
from feedmill.model.entity import join_key


def is_dated(prices: Columns) -> Mask:
    return filled(prices["startDate"])


def is_tier(prices: Columns) -> Mask:
    return mask(pc.not_equal(prices["minQuantity"], "1"))


@dataclass(frozen=True)
class PriceSync(Rule):
    """Spares other currencies, and the dated, tiered or base prices of which the file says nothing."""

    def sync_kinds(self, keys: Columns) -> list[Column]:
        return [keys["currency"], pa.array(is_dated(keys)), pa.array(is_tier(keys))]

    def sync_deletes(
        self, unlisted: Column, drafts: list[Draft], records: Records, planner: Planner
    ) -> Column:
        stored = records.entity.split(unlisted)
        rows = np.flatnonzero((records.origin != NO_ROW) & ~records.removes)
        listed = planner.kinds_in_file(records.entity) or select(
            {name: records.given[name] for name in records.entity.key}, rows
        )
        covered = _in_listed_currency(stored, listed)
        for is_special, columns in ((is_dated, ("startDate", "endDate")), (is_tier, ("minQuantity",))):
            if not _has_column(drafts, columns):
                covered &= ~is_special(stored)
            if len(listed["currency"]) and is_special(listed).all():
                # A file of sales alone, or of tiers alone, is not about base prices.
                covered &= is_special(stored)
        # A SKU that the same file drops takes its prices of every kind along.
        if (skus := planner.records.get("skus")) is not None:
            covered |= locate(stored["skuId"], skus.key.filter(skus.going)) >= 0
        return unlisted.filter(covered)


def _in_listed_currency(stored: Columns, listed: Columns) -> Mask:
    """Each price list has the currencies of its own rows. One that only `syncScope` names has the file's."""
    if not len(listed["currency"]):
        return np.ones(len(stored["currency"]), dtype=bool)
    theirs, ours = (side["priceListId"].fill_null("") for side in (stored, listed))
    in_list = locate(join_key([theirs, stored["currency"]]), join_key([ours, listed["currency"]])) >= 0
    in_file = locate(stored["currency"], listed["currency"]) >= 0
    return np.where(locate(theirs, ours) >= 0, in_list, in_file)


def _has_column(drafts: list[Draft], fields: tuple[str, ...]) -> bool:
    """A profile labels the fields that the file's columns give. Our own columns need no labels."""
    return any(
        name in draft.labels or (name in draft.cells and not draft.labels and not draft.owner)
        for draft in drafts
        for name in fields
    )
