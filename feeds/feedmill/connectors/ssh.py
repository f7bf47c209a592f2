"""SFTP sessions, and the keys that they need. Import this late, since Paramiko is slow to load."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import paramiko

from feedmill.connectors import allow_list
from feedmill.connectors.clients import SECONDS
from feedmill.connectors.connections import Connection
from feedmill.model.errors import FeedmillError, Forbidden, NotFound, Transient

NETWORK_FAULTS = (paramiko.SSHException, paramiko.SFTPError, OSError, EOFError)


def private_key(text: str, passphrase: str | None) -> Any:
    """None if it cannot be read."""
    for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
        # A damaged key raises whatever the parser happens to meet.
        with suppress(Exception):
            return kind.from_private_key(io.StringIO(text), passphrase)
    return None


def public_key(text: str) -> Any:
    """From text such as `ssh-ed25519 AAAA…`. None if it cannot be read."""
    with suppress(Exception):
        return paramiko.hostkeys.HostKeyEntry.from_line(f"host {text.strip()}").key
    return None


def offered_host_key(host: str, port: int) -> str:
    """The key that a host on the allow-list presents. No login is sent."""
    try:
        with allow_list.connect(host, port, SECONDS) as sock, paramiko.Transport(sock) as transport:
            transport.start_client(timeout=SECONDS)
            key = transport.get_remote_server_key()
            return f"{key.get_name()} {key.get_base64()}"
    except NETWORK_FAULTS as error:
        raise Transient(f"'{host}' does not answer SFTP on port {port} ({type(error).__name__})") from None


@contextmanager
def sftp_session(connection: Connection) -> Iterator[Any]:
    extra, port = connection.extra, connection.port or 22
    if not (host_key := public_key(connection.setting("host_key", "SFTP"))):
        raise FeedmillError(f"The host_key of '{connection.id}' must read like 'ssh-ed25519 AAAA…'")
    text = Path(extra["key_file"]).read_text() if extra.get("key_file") else extra.get("private_key")
    key = private_key(text, extra.get("private_key_passphrase")) if text else None
    if text and not key:
        raise FeedmillError(f"The private key of '{connection.id}' cannot be read")
    try:
        with paramiko.SSHClient() as ssh:
            known_as = connection.host if port == 22 else f"[{connection.host}]:{port}"
            ssh.get_host_keys().add(known_as, host_key.get_name(), host_key)
            # The worker's own keys are not the tenant's to use.
            ssh.connect(
                connection.host,
                port,
                connection.login,
                connection.password or None,
                pkey=key,
                sock=allow_list.connect(connection.host, port, SECONDS) if connection.owner else None,
                timeout=SECONDS,
                allow_agent=False,
                look_for_keys=False,
            )
            with ssh.open_sftp() as sftp:
                sftp.get_channel().settimeout(SECONDS)
                yield sftp
    except paramiko.BadHostKeyException as error:
        pinned = "was pinned" if connection.owner else "its operator set"
        raise Forbidden(
            f"The host key of '{connection.id}' is not the one that {pinned}. "
            f"The server now shows {error.key.fingerprint}"
        ) from None
    except paramiko.AuthenticationException:
        raise Forbidden(f"'{connection.id}' refused the login") from None
    except FileNotFoundError:
        raise NotFound(f"The folder or file does not exist on '{connection.id}'") from None
    except PermissionError:
        raise Forbidden(f"'{connection.id}' denied access to the folder or file") from None
    except NETWORK_FAULTS as error:
        raise Transient(f"'{connection.id}' is not available ({type(error).__name__})") from None
