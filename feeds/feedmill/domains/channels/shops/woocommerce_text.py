"""Text as WooCommerce's importer reads it. `catalog.shops.woocommerce_cells` is the other direction."""

import re
from collections.abc import Iterable

from feedmill.domains.catalog.shops.variants import ENTITY, decode_entities


def escaped(text: str) -> str:
    """WordPress shows a name as HTML, so whatever would be read as a tag or an entity is escaped."""
    text = re.sub(f"(?={ENTITY})&", "&amp;", text)
    return text.replace("<", "&lt;").replace(">", "&gt;") if re.search(r"<[A-Za-z/!?]", text) else text


def as_written(text: str | None, kept: str | None) -> str | None:
    """The shop's own spelling, for as long as it stands for this text."""
    return kept if kept and decode_entities(kept) == text else text and escaped(text)


def long_text(html: str | None) -> str | None:
    r"""The importer takes \n for a line break, and \\n for those two characters."""
    return html and html.replace("\\n", "\\\\n")


def listed(items: Iterable[str]) -> str | None:
    return ", ".join(escaped(item).replace(",", "\\,") for item in items) or None


def split(cell: str | None) -> list[str]:
    items = re.split(r"(?<!\\),", decode_entities(cell)) if cell else []
    return [item.strip().replace("\\,", ",") for item in items]
