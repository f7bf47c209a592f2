"""The operator's list of the hosts that a tenant's own sources may reach. It is empty by default."""

import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv6Address, ip_address, ip_network

from feedmill.model.errors import FeedmillError, Forbidden, Transient
from feedmill.settings import Environment

# An entry that names no port allows those of SFTP and HTTPS.
USUAL_PORTS = (22, 443)
ENTRY = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:./]+)\]|(?P<host>(?:\*\.)?[\w./-]+))(?::(?P<port>\d+|\*))?")
# A NAT64 gateway passes these on to the IPv4 address in their last four bytes.
NAT64 = ip_network("64:ff9b::/96")


class SourceSettings(Environment):
    source_hosts: str = ""


class HostNotAllowed(Forbidden):
    code = "SOURCE_HOST_NOT_ALLOWED"


@dataclass(frozen=True)
class _Entry:
    # A name, `*.` and a domain, an IP address or a network.
    host: str
    port: str | None

    def covers(self, host: str, port: int) -> bool:
        if not (self.port in ("*", str(port)) if self.port else port in USUAL_PORTS):
            return False
        try:
            address = ip_address(host)
        except ValueError:
            return host.endswith(self.host[1:]) if self.host.startswith("*.") else host == self.host
        with suppress(ValueError):  # This entry is a name.
            return address in ip_network(self.host, strict=False)
        return False


def _entries() -> list[_Entry]:
    entries = []
    for place, text in enumerate(SourceSettings().source_hosts.lower().replace(",", " ").split(), 1):
        if not (found := ENTRY.fullmatch(text)):
            # Tenants read this, and the entry may be another tenant's supplier.
            raise HostNotAllowed(
                f"Entry {place} of FEEDMILL_SOURCE_HOSTS is not a host or host:port. Tell an operator"
            )
        entries.append(_Entry(found["ipv6"] or found["host"].removesuffix("."), found["port"]))
    return entries


def is_listed(host: str, port: int) -> bool:
    return any(entry.covers(host.lower(), port) for entry in _entries())


def require_listed(host: str, port: int) -> None:
    if not is_listed(host, port):
        raise HostNotAllowed(
            f"'{host}', port {port}, is not an allowed host. An operator can add it to FEEDMILL_SOURCE_HOSTS"
        )


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in NAT64):
        address = ip_address(address.packed[-4:])
    return address.is_global and not address.is_multicast


def allowed_addresses(host: str, port: int) -> list[str]:
    """The IP addresses to connect to. Use these and not the name, which may resolve differently next time.

    Whoever runs a name's DNS can point it into our own network, so a private address must be listed itself.
    """
    require_listed(host, port)
    try:
        resolved = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    except socket.gaierror as error:
        kind = Transient if error.errno == socket.EAI_AGAIN else FeedmillError
        raise kind(f"The name '{host}' could not be looked up") from None
    if addresses := [one for one in resolved if is_public(one) or is_listed(one, port)]:
        return addresses
    raise HostNotAllowed(
        f"'{host}' has a private address. An operator must add that address to FEEDMILL_SOURCE_HOSTS too"
    )


def connect(host: str, port: int, seconds: float) -> socket.socket:
    *earlier, last = allowed_addresses(host, port)
    for address in earlier:
        with suppress(OSError):
            return socket.create_connection((address, port), seconds)
    return socket.create_connection((last, port), seconds)
