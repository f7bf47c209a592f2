"""Functions on text. Fixed arguments go to an Arrow kernel; those that differ by row need Python."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.formulas.arithmetic import whole_numbers
from feedmill.formulas.rationals import Rationals
from feedmill.formulas.values import (
    TOO_LONG,
    Failures,
    FixedText,
    Kind,
    Numbers,
    Texts,
    Truths,
    Value,
    byte_lengths,
    derived_text,
    failures_at,
    first_failure,
    too_long,
)
from feedmill.model.arrow.cells import Column, Mask, join, mask
from feedmill.model.arrow.strings import ColumnBytes, changed


def _is_ascii(text: Column) -> bool:
    return bool(ColumnBytes(text).data.max(initial=0) < 128)


def lower_case(text: Column) -> Column:
    return pc.ascii_lower(text) if _is_ascii(text) else pc.utf8_lower(text)


def upper_case(text: Column) -> Column:
    return pc.ascii_upper(text) if _is_ascii(text) else pc.utf8_upper(pc.replace_substring(text, "ß", "SS"))


def single_spaced(text: Column) -> Column:
    text = pc.ascii_trim(text, " ")
    if b"  " not in ColumnBytes(text).data.tobytes():
        return text
    runs = mask(pc.match_substring(text, "  "))
    return changed(text, runs, lambda rows: pc.replace_substring_regex(rows, "  +", " "))


def transform(change: Callable[[Column], Column], value: Value) -> Value:
    source = value.as_text()
    return derived_text(change(source.text), [source])


def emptied(text: Column, where: Mask) -> Column:
    return pc.if_else(where, "", text) if where.any() else text


def _by_row(function: Callable[..., Any], result_type: Any, *columns: Any) -> Any:
    return pa.array(map(function, *(each.tolist() for each in columns)), result_type)


def length(value: Value) -> Value:
    source = value.as_text()
    lengths = pc.utf8_length(source.text).to_numpy()
    return Numbers(Rationals.whole(lengths), np.zeros(value.rows, np.bool_), source.failures)


def concatenate(*values: Value) -> Value:
    parts = [each.as_text() for each in values]
    over = too_long(sum(byte_lengths(each.text) for each in parts))
    return derived_text(
        join(*(emptied(each.text, over) for each in parts)), parts, failures_at(over, TOO_LONG)
    )


def text_join(delimiter: Value, skip_blanks: Value, *values: Value) -> Value:
    separator, skip = delimiter.as_text(), skip_blanks.as_truth()
    parts = [_items_joined(each, separator) for each in values]
    gap = byte_lengths(separator.text)
    over = too_long(sum(byte_lengths(each.text) + gap for each in parts) - gap)
    text, started = pa.repeat("", skip.rows), np.zeros(skip.rows, np.bool_)
    for part in parts:
        kept = ~(skip.values & part.blanks()) & ~over
        text = join(text, emptied(separator.text, ~(started & kept)), emptied(part.text, over))
        started |= kept
    return derived_text(text, [separator, *parts], skip.failures, failures_at(over, TOO_LONG))


def _items_joined(value: Value, separator: Texts) -> Texts:
    text, is_list = value.as_text(), value.has_kind(Kind.LIST)
    if not is_list.any():
        return text
    joined = substitute(text, FixedText("|", value.rows), separator)
    failures = failures_at(is_list, joined.failures)
    return derived_text(pc.if_else(is_list, joined.text, text.text), [text], failures)


def _count(value: Value | None, rows: int, least: int, name: str) -> tuple[Any, Mask, Failures]:
    """A whole-number argument that is 1 by default, where it is blank, and its failures."""
    if value is None:
        return np.ones(rows, np.int64), np.zeros(rows, np.bool_), None
    numbers = value.as_number()
    counts = whole_numbers(numbers)
    too_small = failures_at((counts < least) & ~numbers.blank, f"{name} must be {least} or more")
    return np.maximum(counts, least), numbers.blank, first_failure(numbers.failures, too_small)


def _slice(source: Texts, starts: Any, stops: Any, blank: Mask, *failures: Failures) -> Value:
    if source.rows and (starts == starts[0]).all() and (stops == stops[0]).all():
        text = pc.utf8_slice_codeunits(source.text, int(starts[0]), int(stops[0]))
    else:
        text = _by_row(lambda row, start, stop: row[start:stop], pa.string(), source.text, starts, stops)
    return derived_text(emptied(text, blank), [source], *failures)


def left(value: Value, count: Value | None = None) -> Value:
    counts, blank, failures = _count(count, value.rows, 0, "the number of characters")
    return _slice(value.as_text(), np.zeros_like(counts), counts, blank, failures)


def right(value: Value, count: Value | None = None) -> Value:
    counts, blank, failures = _count(count, value.rows, 0, "the number of characters")
    source = value.as_text()
    ends = np.full_like(counts, byte_lengths(source.text).max(initial=0))
    return _slice(source, -counts, ends, blank | (counts == 0), failures)


def mid(value: Value, start: Value, count: Value) -> Value:
    starts, no_start, bad_start = _count(start, value.rows, 1, "the start")
    counts, no_count, bad_count = _count(count, value.rows, 0, "the number of characters")
    return _slice(value.as_text(), starts - 1, starts - 1 + counts, no_start | no_count, bad_start, bad_count)


def _replace(text: str, old: str, new: str, occurrence: int = 0) -> str:
    """One occurrence, or all of them for 0."""
    if not old:
        return text
    if not occurrence:
        return text.replace(old, new)
    parts = text.split(old, occurrence)
    return old.join(parts[:-1]) + new + parts[-1] if len(parts) > occurrence else text


def substitute(value: Value, find: Value, replacement: Value, occurrence: Value | None = None) -> Texts:
    source, old, new = value.as_text(), find.as_text(), replacement.as_text()
    nth, blank, failures = _count(occurrence, value.rows, 1, "the occurrence")
    sizes, growth = byte_lengths(source.text), byte_lengths(new.text) - byte_lengths(old.text)
    over = np.zeros(value.rows, np.bool_)
    if (growth > 0).any():
        if isinstance(old, FixedText) and old.constant:
            found = pc.count_substring(source.text, old.constant)
        else:
            found = _by_row(
                lambda row, part: row.count(part) if part else 0, pa.int64(), source.text, old.text
            )
        over = too_long(sizes + growth * np.minimum(found.to_numpy(), 1 if occurrence else sizes))
    text = emptied(source.text, over | blank)
    if occurrence:
        text = _by_row(_replace, pa.string(), text, old.text, new.text, nth)
    elif isinstance(old, FixedText) and isinstance(new, FixedText):
        text = pc.replace_substring(text, old.constant, new.constant) if old.constant else text
    else:
        text = _by_row(_replace, pa.string(), text, old.text, new.text)
    return replaced_text(text, source, new, old.failures, failures, failures_at(over, TOO_LONG))


def replaced_text(text: Column, source: Texts, new: Texts, *failures: Failures) -> Texts:
    """A point in the replacement is a decimal point only in the rows where something was replaced."""
    result = derived_text(text, [source, new], *failures)
    if new.typed.any():
        result.typed = source.typed | (new.typed & mask(pc.not_equal(text, source.text)))
    return result


def contains(within: Value, item: Value) -> Value:
    source, wanted = within.as_text(), item.as_text()
    text, part = lower_case(source.text), lower_case(wanted.text)

    def search(text: Column, part: Column) -> Mask:
        if isinstance(wanted, FixedText) and len(part):
            return mask(pc.match_substring(text, part[0].as_py()))
        return mask(_by_row(str.__contains__, pa.bool_(), text, part))

    found, is_list = search(text, part), within.has_kind(Kind.LIST)
    if is_list.any():
        found = np.where(is_list, search(join("|", text, "|"), join("|", part, "|")), found)
    return Truths(found & ~wanted.blanks(), first_failure(source.failures, wanted.failures))
