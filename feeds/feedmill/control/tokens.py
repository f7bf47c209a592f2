"""Bearer tokens for one tenant, made with the server's key and no account. Airflow itself refuses them."""

import hmac
import time
from collections.abc import Sequence
from dataclasses import dataclass

import jwt

AUDIENCE = "feedmill-tenant"


@dataclass(frozen=True)
class TenantGrant:
    name: str
    tenant: str
    # None is every privilege.
    privileges: Sequence[str] | None = None


def _key(secret: str) -> bytes:
    # The secret also signs links and callbacks, so tokens get a key of their own.
    return hmac.digest(secret.encode(), AUDIENCE.encode(), "sha256")


def sign(grant: TenantGrant, secret: str, hours: float = 24) -> str:
    claims = {"sub": grant.name, "instanceId": grant.tenant, "privileges": grant.privileges}
    return jwt.encode(claims | {"aud": AUDIENCE, "exp": int(time.time() + hours * 3600)}, _key(secret))


def verify(token: str, secret: str) -> TenantGrant | None:
    if not secret:
        return None
    try:
        claims = jwt.decode(token, _key(secret), ["HS256"], audience=AUDIENCE)
    except jwt.InvalidTokenError:
        return None
    return TenantGrant(claims["sub"], claims["instanceId"], claims["privileges"])
