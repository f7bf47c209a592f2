"""Magento's files of products, of tier prices (advanced pricing) and of stock sources."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.catalog.shops import magento_cells, prices, variants
from feedmill.domains.catalog.shops.magento_cells import extract, spelt_as_known
from feedmill.domains.catalog.shops.variants import ALIASES, built_in, record, stock
from feedmill.engine.mapping.drafts import CLEAR
from feedmill.engine.mapping.field_values import EXACT, FieldValues, filtered, stacked
from feedmill.engine.mapping.headers import fold
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.engine.validate.parse import MISSING
from feedmill.model.arrow.cells import Column, Mask, filled, join, mask
from feedmill.model.arrow.columns import differ, first_uses, locate, pick, text
from feedmill.model.arrow.strings import map_distinct, only
from feedmill.model.entity import KEY, join_key
from feedmill.model.fields.currencies import rounded_to_currency

PRICES = ["price", "special_price", "special_price_from_date", "special_price_to_date"]
IMAGES = ["base_image", "small_image", "thumbnail_image", "swatch_image"]
STATUS = {"column": "product_online", "values": {"true": "ACTIVE", "false": "INACTIVE", "2": "INACTIVE"}}
BOOKKEEPING = "^(has_options|required_options|quantity_and_stock_status)$"


def _skus(rows: SheetRows) -> FieldValues:
    skus = variants.without_apostrophe(rows["sku"])
    return spelt_as_known(rows, skus, skus)


def _store_views(rows: SheetRows) -> None:
    """A row for a store view gives translations, if the view's code is a locale."""
    rows["sku"] = sku = _skus(rows)
    rows["name"] = variants.unescape_html(rows["name"])
    view = rows["store_view_code"]
    rows.consulted.update(view.headers | rows["product_type"].headers)
    general = ~view.stated | view.matches("^admin$")
    general |= view.matches("^default$") & (locate(sku.text, sku.text.filter(general)) < 0)
    rows["@general"] = rows.fixed("yes").only(general)
    if general.all():
        return
    translated = general.copy()
    for code in pc.unique(view.text.filter(~general)).drop_null().to_pylist():
        if locale := magento_cells.store_locale(code):
            translated |= (here := mask(pc.equal(view.text, code)))
            for entity, field in (("products", "name"), ("products", "description"), ("skus", "name")):
                values = rows[field].only(here & rows[field].stated).using(view)
                rows.found[entity][f"{field}.{locale}"] = values.carried(sku.text)
    rows["@translated"] = rows.fixed("yes").only(translated)
    rows.warn(translated & ~general, "Of a store view's rows, only names and descriptions were taken")
    rows.warn(
        ~translated, "Rows of store views whose code is no locale were left out; a profile can map the codes"
    )
    for column in set(rows.names):
        if fold(column) not in ("sku", "storeviewcode", ""):
            rows[column] = rows[column].only(general)


def _identify(rows: SheetRows) -> None:
    """Only a configurable product's row says which rows are its variants. They may be anywhere, or stored."""
    file, sku, kind, general = rows.file, rows["sku"], rows["product_type"], rows["@general"].stated
    # A translation is a part of its SKU's general row, and stands alone only in a file without that.
    active = general | (rows["@translated"].stated & (locate(sku.text, sku.text.filter(general)) < 0))
    children, options = magento_cells.variations(rows["configurable_variations"])
    children = spelt_as_known(rows, children, sku)
    at = locate(sku.text, children.text)
    parent = rows.fixed(pick(sku.text.take(children.at), at), children)
    stored = rows.fixed(file.stored("skus", "productId", pc.if_else(at < 0, sku.text, None)))
    if (strays := (at < 0) & ~stored.stated).any():
        known = variants.aliases(rows)
        aliased = map_distinct(only(strays, sku.text), lambda name: known.get(name.lower()))
        stored = stored.otherwise(rows.fixed(aliased))
    # A product's list of variants is its whole list, so a stored variant that it lacks stands alone again.
    parents = sku.take(children.at).only(children.stated).text
    dropped = (locate(stored.text, parents) >= 0) & differ(stored.text, sku.text)
    stored = stored.only(~dropped)
    product = parent.otherwise(stored).otherwise(sku)
    variant = product.stated & differ(product.text, sku.text)
    holder = kind.matches("(?i)configurable|grouped|bundle") | rows["configurable_variations"].stated
    holder |= ~stored.stated & filled(file.stored("products", KEY, pc.if_else(kind.stated, None, sku.text)))
    rows["@options"] = rows.fixed(pc.if_else(dropped, CLEAR, pick(options.text, at)), options)
    sold = active & (variant | ~holder | rows["price"].stated)
    variants.set_ids(rows, replace(product, label=sku.label), sku, sold, "qty")
    rows["@listed"] = sku.faulted(~sku.stated, MISSING).only(active & ~variant)
    owners, once = sku.take(children.at), first_uses(children.text)
    shared = children.stated & differ(owners.text, pick(owners.text, locate(children.text, children.text)))
    rows.warn(children.at[shared], "A variant of several products belongs to the first")
    if file.wants("products"):
        # Link variants that have no row here now, since their own rows never name a parent.
        absent = children.stated & once & (locate(children.text, sku.text.filter(active)) < 0)
        fields = {"skuId": children, "productId": owners, "options": options}
        rows.add("skus", filtered(fields, absent))
        # Keep their SKUs as aliases too, so that a rejected row finds its parent when it is sent again.
        rows.found["products"][f"attr.{ALIASES}"] = rows.nothing.gathered(children, "|")
        _detach_unlisted(rows, parents, stacked([children, sku]))
    _details(rows, variant)


