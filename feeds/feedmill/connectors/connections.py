"""Outside hosts and their secrets. An operator sets each one up, and grants it to tenants by name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from feedmill.model.errors import Forbidden


@dataclass(frozen=True)
class Connection:
    """An Airflow connection, as plain data."""

    id: str
    # Airflow's connection type, such as http, sftp or aws.
    kind: str
    host: str = ""
    port: int | None = None
    # For HTTP, the scheme.
    schema: str = ""
    login: str = ""
    password: str = field(default="", repr=False)
    extra: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def url(self) -> str:
        """The base address of an HTTP connection, whose host may hold a scheme and a path."""
        scheme, _, rest = self.host.rpartition("://")
        host, slash, path = rest.partition("/")
        port = f":{self.port}" if self.port and not host.endswith(f":{self.port}") else ""
        return f"{scheme or self.schema or 'http'}://{host}{port}{slash}{path}".rstrip("/")

    def setting(self, name: str, purpose: str) -> Any:
        """A field of `extra` that is required to use the connection for this purpose."""
        if self.extra.get(name) is None:
            raise Forbidden(f"Connection '{self.id}' is not set up for {purpose}: its extra needs `{name}`")
        return self.extra[name]

    def listed(self, name: str, purpose: str) -> list[str]:
        return _items(self.setting(name, purpose))


def _items(value: Any) -> list[str]:
    # A connection that is given as a URI has only text in its extra.
    items = value if isinstance(value, list) else str(value).strip("[] ").split(",")
    return [str(item).strip("\"' ") for item in items]


@cache
def lookup() -> Callable[[str], Connection | None]:
    """Finds a connection in Airflow. It is an entry point, since the core may not import Airflow."""
    found: Callable[[str], Connection | None] = entry_points(group="feedmill.hooks")["connections"].load()
    return found


def granted(connection_id: str, tenant: str) -> Connection:
    found = lookup()(connection_id)
    # One message for both, so that a tenant learns nothing of another's connections.
    if found is None or tenant not in _items(found.extra.get("instances") or []):
        raise Forbidden(
            f"Connection '{connection_id}' does not exist or is not granted to '{tenant}'. "
            "An operator lists the tenant under `instances` in the Airflow connection's extra"
        )
    return found
