"""Finds the lists of records in an XML document, while it is being parsed."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any
from xml.sax.saxutils import escape

from lxml import etree

from feedmill.formats.batches import RawTable
from feedmill.formats.input_file import InputFile
from feedmill.formats.limits import COLUMNS, DEPTH, MB, PREVIEW_SIZE, ROW_SIZE, long_row
from feedmill.formats.nested.tables import Document
from feedmill.formats.nested.values import Node, NodePath, Record, one_or_list, too_deep
from feedmill.formats.xml.parser import growing_tree, local_name
from feedmill.model.errors import BadInput

# An element whose children are all of these holds formatted text.
HTML = frozenset(["p", "br", "div", "span", "ul", "ol", "table", "h1", "h2", "h3", "h4"]).union(
    ["strong", "em", "b", "i", "u", "font"]
)
XSI = "{http://www.w3.org/2001/XMLSchema-instance}"


def matches(file: InputFile) -> bool:
    return bool(
        re.match(r"<(\?xml|!--|!DOCTYPE|[^\W\d][\w.:-]*(\s+[\w.:-]+\s*=|\s*/?>\s*(<|$)))", file.opening)
    )


def read(file: InputFile) -> Iterator[RawTable]:
    file.limits.check_size(file.name, file.size, sheets=1)
    document = Document(file)
    walker = _Walker(document, file.name)
    for root, size in growing_tree(file, file.stream):
        walker.size = size or walker.size
        walker.take([root], (), complete=size is None)
        if file.first_rows and size and size > (PREVIEW_SIZE if document.has_rows() else ROW_SIZE):
            return document.finish(partial=True)
    return document.finish()


class _Walker:
    """Hands each complete record to the document, and deletes it from the tree."""

    def __init__(self, document: Document, where: str) -> None:
        self.document, self.where = document, where
        self.is_record: dict[NodePath, bool] = {}
        # How many bytes have been parsed, and how many had been when an incomplete element was first seen.
        self.size = 0
        self.opened: dict[etree._Element, int] = {}

    def take(self, siblings: list[etree._Element], above: NodePath, *, complete: bool) -> int:
        """Returns how many elements are done with. Unless `complete`, the last is still being parsed."""
        if len(above) >= DEPTH:
            raise too_deep(self.where)
        counts = Counter(element.tag for element in siblings)
        for at, element in enumerate(siblings):
            is_open = not complete and at == len(siblings) - 1
            path, length = (*above, local_name(element.tag)), self._open_length(element) if is_open else 0
            if path not in self.is_record and (len(element) or element.keys()):
                if is_open and length < MB and counts[element.tag] == 1:
                    return at  # too little of it is known to say what it is
                self._classify(element, path, repeated=counts[element.tag] > 1, large=is_open)
            if is_open and (self.is_record.get(path) or not len(element)):
                if length > ROW_SIZE:
                    raise long_row(f"{self.where}, line {element.sourceline},")
                return at
            if self.is_record.get(path):
                self.document.add(Record(path, self._node(element, len(path)), element.sourceline))
                continue
            done = self.take(list(element), path, complete=not is_open) if len(element) else 0
            if is_open:
                del element[:done]
                return at
            for name, value in self._node(element, len(path), children=False).items():
                self.document.add_outside((*path, name) if name else path, value)
        return len(siblings)

    def _open_length(self, element: etree._Element) -> int:
        if element not in self.opened:
            self.opened = {each: self.opened[each] for each in element.iterancestors() if each in self.opened}
            last = [element]
            while last:
                self.opened[last[0]] = self.size
                last = last[0][-1:]
        return self.size - self.opened[element]

    def _classify(self, element: etree._Element, path: NodePath, *, repeated: bool, large: bool) -> None:
        if len(self.is_record) >= COLUMNS:
            raise BadInput(f"{self.where} has more kinds of element than the limit of {COLUMNS:,}")
        self.is_record[path] = repeated or self.document.is_record(path, _outline(element, 3), large=large)

    def _node(self, element: etree._Element, depth: int, *, children: bool = True) -> Node:
        if depth > DEPTH:
            raise too_deep(f"{self.where}, line {element.sourceline},")
        node: Node = {"@" + local_name(name): value for name, value in element.items() if XSI not in name}
        text = element.text
        if not len(element) or not children:
            return {"": text} | node if text and text.strip() else node
        mixed, repeated = bool(text and not text.isspace()), False
        attributes = len(node)
        for child in element:
            name, tail = local_name(child.tag), child.tail
            value: Any = (self._node(child, depth + 1) or None) if len(child) or child.keys() else child.text
            if tail and not tail.isspace():
                mixed = True
            if name not in node:
                node[name] = value
            elif type(node[name]) is list:
                node[name].append(value)
            else:
                node[name], repeated = [node[name], value], True
        if mixed or name in HTML:
            names = list(node)
            if not mixed and not HTML.issuperset(names[attributes:]):
                return node
            if not HTML.isdisjoint(names) or any(child.tail and child.tail.strip() for child in element):
                return {"": _markup(element)} | {name: node[name] for name in names[:attributes]}
            node[""] = text
        if repeated:
            _prefer_extensions(element, node)
        return node


def _outline(element: etree._Element, levels: int) -> Node:
    """The names in the first few levels of an element."""
    node: Node = dict.fromkeys(("@" + local_name(name) for name in element.attrib if XSI not in name), "")
    for child in element if levels else ():
        if not node.get(name := local_name(child.tag)):
            node[name] = _outline(child, levels - 1) or {"": ""} if len(child) or child.keys() else ""
    return node


def _markup(element: etree._Element) -> str:
    """The inside of an element, such as a description in HTML that was not escaped."""
    inside = "".join(etree.tostring(child, encoding="unicode") for child in element)
    return escape(element.text or "") + re.sub(r' xmlns(:[\w.-]+)?="[^"]*"', "", inside)


def _prefer_extensions(element: etree._Element, node: Node) -> None:
    """`<title>` beside `<g:title>` is no list. The prefixed one is `title`, and the other `plain/title`."""
    tags = {child.tag: child for child in element}
    names = Counter(map(local_name, tags))
    for tag, child in tags.items():
        if names[name := local_name(tag)] > 1 and child.prefix == element.prefix:
            alike = [each.tag == tag for each in element if local_name(each.tag) == name]
            plain, others = (
                [v for v, own in zip(node[name], alike, strict=True) if own is kind] for kind in (True, False)
            )
            names[name], node[name] = 0, one_or_list(others)
            if plain != others:
                node[f"plain/{name}"] = one_or_list(plain)
