"""One sheet as a profile's rules and steps see it: columns by name in, records out."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.drafts import CLEAR, trimmed
from feedmill.engine.headers import fold
from feedmill.engine.mapping.profile import Profile, Renamer
from feedmill.engine.mapping.values import Values, firsts, fitted, slug
from feedmill.engine.mapping.yields import Fields, Part, Yield
from feedmill.engine.parse import cleared
from feedmill.engine.problems import origins
from feedmill.formats.sheet import ERRORS_HEADER
from feedmill.model.cells import Cells, Column, Mask, blank, filled, join
from feedmill.model.entity import KEY
from feedmill.model.errors import BadInput
from feedmill.model.strings import changed, each_distinct
from feedmill.model.types import locale_tag


class Rows:
    def __init__(self, file: Yield, index: int, profile: Profile, clear: str | None = None) -> None:
        """`clear` is the format's own word for removing a value."""
        self.file, self.index, self.profile, self._clear = file, index, profile, clear
        self.sheet = file.sheets[index]
        self.spelling = self.sheet.spelling
        self.names = list(map(Renamer(profile.headers), self.sheet.headers))
        size = len(self.sheet.rows)
        self.nothing = Values(Cells(blank(size)), np.arange(size), np.zeros(size, dtype=bool))
        # By header, the fields that it went into.
        self.targets: dict[str, list[str]] = defaultdict(list)
        # Fields that a step found in the headers, such as translations, by entity.
        self.found: dict[str, Fields] = defaultdict(dict)
        self._columns: dict[str, Values] = {}
        self._maps = {fold(name): values for name, values in profile.values.items()}
        self._places: dict[str, list[int]] = defaultdict(list)
        for at, name in enumerate(self.names):
            self._places[name].append(at)
        self._loose = {fold(name): name for name in reversed(self.names)}

    def __getitem__(self, name: str) -> Values:
        """A column of the file, or with @ one that a step has worked out. An absent one says nothing."""
        if (name := self._spelt(name)) not in self._columns:
            self._columns[name] = self._read(name)
        return self._columns[name]

    def __setitem__(self, name: str, values: Values) -> None:
        self._columns[self._spelt(name)] = values

    def _spelt(self, name: str) -> str:
        """As the file has it, in whatever case and spacing."""
        return name if name.startswith("@") or name in self._places else self._loose.get(fold(name), name)

    def _read(self, name: str) -> Values:
        if name.startswith("@") or not (places := self._places.get(name)):
            return replace(self.nothing, label=name.removeprefix("@"))
        cells, header = self.sheet.columns[places[0]], self.sheet.headers[places[0]]
        for at in places[1:]:
            if not self.sheet.columns[at].text.equals(cells.text):
                raise BadInput(
                    f"The columns '{header}' and '{self.sheet.headers[at]}' both hold {name}. Remove one"
                )
        text = trimmed(cells.text)
        if self._clear:
            text = pc.if_else(pc.equal(text, self._clear), CLEAR, text)
        headers = frozenset(self.sheet.headers[at] for at in places)
        values = Values(replace(cells, text=text), self.nothing.at, ~self.nothing.said, header, headers)
        return values.mapped(self._maps[fold(name)]) if self._maps.get(fold(name)) else values

    def any_of(self, *names: str) -> Values:
        """The first of these columns that is filled."""
        found = self[names[0]] if names else self.nothing
        for name in names[1:]:
            found = found.otherwise(self[name])
        return found

    def named(self, pattern: str) -> list[re.Match[str]]:
        """The names of columns that fit a pattern, in any case."""
        found = (re.fullmatch(pattern, name, re.I) for name in dict.fromkeys(self.names))
        return [match for match in found if match and fold(match[0]) not in ("", fold(ERRORS_HEADER))]

    def fixed(self, text: Column | str, *sources: Values) -> Values:
        return self.nothing.holding(text, *sources)

    def given(self, parameter: str) -> str | None:
        return self.file.params.model_dump(by_alias=True).get(parameter) or getattr(
            self.profile, parameter, None
        )

    def parameter(self, name: str, blanks: Values) -> Values:
        """The blanks filled with a parameter of the job, which must then be given."""
        if given := self.given(name):
            return blanks.otherwise(replace(self.fixed(given).take(blanks.at), label=name))
        if not blanks.stated.all():
            what, example = ("currency", "USD") if name == "currency" else ("location", "WAREHOUSE-1")
            self.file.needed[name] = (
                f"The file names no {what}. Set the {name} parameter, such as {name}={example}"
            )
        return blanks

    def warn(self, where: Mask, what: str) -> None:
        if len(numbers := self.sheet.rows[where]):
            listed = ", ".join(map(str, numbers[:5])) + (" …" if len(numbers) > 5 else "")
            count = f"{len(numbers):,} rows: " if len(numbers) > 1 else "row "
            place = f" of '{self.sheet.name}'" if len(self.file.sheets) > 1 else ""
            self.file.warnings.append(f"{what} ({count}{listed}{place})")

    def report(self, values: Values, why: Column, entity: str | None = None) -> None:
        """Fail the rows for which there is a reason. With no entity, they have lost no record."""
        origin = origins(self.index, self.sheet.rows[values.at[filled(why)]])
        self.file.problems.add(origin, entity, None, values.label, why.drop_null())

    def add(self, name: str, fields: Fields, defaults: Fields | None = None, **options: Any) -> None:
        """Yield records, if the feed takes their entity. The options are those of a Part."""
        entity = self.file.entity(name)
        if entity is None or not self.file.wants(name):
            return
        defaults = defaults or {}
        for target, values in (*fields.items(), *defaults.items()):
            self.note(values, f"{name}.{target}")
        if options.get("implied"):
            defaults = defaults | {
                field: each.otherwise(defaults[field]) if field in defaults else each
                for field, each in fields.items()
                if field not in entity.key
            }
            fields = {field: each for field, each in fields.items() if field in entity.key}
        if fields and len(next(iter(fields.values())).at):
            self.file.parts.append(Part(entity, self.index, fields, defaults, **options))

    def note(self, values: Values, target: str) -> None:
        for header in values.headers:
            if target not in self.targets[header]:
                self.targets[header].append(target)

    def categories(self, paths: Values, mark: str) -> Values:
        """Yield every level of each path, and give the last one's code. A code is made of the whole path."""
        stated = paths.stated & ~cleared(paths.text)
        texts = pc.if_else(stated, paths.text, None)
        distinct = paths.filter(filled(texts) & firsts(texts))
        names = replace(distinct, at=np.arange(len(distinct.at))).items(mark)
        starts = np.diff(names.at, prepend=-1) > 0
        depth = np.arange(len(starts)) - np.maximum.accumulate(np.where(starts, np.arange(len(starts)), 0))
        codes, above = slug(names.text), np.maximum(np.arange(len(starts)) - 1, 0)
        for level in range(1, min(int(depth.max(initial=0)), 40) + 1):
            codes = pc.if_else(depth == level, join(codes.take(above), "/", codes), codes)
        codes = fitted(codes)
        last = np.diff(names.at, append=len(distinct.at)) > 0
        leaves = dict(
            zip(distinct.text.take(names.at[last]).to_pylist(), codes.filter(last).to_pylist(), strict=True)
        )
        names = replace(names, at=distinct.at[names.at])
        parents = names.holding(pc.if_else(starts, None, codes.take(above)))
        fields = {"categoryCode": names.holding(codes), "name": names, "parentCode": parents}
        self.add("categories", fields, implied=True)
        return paths.holding(pc.if_else(stated, each_distinct(texts, leaves.get), paths.text))

    def attributes(self, owner: str, key: Fields, names: Values | str, values: Values) -> None:
        """Yield attribute values of the products or SKUs in their rows, and any attribute that is missing.

        One name for all may end in a locale. Only then does a blank say anything.
        """
        if not self.file.wants("productAttributes") or not self.file.wants(owner):
            return
        removes = cleared(values.text)
        if isinstance(names, str):
            base, _, ending = names.rpartition(".")
            if base and (locale := locale_tag(ending)):
                names, key = base, key | {"locale": values.holding(locale)}
            removes |= values.said & ~values.stated & self.file.blank_clears
            names = replace(values, cells=Cells(pa.repeat(names, len(values.at))))
        self.note(values.using(names), "productAttributes.value")
        kept = np.flatnonzero((values.stated | removes) & filled(names.text) & filled(key["productId"].text))
        names, known = names.take(kept), self.file.attribute_codes
        codes = fitted(slug(names.text, "_"))
        # C++ and C# fold alike, so only a name of plain words is matched loosely.
        codes = changed(
            codes,
            names.matches(r"^[\pL\pN\s_-]+$"),
            lambda plain: each_distinct(plain, lambda code: known.setdefault(fold(code), code)),
        )
        definitions = {"attributeCode": names.holding(codes), "name": names, "type": names.holding("TEXT")}
        new = firsts(pc.if_else(removes[kept], None, codes)) & ~removes[kept]
        self.add("attributes", {name: each.filter(new) for name, each in definitions.items()}, implied=True)
        defined = set(codes.filter(new).to_pylist())
        defined |= (
            set(self.file.stored("attributes", KEY, pc.unique(codes)).to_pylist()) if removes.any() else set()
        )
        groups = (
            pa.table({"code": codes, "at": kept})
            .group_by("code", use_threads=False)
            .aggregate([("at", "list")])
        )
        for code, listed in zip(groups["code"].to_pylist(), groups["at_list"], strict=True):
            if code in defined:
                at = np.asarray(listed.values)
                fields = {name: each.take(at) for name, each in key.items()} | {"value": values.take(at)}
                fields["attributeCode"] = replace(fields["value"], cells=Cells(pa.repeat(code, len(at))))
                self.add("productAttributes", fields, owner=owner, removes=removes[at])
