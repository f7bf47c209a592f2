"""The quantities in a shop's file. They come only from the inventory, since old ones would undo its sales."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

import pyarrow as pa

from feedmill.domains.catalog.shops.kept_columns import FIELD, Kept, kept_for
from feedmill.domains.channels.channel import Problem
from feedmill.domains.channels.items import ItemReader, Items
from feedmill.domains.channels.shop_stock import QUANTITY_COLUMNS, counted_quantity
from feedmill.domains.channels.shops.products import grouped
from feedmill.domains.channels.shops.shop_file import all_kept
from feedmill.domains.inventory import entities as inventory
from feedmill.engine.holds.limits import floats
from feedmill.engine.lookup import Item, as_items, read_records
from feedmill.model.arrow.cells import Column, Mask, filled
from feedmill.model.arrow.columns import locate
from feedmill.model.arrow.strings import map_distinct, only
from feedmill.model.entity import KEY

NO_QUANTITIES = (
    "The file has no quantities, so the shop keeps its own. To send some, import stock into the inventory"
)
NOT_IN_INVENTORY = (
    "The inventory lacks it, and a blank would wipe the shop's stock. "
    'Import its stock, or give this column the formula "" to send no quantities'
)


def withheld_columns(reader: ItemReader, shop: str, job_columns: Iterable[str]) -> list[str]:
    """The quantity column, if the shop counts stock and the inventory has none to put there."""
    column = QUANTITY_COLUMNS[shop]
    if column in job_columns or reader.has_stock:
        return []
    if "shop counts stock" not in reader.memo:
        counted = (counted_quantity(shop, kept) for kept in all_kept(reader, shop))
        reader.memo["shop counts stock"] = any(counted)
    if not reader.memo["shop counts stock"]:
        return []
    reader.warnings.add(NO_QUANTITIES)
    return [column]


def check_quantities(items: Items, shop: str, job_columns: Iterable[str]) -> Iterator[Problem]:
    """Where other rows have quantities, an item whose stock only the shop knows is left as it is there."""
    reader, column = items.columns.reader, QUANTITY_COLUMNS[shop]
    if column in job_columns or not reader.has_stock:
        return

    def unknown(ids: Column, stored: Column) -> Mask:
        counted = filled(map_distinct(stored, lambda text: counted_quantity(shop, kept_for(shop, text))))
        known = read_records(reader.view.inventory, inventory.SKUS, KEY, ids.filter(counted))[KEY]
        return counted & (locate(ids, known) < 0)

    of_sku = items.columns.skus[FIELD].take(items.rows)
    of_product = items.batch.products[FIELD].take(items.columns.product_rows[items.rows])
    # WooCommerce counts a simple product in the product's row, and may count all variations together there.
    simple = (floats(items["variants"]) == 1) & ~filled(of_sku)
    lacking = unknown(items["skuId"], only(~filled(items["available"]), of_sku))
    lacking |= unknown(items["skuId"], only(simple, of_product))
    lacking |= unknown(items["productId"], only(~simple, of_product))
    yield Problem(column, lacking, NOT_IN_INVENTORY, items["available"])


class Stock:
    """The inventory of a batch's items, and of `more` ids that the catalog has no SKU for."""

    def __init__(self, items: Items, more: Sequence[str] = ()) -> None:
        self._reader = reader = items.columns.reader
        store, self._locations = reader.view.inventory, reader.params.location_codes
        further = read_records(store, inventory.POSITIONS, "skuId", pa.array(more, pa.string()))
        both = (items.batch.stock, reader.sellable.of(further))
        positions = {each[KEY]: each for found in both for each in pa.table(found).to_pylist()}
        self._positions = grouped(positions.values(), "skuId")
        ids = pa.array([*items["skuId"].to_pylist(), *more], pa.string())
        self.skus = {each["skuId"]: each for each in as_items(read_records(store, inventory.SKUS, KEY, ids))}

    def positions(self, sku_id: str) -> list[Item]:
        """At the chosen locations."""
        found = self._positions[sku_id]
        return [each for each in found if not self._locations or each["locationCode"] in self._locations]

    def quantity(self, sku_id: str, shop: str, kept: Kept) -> str | None:
        """What may be sold, in whole pieces. A cell that counts nothing in the shop goes back as it came."""
        if not self._positions[sku_id]:
            if not counted_quantity(shop, kept):
                return kept.get(QUANTITY_COLUMNS[shop])
            # Its positions have been deleted.
            return "0" if sku_id in self.skus and self._reader.has_stock else None
        on_hand, reserved, safety = (
            total(self.positions(sku_id), name) for name in ("onHand", "reserved", "safetyStock")
        )
        # Only a shop that has oversold is given less than nothing.
        return str(int(max(on_hand - reserved - safety, min(on_hand, Decimal(0)))))


def total(positions: list[Item], name: str) -> Decimal:
    return sum((Decimal(each[name] or 0) for each in positions), Decimal(0))
