"""The columns of WooCommerce's product CSV, for import and export, and what an import keeps of them."""

import re

from feedmill.domains.catalog.shops import variants
from feedmill.domains.catalog.shops.kept_columns import distinct_names, keep, kept_if, noted, warn_of_stock
from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.headers import fold
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.engine.validate.parse import parse_cells
from feedmill.model.arrow.cells import Mask
from feedmill.model.types import Timestamp

SHOP = "woocommerce"
BARCODE = "GTIN, UPC, EAN, or ISBN"
SALE_DATES = {"Date sale price starts": Timestamp(), "Date sale price ends": Timestamp(end_of_day=True)}
# In the order of WooCommerce's export. `*` stands for a unit, a number or a key.
COLUMNS = (
    *("ID", "Type", "SKU", BARCODE, "Name", "Published", "Is featured?", "Visibility in catalog"),
    *("Short description", "Description", *SALE_DATES, "Tax status", "Tax class"),
    *("In stock?", "Stock", "Low stock amount", "Backorders allowed?", "Sold individually?"),
    *("Weight (*)", "Length (*)", "Width (*)", "Height (*)", "Allow customer reviews?", "Purchase note"),
    *("Sale price", "Regular price", "Categories", "Tags", "Shipping class", "Images"),
    *("Download limit", "Download expiry days", "Parent", "Grouped products", "Upsells", "Cross-sells"),
    *("External URL", "Button text", "Position", "Cost of goods", "Brands"),
    *(f"Attribute * {part}" for part in ("name", "value(s)", "visible", "global", "default")),
    *(f"Download * {part}" for part in ("ID", "name", "URL")),
    "Meta: *",
)
_PATTERNS = [
    re.compile(re.escape(name).replace(r"\*", "(.+)").replace(r"\ ", r"\s*"), re.I) for name in COLUMNS
]
_PLAIN = {fold(name): name for name in COLUMNS if "*" not in name}
WEIGHT = r"weight\W*(kg|g|lb|oz)s?\W*"
# 0 is private, and 2 waits for review.
PUBLISHED = {"true": "ACTIVE", "false": "INACTIVE", "-1": "DRAFT", "2": "DRAFT"}
# What a field holds whole, in any row.
_IN_FIELDS = ("Description", "Regular price")
# What fields hold for a product, and nothing holds for a variation.
_OF_PRODUCTS = ("Short description", "Categories", "Tags", "Brands", "Images")
# The key under which a sale's date is also kept as it was understood, after the column's name.
IN_UTC = " (UTC)"


def standard_name(header: str) -> str | None:
    """A header as WooCommerce spells it, or None for a plugin's column and an unknown translation."""
    if name := _PLAIN.get(fold(header)):
        return name
    for name, pattern in zip(COLUMNS, _PATTERNS, strict=True):
        if "*" in name and (match := pattern.fullmatch(header.strip())):
            return name.replace("*", match[1].strip())
    return None


def column_order(name: str) -> tuple[int, int, int, str]:
    """Sorts columns as WooCommerce does, with those of one attribute or download together."""
    for at, pattern in enumerate(_PATTERNS):
        if match := pattern.fullmatch(name):
            if " * " in COLUMNS[at] and match[1].strip().isdecimal():
                family = COLUMNS[at].partition("*")[0]
                group = next(first for first, each in enumerate(COLUMNS) if each.startswith(family))
                return group, int(match[1]), at, name
            return at, 0, 0, name
    return len(COLUMNS), 0, 0, name


def as_written(rows: SheetRows) -> dict[str, FieldValues]:
    """The file's columns, before the import decodes any."""
    if not rows.file.wants("products"):
        return {}
    return {standard_name(name) or name.strip(): rows[name] for name in distinct_names(rows)}


def keep_columns(rows: SheetRows, written: dict[str, FieldValues], variation: Mask, *, has_sku: Mask) -> None:
    """Set `@productColumns` in a product's row, and `@skuColumns` in a variation's.

    `has_sku` are the rows with a SKU, or with the ID of a stored record.
    """
    columns = {name: each for name, each in written.items() if name not in _IN_FIELDS}
    warn_of_stock(rows, columns.get("Stock", rows.nothing))
    rows.consulted.update(*(each.headers for each in columns.values()))
    if unknown := [
        f"'{name}'" for name, each in columns.items() if each.stated.any() and not standard_name(name)
    ]:
        rows.file.warnings.append(
            f"These columns{rows.place} fill no field, and are kept only for the woocommerce channel: "
            + ", ".join(unknown)
        )
    columns |= _beside_fields(rows, columns, variation)
    sku = columns.get("SKU", rows.nothing)
    columns["SKU"] = noted(sku, ~sku.stated & (sku.said | ~has_sku))
    rows["@productColumns"] = keep(rows, SHOP, "products", rows["@listed"], columns)
    rows["@skuColumns"] = keep(rows, SHOP, "skus", rows["@sku"].only(variation), columns)


def _beside_fields(
    rows: SheetRows, columns: dict[str, FieldValues], variation: Mask
) -> dict[str, FieldValues]:
    """Of the columns that fill fields, only the cells that those fields would not give back."""
    sale, name, barcode, in_stock, published = (
        columns.get(each, rows.nothing) for each in ("Sale price", "Name", BARCODE, "In stock?", "Published")
    )
    whole = rows["Type"].stated
    kept = {
        # With this column the shop has told of its sales, so the export may end one with a blank.
        "Sale price": noted(sale, sale.said).only(whole & rows["@sku"].stated),
        # The exporter also writes -1 for the variations of a draft.
        "Published": kept_if(published, published.matches("^2$") | (variation & published.matches("^-1$"))),
        "Name": kept_if(name, name.matches(f"{variants.ENTITY}|<")),
        BARCODE: kept_if(barcode, ~rows["@sku"].stated),
        # The importer reads this blank as out of stock, so the export must not fill it with its default.
        "In stock?": in_stock.otherwise(noted(in_stock, in_stock.said & ~in_stock.stated)),
    }
    for header in set(_OF_PRODUCTS) & set(columns):
        # Only the first brand is stored, and categories have no order.
        several = columns[header].matches(",") if header in ("Brands", "Categories") else False
        kept[header] = kept_if(columns[header], variation | several)
    for header in filter(re.compile(r"Attribute \d+ value").match, columns):
        # Older exports leave the commas of a variation's one value bare, and the importer would cut it there.
        escaped = columns[header].replacing(r"\\?,", r"\\,").only(variation)
        kept[header] = escaped.otherwise(columns[header])
    for header, kind in SALE_DATES.items():
        # A time with no offset is the shop's own, which the export cannot work out from UTC.
        date = columns.get(header, rows.nothing).only(whole)
        kept[header] = date = kept_if(date, sale.given & date.matches(r"^\d{4}-\d\d-\d\d"))
        kept[header + IN_UTC] = date.holding(parse_cells(kind, date.cells, rows.conventions).values)
    return kept
