"""The parameters of an import."""

import codecs
import re
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from feedmill.engine.feed import Hold, Params
from feedmill.model.fields.currencies import currencies_of
from feedmill.model.strict_model import StrictModel
from feedmill.model.timezones import Zone
from feedmill.model.types import locale_tag


def _locale(text: str) -> str:
    if (tag := locale_tag(text)) is None:
        raise ValueError(f"'{text}' is not a locale such as en-US or de-DE")
    return tag


def _currency(text: str) -> str:
    if currencies_of(code := text.strip().upper()) != [code]:
        raise ValueError(f"'{text}' is not an ISO 4217 currency code such as USD or EUR")
    return code


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError) as error:
        raise ValueError(f"'{name}' is not an encoding such as utf-8, utf-16 or windows-1252") from error
    return codecs.lookup(name).name


def _sender(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", text):
        raise ValueError(
            f"'{text}' is not an id such as acme-tools. Use up to 64 of A-Z, a-z, 0-9, '-', '_' and '.', "
            "and start with a letter or digit"
        )
    return text


def _names(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def read_scope(value: Any) -> Any:
    if value == "all":
        return {"all": True}
    return {"entities": value} if isinstance(value, str | list) else value


AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Encoding = Annotated[str, AfterValidator(_encoding)]
Locale = Annotated[str, AfterValidator(_locale)]
CurrencyCode = Annotated[str, AfterValidator(_currency)]
Names = Annotated[list[str], BeforeValidator(_names)]
Sender = Annotated[str, AfterValidator(_sender)]
Percent = Annotated[float, Field(ge=0, le=100)]


class SyncScope(StrictModel):
    """Where `sync` may delete. A subclass may add a list of values under the name of an entity's `scope`."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)

    # Every entity that has a sheet, even an empty one, whatever the value of its `scope` field.
    all: bool = False
    entities: Names | None = None

    @property
    def is_default(self) -> bool:
        return not self.model_dump(exclude_defaults=True)


class ApprovalParams(Params):
    approval: Annotated[Literal["auto", "always", "second", "never"], AnyCase] = Field(
        default="auto",
        description="Whether the run waits for approval. `auto` follows the hold limits, if any. "
        "`second` always waits, for someone other than who started the run.",
    )

    @property
    def holds(self) -> list[Hold]:
        who = " by a second person" if self.approval == "second" else ""
        always = Hold(reason="always", message=f"This run is set to wait for approval{who}", examples=[])
        return [always] if self.approval in ("always", "second") else []


class FileParams(ApprovalParams):
    file_url: str = Field(description="The `fileUrl` of an upload.")
    profile: str | None = Field(
        default=None, description="A saved profile's id, or a built-in one's name. Those are also recognised."
    )
    dry_run: bool = Field(default=False, description="Stop at the plan.")
    locale: Locale | None = Field(default=None, description="How the file writes numbers and dates.")
    timezone: Zone | None = Field(
        default=None, description="Of the file's times that state no offset, such as Europe/Paris; else UTC."
    )
    as_of: datetime | None = Field(
        default=None, description="When the file's data was true. Older data never replaces newer unasked."
    )
    encoding: Encoding | None = Field(
        default=None, description="The text encoding of a CSV, XML or JSON file, if not UTF-8."
    )
    record_path: str | None = Field(
        default=None,
        max_length=300,
        description="Where the records are in XML or JSON, such as `catalog/items/item`.",
    )
    validate_mode: Literal["full"] = Field(default="full", description="Checks cannot be switched off.")


class ImportParams(FileParams):
    """The parameters of an import into a store. A domain adds its own in a subclass."""

    mode: Annotated[Literal["upsert", "create", "update", "delete", "sync"], AnyCase] = Field(
        default="upsert", description="`sync` also deletes what the file no longer lists."
    )
    sync_scope: Annotated[SyncScope, BeforeValidator(read_scope)] = Field(
        default=SyncScope(),
        description="Where `sync` may delete: `all`, or a list of entities.",
    )
    blank_cells: Annotated[Literal["keep", "clear"], AnyCase] = Field(
        default="keep", description="What a blank cell does to the stored value."
    )
    sender: Sender | None = Field(
        default=None,
        description="Who sends the file, such as a supplier's id. Other senders then keep off its fields.",
    )
    priority: int = Field(
        default=0,
        ge=-(10**9),
        le=10**9,
        description="A sender overwrites the fields of those with a lower one.",
    )
    on_missing: Annotated[Literal["keep", "deactivate", "zero", "delete"], AnyCase] = Field(
        default="keep", description="For a record that the sender listed before, and no longer does."
    )
    on_unknown: Annotated[Literal["reject", "skip"], AnyCase] = Field(
        default="reject", description="For a row that names or matches no stored record where it needs one."
    )
    entity: str | None = Field(
        default=None, description="What a lone table holds, if its headers leave doubt."
    )
    currency: CurrencyCode | None = Field(
        default=None, description="Of the amounts in a file that names none."
    )
    hold_delete_percent: Percent = Field(
        default=20, description="Of the records of an entity, or of one part of it, deleted within a week."
    )
    hold_minimum: int = Field(default=10, ge=1, description="Fewer records than this never hold a run.")

    @model_validator(mode="after")
    def _check_on_missing(self) -> Self:
        if self.on_missing != "keep" and not self.sender:
            raise ValueError("onMissing: Needs a sender, so that it is known who listed a record before")
        if self.on_missing != "keep" and self.mode == "delete":
            raise ValueError(
                "onMissing: Must be keep when the mode is delete, whose file lists what is to go"
            )
        return self

    @property
    def missing_action(self) -> str:
        """What becomes of the records that the file no longer lists."""
        return "delete" if self.mode == "sync" and self.on_missing == "keep" else self.on_missing

    def nothing_missing(self, because: str) -> str:
        """The warning for a file that cannot tell what is missing."""
        outcome = "sync deleted nothing" if self.on_missing == "keep" else "onMissing did nothing"
        return f"{outcome}, because {because}"
