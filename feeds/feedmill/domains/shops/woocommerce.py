"""The CSV of WooCommerce's own product exporter."""

import numpy as np
import pyarrow.compute as pc

from feedmill.domains.shops import prices, variants
from feedmill.domains.shops.variants import ALIASES, KILOGRAMS, declare, stock
from feedmill.engine.mapping import implied
from feedmill.engine.mapping.catalogue import Format
from feedmill.engine.mapping.rows import Rows
from feedmill.engine.mapping.values import Values, fitted, slug
from feedmill.model.cells import Mask, filled, join
from feedmill.model.columns import differ, locate, pick, text
from feedmill.model.entity import KEY
from feedmill.model.strings import each_distinct

PRICES = ["Regular price", "Sale price", "Date sale price starts", "Date sale price ends"]
BARCODE = "GTIN, UPC, EAN, or ISBN"
# 0 is private, and 2 waits for review.
STATUS = {
    "column": "Published",
    "values": {"true": "ACTIVE", "false": "INACTIVE", "-1": "DRAFT", "2": "DRAFT"},
}

# The exporter writes its headers in the shop's language.
TRANSLATIONS = {
    "Type": "Typ, Tipo, Тип",
    "SKU": "Artikelnummer, UGS, REF, Артикул",
    "Name": "Nom, Nombre, Nome, Naam, Имя",
    "Published": "Veröffentlicht, Publié, Publicado, Pubblicato, Gepubliceerd, Опубликован",
    "Short description": "Kurzbeschreibung, Description courte, Descripción corta, Descrição curta, "
    "Breve descrizione, Korte beschrijving, Короткое описание, Краткое описание",
    "Description": "Beschreibung, Descripción, Descrição, Descrizione, Beschrijving, Описание",
    "Regular price": "Regulärer Preis, Tarif régulier, Precio normal, Preço, Preço normal, "
    "Prezzo di listino, Reguliere prijs, Базовая цена",
    "Sale price": "Angebotspreis, Tarif promo, Precio rebajado, Preço promocional, Prezzo in offerta, "
    "Actieprijs, Акционная цена",
    "Date sale price starts": "Date de début de promo, Data de preço promocional começa em",
    "Date sale price ends": "Date de fin de promo, Data de preço promocional termina em",
    "Stock": "Lagerbestand, Bestand, Inventario, Estoque, Magazzino, Voorraad, Запасы",
    "Weight (kg)": "Gewicht (kg), Poids (kg), Peso (kg), Вес (kg)",
    "Categories": "Kategorien, Catégories, Categorías, Categorias, Categorie, Categorieën, Категории",
    "Tags": "Schlagwörter, Étiquettes, Etiquetas, Метки",
    "Images": "Bilder, Imágenes, Imagens, Immagini, Afbeeldingen, Изображения",
    "Parent": "Übergeordnetes Produkt, Superior, Produto ascendente, Ascendente, Genitore, Родительский",
    "Attribute {n} name": "Attribut {n} Name, Nom de l’attribut {n}, Nombre del atributo {n}, "
    "Nome do atributo {n}, Имя атрибута {n}",
    "Attribute {n} value(s)": "Attribut {n} Wert(e), Valeur(s) de l’attribut {n}, "
    "Valor(es) del atributo {n}, Valores do atributo {n}, Значение(-я) аттрибута(-ов) {n}",
}


