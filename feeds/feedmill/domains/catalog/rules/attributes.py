"""Attribute values fit their attribute's type and options."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.mapping.drafts import Draft
from feedmill.engine.mapping.headers import fold
from feedmill.engine.problems import ROW_BITS
from feedmill.engine.validate.parse import cleared, parse_cells
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import Records
from feedmill.engine.validate.rule import Rule
from feedmill.model.arrow.cells import (
    Cells,
    Column,
    FileConventions,
    Mask,
    Parsed,
    Positions,
    blank,
    filled,
    join,
)
from feedmill.model.arrow.columns import Columns, differ, locate, pick, select, text
from feedmill.model.arrow.lists import as_text
from feedmill.model.arrow.strings import among, trimmed
from feedmill.model.entity import KEY, show_key
from feedmill.model.types import Boolean, Choice, Date, Decimal, FieldType, TextList, locale_tag

TYPES = ("TEXT", "NUMBER", "BOOLEAN", "DATE", "SELECT", "MULTISELECT")
PLAIN: dict[str, FieldType] = {"NUMBER": Decimal(12, digits=30), "BOOLEAN": Boolean(), "DATE": Date()}
# An attribute's type and options, by its code.
Definitions = dict[str, tuple[str, list[str] | None]]


def _definitions(planner: Planner) -> Definitions:
    found = planner.view("attributes", ["type", "options"], needed=True)
    kinds = zip(found["type"].to_pylist(), TextList().items(found["options"]).to_pylist(), strict=True)
    return dict(zip(found[KEY].to_pylist(), kinds, strict=True))


def _read(kind: str, options: list[str] | None, cells: Cells, conventions: FileConventions) -> Parsed | None:
    """One attribute's values in canonical form; None where any text will do. No options allow any choice."""
    if kind in PLAIN:
        return parse_cells(PLAIN[kind], cells, conventions)
    if kind == "SELECT" and options:
        return parse_cells(Choice(*options), cells, conventions)
    if kind != "MULTISELECT":
        return None
    lists = parse_cells(TextList(), cells, conventions)
    if not options:
        return lists
    items = TextList().items(lists.values)
    chosen = parse_cells(Choice(*options), Cells(items.flatten()), conventions)
    values = TextList().from_arrow(pa.ListArray.from_arrays(items.offsets, chosen.values))
    # A cell that is one option as it stands is not split at that option's comma.
    single = Choice(*options).parse(Cells(trimmed(cells.text)), conventions).values
    whole = TextList().from_arrow(pa.ListArray.from_arrays(np.arange(len(single) + 1), single))
    if chosen.problems is None:
        return Parsed(values, lists.problems)
    owners = pc.list_parent_indices(items).filter(chosen.problems.is_valid())
    problems = pick(chosen.problems.drop_null(), locate(pa.array(np.arange(len(items))), owners))
    return Parsed(pc.coalesce(whole, values), pc.if_else(whole.is_valid(), None, problems))


def _groups(codes: Column) -> Iterator[tuple[str, Positions]]:
    grouped = pa.table({"code": codes, "at": np.arange(len(codes))}).group_by("code", use_threads=False)
    found = grouped.aggregate([("at", "list")])
    for code, at in zip(found["code"].to_pylist(), found["at_list"], strict=True):
        yield code, np.asarray(at.values)


def _read_all(definitions: Definitions, codes: Column, cells: Cells, conventions: FileConventions) -> Cells:
    """Values of any attributes in canonical form. Each attribute's values settle their own decimal mark."""
    values, problems = [as_text(cells).text], [blank(len(codes))]
    place = np.arange(len(codes))
    size = len(codes)
    stated = ~cleared(trimmed(cells.text))
    for code, at in _groups(codes):
        at = at[stated[at]]
        if code in definitions and (parsed := _read(*definitions[code], cells.take(at), conventions)):
            place[at] = size + np.arange(len(at))
            size += len(at)
            values.append(parsed.values)
            problems.append(blank(len(at)) if parsed.problems is None else parsed.problems)
    faults = pa.concat_arrays(problems).take(place)
    return Cells(pa.concat_arrays(values).take(place), None, cells.faults).faulted(faults)


def _reread(planner: Planner, codes: Column, values: Column) -> Column:
    """Stored or planned values under their attributes as planned; null for one that does not fit."""
    cells = Cells(values, np.ones(len(values), dtype=bool))
    return _read_all(_definitions(planner), codes, cells, FileConventions()).text


