"""Finds the lists of records in JSON. JSON Lines is a file with many values at its top."""

import re
from collections.abc import Iterator
from typing import Any

from feedmill.formats.batches import RawTable
from feedmill.formats.input_file import InputFile
from feedmill.formats.json.scanner import Scanner
from feedmill.formats.limits import DEPTH, PREVIEW_SIZE, ROW_SIZE
from feedmill.formats.nested.tables import Document
from feedmill.formats.nested.values import RECORD_NAMES, NodePath, Record, text_of, too_deep
from feedmill.model.errors import BadInput

_NAME = re.compile(r'[{,]\s*"(?:[^"\\]|\\.)*+"\s*:\s*')


def matches(file: InputFile) -> bool:
    # A CSV header may start with a bracket too, as in `[sku],[name]`.
    named = file.name.lower().endswith(".json") and file.opening.startswith(("{", "["))
    # With a comment or a Markdown fence above it, it is still JSON, and is refused as such.
    opening = re.sub(r"\A((//|/\*|#|```).*\n\s*)+(?=[\[{]\s*[{\"])", "", file.opening)
    return named or bool(re.match(r'\{\s*("|}|$)|\[\s*(\{|null\s*,|\[\s*["\[{]|]\s*$|$)', opening))


def matches_lines(file: InputFile) -> bool:
    named = file.name.lower().endswith((".jsonl", ".ndjson")) and file.opening.startswith("{")
    return named or bool(re.match(r'\{\s*".*}\s*[\r\n]\s*\{', file.opening))


def read(file: InputFile) -> Iterator[RawTable]:
    file.limits.check_size(file.name, file.size, sheets=1)
    scanner, lines = Scanner(file), matches_lines(file)
    if not lines and scanner.next() == "{":
        first, end = scanner.look(scanner.at)
        lines = first is not None and scanner.text.startswith("{", end)
    document = Document(file, rows_are_lines=lines)
    for record in _Walker(scanner, document).top(lines=lines):
        if record:
            document.add(record)
        if file.first_rows and scanner.size > (2 * PREVIEW_SIZE if document.has_rows() else ROW_SIZE):
            return document.finish(partial=True)
    return document.finish()


class _Walker:
    """Yields each record, and None for each other value, so that a preview can stop anywhere."""

    def __init__(self, scanner: Scanner, document: Document) -> None:
        self.scanner, self.document = scanner, document

    def top(self, *, lines: bool) -> Iterator[Record | None]:
        scanner, first = self.scanner, True
        while found := scanner.next():
            if found == "[" or (first and not lines):
                yield from self._value(())
            elif found == "{" and lines:
                line = scanner.line()
                yield Record((), scanner.value(), line)
            else:
                raise scanner.refusal("Expecting '{'" if lines else "Extra data after the end", scanner.at)
            first = False

    def _value(self, path: NodePath) -> Iterator[Record | None]:
        scanner = self.scanner
        if len(path) >= DEPTH:
            raise too_deep(f"{scanner.file.name}, line {scanner.line()},")
        if scanner.next() == "[":
            yield from self._array(path)
        elif scanner.next() != "{":
            self.document.add_outside(path, scanner.value())
            yield None
        elif (
            (node := scanner.look(scanner.at)[0])
            and not self._is_keyed()
            and self.document.is_record(path, node)
        ):
            line = scanner.line()
            yield Record(path, scanner.value(), line)
        else:
            yield from self._object(path)

    def _items(self, closing: str) -> Iterator[int]:
        """Stops before each member of the array or object that starts here, and yields its line."""
        scanner = self.scanner
        scanner.at += 1
        if scanner.next() == closing:
            scanner.at += 1
            return
        while True:
            scanner.next()
            yield scanner.line()
            if scanner.take("," + closing) == closing:
                return

    def _array(self, path: NodePath) -> Iterator[Record | None]:
        header: list[str] | None = None
        objects = others = 0
        self.document.has_list |= bool(path and RECORD_NAMES.fullmatch(path[-1]))
        for line in self._items("]"):
            value = self.scanner.value()
            if type(value) is list and header is None and value and all(type(each) is str for each in value):
                header = value  # a table as arrays, the first of which has the names
                continue
            if type(value) is list:
                value = self._row(header, value, line)
            objects += type(value) is dict
            others += value is not None and type(value) is not dict
            if objects and others:
                raise BadInput(
                    f"{self.scanner.file.name}, line {line}: the list holds both objects and other values"
                )
            if type(value) is dict:
                yield Record(path, value, line)
            else:
                self.document.add_outside(path, value)
                yield None

    def _row(self, header: list[str] | None, values: list[Any], line: int) -> dict[str, Any]:
        if header is None:
            return {str(number): value for number, value in enumerate(values, 1)}
        if len(values) > len(header) or len(set(header)) < len(header):
            raise BadInput(
                f"{self.scanner.file.name}, line {line}: the first array must name each of these values once"
            )
        return dict(zip(header, values, strict=False))

    def _object(self, path: NodePath) -> Iterator[Record | None]:
        scanner, keyed = self.scanner, self._is_keyed()
        for line in self._items("}"):
            if scanner.next() != '"':
                scanner.take('"')
            name = text_of(scanner.value())
            scanner.take(":")
            if keyed and scanner.next() == "{":
                yield Record(path, {"@key": name} | scanner.value(), line)
            else:
                yield from self._value((*path, name))

    def _is_keyed(self) -> bool:
        """Whether the object here is a list by key, as in `{"A-1": {"name": …}, "A-2": {"name": …}}`."""
        scanner, at, found = self.scanner, self.scanner.at, []
        for _ in range(2):
            if not (name := _NAME.match(scanner.text, at)) or not scanner.text.startswith("{", name.end()):
                return False
            node, at = scanner.look(name.end())
            found.append({name for name, value in (node or {}).items() if type(value) not in (dict, list)})
        return 2 * len(found[0] & found[1]) > min(map(len, found))