def _detach_unlisted(rows: SheetRows, parents: Column, listed: FieldValues) -> None:
    """Make a product of each stored variant of these parents that the file names nowhere."""
    if rows.file.syncing or rows.file.deleting or not filled(parents).any():
        return
    found = rows.file.find("skus", ["productId", "name", "status"], "productId", pc.unique(parents))
    gone = (locate(found["productId"], parents) >= 0) & (locate(found[KEY], listed.text) < 0)
    at = locate(found["productId"].filter(gone), rows["sku"].text)
    sku, name, status = (
        rows.nothing.take(at).holding(found[field].filter(gone)) for field in (KEY, "name", "status")
    )
    rows.add("products", {"productId": sku, "name": name.otherwise(sku), "status": status}, implied=True)
    rows.add("skus", {"skuId": sku, "productId": sku, "options": sku.holding(CLEAR)})
    rows.warn(at, "Variants that their product no longer lists became products")


def _details(rows: SheetRows, variant: Mask) -> None:
    regular, sale, start, end = (rows[name] for name in PRICES)
    percent = rows["product_type"].matches("(?i)bundle") & sale.stated
    rows.warn(percent, "special_price of a bundle is a percentage of its parts, and was left out")
    prices.sales(rows, regular, sale.only(~percent), start, end)
    variants.category_paths(rows, magento_cells.category_paths(rows["categories"]), "/")
    if not rows.file.wants("products"):
        return
    names, values = magento_cells.attributes(rows["additional_attributes"])
    variants.attribute(rows, names, values.only(~names.matches(BOOKKEEPING)), variant)
    # The file does not say whether the shop weighs in pounds or kilograms.
    weight = rows["weight"].number(rows.conventions)
    variants.attribute(rows, "weight", weight.only(~filled(weight.faults)).otherwise(rows["weight"]), variant)
    for name in ("short_description", "color", "size"):
        variants.attribute(rows, name, rows[name], variant)

    def listed(pattern: str) -> FieldValues:
        return rows.nothing.first(values.filter(names.matches(pattern)))

    rows["@brand"] = rows.any_of("brand", "manufacturer").otherwise(listed("^(brand|manufacturer)$"))
    barcodes = rows.any_of("gtin", "ean", "upc", "barcode")
    variants.barcodes(rows, barcodes.otherwise(listed("^(gtin|ean|upc)$")))
    _images(rows, variant)


def _images(rows: SheetRows, variant: Mask) -> None:
    more = magento_cells.image_list(rows["additional_images"])
    urls = [*(rows[name].only(~rows[name].matches("^no_selection$")) for name in IMAGES), more]
    labels = [*(rows[f"{name}_label"] for name in IMAGES), rows.nothing.take(more.at)]
    # The base image leads the gallery. Without that column, a file does not say which one does.
    first = rows.nothing.holding("1", canonical=True).only(~variant)
    later = more.holding(text(more.places() + 2), canonical=True)
    later = later.only((~variant & rows["base_image"].said)[more.at])
    positions = [first, *(rows.nothing for _ in IMAGES[1:]), later]
    hidden = magento_cells.image_list(rows["hide_from_product_page"])
    rows.consulted.update(hidden.headers)

    def keys(images: FieldValues, owner: str) -> Column:
        return join_key([rows[owner].text.take(images.at), images.text])

    if len(hidden.at):
        urls = [each.only(locate(keys(each, "sku"), keys(hidden, "sku")) < 0) for each in urls]
        # Remove a hidden image that is stored, unless another row of its product shows it.
        gone = keys(hidden, "@product")
        stored = filled(rows.file.stored("media", KEY, gone)) & first_uses(gone)
        hidden = hidden.filter(stored & (locate(gone, keys(stacked(urls), "@product")) < 0))
        rows.remove("media", {"productId": rows["@product"].take(hidden.at), "url": hidden})
    variants.images(rows, *((each, variant) for each in urls), altText=labels, position=positions)