def _identify(rows: Rows) -> None:
    file, kind, sku = rows.file, rows["Type"], variants.unguarded(rows["SKU"])
    numbered = rows["ID"].holding(join("id:", rows["ID"].text))
    own = sku.otherwise(numbered).otherwise(rows.fixed(fitted(slug(rows["Name"].text))))
    variation = kind.matches(r"(?i)variation") | (rows["Parent"].stated & ~kind.stated)
    parent = _parents(rows, own, numbered, variation)
    # A file of a few columns does not say what its rows are, but the store knows.
    unsure = ~parent.stated & (variation | ~kind.stated)
    stored = rows.fixed(file.stored("skus", "productId", pc.if_else(unsure, own.text, None)))
    variation |= stored.stated & differ(stored.text, own.text)
    product = own.only(~variation).otherwise(parent).otherwise(stored)
    holder = kind.matches(r"(?i)variable|grouped") | (locate(own.text, product.text.filter(variation)) >= 0)
    holder |= ~stored.stated & filled(file.stored("products", KEY, pc.if_else(unsure, own.text, None)))
    # The type of an extension, which may have its variations in another file.
    holder |= kind.stated & ~kind.matches(r"(?i)simple|external|virtual|downloadable")
    sold = variation | ~holder | rows["Regular price"].stated | rows["Sale price"].stated

    # By number, since the order of the options is a part of a made-up id.
    named = sorted(rows.named(r"attribute\W*(\d+)\W*name"), key=lambda match: int(match[1]))
    pairs = [(rows[each[0]], rows[f"Attribute {each[1]} value(s)"].replacing(r"\\,", ",")) for each in named]
    variants.options(rows, [(names, values.only(variation)) for names, values in pairs])
    made_up = variants.made_up(rows, product, sku, variation & rows["@choices"].stated)
    rows["Stock"] = rows["Stock"].only(~rows["Stock"].matches("(?i)^parent$"))
    variants.settle(rows, product, sku.otherwise(made_up).otherwise(own), sold, "Stock")
    rows["@listed"] = own.faulted(~own.stated, "The row has no SKU, ID or name").only(~variation)
    _details(rows, variation)
    for names, values in pairs:
        variants.attribute(rows, names, values, variation)


def _parents(rows: Rows, own: Values, numbered: Values, variation: Mask) -> Values:
    """A parent is given by its SKU, or as `id:100`. One that has a SKU keeps that number for later files."""
    parent = variants.unguarded(rows["Parent"]).replacing(r"(?i)^id:\s*", "id:").only(variation)
    if not parent.matches("^id:").any():
        return parent
    named = (locate(numbered.text, parent.text) >= 0) & rows["SKU"].stated & ~variation
    rows.found["products"][f"attr.{ALIASES}"] = numbered.only(named)
    known = variants.aliases(rows)
    elsewhere = each_distinct(parent.text, lambda name: known.get(name, name))
    return parent.holding(pc.coalesce(pick(own.text, locate(parent.text, numbered.text)), elsewhere))


def _details(rows: Rows, variation: Mask) -> None:
    prices.sales(rows, *(rows[name] for name in PRICES))
    variants.categories(rows, implied.categories(rows, rows["Categories"].items(","), ">"))
    if not rows.file.wants("products"):
        return
    for name in ("Description", "Short description"):
        # The exporter writes a line break as \n, and those two characters as \\n.
        rows[name] = rows[name].replacing(r"\\\\n", "\x1e").replacing(r"\\n", "\n").replacing("\x1e", r"\\n")
    variants.attribute(rows, "description", rows["Description"].only(variation), variation)
    variants.barcodes(rows, rows[BARCODE])
    for match in rows.named(r"weight\W*(kg|g|lb|oz)s?\W*"):
        weights = rows[match[0]].scaled(KILOGRAMS[match[1].lower()], rows.spelling)
        # A variation without a weight has its product's.
        inherited = weights.only(~variation).carried(rows["@product"].text)
        rows["@kilograms"] = weights.otherwise(inherited)
    urls = rows["Images"].items(",")
    order = np.argsort(variation[urls.at], kind="stable")
    positions = urls.holding(text(urls.places() + 1), canonical=True).only(~variation[urls.at])
    variants.images(rows, (urls.take(order), variation), position=[positions.take(order)])


PRODUCTS = Format(
    declare(
        "woocommerce",
        {
            "entity": "products",
            "when": "@listed",
            "fields": {
                "productId": "@listed",
                "name": "Name",
                "status": STATUS,
                "description": "Description",
                "brand": {"column": "Brands", "split": ","},
                "tags": {"column": "Tags", "split": ","},
                "categoryCode": "@category",
                "attr.short_description": "Short description",
            },
        },
        variants.skus(name="Name", status=STATUS),
        *prices.WITH_SALES,
        *stock("@stock", "Name"),
    ),
    "WooCommerce products",
    signs=[
        ["sku|id|name", "regularprice"],
        ["sku|id", "visibilityincatalog|isfeatured|backordersallowed|datesalepricestarts"],
        ["sku", "type", "published|parent", "name|stock"],
    ],
    reads=[*PRICES, BARCODE, "ID", "Type", "SKU", "Parent", "Stock", "Categories", "Images"],
    steps=[_identify],
    translations={column: words.split(", ") for column, words in TRANSLATIONS.items()},
)
FORMATS = [PRODUCTS]
