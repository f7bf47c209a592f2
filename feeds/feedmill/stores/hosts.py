"""Clients for the hosts of connections. Their faults become errors that name no address and no secret."""

import logging
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import httpx

from feedmill.model.errors import FeedmillError, Forbidden, NotFound, Transient
from feedmill.stores.connections import Connection

SECONDS = 30
BUSY = ("Throttl", "LimitExceeded", "ConcurrentRuns", "TooManyRequests", "Timeout", "SlowDown", "Internal")


def trust(connection: Connection) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=connection.extra.get("ca_file"))


def unreachable(connection: Connection, error: Exception) -> FeedmillError:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return FeedmillError(f"The certificate of '{connection.id}' is not trusted")
    return Transient(f"'{connection.id}' is not available ({type(error).__name__})")


def fault(connection: Connection, status: int, code: str = "") -> FeedmillError:
    busy = status >= 500 or status in (408, 429) or any(word in code for word in BUSY)
    kind = Transient if busy else NotFound if status == 404 else FeedmillError
    return kind(f"'{connection.id}' answered {code or status}")


@contextmanager
def http(connection: Connection, seconds: float = SECONDS) -> Iterator[httpx.Client]:
    """It follows no redirect. A login goes as basic authentication, and a password alone as a token."""
    # It logs each address, and a webhook's address is often its secret.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    bearer = {"Authorization": f"Bearer {connection.password}"} if connection.password else {}
    try:
        with httpx.Client(
            auth=(connection.login, connection.password) if connection.login else None,
            headers=bearer | (connection.extra.get("headers") or {}),
            verify=trust(connection),
            timeout=seconds,
        ) as client:
            yield client
    except httpx.HTTPStatusError as error:
        raise fault(connection, error.response.status_code) from None
    except httpx.HTTPError as error:
        raise unreachable(connection, error) from None


@cache
def aws_clients() -> Callable[..., Any]:
    """The Amazon provider makes them, with its roles and profiles, and the core may not import it."""
    found: Callable[..., Any] = entry_points(group="feedmill.hooks")["aws"].load()
    return found


def aws(connection: Connection, service: str, region: str | None = None, seconds: float = SECONDS) -> Any:
    from botocore.config import Config

    if connection.kind != "aws":
        raise Forbidden(f"Connection '{connection.id}' has the type {connection.kind}, and this needs aws")
    # The SDK's own retries would start a job again.
    config = Config(
        connect_timeout=5, read_timeout=seconds, retries={"total_max_attempts": 1}, tcp_keepalive=True
    )
    return aws_clients()(connection.id, service, region, config)


@contextmanager
def aws_faults(connection: Connection) -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ParamValidationError

    try:
        yield
    except ClientError as error:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 400)
        raise fault(connection, status, error.response["Error"].get("Code", "")) from None
    except (NoCredentialsError, ParamValidationError) as error:
        raise FeedmillError(f"'{connection.id}' cannot be called ({type(error).__name__})") from None
    except BotoCoreError as error:
        raise unreachable(connection, error) from None
