"""One sheet while it is being mapped."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from feedmill.engine.mapping.drafts import CLEAR
from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.headers import first_five, fold
from feedmill.engine.mapping.mapped_file import Fields, MappedFile, RecordSet, take_rows
from feedmill.engine.mapping.profile import HeaderRenamer, Profile, folded
from feedmill.engine.mapping.refusals import one_column
from feedmill.engine.problems import origins
from feedmill.formats.sheet import ERRORS_HEADER
from feedmill.model.arrow.cells import Cells, Column, Mask, Positions, blank, filled
from feedmill.model.arrow.strings import trimmed

# Starts the name of a column that a formula or a match gave.
COMPUTED = "@="


class SheetRows:
    """What rules and steps work on: they read columns as `rows[name]`, and emit records with `add`."""

    def __init__(self, file: MappedFile, index: int, profile: Profile, clear: str | None = None) -> None:
        """`clear` is the format's own word for removing a value."""
        self.file, self.index, self.profile, self._clear = file, index, profile, clear
        self.sheet = file.sheets[index]
        self.conventions = self.sheet.conventions
        # Names the sheet in messages, if the file has several.
        self.place = f" of '{self.sheet.name}'" if len(file.sheets) > 1 else ""
        rename, ignored = HeaderRenamer(profile.headers), folded(profile.ignore)
        # An ignored column has no name, so that no rule or step finds it.
        self.names = [
            "" if ignored & folded([header, rename(header)]) else rename(header)
            for header in self.sheet.headers
        ]
        size = len(self.sheet.rows)
        self.nothing = FieldValues(Cells(blank(size)), np.arange(size), np.zeros(size, dtype=bool))
        self.all = np.ones(size, dtype=bool)
        # By header, the fields that it went into.
        self.targets: dict[str, list[str]] = defaultdict(list)
        # Headers that fill no field, but say how other columns are read, or are ignored on purpose.
        self.consulted = {
            header
            for header, name in zip(self.sheet.headers, self.names, strict=True)
            if (header and not name) or (profile.group_by and fold(name) == fold(profile.group_by))
        }
        # Fields that a step found in the headers, such as translations, by entity.
        self.found: dict[str, Fields] = defaultdict(dict)
        self._columns: dict[str, FieldValues] = {}
        self._maps = {fold(name): values for name, values in profile.values.items()}
        self._places: dict[str, list[int]] = defaultdict(list)
        for at, name in enumerate(self.names):
            self._places[name].append(at)
        self._loose = {fold(name): name for name in reversed(self.names)}

    @property
    def corrected(self) -> bool:
        """Whether this is an error file, which holds only some of the rows."""
        return fold(ERRORS_HEADER) in self._loose

    def __getitem__(self, name: str) -> FieldValues:
        """A column of the file, or with @ one that a step has worked out. A missing one is all blank."""
        if (name := self.spelt(name)) not in self._columns:
            self._columns[name] = self._read(name)
        return self._columns[name]

    def __setitem__(self, name: str, values: FieldValues) -> None:
        # An XML attribute such as `@price` wins over what a step works out under that name.
        if not (name.startswith("@") and self.has(name)):
            self._columns[self.spelt(name)] = values

    def has(self, name: str) -> bool:
        return self.spelt(name) in self._places

    def part(self, where: Mask, file: MappedFile) -> "SheetRows":
        """Some of the rows, with their computed columns. They become this sheet of `file`."""
        at = np.flatnonzero(where)
        file.sheets = [
            take_rows(self.sheet, at) if n == self.index else each for n, each in enumerate(file.sheets)
        ]
        part = SheetRows(file, self.index, self.profile, self._clear)
        part.consulted |= self.consulted
        for name, values in self._columns.items():
            if name.startswith(COMPUTED):
                part[name] = values.take(at).numbered()
        return part

    def spelt(self, name: str) -> str:
        """The name as the file spells it."""
        return name if name.startswith("@") or name in self._places else self._loose.get(fold(name), name)

    def _read(self, name: str) -> FieldValues:
        if not (places := self._places.get(name)):
            return replace(self.nothing, label=name.removeprefix("@"))
        cells, header = one_column(self.sheet, places, name), self.sheet.headers[places[0]]
        text = trimmed(cells.text)
        if self._clear:
            text = pc.if_else(pc.equal(text, self._clear), CLEAR, text)
        headers = frozenset(self.sheet.headers[at] for at in places)
        values = FieldValues(replace(cells, text=text), self.nothing.at, self.all, header, headers)
        return values.mapped(self._maps[fold(name)]) if self._maps.get(fold(name)) else values

    def any_of(self, *names: str) -> FieldValues:
        """The first of these columns that is filled."""
        found = self[names[0]] if names else self.nothing
        for name in names[1:]:
            found = found.otherwise(self[name])
        return found

    def named(self, pattern: str) -> list[re.Match[str]]:
        """The names of columns that fit a pattern, in any case."""
        found = (re.fullmatch(pattern, name, re.I) for name in dict.fromkeys(self.names))
        return [match for match in found if match and fold(match[0]) not in ("", fold(ERRORS_HEADER))]

    def fixed(self, text: Column | str, *sources: FieldValues) -> FieldValues:
        return self.nothing.holding(text, *sources)

    def given(self, parameter: str) -> str | None:
        of_job = self.file.params.model_dump(by_alias=True).get(parameter)
        return of_job or getattr(self.profile, parameter, None)

    def parameter(self, name: str, blanks: FieldValues) -> FieldValues:
        """The blanks filled with a parameter of the job, which must then be given."""
        if given := self.given(name):
            return blanks.otherwise(replace(self.fixed(given).take(blanks.at), label=name))
        if not blanks.stated.all() and name not in self.file.needed:
            self.file.needed.append(name)
        return blanks

    def warn(self, where: Mask | Positions, what: str) -> None:
        if len(numbers := np.unique(self.sheet.rows[where])):
            count = f"{len(numbers):,} rows: " if len(numbers) > 1 else "row "
            self.file.warnings.append(f"{what} ({count}{first_five(numbers)}{self.place})")

    def report(
        self, values: FieldValues, why: Column, entity: str | None = None, *, first: Positions | None = None
    ) -> None:
        """Report the rows where `why` is filled. With no `entity`, their records are still imported.

        For duplicates, `first` has the position of the row that each value repeats.
        """
        origin = origins(self.index, self.sheet.rows[values.at[filled(why)]])
        first = None if first is None else origins(self.index, self.sheet.rows[first[filled(why)]])
        self.file.problems.add(origin, entity, None, values.label, why.drop_null(), first=first)

    def add(self, name: str, fields: Fields, defaults: Fields | None = None, **options: Any) -> None:
        """Add records, if the feed takes their entity. `options` are fields of RecordSet."""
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
            self.file.parts.append(RecordSet(entity, self.index, fields, defaults, **options))

    def remove(self, name: str, key: Fields) -> None:
        """Delete stored records that their rows replace, unless what replaces them is rejected."""
        self.add(name, key, owner=name, removes=np.ones(len(next(iter(key.values())).at), dtype=bool))

    def lack(self, name: str, key: Fields, *, meant: bool = False) -> None:
        """Tell `sync` which records these rows would hold but for blank cells. The key may be incomplete."""
        file, entity = self.file, self.file.entity(name)
        if file.syncing and entity and file.wants(name) and entity.key[0] in key:
            part = RecordSet(entity, self.index, key).filter(key[entity.key[0]].stated)
            (file.emptied if meant or file.blank_clears else file.gaps).append(part)

    def note(self, values: FieldValues, target: str) -> None:
        for header in values.headers:
            if target not in self.targets[header]:
                self.targets[header].append(target)
