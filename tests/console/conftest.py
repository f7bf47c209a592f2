import uuid

import pytest

from tests.console.browser import PASSWORD, Console, chromium
from tests.merchant import Merchant


@pytest.fixture(scope="module")
def browser():
    # Playwright keeps an event loop running in this thread, so it must not outlive our tests.
    with chromium() as started:
        yield started


@pytest.fixture
def console(browser, stack):
    opened = Console(browser, stack.url)
    yield opened
    opened.context.close()
    assert opened.faults == []


@pytest.fixture(scope="session")
def shop():
    return f"shop-{uuid.uuid4().hex[:8]}"


@pytest.fixture(scope="session")
def manager(stack, shop):
    """A commerce manager of two tenants, who has none of Airflow's permissions."""
    tenants = ("--instance", shop, "--instance", f"{shop}-outlet")
    add = ("users", "add", f"manager-{shop}", "--role", "commerce-manager", *tenants)
    stack.cli(*add, env={"FEEDMILL_PASSWORD": PASSWORD}, check=True)
    return f"manager-{shop}"


@pytest.fixture
def merchant(stack, tenant):
    return Merchant(stack, tenant)


@pytest.fixture
def visit(console, stack, tenant):
    """Open a place in a tenant of the test's own. A token is seconds quicker to make than a user."""

    def visit(place, privileges=None):
        console.use_token(stack.token(tenant, privileges))
        console.open(f"{tenant}/{place}")

    return visit
