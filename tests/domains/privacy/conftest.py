import pytest

from tests.shop import Shop


@pytest.fixture
def exports(stores, tenant):
    return Shop(tenant, "GDPR_EXPORT")


@pytest.fixture
def erasures(stores, tenant):
    return Shop(tenant, "GDPR_DELETE")
