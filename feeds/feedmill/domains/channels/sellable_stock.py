"""Which stock a channel may offer: none at a location that is closed to it, and none of an expired lot."""

from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.inventory.entities import CHANNEL_POLICY, LOCATIONS, LOTS
from feedmill.model.arrow.cells import Column, blank, filled, mask
from feedmill.model.arrow.columns import Columns, SortedKeys
from feedmill.model.arrow.strings import among
from feedmill.model.entity import KEY
from feedmill.stores.contract import Store

QUANTITIES = ("onHand", "reserved", "safetyStock", "available")


@dataclass
class SellableStock:
    """Reads locations, policies and lots at most once a run, and only if there are positions to judge."""

    inventory: Store
    channel: str
    today: str
    # A job that names its locations gets them even if they are closed.
    names_locations: bool

    def of(self, positions: Columns) -> Columns:
        """The others stay, with nothing in them: a shop that gets no quantity would keep its own."""
        if not len(positions[KEY]):
            return positions
        barred = among(positions["locationCode"], self._closed_locations)
        if (in_lot := filled(positions["lotCode"])).any() and len(self._expired_lots.keys):
            lots = LOTS.join({name: positions[name].filter(in_lot) for name in LOTS.key})
            barred[in_lot] |= self._expired_lots.locate(lots) >= 0
        names = positions.keys() & QUANTITIES if barred.any() else ()
        return positions | {name: pc.if_else(barred, "0", positions[name]) for name in names}

    @cached_property
    def _closed_locations(self) -> list[str]:
        if self.names_locations:
            return []
        locations = self.inventory.find(LOCATIONS, ["status"])
        inactive = locations[KEY].filter(among(pc.utf8_upper(locations["status"]), ["INACTIVE"]))
        policies = self.inventory.find(CHANNEL_POLICY, ["enabled"])
        off = CHANNEL_POLICY.split(policies[KEY].filter(among(policies["enabled"], ["false"])))
        # A policy for `shopify` also covers `shopify-inventory`.
        ours = among(pc.utf8_lower(off["channel"]), [self.channel, self.channel.partition("-")[0]])
        return [*inactive.to_pylist(), *off["locationCode"].filter(ours).to_pylist()]

    @cached_property
    def _expired_lots(self) -> SortedKeys:
        def expired(lots: Columns) -> Column:
            return lots[KEY].filter(mask(pc.less(lots["expiryDate"], self.today)))

        pages = self.inventory.pages(LOTS, ["expiryDate"])
        return SortedKeys(pa.concat_arrays([blank(0), *map(expired, pages)]))
