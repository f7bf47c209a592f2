"""Formula text to a syntax tree, with every check that needs no data."""

import re
from difflib import get_close_matches
from fractions import Fraction
from functools import cache
from typing import Any

from lark import Lark, Token, Transformer_NonRecursive, UnexpectedCharacters, UnexpectedToken, v_args
from lark.exceptions import VisitError

from feedmill.formulas import patterns
from feedmill.formulas.functions import FUNCTIONS
from feedmill.formulas.rationals import MAX_DIGITS
from feedmill.formulas.tree import Call, Constant, FormulaError, Node, Reference

MAX_LENGTH = 4000
MAX_DEPTH = 64

_GRAMMAR = r"""
?start: "="? comparison
?comparison: joined | comparison COMPARE joined -> binary
?joined: sum | joined AMPERSAND sum -> binary
?sum: product | sum SIGN product -> binary
?product: signed | product TIMES signed -> binary
?signed: atom | SIGN signed -> signed_value
?atom: NUMBER -> number
     | TEXT -> text
     | COLUMN -> column
     | NAME -> word
     | NAME "(" (comparison (SEPARATOR comparison)*)? ")" -> call
     | "(" comparison ")"
     | atom PERCENT -> percent

COMPARE: /<>|<=|>=|<|>|=/
AMPERSAND: "&"
SIGN: /[-+−–]/
TIMES: /[*\/]/
PERCENT: "%"
SEPARATOR: /[,;]/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?/
TEXT: /"([^"]|"")*"/ | /[“”„][^“”"]*[“”"]/
COLUMN: /\[([^\[\]]|\[[^\[\]]*\])*\]/
NAME: /[^\W\d][\w.]*/
%ignore /[\s\u200b\ufeff]+/
"""
_DECIMAL_COMMA = "Write a number with a decimal point and no thousands mark, as in 1234.5"
_HINTS = {
    '"“”„': 'This text has no closing quote; a quote inside text is written twice, as in "12"" pizza"',
    "'‘’`": 'Put text in double quotes, as in "sold out"',
    "[": "This column name has no closing ]",
    "{": "Put a column name in square brackets, as in [Cost]",
    "!≠": "Write <> for 'is not equal to'",
    "×": "Write * to multiply",
    "÷": "Write / to divide",
    "$€£": "Write an amount without its currency sign",
}


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def parse(text: str) -> tuple[Node, dict[str, int]]:
    """The tree, and the position at which each column is first named."""
    if len(text) > MAX_LENGTH:
        raise FormulaError.at(text, MAX_LENGTH, f"A formula may have up to {MAX_LENGTH:,} characters")
    if broken := re.search("[\0\ud800-\udfff]", text):
        raise FormulaError.at(text, broken.start(), "This character is not valid text; remove it")
    try:
        parsed = _parser().parse(text)
    except UnexpectedCharacters as error:
        hint = next((hint for signs, hint in _HINTS.items() if error.char in signs), None)
        reason = hint or f"{error.char!r} has no meaning in a formula"
        raise FormulaError.at(text, error.pos_in_stream or 0, reason) from None
    except UnexpectedToken as error:
        raise _unexpected(text, error) from None
    builder = _TreeBuilder(text)
    return builder.transform(parsed), builder.columns


def _unexpected(text: str, error: UnexpectedToken) -> FormulaError:
    token = error.token
    wants_value = "NUMBER" in error.expected
    if token.type == "$END":
        reason = "The formula ends where a value should follow" if wants_value else "A closing ) is missing"
        return FormulaError.at(text, len(text), reason if text.strip() else "The formula is empty")
    position = token.start_pos or 0
    if position and re.match(r"\d,\d", text[position - 1 :]):
        reason = _DECIMAL_COMMA
    elif wants_value:
        reason = f"A value is missing before {token[:30]}"
    elif token == ")":
        reason = "This ) has no opening ("
    elif token.type == "SEPARATOR":
        reason = f"'{token}' belongs only between a function's arguments"
    else:
        reason = 'An operator is missing here; & joins text, a column is written [Cost] and text "like this"'
    return FormulaError.at(text, position, reason)


