"""Who is asking, and what they may do."""

from dataclasses import dataclass

from feedmill.control.actor import Actor
from feedmill.model.errors import Forbidden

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
    "viewRecords",
    "gdprExport",
    "gdprDelete",
    "gdprDownload",
)


@dataclass(frozen=True)
class Caller:
    """The authenticated sender of a request. Choosing one of their tenants gives an Actor."""

    name: str
    privileges: frozenset[str]
    # None is every tenant.
    tenants: frozenset[str] | None
    # May use Airflow's own UI and API.
    operator: bool = False
    # Known by a cookie alone, which another site can make a browser send.
    by_cookie: bool = False
    # Identifies a user to the host's `find_account`, even if their name is later given to someone else.
    account: str | None = None
    # The jobs that an API key is limited to. None is every job.
    jobs: frozenset[str] | None = None

    def require(self, *privileges: str) -> None:
        """Raise unless the caller has at least one of these privileges. With none named, anyone passes."""
        if privileges and self.privileges.isdisjoint(privileges):
            raise Forbidden(f"This needs the privilege foundation:{' or '.join(privileges)}")

    def acting_for(self, tenant: str) -> Actor:
        if self.tenants is not None and tenant not in self.tenants:
            raise Forbidden(f"You do not belong to the tenant '{tenant}'")
        return Actor(self.name, tenant, self.privileges, self.jobs)
