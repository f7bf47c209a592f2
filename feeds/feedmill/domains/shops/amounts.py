"""Refuses a shop's file whose quantities or prices were all left out: it would only seem to import."""

from collections.abc import Sequence

from feedmill.engine.mapping.rows import Rows
from feedmill.model.errors import BadInput

PRICE = r".*(price|preis|prix|tarif|precio|preço|prezzo|prijs|cena|цена|fiyat).*"
QUANTITY = r".*(qty|quantity|stock|on.?hand|inventory (available|on hand)).*"
# The fields that only say which variant a row is about.
IDENTITY = ("productId", "skuId", "name", "options", "attributeCode")


def require_amounts(sheets: Sequence[Rows]) -> None:
    file = sheets[0].file
    # An error file, or one whose rows are all unreadable, may lack what the whole file had.
    if file.deleting or any(rows.corrected or not len(rows.all) for rows in sheets):
        return
    targets = {target for rows in sheets for each in rows.targets.values() for target in each}
    if file.wants("inventoryPositions") and "inventoryPositions.onHand" not in targets:
        left_out = _left_out(sheets, ".+")
        raise BadInput(
            "The file has no column of quantities that its profile knows, so it gives no stock. "
            + (f"If {left_out} holds them, map it in a saved profile. " if left_out else "")
            + "Otherwise send the shop's inventory export, or set entity=skus to import only the SKUs"
        )
    if not file.wants("prices") or any(part.entity.name == "prices" for part in file.parts):
        return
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


def _left_out(sheets: Sequence[Rows], pattern: str) -> str:
    """The unused columns of numbers whose names fit the pattern, as a message lists them."""
    columns = [(rows, rows[match[0]]) for rows in sheets for match in rows.named(pattern)]
    names = [
        f"'{column.label}'"
        for rows, column in columns
        if not any(map(rows.targets.get, column.headers))
        and column.matches(r"^\D{0,4}\d[\d\s.,]*\D{0,4}$").any()
    ]
    return " or ".join(names[:5])