def _start(token: Token) -> int:
    return token.start_pos or 0


@v_args(inline=True)
class _TreeBuilder(Transformer_NonRecursive[Token, Node]):
    """One method for each alias in the grammar."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self.source = source
        self.columns: dict[str, int] = {}
        self.separators: dict[str, int] = {}

    def transform(self, tree: Any) -> Node:
        try:
            return super().transform(tree)
        except VisitError as error:
            raise error.orig_exc from None

    def _error(self, position: int, reason: str) -> FormulaError:
        return FormulaError.at(self.source, position, reason)

    def _call(self, token: Token, name: str, *arguments: Node) -> Call:
        depth = 1 + max((each.depth for each in arguments if isinstance(each, Call)), default=0)
        if depth > MAX_DEPTH:
            raise self._error(_start(token), f"A formula may nest up to {MAX_DEPTH} operations")
        return Call(_start(token), name, arguments, depth)

    def number(self, token: Token) -> Node:
        value = Fraction(token)
        if value >= 10**MAX_DIGITS or value.denominator > 10**MAX_DIGITS:
            reason = f"A number may have up to {MAX_DIGITS} digits on each side of its point"
            raise self._error(_start(token), reason)
        return Constant(_start(token), value)

    def text(self, token: Token) -> Node:
        return Constant(_start(token), token[1:-1].replace('""', '"'))

    def column(self, token: Token) -> Node:
        name = token[1:-1].strip()
        if not name:
            raise self._error(_start(token), "Put a column's name between the brackets")
        self.columns.setdefault(name, _start(token))
        return Reference(_start(token), name)

    def word(self, token: Token) -> Node:
        if token.upper() in ("TRUE", "FALSE"):
            return Constant(_start(token), token.upper() == "TRUE")
        raise self._error(_start(token), f'Write a column as [{token[:60]}], or text as "{token[:60]}"')

    def percent(self, value: Node, sign: Token) -> Node:
        return self._call(sign, "/", value, Constant(_start(sign), Fraction(100)))

    def signed_value(self, sign: Token, value: Node) -> Node:
        if sign == "+":
            return value
        return self._call(sign, "-", Constant(_start(sign), Fraction(0)), value)

    def binary(self, left: Node, sign: Token, right: Node) -> Node:
        # A chain of & is one call, so that its text is copied once.
        if sign == "&" and isinstance(left, Call) and left.name == "&":
            return self._call(sign, "&", *left.arguments, right)
        return self._call(sign, "-" if sign in ("−", "–") else str(sign), left, right)

    def call(self, token: Token, *parts: Any) -> Node:
        name, arguments = token.upper(), parts[::2]
        if name in ("TRUE", "FALSE") and not parts:
            return self.word(token)
        for separator in parts[1::2]:
            self.separators.setdefault(str(separator), _start(separator))
        # Those who type ; between arguments also type 1,5 for one and a half.
        if len(self.separators) > 1:
            reason = f"Use either , or ; between arguments. {_DECIMAL_COMMA}"
            raise self._error(self.separators[","], reason)
        if name not in FUNCTIONS:
            near = get_close_matches(name, FUNCTIONS, 1, 0.75)
            hint = "; & joins text" if name.startswith("CONCAT") else f"; try {near[0]}" if near else ""
            raise self._error(_start(token), f"There is no function {name[:60]}{hint}")
        function = FUNCTIONS[name]
        if len(arguments) not in function.counts:
            reason = f"{name} is written {name}({function.usage}), but has {len(arguments)} argument(s) here"
            raise self._error(_start(token), reason)
        if name.startswith("REGEX"):
            self._check_pattern(name, arguments[1:])
        return self._call(token, name, *arguments)

    def _check_pattern(self, name: str, arguments: tuple[Node, ...]) -> None:
        """The pattern, then perhaps its replacement. Both are fixed, so that they compile once."""
        texts = []
        for each in arguments:
            if not (isinstance(each, Constant) and isinstance(each.value, str)):
                raise self._error(each.position, f"{name} needs fixed text in quotes here")
            texts.append(each.value)
            if problem := patterns.problem(*texts):
                raise self._error(each.position, problem)
