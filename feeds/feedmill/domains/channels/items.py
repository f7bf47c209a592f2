"""What a channel's formulas see: one item for each SKU, with its product, price, stock and images."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from feedmill.domains.catalog.entities import AMOUNT, CATEGORIES, PRODUCT_ATTRIBUTES, PRODUCTS, SKUS
from feedmill.domains.catalog.product_view import ProductBatch, ProductView
from feedmill.domains.catalog.shops.kept_columns import FIELD
from feedmill.domains.channels.sellable_stock import SellableStock
from feedmill.domains.channels.shop_stock import last_quantity, uncounted_in_stock
from feedmill.domains.commerce_params import CatalogId
from feedmill.domains.inventory.entities import LOCATIONS, POSITIONS
from feedmill.engine.export.selection import serves
from feedmill.engine.feed import Params
from feedmill.engine.holds.limits import floats
from feedmill.engine.lookup import read_records
from feedmill.engine.mapping.headers import fold, nearest
from feedmill.engine.params import CurrencyCode, Locale, Names
from feedmill.formulas import Inputs, StoredColumn
from feedmill.model.arrow.cells import Column, Mask, Positions, blank, filled, mask
from feedmill.model.arrow.columns import Columns, locate, pick, select
from feedmill.model.arrow.lists import join_lists, split_items
from feedmill.model.arrow.strings import among, map_distinct, only
from feedmill.model.entity import KEY
from feedmill.model.errors import BadInput
from feedmill.model.types import Boolean, FieldType, Integer, Text, TextList, Timestamp

QUANTITY = POSITIONS.field("onHand").type
# Beside these, a formula may name `attr.<code>` and `option.<name>`.
COLUMNS: dict[str, FieldType] = {
    **{name: SKUS.field(name).type for name in ("skuId", "productId", "name", "gtin", "weight", "options")},
    **{name: PRODUCTS.field(name).type for name in ("description", "brand", "tags", "status", "launchDate")},
    **dict.fromkeys(("productName", "categoryCode", "categoryPath", "image", "currency"), Text()),
    **dict.fromkeys(("price", "regularPrice"), AMOUNT),
    **dict.fromkeys(("saleStart", "saleEnd"), Timestamp()),
    "images": TextList(),
    "extraImages": TextList(),
    "available": QUANTITY,
    "inStock": Boolean(),
    "variants": Integer(),
}
# `inStock`, but blank where it is only assumed. No formula can name it.
KNOWN_IN_STOCK = "knownInStock"
_BY_FOLDED_NAME = {fold(name): name for name in COLUMNS}


class ItemParams(Params):
    """Which price, language and stock the items have."""

    catalog_id: CatalogId = "master"
    currency: CurrencyCode | None = Field(
        default=None, description="Of the prices. It is needed if the catalog has several."
    )
    price_list_id: str | None = Field(
        default=None, description="A SKU with no price in this list has that of the default list."
    )
    locale: Locale | None = Field(default=None, description="The language of the texts, such as fr-FR.")
    location_codes: Names | None = Field(
        default=None, description="Whose stock counts. By default, all but those closed to the channel."
    )


def column_name(written: str) -> str:
    """The item column that a name between brackets stands for. Raises ValueError."""
    kind, _, code = written.partition(".")
    if code and (kind := fold(kind)) in ("attr", "option"):
        return f"{kind}.{code.strip()}"
    if name := _BY_FOLDED_NAME.get(fold(written)):
        return name
    advice = nearest(written, COLUMNS) or f"; use attr.<code> or one of {', '.join(COLUMNS)}"
    raise ValueError(f"An item has no column [{written[:100]}]{advice}")


def column_type(name: str) -> FieldType:
    return COLUMNS.get(name) or PRODUCT_ATTRIBUTES.field("value").type


class ItemReader:
    """Reads a catalog's items, a batch of products at a time."""

    def __init__(self, view: ProductView, params: ItemParams, channel: str) -> None:
        self.view, self.params = view, params
        self.today = datetime.now(UTC).date().isoformat()
        self.sellable = SellableStock(view.inventory, channel, self.today, bool(params.location_codes))
        # If the parameters name none, the first one that is read.
        self.currency = params.currency
        self.found_price_list = False
        # All that have a price, if the parameters name one.
        self.price_lists: set[str] = set()
        self._found_stock = False
        # What a channel has to tell of the items that it lists.
        self.warnings: set[str] = set()
        # What a channel works out once for the whole run, by name.
        self.memo: dict[str, Any] = {}

    def __iter__(self) -> Iterator["Items"]:
        self._check_locations()
        for batch in self.view.batches():
            self._found_stock |= len(batch.stock[KEY]) > 0
            if self.params.price_list_id:
                self.price_lists.update(batch.prices["priceListId"].unique().drop_null().to_pylist())
            columns = ItemColumns(self, replace(batch, stock=self.sellable.of(batch.stock)))
            yield Items(columns, np.arange(len(columns.skus[KEY])))

    def _check_locations(self) -> None:
        """A mistyped code would make every item look sold out."""
        if wanted := self.params.location_codes:
            known = self.view.inventory.find(LOCATIONS, [])[KEY].to_pylist()
            if unknown := [code for code in wanted if code not in known]:
                raise BadInput(
                    f"locationCodes: There is no location '{unknown[0]}'{nearest(unknown[0], known)}"
                )

    @cached_property
    def has_stock(self) -> bool:
        """Whether the inventory has a position for any SKU or product of this catalog."""
        catalog, inventory = self.view.catalog, self.view.inventory
        if self._found_stock or not inventory.count(POSITIONS, limit=1):
            return self._found_stock
        pages = (page for entity in (SKUS, PRODUCTS) for page in catalog.pages(entity, []))
        return any(len(read_records(inventory, POSITIONS, "skuId", page[KEY])[KEY]) for page in pages)

    def use_currencies(self, found: Column) -> None:
        """Without the parameter `currency`, all prices that are read must have the same one."""
        if not self.params.currency:
            codes = sorted({*found.unique().to_pylist(), *filter(None, [self.currency])})
            if len(codes) > 1:
                raise BadInput(f"currency: The catalog has prices in {' and '.join(codes)}. Choose one")
            self.currency = codes[0] if codes else None

    def translation(self, records: Columns, name: str) -> Column:
        """A field's text in the chosen language, where it has one."""
        tags = self.best_locales([each.partition(".")[2] for each in records if each.startswith(f"{name}.")])
        return pc.coalesce(*(records[f"{name}.{tag}"] for tag in tags), blank(len(records[KEY])))

    def best_locales(self, tags: list[str]) -> list[str]:
        """Those that serve the chosen language, the exact one first."""
        wanted = self.params.locale
        serving = (tag for tag in tags if wanted and serves(tag, wanted))
        return sorted(serving, key=lambda tag: (tag != wanted, tag))

    @cached_property
    def category_path(self) -> Callable[[str], str | None]:
        """Gives a category's names from the top level down, as in `Clothing > Tops`."""
        found = self.view.catalog.find(CATEGORIES, None)
        none = blank(len(found[KEY]))
        labels = pc.coalesce(self.translation(found, "name"), found.get("name", none), found[KEY])
        names = dict(zip(found[KEY].to_pylist(), labels.to_pylist(), strict=True))
        parents = dict(zip(names, found.get("parentCode", none).to_pylist(), strict=True))

        def path(code: str) -> str | None:
            codes = []
            while code in names and code not in codes:
                codes.append(code)
                code = parents[code]
            return " > ".join(names[each] for each in reversed(codes)) or None

        return path


