"""The product view: products joined with their SKUs, prices, stock, images and attributes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.catalog.entities import (
    CATEGORY_ASSOCIATIONS,
    MEDIA,
    PRICES,
    PRODUCT_ATTRIBUTES,
    PRODUCTS,
    SKUS,
)
from feedmill.domains.catalog.rules.price_holds import series_and_start
from feedmill.domains.catalog.rules.prices import NEVER
from feedmill.engine.lookup import Item, as_items, records_among
from feedmill.model.arrow.buckets import Buckets
from feedmill.model.arrow.cells import Column, blank, filled, mask
from feedmill.model.arrow.columns import Columns, locate, select
from feedmill.model.entity import KEY, Entity
from feedmill.model.threads import in_threads
from feedmill.stores.browsing import BrowsableStore
from feedmill.stores.contract import KeyRange, Store, read_ahead
from feedmill.stores.many_keys import first_parts

BATCH = 1000
ZERO = Decimal(0)


@dataclass(frozen=True)
class ProductBatch:
    """Some products and all that belongs to them, as columns in key order, each with its `pinned` fields."""

    products: Columns
    skus: Columns
    # With a `state`: see `price_states`.
    prices: Columns
    # Positions, with what is `available`: on hand and not reserved.
    stock: Columns
    media: Columns
    attributes: Columns
    categories: Columns

    def nested(self, *, ended_prices: bool = False) -> list[Item]:
        """Each product as the API shows it."""
        prices, stock = _grouped(self.prices, "skuId"), _grouped(self.stock, "skuId")
        skus, media = _grouped(self.skus, "productId"), _grouped(self.media, "productId")
        attributes, categories = (
            _grouped(self.attributes, "productId"),
            _grouped(self.categories, "productId"),
        )

        def with_offer(sku: Item) -> Item:
            positions = stock.get(sku["skuId"], [])
            total = sum((Decimal(each["available"]) for each in positions), ZERO)
            own = [each for each in prices.get(sku["skuId"], []) if ended_prices or each["state"] != "ended"]
            return sku | {"prices": own, "stock": positions, "available": _text(total) if positions else None}

        return [
            product
            | {
                "media": sorted(media.get(id, []), key=lambda each: float(each["position"] or "inf")),
                "attributes": attributes.get(id, []),
                "categories": categories.get(id, []),
                "skus": list(map(with_offer, skus.get(id, []))),
            }
            for id, product in zip(self.products[KEY].to_pylist(), as_items(self.products), strict=True)
        ]


@dataclass(frozen=True)
class ProductView:
    """Reads one catalog, and the inventory of the same tenant."""

    catalog: BrowsableStore
    inventory: Store
    # The inventory's entity for stock. That domain builds on this one, so it is passed in.
    positions: Entity

    def batch(self, product_ids: Column) -> ProductBatch:
        """Those of these products that exist, with the present state of their prices."""

        def find(entity: Entity, by: str, among: Column) -> Columns:
            store = self.inventory if entity is self.positions else self.catalog
            return store.find(entity, None, by, among)

        return self._joined(product_ids, find, datetime.now(UTC))

    def batches(self, size: int = BATCH) -> Iterator[ProductBatch]:
        """The whole catalog in key order. All prices are judged at the same moment.

        A product's SKUs may lie anywhere among the others, and looking up their prices takes ten times as
        long as reading all in order. So SKUs, prices and stock are read first, and regrouped by product.
        """
        at, offers = datetime.now(UTC), read_ahead(in_threads(self._offers, self.catalog.pages(SKUS, None)))
        regrouped = {entity: Buckets() for entity in (PRODUCTS, SKUS, PRICES, self.positions)}
        first_ids, count = [], 0
        for products in self.catalog.pages(PRODUCTS, None):
            places = np.arange(count, count := count + len(products[KEY]))
            first_ids += products[KEY].filter(places % size == 0).to_pylist()
            regrouped[PRODUCTS].add(products, places // size)
        later_starts = pa.array(first_ids[1:], pa.string())
        for page in offers:
            for entity, (records, product_ids) in page.items():
                numbers = pc.search_sorted(later_starts, product_ids.fill_null(""), side="right")
                regrouped[entity].add(records, np.asarray(numbers, np.int64))
        for buckets in regrouped.values():
            buckets.flush()

        def batch(number: int) -> ProductBatch:
            found = {entity: buckets.read(number, [KEY]) for entity, buckets in regrouped.items()}
            part = self.catalog.within(_range_of("productId", ids := found[PRODUCTS][KEY]))
            return self._joined(ids, lambda entity, *_: found.get(entity) or part.find(entity, None), at)

        return in_threads(batch, range(len(first_ids)))

    def _offers(self, skus: Columns) -> dict[Entity, tuple[Columns, Column]]:
        """A page of SKUs, their prices and their stock, each with the products that they belong to."""
        if not len(ids := skus[KEY]):
            return {}
        products = skus.get("productId", blank(len(ids)))

        def with_products(records: Columns) -> tuple[Columns, Column]:
            at = locate(first_parts(records[KEY]), ids)
            return select(records, np.flatnonzero(at >= 0)), products.take(at[at >= 0])

        return {
            SKUS: (skus, products),
            PRICES: with_products(self.catalog.within(_range_of("skuId", ids)).find(PRICES, None)),
            # The inventory also has other catalogs' SKUs, so its range could be far larger.
            self.positions: with_products(self.inventory.find(self.positions, None, "skuId", ids)),
        }

    def _joined(
        self, product_ids: Column, find: Callable[[Entity, str, Column], Columns], at: datetime
    ) -> ProductBatch:
        def read(entity: Entity, by: str = "productId", among: Column = product_ids) -> Columns:
            return records_among(find(entity, by, among), entity, by, among, pins=True)

        skus = read(SKUS)
        prices, stock = (read(entity, "skuId", skus[KEY]) for entity in (PRICES, self.positions))
        return ProductBatch(
            products=read(PRODUCTS, KEY),
            skus=skus,
            prices=prices | {"state": price_states(prices, at)},
            stock=stock | {"available": _available(stock, self.positions)},
            media=read(MEDIA),
            attributes=read(PRODUCT_ATTRIBUTES),
            categories=read(CATEGORY_ASSOCIATIONS),
        )


def _range_of(field: str, sorted_ids: Column) -> KeyRange:
    # A space sorts just after the separator, so the range has all keys that start with the last id.
    return KeyRange(field, sorted_ids[0].as_py(), f"{sorted_ids[-1].as_py()} ")


def price_states(prices: Columns, at: datetime) -> Column:
    """`current`, `upcoming` or `ended`; or `overridden`, for a base price while a dated one is in force."""
    now = f"{at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    series, start = series_and_start(prices[KEY])
    upcoming = mask(pc.greater(start, now))
    ended = mask(pc.less_equal(prices["endDate"].fill_null(NEVER), now))
    dated = filled(prices["startDate"]) | filled(prices["endDate"])
    overridden = ~dated & (locate(series, series.filter(dated & ~upcoming & ~ended)) >= 0)
    in_time = pc.if_else(overridden, "overridden", "current")
    return pc.if_else(upcoming, "upcoming", pc.if_else(ended, "ended", in_time))


def _available(stock: Columns, positions: Entity) -> Column:
    on_hand, reserved = (
        stock[name].fill_null("0").cast(pa.decimal128(30, 4)) for name in ("onHand", "reserved")
    )
    return positions.field("onHand").type.from_arrow(pc.subtract(on_hand, reserved))


def _text(quantity: Decimal) -> str:
    return format(quantity.normalize(), "f")


def _grouped(records: Columns, by: str) -> dict[str, list[Item]]:
    groups: dict[str, list[Item]] = {}
    for item in as_items(records):
        groups.setdefault(item[by], []).append(item)
    return groups
