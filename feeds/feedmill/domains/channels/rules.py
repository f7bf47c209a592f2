"""A channel's rules for one field: they put its values in the channel's form, and find the bad ones."""

import re
import zlib
from contextlib import suppress
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.channels.channel import ChannelField, Problem
from feedmill.engine.holds.limits import floats
from feedmill.engine.mapping.headers import fold
from feedmill.model.arrow.cells import Column, Mask, filled, join, mask
from feedmill.model.arrow.lists import join_lists, split_lists
from feedmill.model.arrow.strings import (
    ColumnBytes,
    changed,
    lengths,
    map_distinct,
    map_where,
    matching,
    only,
    transform_distinct,
    trimmed,
)
from feedmill.model.fields.currencies import currency_places, rounded_to_currency

# The first bytes of all control characters.
_CONTROL_BYTES = bytes([*range(32), 127, 0xC2])
_WEB_ADDRESS = r"(?i)^https?://[^/?#\s]+([/?#]|$)"
_AMOUNT = r"\d{1,14}(?:\.\d+)?"


def apply_rules(field: ChannelField, values: Column, currencies: Column) -> tuple[Column, list[Problem]]:
    problems: list[Problem] = []

    def refuse(where: Mask, cause: str) -> None:
        if where.any():
            problems.append(Problem(field.name, where, cause, values))

    result = values if field.kind == "raw" else _one_line(values)
    if field.if_blank:
        refuse(~filled(result), f"There is no {field.name}. {field.if_blank}")
    if result.null_count == len(result):
        return result, problems
    present = filled(result)
    if field.kind == "urls":
        return _addresses(result, field.limit), problems
    if field.kind == "url":
        result = _percent_encoded(result)
        refuse(present & ~matching(result, _WEB_ADDRESS), "Give a whole address that starts with https://")
    if field.kind == "price":
        result = _with_currency(result, currencies)
        refuse(present & ~(floats(amounts(result)) > 0), "Give a price above zero, such as 15.00")
    if field.allowed:
        spellings = {fold(each): each for each in field.allowed}
        result = map_distinct(result, lambda value: spellings.get(fold(value)))
        refuse(present & ~filled(result), f"Use one of {', '.join(field.allowed)}")
    if (limit := field.limit) and lengths(result).max() > limit:
        long = mask(pc.greater(pc.utf8_length(result), limit))
        if field.if_longer == "cut":
            result = changed(result, long, lambda text: trimmed(pc.utf8_slice_codeunits(text, 0, limit)))
        elif field.if_longer == "hash":
            result = map_where(
                result, long, lambda text: f"{text[: limit - 9]}-{zlib.crc32(text.encode()):08x}"
            )
        else:
            refuse(long, f"Shorten it to {limit:,} characters")
    return result, problems


def amounts(prices: Column) -> Column:
    """The numbers of prices such as `15` and `15.00 EUR`. Any other text gives a blank."""

    def extract(texts: Column) -> Column:
        found = pc.extract_regex(texts, f"^(?P<amount>{_AMOUNT})(?: [A-Z]{{3}})?$")
        return only(filled(found), found.field("amount"))

    return transform_distinct(prices, extract)


def _one_line(text: Column) -> Column:
    broken = ColumnBytes(text).holding(_CONTROL_BYTES) & filled(text)
    return trimmed(changed(text, broken, lambda cells: pc.replace_substring_regex(cells, r"\p{Cc}+", " ")))


def _percent_encoded(urls: Column) -> Column:
    def encode(url: str) -> str:
        scheme, host, rest = re.fullmatch(r"(?s)(\w+://)?([^/?#]*)(.*)", url).groups("")  # type: ignore[union-attr]
        with suppress(UnicodeError):
            host = host.encode("idna").decode()
        return scheme + host + quote(re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", rest), safe="%/:?#[]@!$&'()*+,;=")

    return map_where(urls, matching(urls, r"[^A-Za-z0-9_.~/:?#@!$&'()*+,;=-]"), encode)


def _addresses(lists: Column, limit: int | None) -> Column:
    """The first good addresses of each list. A comma would pass for a separator, so it is encoded too."""
    items = split_lists(lists)
    urls = pc.replace_substring(_percent_encoded(items.flatten()), ",", "%2C")
    good = matching(urls, _WEB_ADDRESS) & (lengths(urls) <= 2000)
    counts = np.bincount(np.asarray(pc.list_parent_indices(items))[good], minlength=len(lists))
    kept = pa.ListArray.from_arrays(np.append(0, np.cumsum(counts)).astype(np.int32), urls.filter(good))
    return only(counts > 0, join_lists(pc.list_slice(kept, 0, limit)))


def _with_currency(prices: Column, currencies: Column) -> Column:
    """A number gets its currency's decimal places and code. A price that has a code keeps it."""
    numbers = amounts(prices)
    codes = pc.if_else(pc.not_equal(numbers, prices), pc.utf8_slice_codeunits(prices, -3), currencies)
    # These have four decimal places.
    rounded, places = rounded_to_currency(numbers, codes), currency_places(codes)
    for count in set(places.tolist()) - {4}:
        stop = count - 4 if count else -5
        rounded = pc.if_else(places == count, pc.utf8_slice_codeunits(rounded, 0, stop), rounded)
    return join(rounded, " ", codes)
