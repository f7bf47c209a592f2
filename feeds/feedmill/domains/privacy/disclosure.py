"""A record as its person may see it: plain JSON, with no secret at any depth."""

import math
import re
from dataclasses import dataclass, field
from datetime import datetime, time
from typing import Any

from stdnum import luhn

from feedmill.domains.privacy.data_map import INTERNAL, Holder, Keep, Rule
from feedmill.stores.mongo.connection import Document

# Matched against a name's words, in lower case and joined by spaces.
SECRET_NAME = re.compile(
    r"pass ?(word|wd|phrase|code)|secret(?!ar)|token|credential|card ?(number|no\b)"
    r"|(api|private|access|signing|encryption|auth|session|reset) ?key"
    r"|(recovery|backup|security|verification|reset|activation|auth|magic) ?(code|answer|question|link|url)"
    r"|legal ?hold"
    r"|\b(pwd?|hash(ed|es)?|digest|salt|[th]?otp|mfa|jwt|bearer|cv[vcn]|nonce|oauth|sessions?)\b"
    r"|^(pass|pin|pan|auth|authorization)$"
)
# A password hash in crypt or Django form; or, anywhere in a text, a JSON web token or a link's token.
SECRET_VALUE = re.compile(
    r"^\$(2[abxy]?|[156yPH]|scrypt)\$|^\$?(argon2|pbkdf2)[\w-]*[$:]"
    r"|(?<![\w-])eyJ[\w-]+\.[\w-]+\.|[?&]\w*[tT]oken="
)
# A whole value in any grouping, or within a text as cards are printed.
CARD_NUMBER = re.compile(
    r"^[2-6](?:[ -]?\d){14,18}$|\b[2-6](?:\d{14,18}|\d{3}(?:[ -]\d{4}){3}|\d{3}[ -]\d{6}[ -]\d{5})\b",
    re.ASCII,
)


def _is_secret(name: Any) -> bool:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name) if isinstance(name, str) else []
    return bool(SECRET_NAME.search(" ".join(words).lower()))


def _masked(value: Any) -> str:
    return f"**** {re.sub(r'[ -]', '', str(value))[-4:]}"


def _masked_if_card(found: re.Match[str]) -> str:
    return _masked(found[0]) if luhn.is_valid(re.sub("[ -]", "", found[0])) else found[0]


def _plain(value: Any) -> Any:
    if isinstance(value, datetime):
        return (
            value.date().isoformat() if value.time() == time() else value.isoformat().replace("+00:00", "Z")
        )
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    # A Decimal128 stays exact as text.
    return str(value)


@dataclass
class Disclosure:
    """Turns one collection's records into what an export shows."""

    holder: Holder
    # The fields that no rule names and that were left out because they look secret.
    withheld: set[str] = field(default_factory=set)

    def of(self, record: Document) -> Document:
        return self._object(record, "", None)

    def _object(self, value: Document, path: str, inherited: Rule | None) -> Document:
        # Properties are also stored as pairs: {"name": "apiToken", "value": …}.
        secret_pair = any(_is_secret(value.get(label)) for label in ("name", "key", "type"))
        shown = {}
        for name, part in value.items():
            inner = f"{path}.{name}" if path else name
            rule = self.holder.rules.get(inner)
            if rule is None and (_is_secret(name) or (secret_pair and name == "value")):
                self._withhold(inner)
            elif (seen := self._value(part, inner, rule or inherited)) is not None:
                shown[name] = seen
        return shown

    def _value(self, value: Any, path: str, rule: Rule | None) -> Any:
        if rule is None and not (path in self.holder.parents and isinstance(value, dict | list)):
            rule = self.holder.unlisted
        if value is None or rule == "erase" or rule is INTERNAL:
            return None
        if isinstance(value, dict):
            return self._object(value, path, rule)
        if isinstance(value, list):
            return [seen for part in value if (seen := self._value(part, path, rule)) is not None]
        if isinstance(value, bytes) or (isinstance(value, str) and SECRET_VALUE.search(value)):
            self._withhold(path)
            return None
        if rule == "mask":
            return _masked(value)
        hidden = CARD_NUMBER.sub(_masked_if_card, str(value))
        return _plain(value) if isinstance(rule, Keep) or hidden == str(value) else hidden

    def _withhold(self, path: str) -> None:
        # Deeper names may be the person's own words, and these are reported.
        self.withheld.add(f"{self.holder.name}.{path.partition('.')[0]}")
