import pytest

from feedmill.connectors.connections import Connection, granted
from feedmill.model.errors import Forbidden


@pytest.mark.parametrize(
    ("parts", "url"),
    [
        ({"host": "shop.test", "port": 81}, "http://shop.test:81"),
        ({"host": "shop.test", "schema": "https"}, "https://shop.test"),
        ({"host": "https://shop.test/api/", "port": 444}, "https://shop.test:444/api"),
    ],
)
def test_an_address_is_put_together_from_its_parts(parts, url):
    assert Connection("shop", "http", **parts).url == url


@pytest.mark.parametrize("listed", [["acme-eu", "b"], "acme-eu, b", '["acme-eu", "b"]'])
def test_a_connection_is_granted_only_to_the_tenants_that_it_lists(listed, monkeypatch):
    found = Connection("shop", "http", password="secret", extra={"instances": listed})
    monkeypatch.setattr("feedmill.connectors.connections.lookup", lambda: {"shop": found}.get)
    assert granted("shop", "acme-eu") is found and "secret" not in repr(found)
    assert found.listed("instances", "anything") == ["acme-eu", "b"]
    for name, tenant in (("shop", "acme"), ("other", "acme-eu")):
        with pytest.raises(Forbidden):
            granted(name, tenant)
