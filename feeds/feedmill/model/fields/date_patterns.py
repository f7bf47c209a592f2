"""The ways to write a date and time, as patterns over shapes (every digit is a 9)."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from feedmill.model.arrow.digit_shapes import LONGEST, byte_position
from feedmill.model.fields.locales import babel_locale

_LANGUAGES = "de", "fr", "es", "it", "nl", "pt", "sv", "da", "nb", "pl"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)?"
_NAME = r"(?P<name>[^\W\d_]{3,})\.?"
_DAY = r"(?P<day>99?)(?:st|nd|rd|th|er|º|\.)?"
_YEAR = r"(?P<year>9999|99)"
_GAP = r"(?:[-/.]|,?\s*|\s(?:de|of)\s)"
_DATES = (
    r"(?P<year>9999)(?P<gap>[-/.\s]|\.\s)(?P<month>99?)(?P=gap)(?P<day>99?)\.?",
    rf"(?P<first>99?)(?P<gap>[-/.\s]|\.\s)(?P<second>99?)(?P=gap){_YEAR}\.?",
    r"(?P<year>9999)(?P<month>99)(?P<day>99)",
    r"(?P<year>9999)[年년]\s?(?P<month>99?)[月월]\s?(?P<day>99?)[日일]",
    rf"{_DAY}{_GAP}{_NAME}{_GAP}{_YEAR}",
    rf"{_NAME}{_GAP}{_DAY}(?:[-/,]\s*|\s+){_YEAR}",
    rf"(?P<year>9999){_GAP}{_NAME}{_GAP}{_DAY}",
)
_ZONE = r"\s*(?P<utc>z|utc|gmt)?(?:(?P<sign>[-+−])(?P<zone_hour>99?)(?::?(?P<zone_minute>99))?)?"
# A zone needs a time before it, and an hour needs minutes or AM/PM after it.
_TIME = (
    r"(?:(?:t|,?\s+(?:at\s)?)(?P<hour>99?)(?=[:.h]9|99|\s*[ap])"
    r"(?:(?P<colon>[:.h]|(?<=t99))(?P<minute>99)(?:(?P=colon)(?P<sec>99)(?:[.,]9+)?)?)?"
    rf"(?:\s*(?P<half>[ap])\.?\s?m\.?)?{_ZONE})?"
)
_PATTERNS = [re.compile(_WEEKDAY + date + _TIME, re.I) for date in _DATES]


@dataclass(frozen=True)
class DateForm:
    """Where a shape keeps each part, as a byte position and a width. No parts: it is no date."""

    parts: dict[str, tuple[int, int]] = field(default_factory=dict)
    named_month: int = 0
    # "a" or "p" on a twelve-hour clock.
    half: str = ""
    # Whether it states an offset, or UTC.
    zoned: bool = False
    west: bool = False
    dashed: bool = False

    def width(self, part: str) -> int:
        return self.parts.get(part, (0, 0))[1]


_NO_DATE = DateForm()


def date_form(shape: str, locale: str | None) -> DateForm:
    if len(shape) > LONGEST or "99" not in shape:
        return _NO_DATE
    match = next(filter(None, (pattern.fullmatch(shape) for pattern in _PATTERNS)), None)
    if not match:
        return _NO_DATE
    found = {part: text for part, text in match.groupdict().items() if text}
    month = _month(found["name"].casefold(), locale) if "name" in found else 0
    if month is None:
        return _NO_DATE
    digits = [part for part, text in found.items() if text[0] == "9"]
    return DateForm(
        {part: (byte_position(shape, match.start(part)), len(found[part])) for part in digits},
        named_month=month,
        half=found.get("half", "").lower(),
        zoned="utc" in found or "sign" in found,
        west=found.get("sign", "+") != "+",
        dashed=found.get("gap") == "-",
    )


def _month(name: str, locale: str | None) -> int | None:
    languages = filter(None, (locale, "en", *_LANGUAGES))
    return next((_months(each)[name] for each in languages if name in _months(each)), None)


@lru_cache(maxsize=64)
def _months(locale: str) -> dict[str, int]:
    names = {"sept": 9, "mrz": 3}
    for context in babel_locale(locale).months.values():
        for width in ("abbreviated", "wide"):
            names |= {name.casefold().rstrip("."): number for number, name in context[width].items()}
    return names


def day_first(locale: str | None) -> bool | None:
    """Whether the locale writes the day before the month. One that starts with the year has no say."""
    if locale is None:
        return None
    order = re.findall("[yMd]", babel_locale(locale).date_formats["short"].pattern)
    return None if order[0] == "y" else bool(order[0] == "d")
