"""An email is exchanged at once for a reference to the records that have it, and only that is stored."""

import re
from typing import Any

from bson import json_util
from bson.errors import BSONError

from feedmill.domains.privacy import export_register
from feedmill.domains.privacy.params import PersonParams
from feedmill.domains.privacy.people import Directory, Person, Subject, is_guests, record_name, user_of
from feedmill.model.errors import BadInput

NOBODY, USER, SEVERAL, GUEST = "ref:nobody", "ref:user:", "ref:several:", "ref:guest:"
# Only on the records of these users, who may have changed their email or ordered for someone else.
USED_BY = "ref:used-by:"


def reference(directory: Directory, email: Any) -> str:
    """Messages never repeat what was given."""
    if isinstance(email, str) and email.startswith((NOBODY, USER, SEVERAL, GUEST, USED_BY)):
        return email
    if not isinstance(email, str) or len(email) > 320 or not re.fullmatch(r"[^@\s]+@[^@\s]+", email.strip()):
        raise BadInput("email: Must be one address, such as name@example.com")
    emails, users = {email.strip().lower()}, directory.map.users
    if ids := {user_of(users, user) or "" for user in directory.with_email(users, emails)}:
        return (USER if len(ids) == 1 else SEVERAL) + _some(ids)
    for holder in directory.map.related:
        for record in directory.with_email(holder, emails):
            if is_guests(holder, record):
                return GUEST + record_name(holder, record)
            ids.add(user_of(holder, record) or "")
    return USED_BY + _some(ids) if ids else NOBODY


def is_known(directory: Directory, user_id: str) -> bool:
    """Whether any record has this id, or any export that still has its files."""
    (person,) = directory.read([Subject(user_id)])
    return any(person.found.values()) or any(export_register.of(directory, [person]))


def _some(ids: set[str]) -> str:
    return ", ".join(sorted(ids)[:10])


def requested(directory: Directory, params: PersonParams) -> Person:
    """The one person whom a request names."""
    subject = Subject(params.user_id)
    if params.email is not None:
        subject = _behind(directory, reference(directory, params.email), params.user_id)
    (person,) = directory.read([subject])
    if not any(person.found.values()):
        raise _unknown("email" if params.user_id is None else "userId")
    return person


def _behind(directory: Directory, ref: str, user_id: str | None) -> Subject:
    if ref.startswith(GUEST):
        # A saved job may be old: the guest may have an account by now, or have been erased.
        name = ref.removeprefix(GUEST)
        try:
            json_util.loads(name.partition(":")[2])
        except (ValueError, TypeError, BSONError):
            raise _unknown("email") from None
        (guest,) = directory.read([Subject(records=[name])], holders=())
        ref = next((reference(directory, email) for email in guest.emails), NOBODY)
    if ref.startswith(NOBODY):
        raise _unknown("email")
    if ref.startswith((SEVERAL, USED_BY)):
        ids = ref.split(":", 2)[2]
        if user_id in ids.split(", "):
            return Subject(user_id)
        if ref.startswith(USED_BY):
            raise BadInput(
                f"email: Person not found: no user or guest has this email, but it is on records of {ids}; "
                "if that is the person, give the userId instead",
                code="GDPR_PERSON_NOT_FOUND",
            )
        raise BadInput(
            f"email: Ambiguous: more than one user has this email ({ids}); give the userId instead",
            code="GDPR_PERSON_AMBIGUOUS",
        )
    found = (
        Subject(ref.removeprefix(USER)) if ref.startswith(USER) else Subject(None, [ref.removeprefix(GUEST)])
    )
    if user_id not in (None, found.user_id):
        raise BadInput(
            "email: Ambiguous: userId and email name different people; give only one",
            code="GDPR_PERSON_AMBIGUOUS",
        )
    return found


def _unknown(parameter: str) -> BadInput:
    return BadInput(
        f"{parameter}: Person not found: no user or order of this tenant has this {parameter}",
        code="GDPR_PERSON_NOT_FOUND",
    )
