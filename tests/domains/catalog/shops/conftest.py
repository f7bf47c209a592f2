import pytest

from feedmill.stores.sql.migrations import migrate
from tests.shop import Shop


@pytest.fixture
def depot(stores, tenant):
    migrate()
    return Shop(tenant, "INVENTORY_MULTI_SHEET_IMPORT")
