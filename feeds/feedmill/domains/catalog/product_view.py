"""The product view: products joined with their SKUs, prices, stock, images and attributes.

It works on a batch of products at a time, with a fixed number of indexed reads for each few hundred records.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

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
from feedmill.engine.lookup import Item, as_items, read_records
from feedmill.model.arrow.cells import Column, filled, mask
from feedmill.model.arrow.columns import Columns, locate
from feedmill.model.entity import KEY, Entity
from feedmill.stores.browsing import BrowsableStore, Query
from feedmill.stores.contract import Store

BATCH = 1000
# Batches that are read at once. Most of a read is spent waiting for a server, which gives a query one core.
READERS = 2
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

    def batch(self, product_ids: Column, at: datetime | None = None) -> ProductBatch:
        """Those of these products that exist, with the state of their prices at that time, or now."""

        def of_products(entity: Entity) -> Columns:
            return read_records(self.catalog, entity, "productId", product_ids, pins=True)

        skus = of_products(SKUS)
        prices = read_records(self.catalog, PRICES, "skuId", skus[KEY], pins=True)
        stock = read_records(self.inventory, self.positions, "skuId", skus[KEY], pins=True)
        return ProductBatch(
            products=read_records(self.catalog, PRODUCTS, KEY, product_ids, pins=True),
            skus=skus,
            prices=prices | {"state": price_states(prices, at or datetime.now(UTC))},
            stock=stock | {"available": _available(stock, self.positions)},
            media=of_products(MEDIA),
            attributes=of_products(PRODUCT_ATTRIBUTES),
            categories=of_products(CATEGORY_ASSOCIATIONS),
        )

    def batches(self, size: int = BATCH) -> Iterator[ProductBatch]:
        """The whole catalog in key order. All prices are judged at the moment of the first batch."""
        at, after, coming = datetime.now(UTC), None, deque[Future[ProductBatch]]()
        with ThreadPoolExecutor(READERS) as pool:
            while len(keys := self.catalog.browse(PRODUCTS, Query(after=after, limit=size))):
                coming.append(pool.submit(self.batch, keys, at))
                after = keys[-1].as_py()
                if len(coming) == READERS:
                    yield coming.popleft().result()
            while coming:
                yield coming.popleft().result()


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
