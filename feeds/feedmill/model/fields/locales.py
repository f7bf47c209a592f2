"""Locale tags, and how a locale and a column's values together decide its ambiguous cells."""

import re
from functools import cache, lru_cache
from typing import Any

from feedmill.model.errors import BadInput

_TAG = re.compile(r"([a-z]{2,3})(?:[-_ ]([a-z]{4}))?(?:[-_ ]([a-z]{2}|\d{3}))?", re.I | re.A)


@cache
def english() -> Any:
    from babel import Locale

    return Locale("en")


def locale_tag(text: str) -> str | None:
    """`fr_fr` as `fr-FR`; None unless the language, script and region all exist."""
    from babel import localedata

    match = _TAG.fullmatch(text.strip())
    if not match:
        return None
    language, script, region = match[1].lower(), (match[2] or "").title(), (match[3] or "").upper()
    region = "GB" if region == "UK" else region
    if script and script not in english().scripts:
        return None
    if region and region not in english().territories:
        return None
    return "-".join(filter(None, (language, script, region))) if localedata.exists(language) else None


@lru_cache(maxsize=64)
def babel_locale(locale: str) -> Any:
    """Babel's data for a locale, or for its language where Babel lacks that region."""
    from babel import Locale, UnknownLocaleError

    tag = locale_tag(locale)
    if tag is None:
        raise BadInput(f"locale: '{locale}' is not a locale such as en-US or de-DE")
    try:
        return Locale.parse(tag, sep="-")
    except UnknownLocaleError:
        return Locale.parse(tag.partition("-")[0])


def settle(for_first: int, for_second: int, ambiguous: int, by_locale: bool | None) -> bool | None:
    """Whether a column's ambiguous cells take the first of two readings. None if that would be a guess.

    `for_first` and `for_second` count the cells that allow only that reading. They overrule the locale only
    if they all agree, and outnumber the ambiguous cells.
    """
    if by_locale is None:
        return None if bool(for_first) == bool(for_second) else bool(for_first)
    backing, against = (for_first, for_second) if by_locale else (for_second, for_first)
    if backing >= against:
        return by_locale
    return not by_locale if not backing and against > ambiguous else None


def unsettled(contradicted: bool, locale: str | None, examples: str) -> str:
    """The end of an error message: why `settle` gave None, and what the user can do."""
    if locale and contradicted:
        return f"other values in the column disagree with the locale parameter ({locale}); correct them or it"
    cause = "the column is written both ways" if contradicted else "nothing in the column settles which"
    return f"{cause}; set the locale parameter ({examples})"
