"""Cells with two readings, such as `1.234` and `03/04/2026`, and how to write them so that they have one.

The rest of a column decides how such a cell is read. An error file lacks that rest, so the number and date
parsers log what they decided, and the error file's cells are rewritten from that log.
"""

import re

from feedmill.model.arrow.cells import Reading

# Two-digit years from here on are in the 1900s, as in POSIX.
PIVOT_YEAR = 69
_NUMBER = re.compile(r"(\d)[.,](\d{3})")
_DATE = re.compile(r"(\d\d?)[-/.\s]+(\d\d?)[-/.\s]+(\d{4}|\d\d)\.?")


def with_one_reading(text: str, readings: set[Reading]) -> str:
    """Rewrite a cell unambiguously. If its reading was undecided, add a question so that it cannot parse."""
    if "text" in readings:
        return text
    if readings == {"decimal"}:
        return _NUMBER.sub(r"\g<0>0", text, count=1)
    if readings == {"thousands"}:
        return _NUMBER.sub(r"\1\2", text, count=1)
    if readings in ({"day first"}, {"month first"}):
        return _DATE.sub(lambda date: _iso_date(date, "day first" in readings), text, count=1)
    is_number = readings & {"decimal", "thousands", "open number"}
    return f"{text} ({'decimal or thousands' if is_number else 'day or month first'}?)"


def _iso_date(date: re.Match[str], day_first: bool) -> str:
    first, second, year = map(int, date.groups())
    if len(date[3]) == 2:
        year += 2000 if year < PIVOT_YEAR else 1900
    day, month = (first, second) if day_first else (second, first)
    return f"{year:04}-{month:02}-{day:02}"
