"""What a compliance officer looks up: the receipts of erasures, and who downloaded which export."""

from datetime import datetime
from typing import Literal

from pydantic import AliasChoices, Field

from feedmill.control.storage import MongoCollection, Record, index
from feedmill.domains.privacy import receipts

RECEIPTS = MongoCollection(
    receipts.RECEIPTS,
    [index("instanceId -startedAt"), index("instanceId userId"), index("instanceId runRequestId")],
)


class ErasureReceipt(Record):
    receipt_id: str = Field(validation_alias=AliasChoices("_id", "receiptId"))
    instance_id: str
    run_request_id: str
    user_id: str | None = Field(description="Null for a guest.")
    basis: Literal["request", "retention"]
    retention_days: int | None
    requested_by: str | None
    status: receipts.ReceiptStatus
    reason: str | None = None
    records: dict[str, int] = Field(description="How many held the person, by collection.")
    exports: list[str] = Field(description="The export runs whose files were removed.")
    guest_records_left: int = Field(description="They are under an email that another user has too.")
    started_at: datetime
    verified_at: datetime | None = None


class Download(Record):
    file: str
    by: str = Field(description="Who was signed in, or else to whom the link was given.")
    at: datetime


class ExportRecord(Record):
    instance_id: str
    run_request_id: str
    user_id: str | None = Field(description="Null for a guest.")
    requested_by: str | None
    created_at: datetime
    expires_at: datetime
    removed_at: datetime | None = None
    downloads: list[Download] = Field(default=[])
