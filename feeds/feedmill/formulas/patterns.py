"""Functions on regular expressions. Arrow runs them with RE2, which never backtracks."""

import html
import re
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.formulas.text import emptied, replaced_text
from feedmill.formulas.values import (
    MAX_COLUMN_BYTES,
    MAX_TEXT_BYTES,
    TOO_LONG,
    FixedText,
    Truths,
    Value,
    byte_lengths,
    derived_text,
    failures_at,
    too_long,
)
from feedmill.model.arrow.cells import Column, mask
from feedmill.model.arrow.strings import map_where

# The opening of a capturing group, or a stretch of a pattern in which a parenthesis opens nothing.
_GROUP = re.compile(
    r"(?P<opening>\((?:\?P?<\w+>|(?!\?)))|\\Q.*?(?:\\E|\Z)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*+\]", re.S
)
_ATTRIBUTES = r"""(?:=\s*"[^"]*"|=\s*'[^']*'|[^<>])*>"""
_HIDDEN = r"(?is)<!--.*?(?:-->|$)|<script\b.*?(?:</script\s*>|$)|<style\b.*?(?:</style\s*>|$)"
_BLOCKS = "p|br|hr|div|li|ul|ol|dl|dt|dd|tr|td|th|table|h[1-6]|blockquote|pre|section|article|figcaption"


def _rewrite(replacement: str) -> str:
    """A spreadsheet's $1 as RE2's \\1."""
    return re.sub(r"\$(\d)", r"\\\1", replacement.replace("\\", "\\\\"))


def _with_first_group_named(pattern: str) -> str:
    """Arrow extracts only named groups. With no group, the whole match is one."""
    openings = [each.span() for each in _GROUP.finditer(pattern) if each["opening"]]
    for start, end in reversed(openings):
        pattern = pattern[:start] + ("(?P<found>" if start == openings[0][0] else "(?:") + pattern[end:]
    return pattern if openings else f"(?P<found>{pattern})"


def problem(pattern: str, replacement: str = "") -> str | None:
    """Why a pattern or its replacement cannot be used."""
    sample = pa.array([""])
    # \C matches one byte, and so could cut a character in two.
    if any(each[0] == r"\C" for each in _GROUP.finditer(pattern)):
        return r"This pattern cannot be used: write . in place of \C"
    try:
        pc.replace_substring_regex(sample, pattern, _rewrite(replacement))
        pc.extract_regex(sample, _with_first_group_named(pattern))
    except pa.ArrowInvalid as error:
        if replacement:
            return "The replacement names a group that the pattern does not have"
        reason = str(error).removeprefix("Invalid regular expression: ")[:100]
        return f"This pattern cannot be used: {reason}. Patterns have no lookaround or backreferences"
    return None


def regex_test(value: Value, pattern: FixedText) -> Value:
    source = value.as_text()
    return Truths(mask(pc.match_substring_regex(source.text, pattern.constant)), source.failures)


def regex_extract(value: Value, pattern: FixedText) -> Value:
    source = value.as_text()
    found = pc.struct_field(pc.extract_regex(source.text, _with_first_group_named(pattern.constant)), 0)
    missing = failures_at(mask(found.is_null()) & ~source.blanks(), "REGEXEXTRACT finds no match")
    return derived_text(found.fill_null(""), [source], missing)


def regex_replace(value: Value, pattern: FixedText, replacement: FixedText) -> Value:
    source, new = value.as_text(), replacement.constant
    sizes = byte_lengths(source.text)
    # At worst, each $1 copies the whole text, and the pattern matches between every two bytes.
    copied, added, matches = sizes * max(new.count("$"), 1), len(new.encode()), sizes + 1
    worst = copied + matches * added
    if worst.max(initial=0) > MAX_TEXT_BYTES or worst.sum() > MAX_COLUMN_BYTES:
        marked, bare = (pc.replace_substring_regex(source.text, pattern.constant, mark) for mark in ("x", ""))
        matches = byte_lengths(marked) - byte_lengths(bare)
    over = too_long(np.where(matches > 0, copied + matches * added, sizes))
    text = pc.replace_substring_regex(emptied(source.text, over), pattern.constant, _rewrite(new))
    return replaced_text(text, source, replacement, failures_at(over, TOO_LONG))


def url_encoded(text: Column) -> Column:
    unsafe = mask(pc.match_substring_regex(text, r"[^A-Za-z0-9_.~-]"))
    return map_where(text, unsafe, lambda each: quote(each, safe=""))


def plain_text(markup: Column) -> Column:
    """The words of some HTML on one line."""
    text = pc.replace_substring_regex(markup, _HIDDEN, "")
    text = pc.replace_substring_regex(text, rf"(?i)</?(?:{_BLOCKS})\b{_ATTRIBUTES}", " ")
    # Python refuses to read a character reference of thousands of digits.
    text = pc.replace_substring_regex(text, rf"<[/!?]?[a-zA-Z]{_ATTRIBUTES}|&#\d{{20,}};?", "")
    text = map_where(text, mask(pc.match_substring(text, "&")), html.unescape)
    return pc.ascii_trim(pc.replace_substring_regex(text, r"[\s\p{Z}]{2,}|[\t\n\f\r\x{a0}]", " "), " ")
