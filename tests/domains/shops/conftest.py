import pytest

from feedmill.stores.sql.migrations import migrate
from tests.engine.conftest import shop
from tests.shop import Shop

__all__ = ["shop"]


@pytest.fixture
def depot(stores, tenant):
    migrate()
    return Shop(tenant, "INVENTORY_MULTI_SHEET_IMPORT")
