"""The profiles that a job can name: the built-in ones, which a domain registers, and the tenant's own."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.headers import fold, nearest
from feedmill.engine.mapping.mapped_file import Fields, MappedFile
from feedmill.engine.mapping.profile import HeaderRenamer, Profile, folded
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.engine.mapping.translated_headers import HeaderTranslations
from feedmill.formats.sheet import Sheet
from feedmill.model.entity import Entity
from feedmill.model.errors import BadInput
from feedmill.stores.mongo.connection import Document, database, mongo_errors

SAVED = "profiles"


@dataclass(frozen=True)
class Layout:
    """A kind of file: its profile and, if that is built in, how it is recognised and the code that helps."""

    profile: Profile
    title: str = ""
    # Sets of patterns. A sheet is recognised if every pattern of one set matches a folded header.
    signs: Sequence[Sequence[str]] = ()
    # A pattern that every header must match.
    header: str = ".*"
    # The columns that its steps read.
    reads: Sequence[str] = ()
    # Run on each sheet before the record rules. They compute `@` columns, or add records themselves.
    steps: Sequence[Callable[[SheetRows], None]] = ()
    # Once all sheets are mapped, refuses a file of which too little was read.
    verify: Callable[[Sequence[SheetRows]], None] | None = None
    # The format's own word for removing a value.
    clear: str | None = None
    # Its files list only a part of each entity, so `sync` would delete what other files brought.
    partial: bool = False
    # The feed to recommend when the file is sent to one that takes nothing from it.
    feed: str = ""
    # Our own columns, where each row is exactly one record.
    native: bool = False
    languages: HeaderTranslations = field(default_factory=HeaderTranslations)

    def __post_init__(self) -> None:
        if sets := self.profile.recognised_by:
            signs = [["|".join(map(fold, names.split("|"))) for names in each] for each in sets]
            object.__setattr__(self, "signs", signs)

    @cached_property
    def rename(self) -> HeaderRenamer:
        return HeaderRenamer(self.profile.headers)

    @cached_property
    def columns(self) -> list[str]:
        """The file's columns that it reads. `@name` is an XML attribute, unless steps may compute it."""
        named = [name for name in self.profile.columns() if not (self.steps and name.startswith("@"))]
        return list(dict.fromkeys([*self.reads, *named]))

    @cached_property
    def _known(self) -> set[str]:
        return folded(self.columns)

    def translated(self, headers: Sequence[str]) -> Profile:
        """The profile for a sheet in another language. A header that the profile itself names stays."""
        named = folded(self.profile.headers) | self._known
        english = self.languages.translate([self.rename(header) for header in headers])
        others = {header: name for header, name in english.items() if fold(header) not in named}
        return self.profile.model_copy(update={"headers": self.profile.headers | others})

    def knows(self, header: str) -> bool:
        if self.languages.knows(header[:300]):
            return True
        name = fold(self.rename(header[:300]))
        return name in self._known or any(re.fullmatch(sign, name) for each in self.signs for sign in each)

    def fits(self, headers: Sequence[str]) -> bool:
        return self._fits(headers) or self._fits(self.languages.recognise(headers, self.knows))

    def _fits(self, headers: Sequence[str]) -> bool:
        # A built-in layout's alternative headers are too common to recognise it by.
        built_in = self.signs and not self.profile.extends
        names = folded(headers if built_in else map(self.rename, headers))
        if built_in and not all(re.fullmatch(self.header, each, re.S) for each in headers):
            return False
        if not self.signs:
            return bool(names & self._known) and self._known <= names
        return any(
            all(any(re.fullmatch(sign, name) for name in names) for sign in each) for each in self.signs
        )


@dataclass(frozen=True)
class MappingDomain:
    """What the mapper needs to know of a business domain, such as commerce."""

    # The built-in profiles, in the order in which the sheets of one file are mapped.
    layouts: Sequence[Layout] = ()
    default_feed: str = ""
    # The steps and rules that carry out a profile's `item`.
    items: Layout | None = None
    # For each parameter that a rule may name, what a message calls it, and an example value.
    parameters: dict[str, tuple[str, str]] = field(default_factory=dict)
    # A file is not read as our own columns if that would drop a column meant for one of these fields.
    essential_fields: Sequence[str] = ()
    suggest: Callable[[Sheet, MappedFile], Profile | None] = lambda sheet, file: None
    # Adds the records along each path of a `path` rule, and returns the key of the last.
    add_path: Callable[[SheetRows, FieldValues, str], FieldValues] = lambda rows, paths, mark: paths
    # Adds the records of a field such as `attr.color`, given their owners' entity and fields, and `color`.
    add_spread: Callable[[SheetRows, Entity, Fields, str, FieldValues], None] = lambda *_: None


BUILT_IN: dict[str, Layout] = {}
_domains = [MappingDomain()]


def register(domain: MappingDomain) -> None:
    """Called where the feeds are loaded, before any file is mapped."""
    _domains.append(domain)
    BUILT_IN.update((each.profile.profile_id, each) for each in domain.layouts)


def domain() -> MappingDomain:
    return _domains[-1]


def resolve(profile: Profile) -> Layout:
    if profile.extends is None:
        if profile.item and profile.profile_id not in BUILT_IN and (items := domain().items):
            return replace(items, profile=profile.on_top_of(items.profile))
        return BUILT_IN.get(profile.profile_id) or Layout(profile, feed=domain().default_feed)
    if profile.extends not in BUILT_IN:
        raise BadInput(f"extends: '{profile.extends}' is not one of {', '.join(BUILT_IN)}")
    base = BUILT_IN[profile.extends]
    return replace(base, profile=profile.on_top_of(base.profile))


def saved(tenant: str, **where: str) -> list[Profile]:
    query: Document = {"instanceId": tenant, "isDeleted": False} | where
    wanted = {"_id": False} | {each.alias or name: True for name, each in Profile.model_fields.items()}
    with mongo_errors():
        return [Profile.model_validate(each) for each in database()[SAVED].find(query, wanted)]


def named(tenant: str, name: str) -> list[Profile]:
    """One profile, or for the prefix that several built-in ids share, each of those."""
    if name not in BUILT_IN and (found := saved(tenant, profileId=name)):
        return found
    wanted = name.strip().lower().replace("_", "-")
    if found := [each.profile for key, each in BUILT_IN.items() if wanted in (key, key.partition("-")[0])]:
        return found
    known = [*BUILT_IN, *(each.profile_id for each in saved(tenant))]
    raise BadInput(f"profile: '{name}' is neither saved nor built in{nearest(name, known)}")
