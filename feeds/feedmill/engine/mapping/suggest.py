"""A first profile for a file whose headers match nothing. A person confirms it; no import acts on it."""

from collections.abc import Sequence
from difflib import get_close_matches

from feedmill.engine.headers import fold
from feedmill.engine.mapping.catalogue import BUILT_IN
from feedmill.engine.mapping.profile import FieldRule, Profile, RecordRule, Renamer
from feedmill.model.entity import Entity

# What merchants call a field, the likeliest first.
WORDS = {
    "skuId": "sku, variant sku, item number, item no, item code, item id, item, article number, article no, "
    "article, part number, stock code, reference, ref, artikelnummer, artikelnr, référence, referencia",
    "productId": "product code, product number, parent sku, style code, style, handle, item group id, id",
    "name": "product name, title, product title, item name, product, produktname, bezeichnung, nom, nombre",
    "description": "long description, product description, details, body, beschreibung, descripción",
    "brand": "vendor, manufacturer, make, marke, hersteller, marque, marca",
    "tags": "keywords, labels",
    "categoryCode": "category, categories, category path, department, kategorie, catégorie, categoría",
    "parentCode": "parent, parent category, parent id",
    "gtin": "ean, upc, barcode, ean13, isbn",
    "weight": "weight kg",
    "amount": "price, unit price, retail price, selling price, sales price, preis, prix, precio, preço",
    "compareAtAmount": "compare at price, was price, list price, rrp, msrp, uvp",
    "currency": "currency code, währung, devise, moneda",
    "url": "image, image url, image link, images, picture, photo, bild",
    "onHand": "stock, qty, quantity, quantity on hand, stock level, in stock, inventory, bestand, menge",
    "locationCode": "location, warehouse, store, site, lager",
    "lotCode": "lot, lot number, batch, batch number",
}
# Which entity a column such as `name` goes to, where several have it.
ORDER = ("products", "inventoryPositions", "skus", "prices", "media")
PARAMETERS = {
    "currency": FieldRule(parameter="currency"),
    "locationCode": FieldRule(parameter="locationCode"),
}


def suggest(headers: Sequence[str], entities: Sequence[Entity]) -> Profile | None:
    headers = [header for header in headers if fold(header)]
    for name, form in BUILT_IN.items():
        rename = Renamer({word: column for column, words in form.translations.items() for word in words})
        renamed = {header: rename(header) for header in headers if rename(header) != header}
        # Words such as `Nombre` and `Precio` are in anyone's file, so the format must also be recognised.
        if len(renamed) >= 5 and form.fits(list(map(rename, headers))) and "Published" in renamed.values():
            return Profile(profile_id=f"{name}-translated", extends=name, headers=renamed)
    records = _records(_columns(headers, entities), entities)
    return Profile(profile_id="my-file", records=records) if records else None


def _columns(headers: list[str], entities: Sequence[Entity]) -> dict[str, str]:
    """By field, its likeliest header."""
    fields = {field.name for entity in entities for field in entity.columns}
    known = {fold(word): name for name, words in WORDS.items() if name in fields for word in words.split(",")}
    known = {fold(name): name for name in sorted(fields) if fold(name) not in known} | known
    free, found = {fold(header)[:100]: header for header in reversed(headers)}, dict[str, str]()
    for cutoff in (1, 0.85):
        for word, name in known.items():
            if name not in found and (alike := get_close_matches(word, free, 1, cutoff)):
                found[name] = free.pop(alike[0])
    return found


def _records(columns: dict[str, str], entities: Sequence[Entity]) -> list[RecordRule]:
    rules = {name: FieldRule(column=[header]) for name, header in columns.items()}
    if len(entities) > 1 and "categoryCode" in rules and "code" not in fold(columns["categoryCode"]):
        rules["categoryCode"].path = ">"
    if "url" in rules:
        rules["url"].split = ","
    # A row with one id is a product with one SKU.
    ids = {"productId": rules.get("skuId"), "skuId": rules.get("productId")}
    keys = PARAMETERS | {name: rule for name, rule in ids.items() if rule} | rules
    records: list[RecordRule] = []
    for entity in sorted(entities, key=lambda each: (*ORDER, each.name).index(each.name)):
        required = [field.name for field in entity.columns if field.required]
        own = {field.name: rules[field.name] for field in entity.columns if field.name in rules}
        fields = {name: keys[name] for name in required if name in keys} | own
        needed = entity.key if entity.name in ("products", "skus") else required
        lacking = any(name not in fields and entity.field(name).required for name in needed)
        if not lacking and (
            own.keys() - {"skuId"} or (entity.name == "skus" and set(required) <= set(fields))
        ):
            records.append(RecordRule(entity=entity.name, fields=fields, merge=entity.name == "products"))
            rules = {name: rule for name, rule in rules.items() if name not in own}
            keys = {name: rule for name, rule in keys.items() if name in entity.key or name not in own}
        elif entity.name == "products":
            # A file that says nothing of products must not move its SKUs to new ones.
            keys.pop("productId", None)
    return records
