"""The map of personal data: which collections hold a person, and what happens to each field."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from bson import DatetimeConversion
from pydantic import Field, StringConstraints, model_validator
from pymongo.collection import Collection

from feedmill.engine.mapping.profile import CamelCaseModel
from feedmill.model.errors import BadInput
from feedmill.stores.mongo.connection import Document, database

TENANT, STATUS, DELETED_AT, HOLD, ERASED_AT = "instanceId", "status", "deletedAt", "legalHold", "erasedAt"
# Dots lead into objects, and through lists of them.
FieldPath = Annotated[str, StringConstraints(pattern=r"^[^.$\x00]+(\.[^.$\x00]+)*$")]


class Keep(CamelCaseModel):
    keep: str = Field(min_length=1, description="Why an erasure leaves this field.")


# All three are erased. An export shows the value, its last four characters, or nothing.
Rule = Literal["export", "mask", "erase"] | Keep
# For structural fields such as ids, which are neither erased nor exported.
INTERNAL = Keep(keep="internal")


class Holder(CamelCaseModel):
    """A collection that holds people."""

    service: str = Field(pattern=r"^\w+$", description="`user` is the database `userdb_<stage>`.")
    name: str = Field(pattern=r"^[\w-]+$")
    user_field: FieldPath = "userId"
    email_field: FieldPath | None = Field(default=None, description="Finds a record that has no user.")
    date_fields: list[FieldPath] = Field(
        default=["orderDate", "createdAt"],
        description="The first that holds a date says when a record was made.",
    )
    erasure: Literal["delete", "redact", "anonymise"] = "delete"
    fields: dict[FieldPath, Rule] = Field(default={})
    unlisted: Literal["export", "erase"] = Field(default="export", description="What an export does.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if nested := sorted(self.parents & self.rules.keys()):
            raise ValueError(f"Classify '{nested[0]}' as a whole or by its parts, not both")
        if self.erasure == "delete" and any(isinstance(rule, Keep) for rule in self.fields.values()):
            raise ValueError("A deleted record keeps no field; set erasure to redact")
        if any(map(self.holds_email, self.paths(kept=True))):
            raise ValueError(f"'{self.email_field}' identifies a person, and cannot be kept")
        return self

    @property
    def collection(self) -> Collection[Document]:
        found = database(self.service)[self.name]
        # Otherwise one birthday in the year 0 would stop the sweep of a whole tenant.
        lenient = found.codec_options.with_options(datetime_conversion=DatetimeConversion.DATETIME_AUTO)
        return found.with_options(lenient)

    @cached_property
    def rules(self) -> dict[str, Rule]:
        rules = self.fields | dict.fromkeys(("_id", TENANT, self.user_field, HOLD, ERASED_AT), INTERNAL)
        if self.erasure == "anonymise":
            rules |= dict.fromkeys((STATUS, DELETED_AT), Keep(keep="Shows that the account is closed"))
        return rules

    @cached_property
    def parents(self) -> set[str]:
        return {path[:at] for path in self.rules for at, letter in enumerate(path) if letter == "."}

    def holds_email(self, path: str) -> bool:
        """Whether this is the email's field, or an object around it."""
        return bool(self.email_field) and f"{self.email_field}.".startswith(f"{path}.")

    def paths(self, *, kept: bool) -> list[str]:
        return [path for path, rule in self.rules.items() if isinstance(rule, Keep) == kept]

    def classified(self, value: Any, path: str = "") -> Iterator[tuple[str, Rule | None]]:
        """Each field that holds something, with its rule if it has one."""
        if value is None:
            return
        if path in self.rules:
            yield path, self.rules[path]
        elif isinstance(value, dict) and (not path or path in self.parents):
            for name, part in value.items():
                yield from self.classified(part, f"{path}.{name}" if path else name)
        elif isinstance(value, list) and path in self.parents:
            for part in value:
                yield from self.classified(part, path)
        else:
            yield path, None


class DataMap(CamelCaseModel):
    """The collections that hold personal data, with a rule for each of their fields."""

    users: Holder
    orders: Holder
    others: list[Holder] = Field(default=[])
    # The workbook's headings. Each names a field, or on the User sheet one of the other collections.
    user_columns: dict[str, FieldPath] = Field(default={})
    order_columns: dict[str, FieldPath] = Field(default={})
    order_lines: str = Field(default="items", description="The list that gives an order its rows.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len({holder.name for holder in self.holders}) < len(self.holders):
            raise ValueError("Each collection needs a name of its own")
        if [holder for holder in self.holders if holder.erasure == "anonymise"] != [self.users]:
            raise ValueError("erasure must be anonymise for users, and for nothing else")
        if not self.users.email_field:
            raise ValueError("users needs an emailField")
        return self

    @property
    def holders(self) -> list[Holder]:
        return [self.users, *self.related]

    @property
    def related(self) -> list[Holder]:
        return [*self.others, self.orders]

    def extended(self, rules: Mapping[str, Rule]) -> "DataMap":
        """With rules for fields, as `orders.giftMessage`, that have none. Existing rules are kept."""
        if not rules:
            return self
        declared = self.model_dump()
        holders = {
            each["name"]: each for each in (declared["users"], declared["orders"], *declared["others"])
        }
        for full, rule in rules.items():
            name, _, path = full.partition(".")
            if name not in holders or not path:
                raise BadInput(f"classify: '{full}' must be a field of one of {', '.join(holders)}")
            if holders[name]["unlisted"] == "erase":
                raise BadInput(f"classify: The map says all that an export may show of {name}")
            holders[name]["fields"].setdefault(path, rule)
        return DataMap.model_validate(declared)


def at(document: Any, path: str | None) -> Any:
    for name in path.split(".") if path else [None]:
        document = document.get(name) if isinstance(document, dict) else None
    return document