def _truths(values: pa.Array) -> Column:
    return values.cast(pa.string())


def rows_where(records: Columns, where: Mask) -> Columns:
    return dict(records) if where.all() else select(records, np.flatnonzero(where))


@dataclass
class ItemColumns:
    """The columns of all SKUs of a batch, product by product. Each is worked out when it is first used."""

    reader: ItemReader
    batch: ProductBatch
    _known: Columns = field(default_factory=dict)

    @cached_property
    def skus(self) -> Columns:
        skus = rows_where(
            self.batch.skus, locate(self.batch.skus["productId"], self.batch.products[KEY]) >= 0
        )
        return select(skus, pc.sort_indices(skus["productId"]))

    @cached_property
    def product_rows(self) -> Positions:
        return locate(self.skus["productId"], self.batch.products[KEY])

    def __getitem__(self, name: str) -> Column:
        if name not in self._known:
            self._known |= self._work_out(name)
        return self._known[name]

    def _work_out(self, name: str) -> Columns:
        kind, _, code = name.partition(".")
        if code:
            return {name: self._attribute(code) if kind == "attr" else self._option(code)}
        if name in ("price", "regularPrice", "saleStart", "saleEnd", "currency"):
            return self._prices()
        if name in ("image", "images", "extraImages"):
            return self._images()
        if name in ("categoryCode", "categoryPath"):
            return self._categories()
        if name in ("inStock", KNOWN_IN_STOCK):
            return self._in_stock()
        return {name: self._available()} if name == "available" else self._fields()

    def _fields(self) -> Columns:
        skus, products = self.skus, select(self.batch.products, self.product_rows)
        translation = self.reader.translation
        active = mask(pc.equal(products["status"], "ACTIVE"))
        return {
            **{name: skus[name] for name in ("skuId", "productId", "gtin", "weight", "options")},
            **{name: products[name] for name in ("brand", "tags", "launchDate")},
            "name": pc.coalesce(
                translation(skus, "name"), translation(products, "name"), skus["name"], products["name"]
            ),
            "productName": pc.coalesce(translation(products, "name"), products["name"]),
            "description": pc.coalesce(translation(products, "description"), products["description"]),
            "status": pc.if_else(active, skus["status"].fill_null("ACTIVE"), products["status"]),
            "variants": pa.array(np.bincount(self.product_rows)[self.product_rows]).cast(pa.string()),
        }

    def _categories(self) -> Columns:
        further = self.batch.categories
        first = pick(further["categoryCode"], locate(self.batch.products[KEY], further["productId"]))
        codes = pc.coalesce(self.batch.products["categoryCode"], first).take(self.product_rows)
        return {"categoryCode": codes, "categoryPath": map_distinct(codes, self.reader.category_path)}

    def _attribute(self, code: str) -> Column:
        """The SKU's value, or else its product's. `Color` serves where `color` has no value."""
        values, found = self.batch.attributes, [blank(len(self.skus[KEY]))]
        codes = [each for each in values["attributeCode"].unique().to_pylist() if fold(each) == fold(code)]
        for each in sorted(codes, key=lambda each: each != code):
            own = rows_where(values, among(values["attributeCode"], [each]))
            tags, of_skus, of_products = own["locale"].fill_null(""), [], []
            for tag in (*self.reader.best_locales(own["locale"].drop_null().unique().to_pylist()), ""):
                here = among(tags, [tag])
                products = only(here & ~filled(own["skuId"]), own["productId"])
                of_skus.append(pick(own["value"], locate(self.skus[KEY], only(here, own["skuId"]))))
                of_products.append(pick(own["value"], locate(self.skus["productId"], products)))
            found += of_skus + of_products
        return pc.coalesce(*found)

    def _option(self, name: str) -> Column:
        def value(options: str) -> str | None:
            pairs = (each.partition("=") for each in split_items(options))
            return next((value for key, _, value in pairs if value and fold(key) == fold(name)), None)

        return map_distinct(self.skus["options"], value)

    def _prices(self) -> Columns:
        """What one piece costs now. The regular price is what a reduced one is compared with."""
        reader, prices, skus = self.reader, self.batch.prices, self.skus[KEY]
        lists, wanted = prices["priceListId"].fill_null(""), reader.params.price_list_id or ""
        usable = among(lists, [wanted, ""]) & ~(floats(prices["minQuantity"]) > 1) & filled(prices["amount"])
        current = among(prices["state"], ["current"])
        reader.use_currencies(prices["currency"].filter(usable & current))
        usable &= among(prices["currency"], [reader.currency or ""])
        listed = among(lists, [wanted])
        reader.found_price_list |= bool((usable & listed).any())

        def first(where: Mask) -> Positions:
            return locate(skus, only(usable & where, prices["skuId"]))

        own, overridden = first(current & listed), among(prices["state"], ["overridden"])
        now = np.where(own >= 0, own, first(current))
        base = np.where(own >= 0, first(overridden & listed), first(overridden & ~listed))
        price, compared = pick(prices["amount"], now), pick(prices["compareAtAmount"], now)
        regular = pc.coalesce(compared, pick(prices["amount"], base))
        reduced = floats(regular) > floats(price)
        return {
            "price": price,
            "regularPrice": pc.if_else(reduced, regular, price),
            "saleStart": only(reduced, pick(prices["startDate"], now)),
            "saleEnd": only(reduced, pick(prices["endDate"], now)),
            "currency": pa.repeat(pa.scalar(reader.currency, pa.string()), len(skus)),
        }

    def _available(self) -> Column:
        """On hand less reserved and safety stock, and at least 0. Blank for a SKU with no position at all."""
        stock, codes = self.batch.stock, self.reader.params.location_codes
        unreserved, safety = (
            stock[name].fill_null("0").cast(pa.decimal128(30, 4)) for name in ("available", "safetyStock")
        )
        free = pc.subtract(unreserved, safety)
        zero = pa.scalar(0, free.type)
        free = pc.if_else(among(stock["locationCode"], codes), free, zero) if codes else free
        by_sku = pa.table({"sku": stock["skuId"], "free": free}).group_by("sku", use_threads=False)
        sums = by_sku.aggregate([("free", "sum")])
        totals = pc.max_element_wise(sums["free_sum"].combine_chunks().cast(free.type), zero)
        return pick(QUANTITY.from_arrow(totals), locate(self.skus[KEY], sums["sku"].combine_chunks()))

    def _in_stock(self) -> Columns:
        """By the inventory, or else by what an imported feed or a shop's export said.

        An item of which nothing is known is sold out, unless the inventory has none of this catalog's stock.
        """
        known = _truths(pc.greater(self["available"].cast(pa.float64()), 0))
        if not known.null_count:
            return {"inStock": known, KNOWN_IN_STOCK: known}
        stated = pc.match_substring_regex(self["attr.availability"], "(?i)^in.?stock$")
        of_product = self.batch.products[FIELD].take(self.product_rows)
        kept = only(~filled(known), pc.coalesce(self.skus[FIELD], of_product))
        known = pc.coalesce(known, _truths(stated), map_distinct(kept, uncounted_in_stock))
        assumed = np.zeros(len(known), np.bool_)
        if known.null_count and not self.reader.has_stock:
            assumed = ~mask(pc.match_substring_regex(map_distinct(kept, last_quantity), r"^'?(-|[0.,]+$)"))
        return {"inStock": pc.coalesce(known, _truths(pa.array(assumed))), KNOWN_IN_STOCK: known}

    def _images(self) -> Columns:
        """The SKU's own images, then its product's. With neither, the first image of another of its SKUs."""
        media, size = self.batch.media, len(self.skus[KEY])
        media = select(media, np.argsort(floats(media["position"]), kind="stable"))
        own = locate(media["skuId"], self.skus[KEY])
        # A product's SKUs are consecutive, so its shared images are repeated for a range of them.
        shared = np.flatnonzero(~filled(media["skuId"]))
        starts = locate(media["productId"].take(shared), self.skus["productId"])
        shared, starts = shared[starts >= 0], starts[starts >= 0]
        counts = np.bincount(self.product_rows)[self.product_rows[starts]]
        ranges = np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)
        items = np.concatenate([own[own >= 0], ranges])
        images = np.concatenate([np.flatnonzero(own >= 0), np.repeat(shared, counts)])
        urls = media["url"].take(images[np.argsort(items, kind="stable")])
        edges = np.append(0, np.cumsum(np.bincount(items, minlength=size)))
        lists, lengths = pa.ListArray.from_arrays(edges.astype(np.int32), urls), np.diff(edges)
        any_image = pick(media["url"], locate(self.skus["productId"], media["productId"]))
        first = pc.coalesce(pick(urls, np.where(lengths > 0, edges[:-1], -1)), any_image)
        return {
            "image": first,
            "images": pc.if_else(lengths > 0, join_lists(lists), first),
            "extraImages": only(lengths > 1, join_lists(pc.list_slice(lists, 1))),
        }


@dataclass(frozen=True)
class Items:
    """Some of the items of one batch of products. `items["price"]` is a column of canonical text."""

    columns: ItemColumns
    # Their positions there. If they are all of them, they are in order.
    rows: Positions

    @property
    def batch(self) -> ProductBatch:
        return self.columns.batch

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Column:
        column = self.columns[name]
        return column if len(column) == len(self) else column.take(self.rows)

    def only(self, where: Mask) -> "Items":
        return replace(self, rows=self.rows[where])

    @property
    def inputs(self) -> Inputs:
        def lookup(written: str) -> StoredColumn:
            return StoredColumn(self[name := column_name(written)], column_type(name))

        return Inputs(len(self), lookup)
