"""A batch of items as whole products, which is how a shop's file lists them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal

import pyarrow.compute as pc

from feedmill.domains.catalog.shops.kept_columns import FIELD, Kept, kept_for
from feedmill.domains.channels.channel import HIDDEN
from feedmill.domains.channels.items import ItemReader, Items
from feedmill.engine.lookup import Item, as_items
from feedmill.engine.mapping.headers import fold
from feedmill.model.arrow.columns import Columns
from feedmill.model.arrow.lists import split_items

Options = dict[str, str]


@dataclass
class Variant:
    id: str
    record: Item
    kept: Kept
    name: str | None
    status: str
    options: Options
    # By code, in the chosen language.
    attributes: dict[str, str]
    # Those of the chosen currency and price list, for one piece, in the order of their start.
    prices: list[Item]
    # The values of the job's own formulas.
    overrides: dict[str, str | None]

    @property
    def price(self) -> Item | None:
        """The one in force now."""
        return next((each for each in self.prices if each["state"] == "current"), None)

    @property
    def compare_at(self) -> str | None:
        """For a dated price, the base price counts: it may have changed since the sale was planned."""
        if not (price := self.price):
            return None
        base = next((each for each in self.prices if each["state"] == "overridden"), None)
        if not base:
            return price["compareAtAmount"]  # type: ignore[no-any-return]
        regular: str = max(filter(None, (base["amount"], base["compareAtAmount"])), key=Decimal)
        return regular if Decimal(regular) > Decimal(price["amount"]) else None


@dataclass
class Product:
    id: str
    record: Item
    kept: Kept
    name: str
    description: str | None
    attributes: dict[str, str]
    # In their order.
    media: list[Item]
    # The main one first, as in `Clothing > Tops`.
    category_paths: list[str]
    # Also those that the file leaves out.
    sku_ids: list[str]
    variants: list[Variant] = field(default_factory=list)

    @property
    def tags(self) -> list[str]:
        return list(filter(None, split_items(self.record["tags"] or "")))

    def image_of(self, variant: Variant, kept: str | None) -> str | None:
        """A media record names no SKU if several share the image, so the kept cell tells then."""
        own = (each["url"] for each in self.media if each["skuId"] == variant.id)
        shared = (each["url"] for each in self.media if each["url"] == kept and not each["skuId"])
        return next(own, None) or next(shared, None)


def read_products(items: Items, values: Columns, shop: str) -> list[Product]:
    """Every product of the batch, with the items as its variants. `values` has a row for each item."""
    batch, reader = items.batch, items.columns.reader
    attributes, media = _attributes(batch.attributes, reader), grouped(as_items(batch.media), "productId")
    categories = grouped(as_items(batch.categories), "productId")
    skus = {each["skuId"]: each for each in as_items(batch.skus)}
    siblings = grouped(skus.values(), "productId")
    products = {}
    for record in _translated(batch.products, reader, "name", "description"):
        id = record["productId"]
        codes = [record["categoryCode"], *(each["categoryCode"] for each in categories[id])]
        products[id] = Product(
            id=id,
            record=record,
            kept=kept_for(shop, record[FIELD]),
            name=record["name"],
            description=record["description"],
            attributes=attributes[id, None],
            media=sorted(media[id], key=lambda each: float(each["position"] or "inf")),
            category_paths=list(filter(None, map(reader.category_path, dict.fromkeys(filter(None, codes))))),
            sku_ids=[each["skuId"] for each in siblings[id]],
        )
    prices = grouped(as_items(batch.prices), "skuId")
    currency = next(iter(items["currency"].to_pylist()), None)
    formulas = {name: cells.to_pylist() for name, cells in values.items() if name not in HIDDEN}
    listed = zip(*(items[name].to_pylist() for name in ("skuId", "name", "status")), strict=True)
    for at, (id, name, status) in enumerate(listed):
        record = skus[id]
        variant = Variant(
            id=id,
            record=record,
            kept=kept_for(shop, record[FIELD]),
            name=name,
            status=status,
            options=_options(record["options"]),
            attributes=attributes[record["productId"], id],
            prices=_chosen_prices(prices[id], currency, reader.params.price_list_id),
            overrides={name: cells[at] for name, cells in formulas.items()},
        )
        products[record["productId"]].variants.append(variant)
    return list(products.values())


def grouped(records: Iterable[Item], by: str) -> dict[str, list[Item]]:
    groups = defaultdict(list)
    for each in records:
        groups[each[by]].append(each)
    return groups


def _translated(records: Columns, reader: ItemReader, *names: str) -> list[Item]:
    return as_items(
        records | {name: pc.coalesce(reader.translation(records, name), records[name]) for name in names}
    )


def _attributes(values: Columns, reader: ItemReader) -> dict[tuple[str, str | None], dict[str, str]]:
    """By product and SKU."""
    found: dict[tuple[str, str | None], dict[str, str]] = defaultdict(dict)
    by_locale = grouped(as_items(values), "locale")
    # The best language comes last, and so wins.
    for locale in reversed([*reader.best_locales(list(filter(None, by_locale))), None]):
        for each in by_locale[locale]:  # type: ignore[index]
            found[each["productId"], each["skuId"]][each["attributeCode"]] = each["value"]
    return found


def attribute(values: dict[str, str], name: str) -> str | None:
    """The value of the attribute that an import makes of a column with this name."""
    if (code := re.sub(r"[\s/]+", "_", name.lower())) in values:
        return values[code]
    return next((value for code, value in values.items() if fold(code) == fold(name)), None)


def _chosen_prices(prices: list[Item], currency: str | None, wanted: str | None) -> list[Item]:
    usable = [each for each in prices if each["currency"] == currency and Decimal(each["minQuantity"]) <= 1]
    if not any(each["priceListId"] == wanted and each["state"] == "current" for each in usable):
        wanted = None
    return [each for each in usable if each["priceListId"] == wanted]


def _options(text: str | None) -> Options:
    """`Size=M|Color=Red`, where a value may itself hold a bar. An option with no name is called Option."""
    parts = re.split(r"\|(?=[^|=]+=)", text) if text else []
    pairs = (part.split("=", 1) if "=" in part[1:] else ("Option", part) for part in parts)
    return {name.strip(): value.strip() for name, value in pairs if value.strip()}


def distinct_options(product: Product, variants: list[Variant], fallback: str) -> list[Options]:
    """Each variant's options, spelled alike. If they do not tell the variants apart, `fallback` is added."""
    names: dict[str, str] = {}
    found = [
        {names.setdefault(name.casefold(), name): value for name, value in each.options.items()}
        for each in variants
    ]
    choices = {frozenset((name, value.casefold()) for name, value in each.items()) for each in found}
    if len(choices) == len(found) and (names or len(product.sku_ids) == 1):
        return found
    labels = [each.record["name"] or each.id for each in variants]
    if len(set(map(str.casefold, labels))) < len(labels):
        labels = [each.id for each in variants]
    name = names.get(fallback.casefold(), fallback)
    return [each | {name: label} for each, label in zip(found, labels, strict=True)]


def is_web_address(url: str) -> bool:
    return bool(re.match(r"(?i)https?://", url))


def stands_for(kept: str | None, kilograms: str | None, factor: str) -> bool:
    """Whether a kept weight, in a unit of `factor` kilograms, is still the stored one."""
    if not (kept and kilograms and re.fullmatch(r"\d*[.,]?\d+", kept)):
        return False
    return abs(Decimal(kept.replace(",", ".")) * Decimal(factor) - Decimal(kilograms)) <= Decimal("0.00005")
