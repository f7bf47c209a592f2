"""The syntax tree of a formula, and the error that points into one."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from feedmill.model.errors import BadInput


@dataclass(frozen=True)
class Constant:
    position: int
    value: Fraction | str | bool


@dataclass(frozen=True)
class Reference:
    position: int
    name: str


@dataclass(frozen=True)
class Call:
    """A function by its upper-case name, or an operator by its sign."""

    position: int
    name: str
    arguments: tuple["Node", ...]
    depth: int


Node: TypeAlias = Constant | Reference | Call


class FormulaError(BadInput, ValueError):
    """A formula that cannot be used. As a ValueError, it is a field's problem to Pydantic."""

    @classmethod
    def at(cls, text: str, position: int, reason: str) -> "FormulaError":
        """`details["position"]` counts characters from 0, for an editor's cursor."""
        before = ("…" if position > 30 else "") + text[max(position - 30, 0) : position]
        after = text[position : position + 30] + ("…" if len(text) > position + 30 else "")
        place = " ".join(f"{before}▶{after}".split()).encode(errors="replace").decode()
        return cls(f"{reason} (at character {position + 1}: {place})", details={"position": position})
