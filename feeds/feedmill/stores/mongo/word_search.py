"""Find documents by the words in some fields, with MongoDB's text index.

The server keeps that index, so it also covers what other applications write. It cannot give its matches in
key order, so it is asked only for rare words. A common word fills a page soon when read in key order.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from pymongo import TEXT, IndexModel
from pymongo.collection import Collection

from feedmill.stores.mongo.connection import Document

# A word that this many documents have is common.
COMMON = 1000
MOST_WORDS = 8
INDEX = "feedmill_words"
# The index splits at all of these too. Taking them out also leaves none of the operators of `$search`.
_DELIMITERS = re.compile(r"[\s!-/:-@\[-^`{-~]+")


def text_index(owner: Sequence[str], fields: Sequence[str]) -> IndexModel:
    keys = dict.fromkeys(owner, 1) | dict.fromkeys(fields, TEXT)
    # By default the server refuses a document whose field `language` names one that it does not know.
    return IndexModel(keys, name=INDEX, default_language="none", language_override="_textLanguage")


def words_of(text: str) -> list[str]:
    return [word for word in _DELIMITERS.split(text) if any(map(str.isalnum, word))]


def ids_with_rare_word(
    collection: Collection[Document], owner: Document, words: Sequence[str]
) -> list[str] | None:
    """The documents that have the rarest of these as a whole word. None if the index cannot narrow them.

    A word that no document has may be part of a longer one, so another rare word is preferred to it.
    """
    if INDEX not in collection.index_information():
        return None
    found = [
        [each["_id"] for each in collection.find(owner | {"$text": {"$search": word}}, ["_id"], limit=COMMON)]
        for word in words[:MOST_WORDS]
    ]
    rare = [ids for ids in found if len(ids) < COMMON]
    return min(filter(None, rare), key=len, default=[]) if rare else None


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
