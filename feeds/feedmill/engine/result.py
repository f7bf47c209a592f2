"""The result of a run: what its history record, its result file and its events show."""

from typing import Any

from pydantic import BaseModel, ConfigDict, computed_field
from pydantic.alias_generators import to_camel


class RunResult(BaseModel):
    """The counts that every feed reports. A feed that has more to report adds fields in a subclass."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, extra="forbid")

    total_records: int = 0
    failed_records: int = 0
    skipped_records: int = 0
    warnings: list[str] = []
    # The connection and path to which an export was sent. The run's lifecycle sets it, not the feed.
    delivered: dict[str, str] | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def success_records(self) -> int:
        return self.total_records - self.failed_records - self.skipped_records

    def to_json(self) -> dict[str, Any]:
        """The four counts, and those of the other fields that were set."""
        counts = dict.fromkeys(("totalRecords", "successRecords", "failedRecords", "skippedRecords"), 0)
        return counts | self.model_dump(mode="json", by_alias=True, exclude_unset=True)
