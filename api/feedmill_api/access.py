"""What every route asks first: who is calling, with which privilege, and for which tenant."""

from datetime import time
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from feedmill.control.actor import Actor
from feedmill.control.cron.timing import moment
from feedmill.control.definitions import api_keys
from feedmill.control.orchestrator import Orchestrator
from feedmill.control.paging import Paging, Period
from feedmill.control.storage import Id, Record, checked
from feedmill.model.errors import BadInput, FeedmillError, Forbidden
from feedmill.settings import settings
from feedmill_api import job_limits
from feedmill_api.caller import Caller

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
Tenant = Annotated[
    Id | None, Query(alias="instanceId", description="May be left out by a caller with one tenant.")
]


class Unauthenticated(FeedmillError):
    code = "UNAUTHORIZED"

    def __init__(self) -> None:
        super().__init__("Send a valid token, as `Authorization: Bearer <token>`")


def _same_origin(request: Request) -> bool:
    # A browser sets both headers itself, and no page can change them.
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    return urlsplit(request.headers.get("origin", "")).netloc == request.url.netloc


def key_privileges(request: Request, key: api_keys.Key) -> frozenset[str] | None:
    """A user's key loses whatever the user has lost since. None if they no longer belong to its tenant."""
    if not key.account:
        return frozenset(key.privileges)
    maker: Caller | None = request.app.state.find_account(key.account)
    if not maker or (maker.tenants is not None and key.instance_id not in maker.tenants):
        return None
    return maker.privileges.intersection(key.privileges)


def _key_holder(request: Request, token: str) -> Caller | None:
    if not (key := api_keys.use_key(token)) or (privileges := key_privileges(request, key)) is None:
        return None
    jobs = None if key.jobs is None else frozenset(key.jobs)
    return Caller(api_keys.NAME_PREFIX + key.name, privileges, frozenset([key.instance_id]), jobs=jobs)


async def identify(request: Request, bearer: Bearer) -> Caller | None:
    """The holder of an API key, or else whoever the host knows the request to come from."""
    if bearer and bearer.credentials.startswith(api_keys.TOKEN_PREFIX):
        return await run_in_threadpool(_key_holder, request, bearer.credentials)
    found: Caller | None = await request.app.state.identify(request)
    return found


async def signed_in(request: Request, bearer: Bearer) -> Caller:
    if not (found := await identify(request, bearer)):
        raise Unauthenticated
    if found.jobs is not None:
        job_limits.check_route(request, found.jobs)
    if found.by_cookie and request.method not in ("GET", "HEAD") and not _same_origin(request):
        raise Forbidden("A write from another site needs a bearer token, not a cookie", code="CSRF_REFUSED")
    return found


Who = Annotated[Caller, Depends(signed_in)]


class _Named(Record):
    instance_id: Id


def _in_body(body: Any) -> object:
    """An event names its tenant inside its envelope."""
    if not isinstance(body, dict):
        return None
    inner = (_in_body(body.get(name)) for name in ("detail", "data", "jobParams", "parameters"))
    return body.get("instanceId") or next(filter(None, inner), None)


def needs(*privileges: str) -> Any:
    """A dependency that gives the Actor, who has one of these privileges, if any is named."""

    async def actor(request: Request, caller: Who, queried: Tenant = None) -> Actor:
        caller.require(*privileges)
        sent = _in_body(getattr(request.state, "json", None))
        only = next(iter(caller.tenants)) if caller.tenants and len(caller.tenants) == 1 else None
        if not (named := queried or sent or only) and caller.tenants == frozenset():
            raise Forbidden("You belong to no tenant")
        if not named:
            raise BadInput("instanceId: Required field is missing; name the tenant in the query or the body")
        found = caller.acting_for(checked(_Named, {"instanceId": named}).instance_id)
        found.owns(sent)
        return found

    return Depends(actor)


async def _orchestrator(request: Request) -> Orchestrator:
    found: Orchestrator = request.app.state.orchestrator
    return found


async def _server(request: Request) -> str:
    """Our address, without /v1."""
    mounted = request.scope.get("root_path", "").removesuffix("/v1")
    return settings().base_url.rstrip("/") or f"{request.url.scheme}://{request.url.netloc}{mounted}"


async def _paging(
    page: Annotated[int, Query(ge=1, le=1_000_000)] = 1,
    size: Annotated[int, Query(alias="pageSize", ge=1, le=1000)] = 20,
) -> Paging:
    return Paging(page=page, page_size=size)


async def _period(
    start: Annotated[
        str | None, Query(alias="from", description="An ISO day or time; UTC by default.")
    ] = None,
    end: Annotated[str | None, Query(alias="to", description="A day is included whole.")] = None,
    start_date: Annotated[str | None, Query(alias="startDate", description="The same as `from`.")] = None,
    end_date: Annotated[str | None, Query(alias="endDate", description="The same as `to`.")] = None,
) -> Period:
    start, end = start or start_date, end or end_date
    return Period(
        moment(start, "from") if start else None, moment(end, "to", default=time.max) if end else None
    )


During = Annotated[Period, Depends(_period)]
Airflow = Annotated[Orchestrator, Depends(_orchestrator)]
Server = Annotated[str, Depends(_server)]
Paged = Annotated[Paging, Depends(_paging)]
