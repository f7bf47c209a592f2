"""The profiles that a tenant can name: the built-in formats, and its own."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from feedmill.engine.mapping.headers import fold, nearest
from feedmill.engine.mapping.profile import HeaderRenamer, Profile, folded
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.engine.mapping.translated_headers import HeaderTranslations
from feedmill.model.errors import BadInput
from feedmill.stores.mongo.connection import Document, database, mongo_errors

SAVED = "profiles"


@dataclass(frozen=True)
class Layout:
    """A profile, with what only a built-in one can have."""

    profile: Profile
    title: str = ""
    # It is recognised if, in any one of these, each pattern fits a folded header.
    signs: Sequence[Sequence[str]] = ()
    # What all of its headers look like.
    header: str = ".*"
    # The columns that its steps read.
    reads: Sequence[str] = ()
    steps: Sequence[Callable[[SheetRows], None]] = ()
    # Once all sheets are mapped, refuses a file of which too little was read.
    verify: Callable[[Sequence[SheetRows]], None] | None = None
    # The format's own word for removing a value.
    clear: str | None = None
    # Its files list only a part of each entity, so `sync` would delete what other files brought.
    partial: bool = False
    # Words for the user, should a file be sent to a feed that takes nothing from it.
    feed: str = "catalog"
    # Its headers in other languages.
    languages: HeaderTranslations = field(default_factory=HeaderTranslations)

    @cached_property
    def rename(self) -> HeaderRenamer:
        return HeaderRenamer(self.profile.headers)

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.reads, *self.profile.columns()]))

    @cached_property
    def _known(self) -> set[str]:
        return folded(self.columns)

    def translated(self, headers: Sequence[str]) -> Profile:
        """The profile for a sheet in the shop's language. A header that the profile itself names stays."""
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
        # A built-in format's other names, such as `SKU` and `Price`, are too common to recognise it by.
        built_in = self.signs and not self.profile.extends
        names = folded(headers if built_in else map(self.rename, headers))
        if built_in and not all(re.fullmatch(self.header, each, re.S) for each in headers):
            return False
        if not self.signs:
            return bool(names & self._known) and self._known <= names
        return any(
            all(any(re.fullmatch(sign, name) for name in names) for sign in each) for each in self.signs
        )


# Filled by `domains`, in the order in which the sheets of one file are mapped.
BUILT_IN: dict[str, Layout] = {}


def resolve(profile: Profile) -> Layout:
    if profile.extends is None:
        return BUILT_IN.get(profile.profile_id) or Layout(profile)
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
    """One profile, or for a maker such as `magento`, each of its formats."""
    if name not in BUILT_IN and (found := saved(tenant, profileId=name)):
        return found
    wanted = name.strip().lower().replace("_", "-")
    if found := [each.profile for key, each in BUILT_IN.items() if wanted in (key, key.partition("-")[0])]:
        return found
    known = [*BUILT_IN, *(each.profile_id for each in saved(tenant))]
    raise BadInput(f"profile: '{name}' is neither saved nor built in{nearest(name, known)}")
