"""A tenant's stored records as people look at them: listed, searched, and joined as products."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import pyarrow as pa

from feedmill.domains.catalog.entities import PIM, PRODUCTS, SKUS, catalog_store
from feedmill.domains.catalog.product_view import ProductView
from feedmill.domains.inventory.entities import INVENTORY, POSITIONS
from feedmill.engine.lookup import Item, as_items, canonical, read_records
from feedmill.engine.mapping.headers import nearest
from feedmill.model.entity import KEY, Entity
from feedmill.model.errors import BadInput, NotFound
from feedmill.stores.browsing import LOOKUPS, Query
from feedmill.stores.sql.ledger import LedgerStore

StoreName = Literal["catalog", "inventory"]
SCHEMAS = {"catalog": PIM, "inventory": INVENTORY}


def entity_in(name: str, store: StoreName | None = None) -> tuple[StoreName, Entity]:
    """Both stores have `skus`. Unless one is named, the catalog's are meant."""
    stores: list[StoreName] = [store] if store else ["catalog", "inventory"]
    known = {entity.name: (each, entity) for each in reversed(stores) for entity in SCHEMAS[each].entities}
    if name not in known:
        advice = nearest(name, list(known)) or f"; use one of {', '.join(known)}"
        raise NotFound(f"entity: '{name[:100]}' is not in the {' or '.join(stores)}{advice}")
    return known[name]


@dataclass(frozen=True)
class RecordPage:
    items: list[Item]
    # The cursor of the next page; None on the last.
    next: str | None


class RecordBrowser:
    """One catalog of a tenant, and the tenant's inventory."""

    def __init__(self, tenant: str, catalog_id: str) -> None:
        self.catalog, self.inventory = catalog_store(tenant, catalog_id), LedgerStore(tenant)
        self.view = ProductView(self.catalog, self.inventory, POSITIONS)

    def page(
        self,
        name: str,
        store_name: StoreName | None,
        filters: Mapping[str, str],
        text: str,
        cursor: str | None,
        size: int,
        *,
        as_view: bool = False,
    ) -> RecordPage:
        store_name, entity = entity_in(name, store_name)
        if as_view and entity is not PRODUCTS:
            raise BadInput("view: Only products have one")
        store = self.catalog if store_name == "catalog" else self.inventory
        after = _key_of(cursor) if cursor else None
        equal = {field: canonical(entity, field, [value])[0] for field, value in filters.items()}
        query = Query(equal, text.strip(), after=after, limit=size + 1)
        if query.text and entity is PRODUCTS:
            skus = self.catalog.browse(SKUS, Query(text=query.text, by_words=False, limit=LOOKUPS))
            query = replace(query, also=self._products_of([*skus.to_pylist(), *self._with_gtin(query.text)]))
        elif query.text and entity is SKUS:
            query = replace(query, also=self._with_gtin(query.text))
        keys = store.browse(entity, query)
        shown = keys[:size]
        items = (
            self.view.batch(shown).nested() if as_view else as_items(read_records(store, entity, KEY, shown))
        )
        return RecordPage(items, _cursor(shown[-1].as_py()) if len(keys) > size else None)

    def product(self, product_id: str | None, sku_id: str | None, *, ended_prices: bool = False) -> Item:
        if bool(product_id) == bool(sku_id):
            raise BadInput("productId: Give either this or skuId")
        ids = [product_id] if product_id else self._products_of([str(sku_id)])
        if not (found := self.view.batch(pa.array(ids, pa.string())).nested(ended_prices=ended_prices)):
            wanted = f"Product '{product_id}'" if product_id else f"SKU '{sku_id}'"
            raise NotFound(f"{wanted} does not exist in this catalog")
        return found[0]

    def _products_of(self, sku_ids: list[str]) -> list[str]:
        skus = read_records(self.catalog, SKUS, KEY, pa.array(sku_ids, pa.string()))
        return list(skus["productId"].drop_null().to_pylist())

    def _with_gtin(self, text: str) -> list[str]:
        """The SKUs with this GTIN. A UPC and an EAN that differ only in leading zeros are the same number."""
        if not re.fullmatch(r"[0-9]{8,14}", digits := re.sub(r"[\s-]", "", text)):
            return []
        forms = pa.array([digits.lstrip("0").zfill(length) for length in (8, 12, 13, 14)])
        return list(read_records(self.catalog, SKUS, "gtin", forms)[KEY].to_pylist())


def _cursor(key: str) -> str:
    return key.encode().hex()


def _key_of(cursor: str) -> str:
    try:
        return bytes.fromhex(cursor).decode()
    except ValueError:
        raise BadInput("cursor: Must be the `next` of an earlier page") from None
