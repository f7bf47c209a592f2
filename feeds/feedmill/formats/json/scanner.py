"""Walks through JSON text a piece at a time. Python's parser reads each record, and numbers stay digits."""

import codecs
import io
import json
import re
from typing import Any

from feedmill.formats.input_file import InputFile
from feedmill.formats.limits import MB, ROW_SIZE, long_row
from feedmill.formats.nested.values import Node, members, too_deep
from feedmill.model.errors import BadInput

# Also a byte order mark where files were joined, and the separator of JSON text sequences.
_SPACE = re.compile("[ \t\n\ufeff\x1e]*")


def _node(pairs: list[tuple[str, Any]]) -> Node:
    """A name that is given twice makes a list, as in XML, so that neither value is lost unseen."""
    node = dict(pairs)
    if len(node) < len(pairs):
        lists: dict[str, list[Any]] = {}
        for name, value in pairs:
            lists.setdefault(name, []).append(value)
        for name, values in lists.items():
            if values.count(values[0]) < len(values):
                node[name] = [item for value in values for item in members(value)]
    return node


_DECODER = json.JSONDecoder(
    object_pairs_hook=_node,
    parse_float=str.encode,
    parse_int=str.encode,
    # Python writes a missing number as NaN.
    parse_constant=lambda word: None if word == "NaN" else word,
)


class Scanner:
    """A position in a JSON file."""

    def __init__(self, file: InputFile) -> None:
        self.file, self.encoding = file, file.encoding or json.detect_encoding(file.start)
        self._decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(self.encoding)(), translate=True
        )
        self.text, self.at, self.size, self.ended = "", 0, 0, False
        # The line at the position `_counted`, and how much of its first line has left `text`.
        self._line, self._counted, self._column = 1, 0, 0

    def line(self) -> int:
        self._line += self.text.count("\n", self._counted, self.at)
        self._counted = self.at
        return self._line

    def next(self) -> str:
        """The next character that is not white space, without taking it. Empty at the end."""
        while True:
            self.at = _SPACE.match(self.text, self.at).end()  # type: ignore[union-attr]
            if self.ended or len(self.text) - self.at > MB:
                return self.text[self.at : self.at + 1]
            self._read(MB)

    def take(self, allowed: str) -> str:
        if not (found := self.next()) or found not in allowed:
            raise self.refusal("Expecting " + " or ".join(f"'{each}'" for each in allowed), self.at)
        self.at += 1
        return found

    def value(self) -> Any:
        self.next()
        while True:
            try:
                value, self.at = _DECODER.raw_decode(self.text, self.at)
                return value
            except RecursionError:
                raise too_deep(f"{self.file.name}, line {self.line()},") from None
            except json.JSONDecodeError as error:
                at_end = error.pos > len(self.text) - 20 or error.msg.startswith("Unterminated")
                if self.ended or not at_end:
                    raise self.refusal(error.msg, error.pos) from None
            if len(self.text) - self.at > ROW_SIZE:
                raise long_row(f"{self.file.name}, line {self.line()},")
            self._read(4 * MB)

    def look(self, at: int) -> tuple[Any, int]:
        """The value at a position and where the next token starts; None if it is broken or very long."""
        try:
            value, end = _DECODER.raw_decode(self.text, at)
        except (json.JSONDecodeError, RecursionError):
            return None, at
        return value, _SPACE.match(self.text, end).end()  # type: ignore[union-attr]

    def refusal(self, why: str, at: int) -> BadInput:
        cut = self.ended and (
            why.startswith("Unterminated") or not re.search(r"[]}\n]", self.text[at:].rstrip())
        )
        self.at, newline = at, self.text.rfind("\n", 0, at)
        column = at - newline + (self._column if newline < 0 else 0)
        advice = "It seems to be cut off. Send it again whole" if cut else "Correct it, and send it again"
        why = re.sub("( starting)? at$", "", why)
        return BadInput(
            f"{self.file.name}, line {self.line()}, column {column}: this is not valid JSON ({why}). {advice}"
        )

    def _read(self, size: int) -> None:
        line, newline = self.line(), self.text.rfind("\n", 0, self.at)
        self._column = self.at - newline - 1 + (self._column if newline < 0 else 0)
        self.text, self.at, self._counted = self.text[self.at :], 0, 0
        data = self.file.stream.read(size)
        self.size, self.ended = self.size + len(data), not data
        try:
            self.text += self._decoder.decode(data, final=self.ended)
        except UnicodeDecodeError as error:
            line += self.text.count("\n") + error.object.count(b"\n", 0, error.start)
            advice = "Save it as UTF-8, or set the encoding parameter (such as windows-1252)"
            advice = "It seems to be cut off. Send it again whole" if self.ended else advice
            raise self.file.wrong_encoding(
                f"{self.file.name}, line {line}: this is not valid {self.encoding} text. {advice}"
            ) from None