class AttributeValues(Rule):
    """Parses each value by its attribute's type, and rejects those that do not fit."""

    def prepare(self, drafts: list[Draft], planner: Planner) -> list[Draft]:
        definitions = _definitions(planner)
        return [self._prepare(draft, definitions, planner) for draft in drafts]

    def _prepare(self, draft: Draft, definitions: Definitions, planner: Planner) -> Draft:
        if draft.owner and len(draft.origin):
            draft = _from_header(draft, definitions)
        if "productId" not in draft.cells:
            # A SKU's own row need not name its product. If that is unknown, the row is already rejected.
            skus = planner.records["skus"]
            products = pick(skus.after("productId"), locate(trimmed(draft.cells["skuId"].text), skus.key))
            draft = replace(draft, cells=draft.cells | {"productId": Cells(products)})
            draft = draft.take(np.flatnonzero(filled(products)))
        if "value" not in draft.cells:
            return draft
        codes = trimmed(draft.cells["attributeCode"].text)
        values = _read_all(definitions, codes, draft.cells["value"], draft.conventions)
        logs = draft.cells["value"].logs
        if any(log.entries for log in logs):
            # One column may hold `1.234` as a number and as text. An error file rewrites only the number.
            rewritten = [code for code, (kind, _) in definitions.items() if kind in ("NUMBER", "DATE")]
            Cells(text(draft.origin & ROW_BITS), logs=logs).log(~among(codes, rewritten), "text row")
        return replace(draft, cells=draft.cells | {"value": values})

    def recheck(self, records: Records, planner: Planner) -> None:
        if "value" in records.given:
            wrong = ~filled(_reread(planner, records.given["attributeCode"], records.after("value")))
            records.reject(wrong & records.kept, "value", "No longer fits the attribute's type or options")


def _from_header(draft: Draft, definitions: Definitions) -> Draft:
    """`attr.Color.fr_FR` names an attribute in any case, and perhaps a locale."""

    def known(name: str) -> str | None:
        alike = (
            [code for code in definitions if fold(code) == fold(name)] if name not in definitions else [name]
        )
        return alike[0] if len(alike) == 1 else None

    name = draft.cells["attributeCode"].text[0].as_py()
    base, _, ending = name.rpartition(".")
    named = {"attributeCode": known(name) or name}
    if not known(name) and base and (locale := locale_tag(ending)):
        named = {"attributeCode": known(base) or base, "locale": locale}
    cells = {field: Cells(pa.repeat(value, len(draft.origin))) for field, value in named.items()}
    return replace(draft, cells=draft.cells | cells)


class AttributeTypes(Rule):
    """A new type rewrites the stored values (`1` as `true`), and is refused if one would not fit."""

    def finish(self, records: Records, planner: Planner) -> None:
        if found := _redefined_values(records, planner):
            values = planner.records_of(planner.schema["productAttributes"])
            stale = differ(found["value"], found["new"])
            # A row of the file that leaves such a value as it is must not be overruled.
            wrong = stale & (~filled(found["new"]) | (locate(found[KEY], values.key) >= 0))
            planner.veto(records, found["attributeCode"].filter(wrong), *_misfits(records, found, wrong))
            at = np.flatnonzero(stale & ~wrong)
            values.add(found[KEY].take(at), {"value": found["new"].take(at)}, stored=True)

    def recheck(self, records: Records, planner: Planner) -> None:
        if found := _redefined_values(records, planner):
            wrong = differ(found["value"], found["new"])
            name, messages = _misfits(records, found, wrong)
            records.reject_each(
                name, pick(messages, locate(records.key, found["attributeCode"].filter(wrong)))
            )


def _redefined_values(attributes: Records, planner: Planner) -> Columns:
    """The values of the attributes that get another type or options, with what each becomes as `new`."""
    redefined = attributes.kept & attributes.exists & attributes.changed("type", "options")
    if redefined.any():
        redefined &= ~_only_gain_options(attributes)
    if not len(codes := attributes.key.filter(redefined)):
        return {}
    found = planner.view("productAttributes", ["attributeCode", "value"], "attributeCode", codes)
    found = select(found, np.flatnonzero(locate(found["attributeCode"], codes) >= 0))
    return found | {"new": _reread(planner, found["attributeCode"], found["value"])}


def _only_gain_options(attributes: Records) -> Mask:
    """The attributes whose values all fit as they did, so that none has to be read."""
    old, new = (
        TextList().items(side("options")).to_pylist() for side in (attributes.before, attributes.after)
    )
    gain = [
        bool(before and after and set(before) <= set(after)) for before, after in zip(old, new, strict=True)
    ]
    return np.logical_and(gain, ~attributes.changed("type"))


def _misfits(attributes: Records, found: Columns, wrong: Mask) -> tuple[str, Column]:
    """The field to blame, and a message for each wrong value."""
    value, key = pc.utf8_slice_codeunits(found["value"].filter(wrong), 0, 60), found[KEY].filter(wrong)
    why = join("The stored value '", value, "' of '", show_key(key), "' would no longer fit. Change it too")
    return "options" if "options" in attributes.given else "type", why
