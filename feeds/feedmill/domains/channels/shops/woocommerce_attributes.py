"""WooCommerce's numbered attribute columns. A variation may only have values that its parent offers."""

import re

from feedmill.domains.catalog.shops.kept_columns import Kept
from feedmill.domains.catalog.shops.variants import decode_entities
from feedmill.domains.channels.shops.products import Options, Product, Variant, attribute, distinct_options
from feedmill.domains.channels.shops.shop_file import Row
from feedmill.domains.channels.shops.woocommerce_text import escaped, listed, split

PARTS = ("name", "value(s)", "visible", "global", "default")


def cells(product: Product, variations: list[Variant]) -> tuple[Row, list[Row]]:
    """Those of the product's row, and those of each variation's."""
    # The shop allows variations with equal options, or with none.
    as_they_are = all("Type" in each.kept for each in variations)
    options = (
        [each.options for each in variations]
        if as_they_are
        else distinct_options(product, variations, "Variant")
    )
    slots, parent = _slots(product.kept), Row()
    for name, slot in slots.items():
        kept, value = product.kept.get(_header(slot, "value(s)")), attribute(product.attributes, name)
        # An import joins the values into one text.
        unchanged = kept and _stored_form(kept) == value
        parent[_header(slot, "value(s)")] = kept if unchanged else value and escaped(value)
    rows = [
        _variation_cells(each, own, product.kept, parent, slots)
        for each, own in zip(variations, options, strict=True)
    ]
    return parent, rows


def _variation_cells(
    variant: Variant, options: Options, kept: Kept, parent: Row, slots: dict[str, int]
) -> Row:
    """Adds to `parent` and its `slots` what the variation needs of them."""
    written = {
        name: variant.kept.get(_header(slot, "value(s)")) for name, slot in _slots(variant.kept).items()
    }
    if {name: _stored_form(text) for name, text in written.items() if text} == {
        name.casefold(): value for name, value in options.items()
    }:
        return {}
    row: Row = {_header(slot, part): None for slot in _slots(variant.kept).values() for part in PARTS}
    for name, value in options.items():
        if name.casefold() not in slots:
            slot = slots[name.casefold()] = max(slots.values(), default=0) + 1
            parent |= {
                _header(slot, "name"): escaped(name),
                _header(slot, "visible"): "1",
                _header(slot, "global"): "0",
            }
        slot = slots[name.casefold()]
        values = _header(slot, "value(s)")
        if value not in split(parent.get(values)):
            parent[values] = ", ".join(filter(None, [parent.get(values), listed([value])]))
        row |= {
            _header(slot, part): parent.get(_header(slot, part)) or kept.get(_header(slot, part))
            for part in ("name", "global")
        }
        row[values] = listed([value])
    return row


def _header(slot: int, part: str) -> str:
    return f"Attribute {slot} {part}"


def _slots(kept: Kept) -> dict[str, int]:
    """The number of each attribute that the shop's row named, by its name in lower case."""
    found = (re.fullmatch(r"Attribute (\d+) name", header) for header in kept)
    return {decode_entities(kept[match[0]]).casefold(): int(match[1]) for match in found if match}


def _stored_form(cell: str) -> str:
    return decode_entities(cell.replace("\\,", ","))
