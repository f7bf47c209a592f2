"""A real user makes a key, which follows their privileges, and revokes it."""

import httpx
from playwright.sync_api import expect

from tests.e2e.test_users import add, soon


def test_a_key_is_shown_once_follows_its_maker_and_is_revoked(console, stack, tenant):
    user = add(stack, "--role", "operations", "--instance", tenant)
    console.open(f"{tenant}/keys")
    console.sign_in(user)

    def make(name, *jobs):
        console.press("New key")
        console.enter({"Name": name, "Last day": "2099-01-01"})
        expect(console.field("Erase people")).to_have_count(0)
        console.front.get_by_text("Limit it to jobs").click()
        for job in jobs:
            console.field(job).check()
        assert console.barriers() == []
        console.press("Create key")
        headers = {"Authorization": f"Bearer {console.field('Token').input_value()}"}
        console.press("Done")
        return lambda: httpx.get(f"{stack.url}/v1/me", headers=headers, timeout=60)

    erp = make("erp", "Price import")
    assert erp().json()["jobs"] == ["pim-price-import/pim-price-import"]
    console.press("Revoke")
    console.press("Revoke")
    expect(console.rows("Keys")).to_contain_text("Revoked")
    expect(console.rows("Keys")).not_to_contain_text("Never")
    assert erp().status_code == 401

    shop = make("shop")
    assert shop().json()["privileges"] == ["executeBatch", "uploadBatchFile", "viewBatchHistory"]
    stack.cli("users", "remove", user, check=True)
    soon(lambda: shop().status_code == 401)
