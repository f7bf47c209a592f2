import jwt

from feedmill.control.tokens import TenantGrant, sign, verify

GRANT = TenantGrant("cli", "acme", ["viewBatch"])


def test_a_token_carries_its_tenant_and_privileges():
    assert verify(sign(GRANT, "key"), "key") == GRANT
    assert verify(sign(TenantGrant("cli", "acme", []), "key"), "key").privileges == []


def test_a_token_that_is_expired_foreign_or_unsigned_is_refused():
    claims = jwt.decode(sign(GRANT, "key"), options={"verify_signature": False})
    assert verify(sign(GRANT, "key", hours=-1), "key") is None
    assert verify(sign(GRANT, "another key"), "key") is None
    assert verify(jwt.encode(claims, None, "none"), "key") is None
    assert verify("rubbish", "key") is None


def test_a_server_without_a_key_takes_no_token():
    assert verify(sign(GRANT, ""), "") is None
