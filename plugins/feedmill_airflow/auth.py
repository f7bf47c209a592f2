"""Who a request comes from: a user of Airflow's auth manager, or the holder of a tenant's token."""

from typing import Any

from airflow.api_fastapi.core_api.security import bearer_scheme, get_user
from airflow.providers.fab.auth_manager.models import User
from airflow.utils.session import create_session
from cachetools.func import ttl_cache
from fastapi import HTTPException, Request

from feedmill.control.tokens import verify
from feedmill.settings import settings
from feedmill_airflow.roles import EVERY_TENANT, RESOURCE, tenants_of
from feedmill_api.caller import PRIVILEGES, Caller


async def identify(request: Request) -> Caller | None:
    bearer = await bearer_scheme(request)
    if bearer and (grant := verify(bearer.credentials, settings().secret_key.get_secret_value())):
        privileges = PRIVILEGES if grant.privileges is None else grant.privileges
        return Caller(grant.name, frozenset(privileges), frozenset([grant.tenant]))
    try:
        user: Any = await get_user(request, None, bearer)
    except HTTPException:
        return None
    return None if user.is_anonymous else _caller(user, by_cookie=bearer is None)


@ttl_cache(ttl=3)
def find_account(account: str) -> Caller | None:
    """The user who made an API key, unless they have been removed or switched off."""
    with create_session() as session:
        user = session.get(User, int(account.partition("/")[0]))
        return _caller(user) if user and user.is_active and _account(user) == account else None


def _account(user: Any) -> str:
    # SQLite gives a removed user's id to the next one.
    return f"{user.id}/{user.created_on}"


def _caller(user: Any, by_cookie: bool = False) -> Caller:
    tenants = tenants_of(user)
    return Caller(
        user.username,
        frozenset(action for action, resource in user.perms if resource == RESOURCE),
        None if EVERY_TENANT in tenants else tenants,
        operator=("can_read", "DAGs") in user.perms,
        by_cookie=by_cookie,
        account=_account(user),
    )
