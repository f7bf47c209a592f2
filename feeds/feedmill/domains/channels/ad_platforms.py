"""Google Merchant Center and Meta, by their product data specifications."""

import pyarrow.compute as pc

from feedmill.domains.channels.channel import Channel, ChannelField
from feedmill.domains.channels.items import Items
from feedmill.domains.channels.rules import amounts
from feedmill.engine.holds.limits import floats
from feedmill.model.arrow.cells import filled
from feedmill.model.arrow.columns import Columns
from feedmill.model.arrow.strings import only


def _first(*columns: str) -> str:
    """A formula for the first of these columns that is filled."""
    tests = "".join(f"NOT(ISBLANK([{name}])), [{name}], " for name in columns[:-1])
    return f"IFS({tests}TRUE, [{columns[-1]}])"


def _trait(name: str, limit: int, *spellings: str) -> ChannelField:
    sources = (f"{kind}.{each}" for kind in ("option", "attr") for each in (name, *spellings))
    return ChannelField(name, _first(*sources), limit=limit)


def _shared(*, id_length: int, title: int, description: int, images: int, utc: str) -> list[ChannelField]:
    """The fields that both have, with one's limits and its way to write a time in UTC."""
    period = f'LEFT(IF(ISBLANK([saleStart]), "1970-01-01T00:00", [saleStart]), 16) & "{utc}/"'
    period += f' & LEFT([saleEnd], 16) & "{utc}"'
    gender = 'SWITCH(LOWER([attr.gender]), "men", "male", "women", "female", [attr.gender])'
    return [
        ChannelField("id", "[skuId]", if_blank="Check its formula", limit=id_length, unique=True),
        ChannelField("title", "[name]", if_blank="Give the product a name", limit=title, if_longer="cut"),
        ChannelField(
            "description",
            "PLAINTEXT([description])",
            if_blank="Give the product a description",
            limit=description,
            if_longer="cut",
        ),
        ChannelField(
            "link",
            "[attr.link]",
            "url",
            if_blank="Set the feed's pattern of product links, or give the product a link attribute",
            limit=2000,
        ),
        ChannelField("image_link", "[image]", "url", if_blank="Add an image to the product", limit=2000),
        ChannelField("additional_image_link", "[extraImages]", "urls", limit=images),
        ChannelField(
            "price", "[regularPrice]", "price", if_blank="Give the SKU a price in the feed's currency"
        ),
        ChannelField("sale_price", 'IF([price] < [regularPrice], [price], "")', "price"),
        ChannelField("sale_price_effective_date", f'IF(ISBLANK([saleEnd]), "", {period})'),
        ChannelField(
            "condition",
            'IF(ISBLANK([attr.condition]), "new", [attr.condition])',
            if_blank="Say whether it is new, refurbished or used",
            allowed=("new", "refurbished", "used"),
        ),
        ChannelField("gtin", "[gtin]"),
        ChannelField(
            "item_group_id", 'IF([variants] > 1, [productId], "")', limit=id_length, if_longer="hash"
        ),
        ChannelField("product_type", "[categoryPath]", limit=750, if_longer="cut"),
        ChannelField("google_product_category", "[attr.google_product_category]"),
        ChannelField("gender", gender, allowed=("male", "female", "unisex")),
        ChannelField("shipping_weight", 'IF([weight] > 0, [weight] & " kg", "")'),
        _trait("material", 200),
        _trait("pattern", 100),
        *(ChannelField(f"custom_label_{n}", f"[attr.custom_label_{n}]", limit=100) for n in range(5)),
    ]


def _availability(*allowed: str) -> ChannelField:
    formula = 'IF([inStock], "in stock", "out of stock")'
    return ChannelField("availability", formula, if_blank="Check its formula", allowed=allowed)


def _without_false_sales(items: Items, rows: Columns) -> Columns:
    """A job's own formula for one of the two prices may leave a sale price that is no reduction."""
    reduced = floats(amounts(rows["sale_price"])) < floats(amounts(rows["price"]))
    return rows | {name: only(reduced, rows[name]) for name in ("sale_price", "sale_price_effective_date")}


def _arrange_for_google(items: Items, rows: Columns) -> Columns:
    identified = filled(rows["gtin"]) | (filled(rows["brand"]) & filled(rows["mpn"]))
    stated = rows["identifier_exists"]
    exists = pc.coalesce(stated, only(~identified, "no"))
    return _without_false_sales(items, rows) | {"identifier_exists": exists}


AGE_GROUPS = ("newborn", "infant", "toddler", "kids", "adult")

GOOGLE = Channel(
    name="google",
    title="Google Merchant Center",
    formats=("xml", "tsv"),
    fields=(
        *_shared(id_length=50, title=150, description=5000, images=10, utc="Z"),
        _availability("in_stock", "out_of_stock", "preorder", "backorder"),
        ChannelField("brand", "[brand]", limit=70),
        ChannelField("mpn", "[attr.mpn]", limit=70),
        ChannelField("identifier_exists", allowed=("yes", "no")),
        _trait("color", 100, "colour"),
        _trait("size", 100),
        ChannelField("age_group", "[attr.age_group]", allowed=AGE_GROUPS),
    ),
    arrange=_arrange_for_google,
    empty_columns=False,
    list_separator=",",
    rss=True,
    launched_only=True,
    stock_fields=("availability",),
)
META = Channel(
    name="meta",
    title="Meta (Facebook and Instagram)",
    formats=("csv", "xml"),
    fields=(
        *_shared(id_length=100, title=200, description=9999, images=20, utc="+00:00"),
        _availability("in stock", "out of stock"),
        ChannelField("brand", "[brand]", if_blank="Give the product a brand", limit=100),
        ChannelField("mpn", "[attr.mpn]", limit=100),
        ChannelField("quantity_to_sell_on_facebook", "ROUNDDOWN([available], 0)"),
        ChannelField("fb_product_category", "[attr.fb_product_category]"),
        _trait("color", 200, "colour"),
        _trait("size", 200),
        ChannelField("age_group", "[attr.age_group]", allowed=(*AGE_GROUPS, "teen", "all ages")),
    ),
    arrange=_without_false_sales,
    empty_columns=False,
    list_separator=",",
    rss=True,
    launched_only=True,
    stock_fields=("availability",),
)
