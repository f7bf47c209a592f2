"""A workbook's numbers as their formats mean them: amounts, codes with zeros, dates and times."""

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.model.arrow.cells import Column, join, mask
from feedmill.model.arrow.strings import (
    ColumnBytes,
    among,
    changed,
    lengths,
    map_distinct,
    map_where,
    only,
    transform_distinct,
)

DAY = 86_400
# Days from Excel's day zero to 1970. It counts a 29 February 1900, so this holds from that March on.
EPOCH_1900 = 25_569
EPOCH_1904 = 24_107
LAST_DAY = 2_932_896  # 9999-12-31, from 1970
IMPOSSIBLE = "The cell holds a number or date that does not exist; type the value again"


@dataclass(frozen=True)
class NumberFormat:
    """What a cell's format says its number is."""

    kind: Literal["number", "code", "date", "time"] = "number"
    # For a code: the text before, between and after its digits. "A-"000 has four pieces, three of them empty.
    pieces: tuple[str, ...] = ()


# Formats that a workbook names by number alone. Those from 27 on are East Asian and Thai.
BUILT_IN = {
    **dict.fromkeys(
        [*range(14, 18), 22, *range(27, 32), *range(34, 37), *range(50, 59)], NumberFormat("date")
    ),
    **dict.fromkeys([*range(71, 75), 77, 81], NumberFormat("date")),
    **dict.fromkeys([*range(18, 22), 32, 33, 45, 46, 47, 75, 76, 78, 79, 80], NumberFormat("time")),
}


def parse_format(code: str) -> NumberFormat:
    code = re.sub(r"(?i)\[(?![hms]+\])[^\[\]]*\]", "", code[:255])  # colours, conditions and locales
    # Quoted text, an escaped character, padding, or one character; as far as the format of negative numbers.
    tokens = list(takewhile(lambda token: token != ";", re.findall(r'"[^"]*"|[\\_*].|.', code)))
    letters = re.sub("general|standard", "", "".join(token for token in tokens if len(token) == 1).lower())
    if re.fullmatch(r"#*[-+( ]*0[-0() ]*0[) ]*", letters):
        pieces = [""]
        for token in tokens:
            if token == "0":
                pieces.append("")
            elif token[0] not in "_*#":
                pieces[-1] += token[1:-1] if token[0] == '"' else token[-1]
        return NumberFormat("code", tuple(pieces))
    if re.search("[0#?]", re.sub(r"s\]?[.,]0+", "s", letters)):
        return NumberFormat()
    if re.search("[dy]|mmm", letters):
        return NumberFormat("date")
    return NumberFormat("time" if re.search("[hms]", letters) else "number")


def show(stored: Column, shape: NumberFormat, epoch: int) -> Column:
    """Stored numbers as the text that they stand for; null where the format cannot show one."""
    stored = pc.ascii_trim_whitespace(stored)
    if shape.kind == "date":
        return transform_distinct(stored, lambda days: _dates(days, epoch))
    if shape.kind == "time":
        return map_distinct(stored, _time)
    whole = mask(pc.ascii_is_decimal(stored)) & (lengths(stored) <= 15)
    text = changed(stored, ~whole, _decimals)
    if shape.kind == "code":
        return changed(text, mask(pc.ascii_is_decimal(text)), lambda digits: _code(digits, shape.pieces))
    return text


def _decimals(stored: Column) -> Column:
    shortest = stored.cast(pa.float64()).cast(pa.string())
    return map_where(
        shortest,
        (lengths(shortest) > 15) | ColumnBytes(shortest).holding(b"en") | among(shortest, ["-0"]),
        _round,
    )


def _round(text: str) -> str | None:
    """Excel shows and compares 15 digits; the rest is noise from binary fractions."""
    value = float(text) + 0.0
    rounded = f"{value:.15g}"
    if "e" in rounded:
        return np.format_float_positional(float(rounded), trim="-")
    return None if "n" in rounded else rounded


def _code(digits: Column, pieces: tuple[str, ...]) -> Column:
    first, *between, last = pieces
    digits, back = pc.ascii_lpad(digits, len(pieces) - 1, "0"), 0
    for piece in reversed(between):
        back += 1
        if piece:
            digits = pc.binary_replace_slice(digits, -back, -back, piece)
            back += len(piece.encode())
    return join(first, digits, last)


def _time(stored: str) -> str | None:
    if not 0 <= float(stored) <= LAST_DAY:
        return None
    minutes, seconds = divmod(round(float(stored) * DAY), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"


def _dates(stored: Column, epoch: int) -> Column:
    days = stored.cast(pa.float64()).to_numpy()
    real = (days >= 0) & (days - epoch < LAST_DAY + 1)
    if epoch == EPOCH_1900:
        real &= (days < 60) | (days >= 61)
        days = days + (days < 60)
    seconds = np.floor(np.where(real, days, 0) * DAY + 0.5).astype(np.int64) - epoch * DAY
    text = moment_text(pa.array(np.minimum(seconds, (LAST_DAY + 1) * DAY - 1), pa.timestamp("s")))
    # Day zero is no date: the cell holds only a time.
    text = changed(text, (days < 2) & (epoch == EPOCH_1900), _clock)
    return only(real, text)


def moment_text(moments: pa.TimestampArray) -> Column:
    """ISO text, with no time for midnight."""
    return pc.replace_substring(pc.replace_substring(moments.cast(pa.string()), " 00:00:00", ""), " ", "T")


def iso_date(stored: str) -> str:
    """A date or time that is stored as ISO text, in the form of `moment_text`."""
    found = re.fullmatch(r"(\d{4}-\d\d-\d\dT)?(\d\d:\d\d:\d\d(?:\.\d{1,6})?)\d*Z?", stored)
    if not found:
        return stored
    moment = np.datetime64((found[1] or "1970-01-01T") + found[2], "us") + np.timedelta64(500, "ms")
    text = str(moment.astype("datetime64[s]"))
    return text.removesuffix("T00:00:00") if found[1] else text[-8:]


def _clock(text: Column) -> Column:
    return pc.replace_substring_regex(
        pc.replace_substring(text, "1899-12-31T", ""), "^1899-12-31$", "00:00:00"
    )


def boolean_text(stored: str) -> str:
    return "false" if stored.strip().lower() in ("0", "false") else "true"
