"""SFTP and HTTPS sources that a tenant adds for itself.

A source is one Airflow connection and nothing else, so a secret is always saved together with its host.
"""

import re
import ssl
from contextlib import suppress
from datetime import datetime
from ipaddress import ip_address
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints

from feedmill.connectors import allow_list
from feedmill.connectors.connections import (
    Connection,
    ConnectionStore,
    airflow_id,
    as_source,
    granted,
    own_source,
)
from feedmill.control.actor import Actor
from feedmill.control.storage import Id, Record, checked, now
from feedmill.model.errors import BadInput, Conflict, Forbidden, NotFound
from feedmill.stores.mongo.connection import Document

PORTS = {"sftp": 22, "https": 443}
SECRETS = ("password", "privateKey", "passphrase", "query")
# The fields that only one type of source has.
ONLY = {"sftp": ("privateKey", "passphrase", "hostKey"), "https": ("query", "caCertificate")}
# The key in the connection's extra for each field. A tenant can write no other key.
EXTRAS = {
    "folder": "folder",
    "hostKey": "host_key",
    "caCertificate": "ca_certificate",
    "privateKey": "private_key",
    "passphrase": "private_key_passphrase",
    "query": "secret_query",
}


def _host(text: str) -> str:
    host = text.strip().lower().removesuffix(".")
    with suppress(ValueError):
        if "%" not in host:
            return str(ip_address(host.strip("[]")))
    if not re.fullmatch(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*", host):
        raise ValueError(
            "Give only a name such as files.example.com. The port and folder have their own fields"
        )
    return host


def _one_line(text: str) -> str:
    if re.search(r"[\x00-\x1f\x7f]", text):
        raise ValueError("This may hold no line break or control character")
    return text


Host = Annotated[str, StringConstraints(max_length=253), AfterValidator(_host)]
Port = Annotated[int, Field(ge=1, le=65535)]
Line = Annotated[str, StringConstraints(max_length=2000), AfterValidator(_one_line)]
Pem = Annotated[str, StringConstraints(max_length=20_000, strip_whitespace=True)]


def _secret(description: str) -> Any:
    return Field(default=None, repr=False, description=description, json_schema_extra={"writeOnly": True})


class SourceAddress(Record):
    instance_id: Id | None = None
    source_id: Id = Field(description="What `fetchFrom` and `deliverTo` give as their `connection`.")
    type: Literal["sftp", "https"]
    host: Host
    port: Port | None = Field(default=None, description="By default 22 or 443.")
    folder: Line | None = Field(default=None, description="All paths are below it.")
    username: Line | None = None
    host_key: Line | None = Field(default=None, description="SFTP: as `POST /sources/host-key` gives it.")
    ca_certificate: Pem | None = Field(default=None, description="HTTPS: a private authority, as PEM.")


class NewSource(SourceAddress):
    model_config = ConfigDict(extra="forbid")

    password: Line | None = _secret("For HTTPS with no username, a bearer token.")
    private_key: Pem | None = _secret("SFTP: in OpenSSH or PEM form.")
    passphrase: Line | None = _secret("SFTP: the private key's.")
    query: Line | None = _secret("HTTPS: what follows the `?` in a file's address.")


class Source(SourceAddress):
    secrets: list[str] = Field(description="The names of the secrets that are kept.")
    fingerprint: str | None = Field(description="Of the pinned host key.")
    allowed: bool = Field(description="Whether its host is on the allow-list now.")
    updated_at: datetime
    updated_by: str


class SftpServer(Record):
    host: Host
    port: Port | None = None


class HostKey(Record):
    host_key: str
    fingerprint: str


def _fingerprint(host_key: str) -> str:
    from feedmill.connectors import ssh

    if not (key := ssh.public_key(host_key)):
        raise BadInput("hostKey: It must read like 'ssh-ed25519 AAAA…'")
    return str(key.fingerprint)


def offered_host_key(server: SftpServer) -> HostKey:
    from feedmill.connectors import ssh

    key = ssh.offered_host_key(server.host, server.port or PORTS["sftp"])
    return HostKey(host_key=key, fingerprint=_fingerprint(key))


def _check_sftp(source: NewSource) -> None:
    from feedmill.connectors import ssh

    if not source.host_key:
        raise BadInput("hostKey: Get the server's key, compare its fingerprint, and pin it")
    _fingerprint(source.host_key)
    if not source.username:
        raise BadInput("username: SFTP needs one")
    if not source.password and not source.private_key:
        raise BadInput("password: SFTP needs a password or a privateKey")
    if source.private_key and not ssh.private_key(source.private_key, source.passphrase or None):
        raise BadInput("privateKey: It is not in OpenSSH or PEM form, or its passphrase is wrong")


def _check_https(source: NewSource) -> None:
    if not source.username and not re.fullmatch(r"[!-~]*", source.password or ""):
        raise BadInput("password: With no username it is a bearer token, which has no spaces or accents")
    if re.search(r"[?#]", source.folder or ""):
        raise BadInput("folder: Give only the path. What follows a ? goes in `query`, which is kept secret")
    if source.ca_certificate:
        try:
            ssl.create_default_context(cadata=source.ca_certificate)
        except (ssl.SSLError, TypeError, ValueError):
            raise BadInput("caCertificate: It must start with -----BEGIN CERTIFICATE-----") from None


def _connection(actor: Actor, source: NewSource) -> Connection:
    """Check a source, and give the connection to save."""
    values, port = source.model_dump(), source.port or PORTS[source.type]
    allow_list.require_listed(source.host, port)
    for kind, names in ONLY.items():
        if kind != source.type and (name := next(filter(values.get, names), None)):
            raise BadInput(f"{name}: Only an {kind.upper()} source has this")
    (_check_sftp if source.type == "sftp" else _check_https)(source)
    values["query"] = (source.query or "").removeprefix("?")
    extra = {"folder": ""} | {key: values[name] for name, key in EXTRAS.items() if values[name]}
    return Connection(
        id=airflow_id(actor.tenant, source.source_id),
        kind="sftp" if source.type == "sftp" else "http",
        host=f"[{source.host}]" if ":" in source.host and source.type == "https" else source.host,
        port=port,
        schema="https" if source.type == "https" else "",
        login=source.username or "",
        password=source.password or "",
        extra=extra | {"owner": actor.tenant, "updated_by": actor.name, "updated_at": now().isoformat()},
    )


def _values(connection: Connection) -> Document:
    """The fields of a NewSource, with its secrets."""
    return {name: connection.extra.get(key) or None for name, key in EXTRAS.items()} | {
        "instanceId": connection.owner,
        "sourceId": connection.id,
        "type": "sftp" if connection.kind == "sftp" else "https",
        "host": connection.host.strip("[]"),
        "port": connection.port,
        "username": connection.login or None,
        "password": connection.password or None,
    }


def _shown(connection: Connection) -> Source:
    values = _values(connection)
    return Source(
        **{name: value for name, value in values.items() if name not in SECRETS},
        secrets=[name for name in SECRETS if values[name]],
        fingerprint=values["hostKey"] and _fingerprint(values["hostKey"]),
        allowed=allow_list.is_listed(values["host"], values["port"]),
        updated_at=connection.extra["updated_at"],
        updated_by=connection.extra["updated_by"],
    )


def _missing(source_id: str) -> NotFound:
    return NotFound(f"Source '{source_id}' does not exist", code="SOURCE_NOT_FOUND")


def _stored(tenant: str, source_id: str) -> Connection:
    if not (found := own_source(source_id, tenant)):
        raise _missing(source_id)
    return found


def get_source(tenant: str, source_id: str) -> Source:
    return _shown(_stored(tenant, source_id))


def list_sources(store: ConnectionStore, tenant: str) -> list[Source]:
    own = (as_source(found, tenant) for found in store.listed(airflow_id(tenant, "")))
    return [_shown(found) for found in own if found]


def _is_granted(name: str, tenant: str) -> bool:
    with suppress(Forbidden):
        return bool(granted(name, tenant))
    return False


def create_source(store: ConnectionStore, actor: Actor, source: NewSource) -> Source:
    connection = _connection(actor, source)
    # A source with the name of a granted connection would take over the jobs that use that.
    if _is_granted(source.source_id, actor.tenant) or not store.add(connection):
        raise Conflict(
            f"A source or connection '{source.source_id}' exists already", code="SOURCE_ALREADY_EXISTS"
        )
    return get_source(actor.tenant, source.source_id)


def _recipient(source: NewSource) -> tuple[object, ...]:
    """Whatever decides who receives a secret. On a web host, each path may belong to someone else."""
    path = source.type == "https" and (source.folder or "")
    trusted = source.host_key or source.ca_certificate or ""
    return source.type, source.host, source.port or PORTS[source.type], source.username or "", path, trusted


def update_source(store: ConnectionStore, actor: Actor, source_id: str, changes: Document) -> Source:
    """A null removes a value. A secret that is left out is kept, but only for the same recipient."""
    if changes.get("sourceId", source_id) != source_id:
        raise BadInput("sourceId: An id cannot be changed")
    kept = _values(_stored(actor.tenant, source_id))
    source = checked(NewSource, kept | changes)
    carried = [name for name in SECRETS if kept[name] and name not in changes]
    if carried and _recipient(source) != _recipient(checked(NewSource, kept)):
        raise BadInput(
            f"{', '.join(carried)}: Enter this again. A kept secret is never sent to another address, "
            "username or host key",
            code="SOURCE_SECRET_REQUIRED",
        )
    if not store.replace(_connection(actor, source)):
        raise _missing(source_id)
    return get_source(actor.tenant, source_id)


def delete_source(store: ConnectionStore, tenant: str, source_id: str) -> Source:
    source = get_source(tenant, source_id)
    store.remove(airflow_id(tenant, source_id))
    return source
