"""What merchants and suppliers call our fields. Case, accents, spaces and punctuation do not count."""

# By field, the likeliest name first. `salePrice` is no field: it is the amount while a sale lasts.
SYNONYMS = {
    "skuId": "sku, variant sku, product sku, item sku, seller sku, sku code, item number, item no, "
    "item code, item id, article number, article no, article code, art no, part number, part no, "
    "stock code, reference, ref, artikelnummer, artikelnr, art nr, réf article, référence article, "
    "code article, referencia, codice articolo, item, article, part",
    "productId": "parent sku, item group id, product code, product number, style code, style number, handle",
    "name": "product name, title, product title, item name, produktname, artikelname, artikelbezeichnung, "
    "bezeichnung, désignation, libellé, nom, nombre, nome, naam, product, item",
    "description": "long description, product description, item description, beschreibung, "
    "artikelbeschreibung, descripción, descrizione, omschrijving",
    "brand": "brand name, manufacturer, vendor, make, marke, hersteller, marque, marca, merk",
    "status": "active, active 0/1, enabled, aktiv, actif",
    "tags": "keywords, tags xyz",
    "categoryCode": "category, categories, category path, product category, department, kategorie, "
    "warengruppe, catégorie, categoría, categories xyz",
    "parentCode": "parent, parent category, parent id",
    "gtin": "ean, upc, barcode, ean13, ean code, upc code, code ean, isbn",
    "weight": "net weight, item weight, product weight, gewicht, poids, peso",
    "amount": "price, regular price, retail price, selling price, sales price, net price, "
    "price tax excluded, price tax included, unit price, preis, verkaufspreis, vk, vk preis, nettopreis, "
    "prix, prix de vente, prix net, prix unitaire, prix ht, prix ttc, precio, pvp, preço, prezzo, prijs",
    "salePrice": "sale price, special price, offer price, sonderpreis, aktionspreis, prix promo",
    "compareAtAmount": "compare at price, was price, list price, rrp, msrp, uvp",
    "currency": "currency code, währung, devise, moneda",
    "url": "image, image url, image link, image urls, images, product image, picture, photo, bild, bild url, "
    "image urls xyz",
    "onHand": "stock, quantity on hand, qty on hand, stock level, stock quantity, inventory, qty, quantity, "
    "bestand, lagerbestand, menge",
    "locationCode": "location, warehouse, store, site, lager",
    "lotCode": "lot, lot number, batch, batch number",
}
# Kilograms in each unit, and the same for each spelling that a header may use.
KILOGRAMS = {"kg": "1", "g": "0.001", "mg": "0.000001", "lb": "0.45359237", "oz": "0.028349523125"}
_SPELLINGS = {"kg": "kgs kilograms", "g": "gr grams gramm", "lb": "lbs pounds", "oz": "ounces"}
WEIGHT_UNITS = {
    name: KILOGRAMS[unit] for unit, names in _SPELLINGS.items() for name in (unit, *names.split())
}
