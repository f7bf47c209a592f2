"""WooCommerce's product CSV: a row for each product, followed by a row for each of its variations."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa

from feedmill.domains.catalog.entities import SKUS
from feedmill.domains.catalog.header_synonyms import KILOGRAMS
from feedmill.domains.catalog.rules.prices import ALWAYS
from feedmill.domains.catalog.shops.kept_columns import FIELD, Kept, kept_for
from feedmill.domains.catalog.shops.woocommerce_columns import (
    BARCODE,
    IN_UTC,
    SALE_DATES,
    SHOP,
    WEIGHT,
    column_order,
    standard_name,
)
from feedmill.domains.channels.channel import Channel, Problem
from feedmill.domains.channels.items import Items
from feedmill.domains.channels.shops import woocommerce_attributes as attributes
from feedmill.domains.channels.shops.products import (
    Product,
    Variant,
    attribute,
    is_web_address,
    read_products,
    stands_for,
)
from feedmill.domains.channels.shops.shop_file import (
    NO_PRICE,
    Row,
    as_columns,
    defaults_in_use,
    identified,
    kept_headers,
    unwanted,
)
from feedmill.domains.channels.shops.stock import Stock, check_quantities, withheld_columns
from feedmill.domains.channels.shops.woocommerce_text import as_written, listed, long_text, split
from feedmill.engine.lookup import Item, read_records
from feedmill.model.arrow.cells import filled
from feedmill.model.arrow.columns import Columns, locate, pick
from feedmill.model.arrow.strings import map_distinct
from feedmill.model.entity import KEY

DEFAULTS = {"Visibility in catalog": "visible", "In stock?": "1", "Allow customer reviews?": "1"}
PUBLISHED = {"ACTIVE": "1", "INACTIVE": "0", "DRAFT": "-1"}
# Where a job's formula goes if the product has variations. Any other column is filled in both kinds of row.
_OF_PARENT = r"Name|(Short d|D)escription|Categories|Tags|Brands|Is featured\?|Visibility .+|Attribute .+"
_OF_VARIATION = rf"ID|Type|SKU|{BARCODE}|.+ price|Date sale .+|Stock|In stock\?|Weight .+|Parent"


def _spelt(header: str) -> str:
    """As WooCommerce spells it, if it is one of its own."""
    return standard_name(header) or header


def _check(items: Items, values: Columns) -> Iterator[Problem]:
    """A blank would wipe the shop's price. What came from the shop without one goes back that way."""
    given = (cells for name, cells in values.items() if standard_name(name) == "Regular price")
    price, products = next(given, items["price"]), items.batch.products
    types = map_distinct(products[FIELD], lambda stored: kept_for(SHOP, stored).get("Type"))
    from_shop = filled(pick(types, locate(items["productId"], products[KEY])))
    unpriced = locate(items["skuId"], items.batch.prices["skuId"]) < 0
    yield Problem("Regular price", ~filled(price) & ~(from_shop & unpriced), NO_PRICE, price)
    yield from check_quantities(items, SHOP, map(_spelt, values))


def _arrange(items: Items, values: Columns) -> Columns:
    reader = items.columns.reader
    # A grouped product has no SKU, and so is no item that `where` could choose.
    bare = not getattr(reader.params, "where", None)
    products = [
        each
        for each in read_products(items, values, SHOP)
        if each.variants or (bare and not each.sku_ids and "Type" in each.kept)
    ]
    writer, without = _RowWriter.of(items, products), list(map(_spelt, unwanted(reader)))
    for each in products if "ID" in without else ():
        # Then variations must name their parent by its SKU.
        each.kept.pop("ID", None)
    rows = [row for each in products for row in writer.rows(each)]
    without += withheld_columns(reader, SHOP, map(_spelt, values))
    return as_columns(rows, ("Type", "SKU", "Name"), without)


