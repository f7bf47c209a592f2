"""A record of XML, JSON or Parquet as plain Python values, and which nodes of a document are records."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from feedmill.formats.limits import DEPTH
from feedmill.model.errors import BadInput

# A node's values by name. A value is text, a boolean, None, a number as the bytes of its written digits,
# a node, or a list of these. An XML attribute is named `@name`, and an element's own text has the name "".
Node: TypeAlias = dict[str, Any]
# The names from the document's root down to a node.
NodePath: TypeAlias = tuple[str, ...]

RECORD_NAMES = re.compile(
    r"(?i)(product|item|shopitem|article|offer|entry|entrie|row|record|result|sku|artikel|produkt|producto)[se]?"
)
VARIANT_NAMES = re.compile(r"(?i)\w*(variant|variation|combination)(s|e|en|es)?|skus|children")
_KEY_NAMES = re.compile(r"(?i)@?(sku|sku_?id|product_?id|handle)")


@dataclass(frozen=True)
class Record:
    path: NodePath
    node: Node
    # The line on which it starts; 0 in a file that has no lines.
    line: int = 0


def too_deep(where: str) -> BadInput:
    return BadInput(f"{where} is nested deeper than the limit of {DEPTH} levels")


def members(value: Any) -> list[Any]:
    """A value as a list, whether or not it was repeated."""
    return value if type(value) is list else [] if value is None else [value]


def one_or_list(values: list[Any]) -> Any:
    """The reverse of `members`."""
    return values if len(values) > 1 else values[0]


def text_of(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return value.decode() if type(value) is bytes else value or ""


def is_plural(parent: str, child: str) -> bool:
    """As in `<products><product>` and `<ArrayOfProduct><Product>`."""
    parent, child = re.sub("[-_]", "", parent.lower()), re.sub("[-_]", "", child.lower())
    endings = ("s", "es", "e", "n", "en", "list", "liste")
    return parent in (*(child + each for each in endings), child[:-1] + "ies", "arrayof" + child)


def is_lone_record(path: NodePath, node: Node, *, large: bool = False) -> bool:
    """Whether a node that is not repeated is a record, and not a wrapper around the records.

    A file with one product must read like a file with two, even if that product has a list of variants.
    """
    name = path[-1] if path else ""
    inner = [each for each, _ in _nodes_in(node)]
    below = inner + [each for _, child in _nodes_in(node) for each, _ in _nodes_in(child)]
    holds_records = any(map(RECORD_NAMES.fullmatch, below))
    if name in inner or (large and holds_records):
        return False
    has_values = any(type(each) not in (dict, list) for each in node.values())
    if RECORD_NAMES.fullmatch(name) and not name.lower().endswith("s") and (has_values or not holds_records):
        return not any(is_plural(name, each) for each in inner)
    if len(path) > 1 and is_plural(path[-2], name) and not large:
        return True
    has_key = any(_KEY_NAMES.fullmatch(each) for each in node if each not in inner)
    has_variants = any(map(VARIANT_NAMES.fullmatch, inner))
    return (has_key and (has_variants or not holds_records)) or (
        has_variants and bool({"id", "@id"} & node.keys())
    )


def _nodes_in(node: Node) -> Iterator[tuple[str, Node]]:
    """The first node under each name."""
    for name, value in node.items():
        for first in members(value)[:1]:
            if type(first) is dict:
                yield name, first
