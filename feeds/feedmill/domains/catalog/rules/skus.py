"""Records that name a SKU, such as its images, always belong to that SKU's product."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import Records
from feedmill.engine.validate.rule import Rule
from feedmill.model.arrow.cells import join, mask
from feedmill.model.arrow.columns import Columns, differ, first_uses, locate, pick, select
from feedmill.model.entity import FOREIGN, KEY


class SkuOfProduct(Rule):
    """A record that names both a SKU and a product must name that SKU's own product."""

    def check(self, records: Records, planner: Planner) -> None:
        if "skuId" not in records.given:
            return
        asked = records.changed("skuId") & records.kept & ~records.owned
        skus = pc.if_else(asked, records.after("skuId"), None)
        if skus.null_count < len(skus):
            found = planner.view("skus", ["productId"], among=skus, needed=True)
            actual = pick(found["productId"], locate(skus, found[KEY]))
            wrong = mask(pc.not_equal(actual, records.given["productId"]))
            why = join("SKU '", skus.filter(wrong), "' belongs to product '", actual.filter(wrong), "'")
            records.reject(wrong, "skuId", why)

    def recheck(self, records: Records, planner: Planner) -> None:
        self.check(records, planner)
        if records.going.any() and (skus := planner.records.get("skus")):
            # They were to go with a SKU that now stays where it is.
            staying = skus.key.filter(skus.bad & skus.exists & skus.changed("productId"))
            with_them = records.going & (locate(records.before("skuId"), staying) >= 0)
            records.refuse(with_them, "stays, since its SKU does not move")


@dataclass(frozen=True)
class SkuMoves(Rule):
    """A SKU that moves to another product takes its records of the entity `part` along."""

    part: str

    def follow(self, records: Records, planner: Planner) -> None:
        if not (left := self._left_behind(records, planner)):
            return None
        parts = planner.records_of(planner.schema[self.part])
        moved = parts.entity.join(parts.entity.split(left[KEY]) | {"productId": left["to"]})
        stuck = (locate(left[KEY], parts.key) >= 0) | (locate(moved, parts.key.filter(parts.bad)) >= 0)
        if stuck.any():
            why = join(
                f"The SKU cannot move while one of its {self.part} rows is rejected or names product '",
                left["productId"].filter(stuck),
                "'",
            )
            return planner.veto(records, left["skuId"].filter(stuck), "productId", why)

        # Where the other product has such a record already, that one stands.
        stored = planner.store.find(parts.entity, [], among=moved)[KEY]
        new = first_uses(moved) & (locate(moved, parts.key) < 0) & (locate(moved, stored) < 0)
        whole = parts.whole(left[KEY])
        if FOREIGN in whole:
            # The file may itself list a record under the new product. It too gets other applications' fields.
            carried = pc.if_else(parts.exists, None, pick(whole[FOREIGN], locate(parts.key, moved)))
            parts.given[FOREIGN] = pc.coalesce(parts.stated(FOREIGN), carried)
        values = select(whole, np.flatnonzero(new))
        parts.remove_stored(left[KEY])
        return parts.add(moved.filter(new), values, stored=False)

    def recheck(self, records: Records, planner: Planner) -> None:
        if left := self._left_behind(records, planner):
            why = f"The SKU cannot move, since it now has other {self.part} under its present product"
            records.reject(locate(records.key, left["skuId"]) >= 0, "productId", why)

    def _left_behind(self, skus: Records, planner: Planner) -> Columns:
        """The parts of moving SKUs that would stay under another product, with the SKU's new one as `to`."""
        moving = skus.key.filter(skus.kept & skus.exists & skus.changed("productId"))
        if not len(moving):
            return {}
        found = planner.view(self.part, ["skuId", "productId"], "skuId", moving)
        found["to"] = pick(skus.after("productId"), locate(found["skuId"], skus.key))
        at = np.flatnonzero((locate(found["skuId"], moving) >= 0) & differ(found["productId"], found["to"]))
        return select(found, at) if len(at) else {}
