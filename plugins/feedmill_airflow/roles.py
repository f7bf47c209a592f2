"""Feedmill's roles in Airflow's auth manager: one for each persona, and one for each tenant's members."""

from typing import Any

from feedmill_api.caller import PRIVILEGES

RESOURCE = "foundation"
PERSONA_PREFIX, TENANT_PREFIX = "feedmill:", "tenant:"
EVERY_TENANT = "*"

_VIEW = ("viewBatch", "viewBatchHistory", "viewBatchUpload", "viewRecords")
_RUN = (*_VIEW, "executeBatch", "uploadBatchFile", "approveBatch")
PERSONAS = {
    "administrator": PRIVILEGES,
    "operations": (*_RUN, "createBatch", "updateBatch", "deleteBatch"),
    "commerce-manager": _RUN,
    "analyst": _VIEW,
    # Approving an erasure's dry run is the only way to erase just the people whom it showed.
    "compliance": (*_VIEW, "executeBatch", "approveBatch", "gdprExport", "gdprDelete", "gdprDownload"),
}
# Airflow's own role for an operator of each persona. It shows every tenant's runs.
AIRFLOW_ROLES = dict.fromkeys(PERSONAS, "Viewer") | {"administrator": "Admin", "operations": "Op"}


def named(user: Any, prefix: str) -> frozenset[str]:
    """What follows the prefix in the names of a user's roles."""
    return frozenset(role.name.removeprefix(prefix) for role in user.roles if role.name.startswith(prefix))


def tenants_of(user: Any) -> frozenset[str]:
    return frozenset([EVERY_TENANT]) if "Admin" in named(user, "") else named(user, TENANT_PREFIX)
