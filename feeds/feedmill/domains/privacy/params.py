"""What an operator sets, and what a request says."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from feedmill.domains.privacy.data_map import Rule
from feedmill.engine.feed import Params
from feedmill.engine.params import ApprovalParams
from feedmill.settings import Environment


class PrivacySettings(Environment):
    gdpr_map: Path | None = None
    gdpr_notice: Path | None = None
    gdpr_export_days: float = Field(default=90, gt=0)
    gdpr_link_seconds: int = Field(default=900, ge=1, validation_alias="GDPR_EXPORT_PRESIGNED_URL_EXPIRY")


def _user_id(value: Any) -> Any:
    if isinstance(value, str) and "@" in value:
        raise ValueError("This looks like an email, which is given as `email`")
    return str(value).strip() if type(value) in (str, int) else value


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Give a number of days")
    return value


# Airflow's trigger form checks the pattern, before it stores anything.
UserId = Annotated[str, Field(min_length=1, max_length=200, pattern="^[^@]+$"), BeforeValidator(_user_id)]


class PersonParams(Params):
    user_id: UserId | None = Field(default=None, description="The person's userId.")
    email: str | None = Field(
        default=None, description="The person's email. Only a reference to their records is kept."
    )
    classify: dict[str, Rule] = Field(
        default={},
        description='Rules for fields that the map does not classify: {"orders.giftMessage": "export"}.',
    )

    @property
    def on_request(self) -> bool:
        return self.user_id is not None or self.email is not None


class PersonExportParams(PersonParams):
    @model_validator(mode="after")
    def _names_a_person(self) -> Self:
        if not self.on_request:
            raise ValueError("userId: Required field is missing; name the person by userId or by email")
        return self


class ErasureParams(ApprovalParams, PersonParams):
    retention_days: Annotated[int, Field(ge=0, le=36_500), BeforeValidator(_no_boolean)] | None = Field(
        default=None,
        description="Erase users who were deleted longer ago. Required unless a person is named.",
    )
    dry_run: bool = Field(default=False, description="Stop at the plan.")

    @model_validator(mode="after")
    def _says_whom(self) -> Self:
        if not self.on_request and self.retention_days is None:
            raise ValueError(
                "retentionDays: Required field is missing; a sweep has no default. "
                "To erase one person, give userId or email"
            )
        return self
