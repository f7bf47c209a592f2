"""Who is asking, and what they may do."""

from dataclasses import dataclass

# Each is an action on the resource `foundation`.
PRIVILEGES = (
    "createBatch",
    "viewBatch",
    "updateBatch",
    "deleteBatch",
    "executeBatch",
    "viewBatchHistory",
    "uploadBatchFile",
    "viewBatchUpload",
    "approveBatch",
    "gdprExport",
    "gdprDelete",
    "gdprDownload",
)


@dataclass(frozen=True)
class Caller:
    name: str
    privileges: frozenset[str]
    # None is every tenant.
    tenants: frozenset[str] | None
    # May use Airflow's own UI and API.
    operator: bool = False
    # Known by a cookie alone, which another site can make a browser send.
    by_cookie: bool = False
