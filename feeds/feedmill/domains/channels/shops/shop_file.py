"""What the shops' channels share: their rows, and what they must know of the whole catalog."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

import pyarrow as pa

from feedmill.domains.catalog.entities import PRODUCTS, SKUS
from feedmill.domains.catalog.shops.kept_columns import FIELD, Kept, kept_for
from feedmill.domains.channels.channel import PRODUCT, SKU
from feedmill.domains.channels.items import ItemReader
from feedmill.formulas import Formula
from feedmill.formulas.tree import Constant
from feedmill.model.arrow.columns import Columns
from feedmill.model.entity import KEY, SEPARATOR

# None is a value that we do not hold. An empty text is a blank that we mean, so its column is written.
Row = dict[str, str | None]
NO_PRICE = "There is no price in this currency. Import one"


def identified(cells: Mapping[str, str | None], product_id: str, sku_id: str | None, *key: str) -> Row:
    """A row with what a comparison needs. `key` tells it from others with the same product and SKU."""
    return {**cells, KEY: SEPARATOR.join([sku_id or product_id, *key]), PRODUCT: product_id, SKU: sku_id}


def unwanted(reader: ItemReader) -> list[str]:
    """The columns that the job leaves out, by giving them the formula `""`."""
    formulas: dict[str, Formula] = getattr(reader.params, "fields", {})
    return [
        name for name, each in formulas.items() if isinstance(each.tree, Constant) and each.tree.value == ""
    ]


def as_columns(rows: Sequence[Row], required: Iterable[str], without: Container[str | None] = ()) -> Columns:
    names = dict.fromkeys([KEY, PRODUCT, SKU, *required, *(name for row in rows for name in row)])
    return {
        name: pa.array([row.get(name) for row in rows], pa.string()) for name in names if name not in without
    }


def all_kept(reader: ItemReader, shop: str) -> Iterator[Kept]:
    """The cells that the catalog's products and SKUs have kept for this shop."""
    for entity in (PRODUCTS, SKUS):
        for page in reader.view.catalog.pages(entity, [FIELD]):
            yield from (kept_for(shop, stored) for stored in page[FIELD].unique().to_pylist())


def kept_headers(reader: ItemReader, shop: str) -> list[str]:
    """The headers that any product or SKU has kept for this shop. The catalog is read for them once a run."""
    if "kept headers" not in reader.memo:
        reader.memo["kept headers"] = sorted({header for kept in all_kept(reader, shop) for header in kept})
    return list(reader.memo["kept headers"])


def defaults_in_use(defaults: Mapping[str, str], headers: Sequence[str]) -> Row:
    """A shop refuses or misreads a blank in these columns, so once one product fills them, all must."""
    return {name: value for name, value in defaults.items() if name in headers}