def _tiers(rows: SheetRows) -> None:
    """A website and a customer group make a price list. A discount is off the stored base price."""
    rows["sku"] = sku = _skus(rows)
    site, group, amount = rows["tier_price_website"], rows["tier_price_customer_group"], rows["tier_price"]
    tiered = amount.stated | rows["tier_price_qty"].stated
    rows["@tier"] = rows.fixed("yes").only(tiered)
    rows.warn(~tiered, "Rows that hold only a SKU change nothing")
    currency = extract(site, r"\[(?P<code>[A-Za-z]{3})\]$")
    named = pc.unique(currency.text).drop_null()
    if len(named) == 1 and not rows.given("currency"):
        rows.warn(
            tiered & ~currency.stated,
            f"Prices are taken to be in {named[0]}, the one currency that the file names",
        )
        currency = currency.otherwise(rows.fixed(named[0].as_py()))
    currency = currency.otherwise(rows.fixed("XXX").only(~tiered))
    rows["@currency"] = currency = rows.parameter("currency", currency)
    website = site.replacing(r"(?i)^all websites|\[\w+\]$", "").text
    lists = variants.joined([website, group.replacing("(?i)^all groups$", "").text], "/", len(tiered))
    # In the default list, a tier from one piece would replace the base price.
    single = rows["tier_price_qty"].number(rows.conventions).matches("^1$") | ~rows["tier_price_qty"].stated
    rows["@priceList"] = rows.fixed(pc.coalesce(lists, pc.if_else(single, "ALL GROUPS", None)), site, group)

    kind = rows["tier_price_value_type"]
    discount = kind.matches("(?i)^(discount|percent)") & amount.stated
    amount = amount.faulted(
        kind.stated & ~discount & ~kind.matches("(?i)^fixed$"), f"{kind.label} must be Fixed or Discount"
    )
    if discount.any():
        base = prices.stored_base(rows, "amount", only(discount, sku.text), currency.text).text
        percent = amount.only(discount).number(rows.conventions)
        reduced = percent.holding(_less(base, percent.text, currency.text), canonical=True)
        why = join(
            "SKU '", sku.text, "' has no stored price to take the discount from. Import its product first"
        )
        amount = reduced.faulted(discount & ~filled(base), why).otherwise(amount)
    rows["@amount"] = amount.using(kind)


def _less(amounts: Column, percents: Column, currencies: Column) -> Column:
    kept = pc.subtract(pa.scalar("100").cast(EXACT), percents.cast(EXACT))
    reduced = pc.multiply(pc.multiply(amounts.cast(EXACT), kept), pa.scalar("0.01").cast(pa.decimal256(3, 2)))
    return rounded_to_currency(reduced, currencies)


def _sources(rows: SheetRows) -> None:
    rows["@item"] = _skus(rows).faulted(~rows["sku"].stated, MISSING)


PRODUCTS = built_in(
    "magento-products",
    "Magento products",
    record(
        "products",
        "@listed",
        productId="@listed",
        name="name",
        status=STATUS,
        description="description",
        brand="@brand",
        categoryCode="@category",
    ),
    variants.skus(name="name", status=STATUS),
    *prices.WITH_SALES,
    *stock("@stock", "name"),
    signs=[
        [
            "sku",
            "attributesetcode|storeviewcode|productwebsites|productonline|configurablevariations|specialprice",
        ]
    ],
    reads=[*PRICES, *IMAGES, "sku", "store_view_code", "product_type", "categories", "qty", "weight"],
    steps=[_store_views, _identify],
    clear=magento_cells.EMPTY,
)
TIER_PRICES = built_in(
    "magento-tier-prices",
    "Magento advanced pricing",
    record(
        "prices",
        "@tier",
        skuId="sku",
        currency="@currency",
        priceListId="@priceList",
        minQuantity="tier_price_qty",
        amount="@amount",
    ),
    signs=[["sku", "tierprice"]],
    reads=["tier_price", "tier_price_website", "tier_price_customer_group", "tier_price_value_type"],
    steps=[_tiers],
    partial=True,
    feed="prices",
)
STOCK_SOURCES = built_in(
    "magento-stock-sources",
    "Magento stock sources",
    *stock("quantity", "@name", "source_code"),
    signs=[["sku", "sourcecode"]],
    reads=["sku"],
    steps=[_sources],
    feed="inventory",
)
LAYOUTS = [PRODUCTS, TIER_PRICES, STOCK_SOURCES]
