"""What a shop's export said about a product's stock, as its `shopColumns` keep it."""

from feedmill.domains.catalog.shops import shopify_columns, woocommerce_columns
from feedmill.domains.catalog.shops.kept_columns import Kept, kept_for

SHOPIFY, WOOCOMMERCE = shopify_columns.SHOP, woocommerce_columns.SHOP
QUANTITY_COLUMNS = {SHOPIFY: "Variant Inventory Qty", WOOCOMMERCE: "Stock"}


def _untracked(kept: Kept) -> bool:
    return kept.get("Variant Inventory Tracker") == ""


def counted_quantity(shop: str, kept: Kept) -> str | None:
    """The quantity, if it is one that the shop counts down as it sells. It is out of date by now."""
    quantity = kept.get(QUANTITY_COLUMNS[shop]) or None
    return None if _untracked(kept) or (quantity or "").lower() == "parent" else quantity


def uncounted_in_stock(stored: str) -> str | None:
    """`true` or `false` for what the shop sells without counting it, and else None."""
    if _untracked(kept_for(SHOPIFY, stored)):
        return "true"
    kept = kept_for(WOOCOMMERCE, stored)
    if counted_quantity(WOOCOMMERCE, kept) or not kept.get("In stock?"):
        return None
    return "false" if kept["In stock?"].lower() in ("0", "false", "no") else "true"


def last_quantity(stored: str) -> str | None:
    quantities = (counted_quantity(shop, kept_for(shop, stored)) for shop in QUANTITY_COLUMNS)
    return next(filter(None, quantities), None)
