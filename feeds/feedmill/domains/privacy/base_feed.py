"""What the export and the erasure share."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import ValidationError
from pymongo.errors import OperationFailure

from feedmill.domains.privacy.data_map import TENANT, DataMap
from feedmill.domains.privacy.email_references import NOBODY, is_known, reference
from feedmill.domains.privacy.params import PersonParams, PrivacySettings
from feedmill.domains.privacy.people import LOOSELY, Directory, Person
from feedmill.engine.feed import Feed, Run
from feedmill.model.errors import BadInput, FeedmillError, explain
from feedmill.stores.mongo.connection import database, mongo_errors

P = TypeVar("P", bound=PersonParams)


def operators_file(path: Path, setting: str) -> str:
    try:
        return path.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise FeedmillError(f"{setting}: The file cannot be read as text ({type(error).__name__})") from None


def unclassified(data_map: DataMap, people: Iterable[Person], erasure: str) -> set[str]:
    """The fields without a rule, in the collections that are erased in this way."""
    return {
        f"{holder.name}.{path}"
        for person in people
        for holder in data_map.holders
        if holder.erasure == erasure
        for record in person[holder]
        for path, rule in holder.classified(record)
        if rule is None
    }


def listed(names: Iterable[str], most: int = 20) -> str:
    names = sorted(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


@dataclass(frozen=True, kw_only=True)
class PrivacyFeed(Feed[P]):
    """The base of both GDPR feeds: it loads the data map, and keeps emails out of stored parameters."""

    default_map: DataMap

    personal: ClassVar[tuple[str, ...]] = ("email",)

    def data_map(self) -> DataMap:
        """Read at each use, so that a field can be classified without a restart."""
        if not (path := PrivacySettings().gdpr_map):
            return self.default_map
        try:
            return DataMap.model_validate_json(operators_file(path, "FEEDMILL_GDPR_MAP"))
        except ValidationError as error:
            raise FeedmillError(f"FEEDMILL_GDPR_MAP: {explain(error.errors())}") from None

    def directory(self, run: Run[P], *, only_hiding: bool = False) -> Directory:
        """With the run's `classify`, or with those of its rules that take something out of an export."""
        given = run.params.classify.items()
        rules = {path: rule for path, rule in given if not only_hiding or rule in ("mask", "erase")}
        try:
            return Directory(self.data_map().extended(rules), run.tenant)
        except ValidationError as error:
            raise BadInput(f"classify: {explain(error.errors())}") from None

    def conceal(self, tenant: str, parameters: dict[str, Any]) -> dict[str, Any]:
        """A `userId` that matches no user may be a name that was typed in, so it is replaced too."""
        email, user_id, references = parameters.get("email"), parameters.get("userId"), {}
        with mongo_errors():
            if email is not None:
                references["email"] = reference(Directory(self.data_map(), tenant), email)
            if isinstance(user_id, str) and not is_known(Directory(self.data_map(), tenant), user_id.strip()):
                references["userId"] = NOBODY
        return parameters | references

    def migrate(self) -> None:
        """The collections are other services' own, so none is created, and an index may be refused."""
        for holder in self.data_map().holders:
            with suppress(OperationFailure):
                if database(holder.service).list_collection_names(filter={"name": holder.name}):
                    holder.collection.create_index([holder.user_field, TENANT], name="gdpr_user")
                    if holder.email_field:
                        keys = [holder.email_field, TENANT]
                        holder.collection.create_index(keys, name="gdpr_email", collation=LOOSELY)
