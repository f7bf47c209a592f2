"""Reads the headers of a system that exports them in its user's language."""

import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from feedmill.engine.mapping.headers import fold
from feedmill.engine.mapping.profile import HeaderRenamer, folded


@dataclass(frozen=True)
class HeaderTranslations:
    # For each language, from its headers to the English ones.
    renamers: Sequence[HeaderRenamer] = ()
    # Folded headers that identify the system, and those too common to do so.
    distinctive: set[str] = field(default_factory=set)
    everyday: set[str] = field(default_factory=set)

    @classmethod
    def load(cls, path: Path) -> "HeaderTranslations":
        data = tomllib.loads(path.read_text(encoding="utf-8"))
        renamers = [
            HeaderRenamer({header: column for column, headers in language.items() for header in headers})
            for language in data["headers"].values()
        ]
        distinctive = folded(name.replace("{n}", "1") for name in data["distinctive"])
        return cls(renamers, distinctive, folded(data["everyday"]))

    def knows(self, header: str) -> bool:
        return any(rename(header) != header for rename in self.renamers)

    def translate(self, headers: Sequence[str]) -> dict[str, str]:
        """By header, its English name in the language that fits best.

        A column that the file also has in English is the merchant's own, and keeps its name.
        """
        present = folded(headers)
        found = (
            {header: name for header in headers if fold(name := rename(header)) not in present}
            for rename in self.renamers
        )
        return max(found, key=len, default={})

    def recognise(self, headers: Sequence[str], knows: Callable[[str], bool]) -> list[str]:
        """The headers in English, or none if the file only shares some common words with this layout."""
        english = self.translate(headers)
        names = [english.get(header, header) for header in headers]
        sure = self.distinctive & folded(names)
        return names if sure or (all(map(knows, headers)) and not self.everyday & folded(headers)) else []
