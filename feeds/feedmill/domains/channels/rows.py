"""From items to a channel's rows: the filter, the formulas, and then the channel's rules."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.channels.channel import PAID, PRODUCT, SKU, STOCK, ChannelField, Problem
from feedmill.domains.channels.items import KNOWN_IN_STOCK, Items, column_name, column_type, rows_where
from feedmill.domains.channels.params import ChannelParams
from feedmill.domains.channels.rules import amounts, apply_rules
from feedmill.formats.output import Heading
from feedmill.formulas import Formula
from feedmill.formulas.tree import Call, Constant, Node, Reference
from feedmill.model.arrow.cells import Column, Mask, blank, filled, mask
from feedmill.model.arrow.columns import Columns, locate, pick, select, stack
from feedmill.model.arrow.groups import Groups
from feedmill.model.arrow.strings import among, lengths, only
from feedmill.model.entity import KEY
from feedmill.model.types import TextList

PROBLEM_COLUMNS = ("skuId", "productId", "name", "column", "value", "message", "cause")
_ARITHMETIC = {*"+-*/", "ROUND", "ROUNDUP", "ROUNDDOWN", "CEILING", "FLOOR", "MIN", "MAX", "ABS", "LEN"}
_TESTS = {"=", "<>", "<", "<=", ">", ">=", "AND", "OR", "NOT", "ISBLANK", "REGEXTEST", "CONTAINS"}


@dataclass
class RowBuilder:
    """Makes the rows of one batch of items after another, and counts the items."""

    params: ChannelParams
    written: int = 0
    left_out: int = 0
    inactive: int = 0
    unlaunched: int = 0
    filtered: int = 0
    # Items that are listed with an availability that is only assumed.
    without_stock: int = 0
    # The values so far of the unique fields whose formula is the job's. Our own are unique by their source.
    _used: dict[str, set[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.channel, own = self.params.declaration, self.params.fields
        self.fields = {each.name: each for each in self.channel.fields}
        added_kind = "text" if self.channel.rss else "raw"
        self.fields |= {name: ChannelField(name, kind=added_kind) for name in own if name not in self.fields}  # type: ignore[arg-type]
        self.formulas = {
            name: own.get(name) or Formula.parse(each.formula) for name, each in self.fields.items()
        }
        jobs = filter(None, [self.params.where, *own.values()])
        self.named = {column_name(name) for formula in jobs for name in formula.columns}

    def heading(self, name: str) -> Heading:
        """Typed formats write a formula's numbers, truths and lists as such."""
        if name not in self.fields or self.fields[name].kind != "raw":
            return Heading(name, listed=name in self.fields and self.fields[name].kind == "urls")
        kind = _result_kind(self.formulas[name].tree)
        return Heading(name, listed=True) if kind == "list" else Heading(name, kind)  # type: ignore[arg-type]

    def build(self, items: Items) -> tuple[Columns, Columns]:
        """The rows, and the problems of the items that are left out."""
        items, unjudged = self._chosen(items)
        values, problems = {}, []
        for name, each in self.fields.items():
            values[name], broken = _field_values(each, self.formulas[name], items)
            problems += broken
        problems += self.channel.check(items, values)
        for name in (name for name in self.params.fields if self.fields[name].unique):
            repeated = self._repeated(name, only(~_any(problems, len(items)), values[name]))
            problems.append(
                Problem(name, repeated, "An earlier item has the same. Make it unique", values[name])
            )
        bad = _any(problems, len(items))
        if self.channel.whole_products and bad.any():
            products = items["productId"]
            others = ~bad & (locate(products, products.filter(bad)) >= 0)
            cause = "Another variant of the product is left out. Correct that one"
            problems.append(Problem("productId", others, cause, products))
            bad |= others
        self.left_out += int(bad.sum())
        self.written += int((~bad).sum())
        if "availability" in self.fields.keys() - self.params.fields.keys():
            self.without_stock += int((~filled(items[KNOWN_IN_STOCK]) & ~bad).sum())
        rows = self._rows(items.only(~bad), rows_where(values, ~bad))
        return rows, stack([unjudged, _problem_rows(items, problems)], PROBLEM_COLUMNS)

    def _chosen(self, items: Items) -> tuple[Items, Columns]:
        """The items to list, and the problems of those for which the filter failed."""
        rule = self.channel.active_only
        if rule in ("always", "within active products") or (
            rule == "unless named" and "status" not in self.named
        ):
            active = among(items["status"], ["ACTIVE"])
            if rule == "within active products":
                active |= locate(items["productId"], items["productId"].filter(active)) < 0
            self.inactive += int((~active).sum())
            items = items.only(active)
        if self.channel.launched_only and "launchDate" not in self.named:
            early = mask(pc.greater(items["launchDate"], items.columns.reader.today))
            self.unlaunched += int(early.sum())
            items = items.only(~early)
        if not (self.params.where and len(items)):
            return items, {}
        chosen = self.params.where.condition(items.inputs)
        none = blank(len(items))
        failed = filled(chosen.faults or none)
        self.left_out += int(failed.sum())
        self.filtered += int((~chosen.mask & ~failed).sum())
        problem = Problem("where", failed, "Correct the formula", none, chosen.faults)
        return items.only(chosen.mask), _problem_rows(items, [problem])

    def _repeated(self, name: str, values: Column) -> Mask:
        used, repeated = self._used.setdefault(name, set()), np.zeros(len(values), np.bool_)
        for at, value in enumerate(values.to_pylist()):
            repeated[at] = value is not None and value in used
            used.add(value)
        return repeated

    def _rows(self, items: Items, values: Columns) -> Columns:
        rows = {KEY: items["skuId"], SKU: items["skuId"], PRODUCT: items["productId"]} | values
        rows = self.channel.arrange(items, rows) if self.channel.arrange else rows
        paid = [amounts(rows[name]) for name in self.channel.price_fields if name in rows]
        if not paid and self.named & {"price", "regularPrice"}:
            paid = [pick(items["price"], locate(rows[SKU], items["skuId"]))]
        stock = [rows[name] for name in self.channel.stock_fields if name in rows]
        if not (self.channel.stock_fields or self.channel.arrange):
            stock = [items[name] for name in ("inStock", "available") if name in self.named]
        none = blank(len(rows[KEY]))
        return rows | {PAID: pc.coalesce(*paid, none), STOCK: pc.coalesce(*stock, none)}


