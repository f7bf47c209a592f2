"""The MongoDB filter for documents that have a word in some fields."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from feedmill.stores.mongo.connection import Document


def containing(word: str, fields: Sequence[str]) -> Document:
    """A filter for the word, or a longer one that contains it, in any case and with any accents."""
    pattern = "".join(f"[{re.escape(letter)}{_accented().get(_plain(letter), '')}]" for letter in word)
    return {"$or": [{name: {"$regex": pattern, "$options": "i"}} for name in fields]}


def _plain(letter: str) -> str:
    return unicodedata.normalize("NFD", letter.lower())[0]


@cache
def _accented() -> dict[str, str]:
    """For each Latin, Greek and Cyrillic letter, itself and its forms with accents."""
    forms: dict[str, str] = defaultdict(str)
    for letter in filter(str.islower, map(chr, (*range(0x500), *range(0x1E00, 0x1F00)))):
        forms[_plain(letter)] += letter
    return forms
