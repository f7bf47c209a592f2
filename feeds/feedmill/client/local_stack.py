"""The address of this machine's stack, and tokens for it. Both need the full package."""

import getpass
from collections.abc import Sequence


def local_url() -> str:
    from feedmill.local.home import Home
    from feedmill.local.state import server_environment

    return server_environment(Home()).get("CALLBACK_BASE_URL", "")


def local_token(
    instance: str, privileges: Sequence[str] | None = None, hours: float = 24, name: str | None = None
) -> str:
    from feedmill.control.tokens import TenantGrant, sign
    from feedmill.local.home import Home
    from feedmill.local.state import server_environment

    grant = TenantGrant(f"cli:{name or getpass.getuser()}", instance, privileges)
    return sign(grant, server_environment(Home())["FEEDMILL_SECRET_KEY"], hours)
