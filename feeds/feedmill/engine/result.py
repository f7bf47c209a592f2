"""The result of a run: what its history record, its result file and its events show."""

from typing import Any

from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, computed_field, model_serializer
from pydantic.alias_generators import to_camel


class RunResult(BaseModel):
    """The counts that every feed reports. A feed that has more to report adds fields in a subclass."""

    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, extra="forbid"
    )

    total_records: int = 0
    failed_records: int = 0
    skipped_records: int = 0
    warnings: list[str] = []
    # The connection and path to which an export was sent. The run's lifecycle sets it, not the feed.
    delivered: dict[str, str] | None = None
    # A run with `fetchFrom` found nothing to fetch.
    no_new_file: bool = False

    @computed_field  # type: ignore[prop-decorator]
    @property
    def success_records(self) -> int:
        return self.total_records - self.failed_records - self.skipped_records

    @model_serializer(mode="wrap")
    def _only_what_was_set(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        shown = {"totalRecords", "successRecords", "failedRecords", "skippedRecords"}
        shown.update(map(to_camel, self.model_fields_set))
        return {name: value for name, value in serialize(self).items() if name in shown}

    def to_json(self) -> dict[str, Any]:
        """The four counts, and those of the other fields that were set."""
        return self.model_dump(mode="json")
