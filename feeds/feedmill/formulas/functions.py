"""Every operator and function of the language."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow.compute as pc

from feedmill.formulas import arithmetic, logic, patterns, text
from feedmill.formulas.tree import Call, Node, Reference
from feedmill.formulas.values import Value

_MANY = 255  # arguments, as in a spreadsheet


@dataclass(frozen=True)
class Function:
    evaluate: Callable[..., Value]
    # The arguments as messages show them.
    usage: str
    # How many arguments it may have.
    counts: range


def _function(
    evaluate: Callable[..., Value], usage: str, least: int, most: int = 0, step: int = 1
) -> Function:
    return Function(evaluate, usage, range(least, (most or least) + 1, step))


OPERATORS: dict[str, Callable[..., Value]] = {
    "+": partial(arithmetic.calculate, operator.add),
    "-": partial(arithmetic.calculate, operator.sub),
    "*": partial(arithmetic.calculate, operator.mul),
    "/": arithmetic.divide,
    "&": text.concatenate,
    **{sign: partial(logic.compare, sign) for sign in logic.COMPARISONS},
}

FUNCTIONS = {
    "IF": _function(logic.if_, "condition, then, else", 2, 3),
    "IFS": _function(logic.ifs, "condition, value, condition, value, …", 2, _MANY, step=2),
    "SWITCH": _function(logic.switch, "value, case, result, …, default", 3, _MANY),
    "IFERROR": _function(logic.if_error, "value, fallback", 2),
    "AND": _function(partial(logic.combine, np.logical_and.reduce), "condition, …", 1, _MANY),
    "OR": _function(partial(logic.combine, np.logical_or.reduce), "condition, …", 1, _MANY),
    "NOT": _function(logic.not_, "condition", 1),
    "ISBLANK": _function(logic.is_blank, "value", 1),
    "ROUND": _function(partial(arithmetic.round_places, "nearest"), "number, places", 1, 2),
    "ROUNDUP": _function(partial(arithmetic.round_places, "away from zero"), "number, places", 1, 2),
    "ROUNDDOWN": _function(partial(arithmetic.round_places, "toward zero"), "number, places", 1, 2),
    "CEILING": _function(partial(arithmetic.round_to_step, "ceiling"), "number, step", 1, 2),
    "FLOOR": _function(partial(arithmetic.round_to_step, "floor"), "number, step", 1, 2),
    "MIN": _function(partial(arithmetic.extreme, -1), "number, …", 1, _MANY),
    "MAX": _function(partial(arithmetic.extreme, 1), "number, …", 1, _MANY),
    "ABS": _function(arithmetic.absolute, "number", 1),
    "UPPER": _function(partial(text.transform, text.upper_case), "text", 1),
    "LOWER": _function(partial(text.transform, text.lower_case), "text", 1),
    "PROPER": _function(partial(text.transform, pc.utf8_title), "text", 1),
    "TRIM": _function(partial(text.transform, text.single_spaced), "text", 1),
    "LEFT": _function(text.left, "text, count", 1, 2),
    "RIGHT": _function(text.right, "text, count", 1, 2),
    "MID": _function(text.mid, "text, start, count", 3),
    "LEN": _function(text.length, "text", 1),
    "SUBSTITUTE": _function(text.substitute, "text, old, new, occurrence", 3, 4),
    "TEXTJOIN": _function(text.text_join, "separator, skip blanks, text, …", 3, _MANY),
    "REGEXTEST": _function(patterns.regex_test, "text, pattern", 2),
    "REGEXEXTRACT": _function(patterns.regex_extract, "text, pattern", 2),
    "REGEXREPLACE": _function(patterns.regex_replace, "text, pattern, replacement", 3),
    "ENCODEURL": _function(partial(text.transform, patterns.url_encoded), "text", 1),
    "CONTAINS": _function(text.contains, "text or list, item", 2),
    "PLAINTEXT": _function(partial(text.transform, patterns.plain_text), "html", 1),
}

# These give one of their arguments as it is.
_CHOOSING = {"IF", "IFS", "SWITCH", "IFERROR"}
_ON_TEXT = {"&", "UPPER", "LOWER", "PROPER", "TRIM", "LEFT", "RIGHT", "MID", "LEN", "SUBSTITUTE", "TEXTJOIN"}
_ON_TEXT |= {"REGEXTEST", "REGEXEXTRACT", "REGEXREPLACE", "CONTAINS", "PLAINTEXT", "ENCODEURL"}


def used_as_text(node: Node, as_text: bool) -> Iterator[str]:
    """The columns below a node whose spelling matters. `as_text` says whether the node's own does."""
    if isinstance(node, Reference) and as_text:
        yield node.name
    elif isinstance(node, Call):
        for argument in node.arguments:
            yield from used_as_text(argument, as_text if node.name in _CHOOSING else node.name in _ON_TEXT)