def _field_values(field: ChannelField, formula: Formula, items: Items) -> tuple[Column, list[Problem]]:
    """Variants share most values, so the formula and the rules run once for each different set of inputs."""
    if not len(items):
        return blank(0), []
    groups = Groups(len(items), (items[column_name(name)] for name in formula.columns))
    distinct, at = replace(items, rows=items.rows[groups.samples]), groups.of_row
    if isinstance(formula.tree, Reference):
        found, faults = distinct[column_name(formula.tree.name)], None
    else:
        cells = formula.cells(distinct.inputs)
        found, faults = only(lengths(cells.text) > 0, cells.text), cells.faults
    # A file without prices needs no currency.
    currencies = distinct["currency"] if field.kind == "price" else blank(len(distinct))
    values, broken = apply_rules(field, found, currencies)
    failed = filled(faults or blank(len(distinct)))
    problems = [
        Problem(field.name, (each.where & ~failed)[at], each.cause, found.take(at)) for each in broken
    ]
    for name in _path_columns(formula.tree) if field.kind == "url" else ():
        cause = f"The address needs [{name}], which is blank. Fill it in, or change the pattern"
        problems.append(Problem(field.name, ~filled(items[column_name(name)]), cause, found.take(at)))
    if faults:
        problems.append(
            Problem(field.name, failed[at], "Correct the formula", found.take(at), faults.take(at))
        )
    return values.take(at), problems


def _joined_parts(node: Node) -> list[Node]:
    if isinstance(node, Call) and node.name in ("&", "ENCODEURL"):
        return [part for each in node.arguments for part in _joined_parts(each)]
    return [node]


def _path_columns(address: Node) -> Iterator[str]:
    """The columns in a pattern's path, such as `"https://a.example/" & [attr.slug]`. None may be blank."""
    parts = _joined_parts(address)
    for part in parts if isinstance(parts[0], Constant) else ():
        if isinstance(part, Constant) and {"?", "#"} & set(str(part.value)):
            return
        if isinstance(part, Reference):
            yield part.name


def _any(problems: list[Problem], size: int) -> Mask:
    return np.logical_or.reduce([np.zeros(size, np.bool_), *(each.where for each in problems)])  # type: ignore[no-any-return]


def _problem_rows(items: Items, problems: list[Problem]) -> Columns:
    """A row for each item and problem, item by item."""
    parts, places = [], [np.zeros(0, np.int64)]
    for each in problems:
        places.append(at := np.flatnonzero(each.where))
        cause = pa.repeat(each.cause, len(at))
        parts.append(
            {name: items[name].take(at) for name in ("skuId", "productId", "name")}
            | {
                "column": pa.repeat(each.column, len(at)),
                "value": pc.utf8_slice_codeunits(each.values.take(at), 0, 200),
                "message": cause if each.messages is None else each.messages.take(at),
                "cause": cause,
            }
        )
    return select(stack(parts, PROBLEM_COLUMNS), np.argsort(np.concatenate(places), kind="stable"))


def _result_kind(node: Node) -> str:
    """`number`, `boolean`, `list` or `text`, as far as the formula shows it."""
    if isinstance(node, Reference):
        stored = column_type(column_name(node.name))
        kind = stored.kind if stored.kind in ("number", "boolean") else "text"
        return "list" if isinstance(stored, TextList) else kind
    if isinstance(node, Constant):
        return (
            "text" if isinstance(node.value, str) else "boolean" if isinstance(node.value, bool) else "number"
        )
    if node.name in ("IF", "IFERROR"):
        results = node.arguments[node.name == "IF" :]
        kinds = {
            _result_kind(each) for each in results if not (isinstance(each, Constant) and each.value == "")
        }
        return kinds.pop() if len(kinds) == 1 else "text"
    return "number" if node.name in _ARITHMETIC else "boolean" if node.name in _TESTS else "text"
