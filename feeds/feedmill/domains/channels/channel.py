"""How a channel is declared: its fields with their rules, and the files that it takes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from feedmill.domains.channels.items import Items
from feedmill.model.arrow.cells import Column, Mask
from feedmill.model.arrow.columns import Columns
from feedmill.model.entity import KEY

Format = Literal["csv", "tsv", "xml", "jsonl", "xlsx"]
# Beside its output columns, a row has a unique KEY and these, which are not written to the file.
# No output column can have a tab in its name.
SKU, PRODUCT, PAID, STOCK = "\tskuId", "\tproductId", "\tpaid", "\tstock"
HIDDEN = (KEY, SKU, PRODUCT, PAID, STOCK)


@dataclass(frozen=True)
class ChannelField:
    """An output column. Its rules also apply to a formula that a job puts in the place of this one."""

    name: str
    formula: str = '""'
    # `raw` is left as it is. `text` becomes one line. `url` and `urls` are checked and percent-encoded.
    # `price` is written as `15.00 EUR`.
    kind: Literal["raw", "text", "url", "urls", "price"] = "text"
    # Set for a required field: what the merchant should do if it is blank.
    if_blank: str | None = None
    # In characters; for `urls`, in addresses.
    limit: int | None = None
    # For a longer value. `hash` ends it with a checksum, which keeps different values apart.
    if_longer: Literal["leave out", "cut", "hash"] = "leave out"
    # Case, spaces and underscores may differ in the catalog.
    allowed: Sequence[str] = ()
    unique: bool = False


@dataclass(frozen=True)
class Problem:
    """Why some items of a batch are left out."""

    column: str
    where: Mask
    # It is the same for all of them, and says what to do.
    cause: str
    values: Column
    # For each item, if there is more to say.
    messages: Column | None = None


@dataclass(frozen=True, kw_only=True)
class Channel:
    """A shop or platform that takes a file of items. List a new one in `registry.py`."""

    name: str
    title: str
    # The first is the default.
    formats: Sequence[Format]
    fields: Sequence[ChannelField] = ()
    # With `unless named`, a job gets the other items too if one of its formulas names [status].
    # With `within active products`, a product that has no active item is listed whole.
    active_only: Literal["always", "unless named", "within active products", "never"] = "always"
    # Whether an item waits for its launch date, unless one of the job's formulas names [launchDate].
    launched_only: bool = False
    # Whether one bad item leaves out its whole product, as a shop may delete variants that a file lacks.
    whole_products: bool = False
    # Further rules, about the items and their values, field by field.
    check: Callable[[Items, Columns], Iterable[Problem]] = lambda items, values: ()
    # Makes the file's rows from the items that passed the rules and their values, field by field. It may add
    # rows and columns, which may differ from batch to batch. A product's rows must be consecutive.
    arrange: Callable[[Items, Columns], Columns] | None = None
    # Puts the names of all columns in the file's order. By default, they are in the order of first use.
    order: Callable[[list[str]], list[str]] = list
    # Whether a column that is blank in every row is written.
    empty_columns: bool = True
    # Written even so if the job's published file has them. Else a shop would not learn that a sale is over.
    lasting_columns: Sequence[str] = ()
    # A longer CSV file is split between products, and its parts are zipped.
    max_bytes: int | None = None
    # Between the values of a list, in CSV and TSV.
    list_separator: str = "|"
    # Whether XML is RSS 2.0 with Google's namespace.
    rss: bool = False
    # The first of these output columns that is filled is the price that the hold on prices watches.
    price_fields: Sequence[str] = ("sale_price", "price")
    # The same for the hold on stock: an availability, or a quantity.
    stock_fields: Sequence[str] = ()
