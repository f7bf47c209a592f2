"""Refuses a shop's file whose quantities or prices were all left out: it would only seem to import."""

import re
from collections.abc import Sequence

from feedmill.engine.mapping.profile_registry import resolve
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.model.errors import BadInput

PRICE = r".*(price|preis|prix|tarif|precio|preço|prezzo|prijs|cena|цена|fiyat).*"
QUANTITY = r".*(qty|quantity|stock|on.?hand|inventory (available|on hand)).*"
AMOUNT = r".*(amount|value|net|gross).*"
NUMBER = r"^\D{0,4}\d[\d\s.,]*\D{0,4}$"
# The fields that only say which variant a row is about.
IDENTITY = ("productId", "skuId", "name", "options", "attributeCode")


def require_amounts(sheets: Sequence[SheetRows]) -> None:
    file = sheets[0].file
    # An error file, or one whose rows are all unreadable, may lack what the whole file had.
    if file.deleting or any(rows.corrected or not len(rows.all) for rows in sheets):
        return
    given = {part.entity.name for part in file.parts}
    if file.wants("inventoryPositions") and "inventoryPositions" not in given:
        _explain_no_stock(sheets)
    if file.wants("prices") and "prices" not in given:
        _explain_no_prices(sheets)


def _explain_no_stock(sheets: Sequence[SheetRows]) -> None:
    """A known column may rightly give no stock, as where nothing is tracked."""
    known = any("inventoryPositions.onHand" in each for rows in sheets for each in rows.targets.values())
    left_out = _left_out(sheets, QUANTITY, unknown=True)
    if known and not left_out:
        sheets[0].file.warnings.append("The file gave no stock: no stocked variant has a quantity in it")
        return
    left_out = left_out or _left_out(sheets, ".+", unknown=True)
    raise BadInput(
        "The file gives no stock, because it has no quantities in a column that its profile reads. "
        "Send the shop's inventory export, or set entity=skus to import only the SKUs"
        + (f". If {left_out} holds the quantities, map it in a saved profile" if left_out else "")
    )


def _explain_no_prices(sheets: Sequence[SheetRows]) -> None:
    """Products need no prices, so a file passes unless it holds some, or holds nothing but stock."""
    file = sheets[0].file
    if left_out := _left_out(sheets, PRICE):
        raise BadInput(
            f"The file would give no prices, because its profile does not read {left_out}. Map the column "
            "in a saved profile, or give it the shop's usual header. To import no prices, remove it"
        )
    described = any(
        values.headers and values.stated.any() and name not in IDENTITY
        for part in file.parts
        if part.entity.name != "productAttributes"
        for name, values in part.fields.items()
    )
    if not described and (left_out := _left_out(sheets, QUANTITY)):
        raise BadInput(f"The file holds stock in {left_out}, not catalog data. Send it to the inventory feed")


def _left_out(sheets: Sequence[SheetRows], pattern: str, *, unknown: bool = False) -> str:
    """The unused columns of numbers whose names fit the pattern, as a message lists them.

    With `unknown`, only those that mean nothing else in the shop's format.
    """
    names = []
    for rows in sheets:
        form = resolve(rows.profile)
        # A repeated header is a list, such as of images.
        for column in (rows[match[0]] for match in rows.named(pattern) if rows.names.count(match[0]) == 1):
            if any(map(rows.targets.get, column.headers)) or not column.matches(NUMBER).any():
                continue
            # In XML and JSON, `price/tax` is no price, but `price/net` is.
            leaf = column.label.rpartition("/")[2]
            if rows.sheet.record_path is not None and not re.fullmatch(f"{pattern}|{AMOUNT}", leaf, re.I):
                continue
            if not unknown or not form.knows(column.label):
                names.append(f"'{column.label}'")
    return " or ".join(names[:5])