@dataclass
class _RowWriter:
    """Makes the rows of one batch of products."""

    stock: Stock
    defaults: Row
    # The shop reads weights only under a header with its own unit.
    weight_header: str
    kilograms_per_unit: str
    # The products' ids that a SKU has too, each with that SKU's product.
    taken_ids: dict[str, str]
    # The first SKU with each GTIN. WooCommerce refuses a second.
    gtin_owners: dict[str, str]

    @classmethod
    def of(cls, items: Items, products: list[Product]) -> "_RowWriter":
        reader = items.columns.reader
        headers, catalog = kept_headers(reader, SHOP), reader.view.catalog
        weights = (re.fullmatch(WEIGHT, each, re.I) for each in (*headers, "Weight (kg)"))
        weight = next(filter(None, weights))
        # A variable product may count the stock of all its variations.
        parents = pa.array([each.id for each in products if each.id not in each.sku_ids], pa.string())
        taken = read_records(catalog, SKUS, KEY, parents)
        # The index has all that is asked for here, so no SKU is read a second time.
        twins = pa.table(catalog.find(SKUS, ["gtin"], "gtin", items["gtin"])).drop_null().sort_by(KEY)
        return cls(
            Stock(items, parents.to_pylist()),
            defaults_in_use(DEFAULTS, headers),
            weight[0],
            KILOGRAMS[weight[1].lower()],
            dict(zip(taken[KEY].to_pylist(), taken["productId"].to_pylist(), strict=True)),
            dict(zip(twins["gtin"].to_pylist()[::-1], twins[KEY].to_pylist()[::-1], strict=True)),
        )

    def rows(self, product: Product) -> Iterator[Row]:
        own, variations = _own_and_variations(product)
        parent_attributes, variation_attributes = attributes.cells(product, variations)
        parent = self._kept(product.kept) | self._product_cells(product, own, variations) | parent_attributes
        if own:
            parent |= self._offer(own, product.kept)
        if product.variants:
            given = _overrides(own or variations[0])
            parent |= {
                name: text for name, text in given.items() if own or not re.fullmatch(_OF_VARIATION, name)
            }
        yield (
            identified(parent, product.id, own.id) if own else identified(parent, product.id, None, "product")
        )
        for variant, options in zip(variations, variation_attributes, strict=True):
            row = self._kept(variant.kept) | self._variation_cells(product, variant, parent) | options
            row |= self._offer(variant, variant.kept, inherited=parent[self.weight_header])
            row |= {
                name: text for name, text in _overrides(variant).items() if not re.fullmatch(_OF_PARENT, name)
            }
            yield identified(row, product.id, variant.id)

    def _kept(self, kept: Kept) -> Row:
        """Without the cells that fields decide, and those in a unit of weight that the file does not have."""
        decided = (*SALE_DATES, *(name + IN_UTC for name in SALE_DATES))
        cells: Row = {
            name: text
            for name, text in kept.items()
            if name not in decided and not re.fullmatch(WEIGHT, name, re.I)
        }
        if "Type" in kept:
            # This blank does no harm, so the shop's own stays.
            cells.setdefault("Allow customer reviews?", None)
        return self.defaults | cells | {self.weight_header: kept.get(self.weight_header)}

    def _product_cells(self, product: Product, own: Variant | None, variations: list[Variant]) -> Row:
        kept, brand = product.kept, product.record["brand"]
        kind = kept.get("Type", "simple")
        if variations and re.match(r"(?i)\s*(simple|external|virtual|downloadable)", kind):
            kind = "variable"
        return {
            "Type": kind,
            "SKU": self._product_sku(product, own, variations),
            "Name": as_written(product.name, kept.get("Name")),
            "Published": _published(_status(product, own), kept),
            "Short description": long_text(attribute(product.attributes, "short_description")),
            "Description": long_text(product.description),
            "Categories": _categories(product),
            "Tags": listed(product.tags),
            "Brands": kept["Brands"]
            if brand and split(kept.get("Brands"))[:1] == [brand]
            else listed([brand] if brand else []),
            "Images": _gallery(product, variations),
            **({} if own else self._stock(product.id, kept)),
        }

    def _product_sku(self, product: Product, own: Variant | None, variations: list[Variant]) -> str | None:
        # Variations name their parent by its ID if it has no SKU.
        if "SKU" in product.kept and ("ID" in product.kept or not variations):
            return None
        if own:
            return own.id
        # No two rows may have one SKU, whatever its case.
        taken = product.id in self.taken_ids or product.id.casefold() in map(str.casefold, product.sku_ids)
        # As a parent's SKU, `id:10` would be read as an ID.
        if taken or product.id.startswith("id:"):
            return f"{product.id.replace('id:', 'id-')}-parent"
        return product.id

    def _variation_cells(self, product: Product, variant: Variant, parent: Row) -> Row:
        kept, by_id = variant.kept, f"id:{parent.get('ID')}"
        status = variant.record["status"] or "ACTIVE"
        # The importer publishes a variation that says -1, which is right only under a draft.
        if status == "DRAFT" and kept.get("Published") != "-1":
            status = "INACTIVE"
        images = split(kept.get("Images"))
        image = product.image_of(variant, next(iter(images), None))
        return {
            "Type": kept.get("Type", "variation"),
            "SKU": None if "SKU" in kept else variant.id,
            "Name": variant.record["name"] and as_written(variant.name, kept.get("Name")),
            "Published": _published(status, kept),
            "Description": long_text(attribute(variant.attributes, "description")),
            "Images": kept["Images"]
            if image in images
            else listed([image] if image and is_web_address(image) else []),
            "Parent": by_id if kept.get("Parent") == by_id or not parent["SKU"] else parent["SKU"],
        }

    def _offer(self, variant: Variant, kept: Kept, inherited: str | None = None) -> Row:
        """The cells of a SKU, in a product's row or a variation's."""
        gtin, kilograms = variant.record["gtin"], variant.record["weight"]
        if not gtin and "Type" in kept:
            gtin = attribute(variant.attributes, "barcode")
        elif self.gtin_owners.get(gtin) != variant.id and "Type" not in kept:
            gtin = None
        weight = kept.get(self.weight_header)
        if not stands_for(weight, kilograms, self.kilograms_per_unit):
            weight = None
            if kilograms and not stands_for(inherited, kilograms, self.kilograms_per_unit):
                weight = f"{round(Decimal(kilograms) / Decimal(self.kilograms_per_unit), 4).normalize():f}"
        return {
            BARCODE: gtin,
            self.weight_header: weight,
            **self._stock(variant.id, kept),
            **_prices(variant, kept),
        }

    def _stock(self, id: str, kept: Kept) -> Row:
        quantity = self.stock.quantity(id, SHOP, kept)
        if quantity is None or quantity == kept.get("Stock") or "In stock?" not in self.defaults:
            return {"Stock": quantity}
        sold_out = "backorder" if kept.get("Backorders allowed?") in ("1", "notify") else "0"
        return {"Stock": quantity, "In stock?": "1" if int(quantity) > 0 else sold_out}


