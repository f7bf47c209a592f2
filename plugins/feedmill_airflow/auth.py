"""Who a request comes from: a user of Airflow's auth manager, or the holder of a tenant's token."""

from typing import Any

from airflow.api_fastapi.core_api.security import bearer_scheme, get_user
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
    if user.is_anonymous:
        return None
    tenants = tenants_of(user)
    return Caller(
        user.username,
        frozenset(action for action, resource in user.perms if resource == RESOURCE),
        None if EVERY_TENANT in tenants else tenants,
        operator=("can_read", "DAGs") in user.perms,
        by_cookie=bearer is None,
    )
