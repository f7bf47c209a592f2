"""HTTP and AWS clients for a connection. Their errors are reworded to show no address and no secret."""

import logging
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import httpx

from feedmill.connectors import allow_list
from feedmill.connectors.connections import Connection
from feedmill.model.errors import FeedmillError, Forbidden, NotFound, Transient
from feedmill.settings import aws_region

SECONDS = 30
# Parts of the AWS error codes that are worth another try.
BUSY = (
    *("Throttl", "LimitExceeded", "ConcurrentRuns", "TooManyRequests", "Timeout", "SlowDown", "Internal"),
    # A Lambda function is still being set up.
    *("NotReady", "Pending", "ResourceConflict"),
    # Step Functions is eventually consistent, and may not show an execution that has just started.
    "ExecutionDoesNotExist",
)


def trust(connection: Connection) -> ssl.SSLContext:
    extra = connection.extra
    return ssl.create_default_context(cafile=extra.get("ca_file"), cadata=extra.get("ca_certificate"))


class AllowListTransport(httpx.HTTPTransport):
    """Sends each request to an address that the allow-list has just passed, and never through a proxy."""

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        host, send = request.url.raw_host.decode(), super().handle_request

        def to(address: str) -> httpx.Response:
            # The Host header and the certificate's check keep the name.
            extensions = {**request.extensions, "sni_hostname": host}
            url, headers = request.url.copy_with(host=address), request.headers
            return send(
                httpx.Request(
                    request.method, url, headers=headers, stream=request.stream, extensions=extensions
                )
            )

        *earlier, last = allow_list.allowed_addresses(host, request.url.port or 443)
        for address in earlier:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return to(address)
        return to(last)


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
    """A client that follows no redirects. It uses basic authentication, or with no login a bearer token."""
    # httpx logs each address, and a webhook's address is often its secret.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    bearer = {"Authorization": f"Bearer {connection.password}"} if connection.password else {}
    trusted = trust(connection)
    try:
        with httpx.Client(
            auth=(connection.login, connection.password) if connection.login else None,
            headers=bearer | (connection.extra.get("headers") or {}),
            verify=trusted,
            transport=AllowListTransport(verify=trusted) if connection.owner else None,
            timeout=seconds,
        ) as client:
            yield client
    except httpx.HTTPStatusError as error:
        raise fault(connection, error.response.status_code) from None
    except httpx.HTTPError as error:
        raise unreachable(connection, error) from None


@cache
def aws_clients() -> Callable[..., Any]:
    """The Amazon provider's client factory. It is an entry point, since the core may not import Airflow."""
    found: Callable[..., Any] = entry_points(group="feedmill.hooks")["aws"].load()
    return found


def aws(connection: Connection, service: str, region: str | None = None, seconds: float = SECONDS) -> Any:
    if connection.kind != "aws":
        raise Forbidden(f"Connection '{connection.id}' has the type {connection.kind}, and this needs aws")
    config = {"connect_timeout": 5, "tcp_keepalive": True} | (connection.extra.get("config_kwargs") or {})
    # An operator cannot override these two: the SDK's own retries would start a job again.
    config |= {"read_timeout": seconds, "retries": {"total_max_attempts": 1}}
    region = region or connection.extra.get("region_name") or aws_region()
    configured = replace(connection, extra=connection.extra | {"config_kwargs": config})
    return aws_clients()(configured, service, region)


@contextmanager
def aws_faults(connection: Connection) -> Iterator[None]:
    from botocore import exceptions as errors

    try:
        yield
    except errors.ClientError as error:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 400)
        raise fault(connection, status, error.response["Error"].get("Code", "")) from None
    except (errors.NoCredentialsError, errors.NoRegionError, errors.ParamValidationError) as error:
        raise FeedmillError(f"'{connection.id}' cannot be called ({type(error).__name__})") from None
    except errors.BotoCoreError as error:
        raise unreachable(connection, error) from None