def _own_and_variations(product: Product) -> tuple[Variant | None, list[Variant]]:
    """The SKU that the product's own row sells, if any, and the others in the shop's order."""
    variants = sorted(product.variants, key=lambda each: each.kept.get("ID", "~").rjust(20))
    if len(product.sku_ids) == 1 and variants and not (variants[0].options or variants[0].kept):
        return variants[0], []
    # The shop may have given a variable product a price of its own.
    holds_variations = not re.match(r"(?i)\s*simple", product.kept.get("Type", "simple"))
    own = next(
        (each for each in variants if holds_variations and each.id == product.id and not each.kept), None
    )
    return own, [each for each in variants if each is not own]


def _overrides(variant: Variant) -> Row:
    return {_spelt(name): value for name, value in variant.overrides.items()}


def _status(product: Product, own: Variant | None) -> str:
    """An import gives a simple product and its SKU one status, so a person may well edit only the product."""
    edited = own and "status" in product.record["pinned"] and "status" not in own.record["pinned"]
    return own.status if own and not (edited and "Type" in product.kept) else str(product.record["status"])


def _published(status: str, kept: Kept) -> str:
    return "2" if status == "DRAFT" and kept.get("Published") == "2" else PUBLISHED[status]


def _categories(product: Product) -> str | None:
    """The main one first, and the others in the shop's order."""
    written = [re.sub(r"\s*>\s*", " > ", each) for each in split(product.kept.get("Categories"))]
    paths = product.category_paths
    others = sorted(paths[1:], key=lambda path: written.index(path) if path in written else len(written))
    return listed(paths[:1] + others)


def _gallery(product: Product, variations: list[Variant]) -> str | None:
    """The importer fails a row over a file name that its media library lacks."""
    apart = {url for each in variations for url in split(each.kept.get("Images"))}
    urls = (each["url"] for each in product.media if each["position"] or each["url"] not in apart)
    return listed([url for url in urls if is_web_address(url) or "Type" in product.kept])


def _prices(variant: Variant, kept: Kept) -> Row:
    """WooCommerce has a regular price and one sale, which it ignores unless it is lower."""
    price, compared = variant.price, variant.compare_at
    regular: str | None
    sale: Item | None
    if price and compared and Decimal(compared) > Decimal(price["amount"]):
        regular, sale = compared, price
    else:
        regular, sale = price["amount"] if price else None, _other_sale(variant, kept)
    cells: Row = {"Regular price": regular, "Sale price": sale["amount"] if sale else kept.get("Sale price")}
    for header, name in zip(SALE_DATES, ("startDate", "endDate"), strict=True):
        date = sale[name] if sale and sale[name] != ALWAYS else None
        if date and date == kept.get(header + IN_UTC):
            date = kept.get(header)
        # A blank must replace the date that the shop has.
        cells[header] = date or ("" if header in kept else None)
    return cells


def _other_sale(variant: Variant, kept: Kept) -> Item | None:
    """The next sale, or else the shop's own that has ended."""
    price, end = variant.price, kept.get([*SALE_DATES][1] + IN_UTC)
    lower = [
        each for each in variant.prices if not price or Decimal(each["amount"]) < Decimal(price["amount"])
    ]
    upcoming = (each for each in lower if each["state"] == "upcoming")
    ended = (each for each in lower if each["state"] == "ended" and each["endDate"] == end)
    return next(upcoming, None) or next(ended, None)


WOOCOMMERCE = Channel(
    name="woocommerce",
    title="WooCommerce products",
    formats=("csv",),
    active_only="never",
    check=_check,
    arrange=_arrange,
    order=lambda names: sorted(names, key=column_order),
    empty_columns=False,
    lasting_columns=("Sale price", *SALE_DATES),
    price_fields=("Sale price", "Regular price"),
    stock_fields=("Stock", "In stock?"),
)
