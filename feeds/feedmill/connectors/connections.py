"""Outside hosts and their secrets. An operator grants one to tenants, or a tenant adds its own source."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import entry_points
from typing import Any, Protocol

from feedmill.model.errors import Forbidden

# The Airflow ids of tenants' own sources start with this. No name or tenant can hold a colon.
SOURCE_PREFIX = "feedmill:"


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
    # The tenant whose own source this is. Such a connection reaches only hosts on the allow-list.
    owner: str | None = None

    @property
    def query(self) -> Any:
        """What to add to a file's address. Airflow masks an extra only if its name says that it is secret."""
        return self.extra.get("secret_query") or self.extra.get("query")

    @property
    def url(self) -> str:
        """The base address of an HTTP connection, whose host may hold a scheme and a path."""
        scheme, _, rest = self.host.rpartition("://")
        host, slash, path = rest.partition("/")
        port = f":{self.port}" if self.port and not host.endswith(f":{self.port}") else ""
        return f"{scheme or self.schema or 'http'}://{host}{port}{slash}{path}".rstrip("/")

    def is_granted_to(self, tenant: str) -> bool:
        return tenant in _items(self.extra.get("instances") or [])

    def setting(self, name: str, purpose: str) -> Any:
        """A field of `extra` that is required to use the connection for this purpose."""
        if self.extra.get(name) is None:
            raise Forbidden(f"Connection '{self.id}' is not set up for {purpose}: its extra needs `{name}`")
        return self.extra[name]

    def listed(self, name: str, purpose: str) -> list[str]:
        return _items(self.setting(name, purpose))


class ConnectionStore(Protocol):
    """Airflow's table of connections, which only the API server can reach."""

    def listed(self, prefix: str) -> list[Connection]:
        """The operators' connections, and the sources whose ids have this prefix."""

    def add(self, connection: Connection) -> bool:
        """False if its id is taken."""

    def replace(self, connection: Connection) -> bool:
        """False if it does not exist."""

    def remove(self, connection_id: str) -> None: ...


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
    if found is None or not found.is_granted_to(tenant):
        raise Forbidden(
            f"Connection '{connection_id}' does not exist or is not granted to '{tenant}'. "
            "An operator lists the tenant under `instances` in the Airflow connection's extra"
        )
    return found


def airflow_id(tenant: str, source_id: str) -> str:
    return f"{SOURCE_PREFIX}{tenant}:{source_id}"


def as_source(found: Connection | None, tenant: str) -> Connection | None:
    """A tenant's own source under its short name. The owner is compared, since MySQL ignores an id's case."""
    if not found or not found.id.startswith(SOURCE_PREFIX) or found.extra.get("owner") != tenant:
        return None
    return replace(found, id=found.id.rpartition(":")[2], owner=tenant)


def own_source(source_id: str, tenant: str) -> Connection | None:
    return as_source(lookup()(airflow_id(tenant, source_id)), tenant)


def own_or_granted(name: str, tenant: str) -> Connection:
    """For remote files. Everything else takes only what is `granted`, and has no allow-list."""
    try:
        return own_source(name, tenant) or granted(name, tenant)
    except Forbidden as error:
        raise Forbidden(f"{error.message}. Or add a source of that name") from None
