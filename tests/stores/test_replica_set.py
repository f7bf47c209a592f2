"""A real MongoDB replica set, whose primary dies while a catalog is being written."""

from contextlib import ExitStack, suppress

import pytest
from pymongo import MongoClient
from pymongo.errors import PyMongoError

from feedmill.control.operations import diagnosis
from feedmill.local.home import LOOPBACK, free_port
from feedmill.local.programs import conda
from feedmill.local.service import LocalService
from feedmill.settings import settings
from feedmill.stores.mongo import connection as mongo
from tests.remote_servers import until
from tests.shop import Shop

# Longer than a lone server is waited for, and shorter than MongoDB's default of 10 seconds.
ELECTION_MS = 4500


def ask(host, command):
    with suppress(PyMongoError), MongoClient(host, directConnection=True, timeoutMS=20_000) as client:
        return client.admin.command(command)
    return {}


@pytest.fixture
def members(stores, tmp_path, monkeypatch):
    """Three servers by address, behind a URI that prefers secondaries."""
    with ExitStack() as running:
        started = {}
        for name in "abc":
            port = running.enter_context(free_port(27400))
            (data := tmp_path / name).mkdir()
            service = started[f"{LOOPBACK}:{port}"] = LocalService(name, tmp_path)
            running.callback(service.stop, patience=0)
            options = [f"--dbpath={data}", f"--bind_ip={LOOPBACK}", f"--port={port}", "--nounixsocket"]
            options += ["--replSet=shop", "--oplogSize=50", "--wiredTigerCacheSizeGB=0.25", "--quiet"]
            options += ["--setParameter=diagnosticDataCollectionEnabled=false"]
            service.start(conda("mongodb=7.0").command("mongod", *options))
        for host, service in started.items():
            service.wait(lambda host=host: ask(host, "hello"))
        config = {
            "_id": "shop",
            "members": [{"_id": number, "host": host} for number, host in enumerate(started)],
            "settings": {"electionTimeoutMillis": ELECTION_MS, "heartbeatIntervalMillis": 500},
        }
        first = next(iter(started))
        assert ask(first, {"replSetInitiate": config})
        until(lambda: all(ask(host, "hello").get("secondary") for host in started) or primary(started), 120)
        ask(first, "replSetStepUp")
        until(lambda: sum(bool(ask(host, "hello").get("secondary")) for host in started) == 2, 120)
        uri = f"mongodb://{','.join(started)}/?replicaSet=shop&readPreference=secondaryPreferred"
        monkeypatch.setenv("MONGODB_URI", uri)
        settings.cache_clear()
        running.callback(mongo._client.cache_clear)
        running.callback(mongo.database().client.close)
        yield started


def primary(hosts):
    return next((host for host in hosts if ask(host, "hello").get("isWritablePrimary")), None)


def test_an_import_outlasts_the_death_of_the_primary(members, tenant, monkeypatch):
    shop, wanted = Shop(tenant), {f"P{n}": f"Name {n}" for n in range(300)}
    file = "productId,name\n" + "".join(f"{key},{name}\n" for key, name in wanted.items())
    store = type(shop.feed.schema.store(shop.new_run(shop.feed, {})))
    write, writes, old = store.write, [], until(lambda: primary(members))

    def write_through_a_crash(self, changes):
        if len(writes) == 1:
            members.pop(old).stop(patience=0)
        writes.append(changes)
        write(self, changes)

    monkeypatch.setattr(store, "round_trip", lambda *_: 100)
    monkeypatch.setattr(store, "write", write_through_a_crash)
    assert shop.send(file).counts == {"created": 300}
    assert (len(writes), primary(members) in members) == (3, True)

    assert {key: record["name"] for key, record in shop.stored("products").items()} == wanted
    assert shop.send(file).counts == {"unchanged": 300}
    with mongo.database("pim").products.find({"instanceId": tenant}) as cursor:
        next(cursor)
        assert f"{LOOPBACK}:{cursor.address[1]}" == primary(members)
    assert [finding.level for finding in diagnosis.mongodb_elections()] == ["ok"]


@pytest.mark.parametrize(
    ("uri", "seconds", "w"),
    [
        ("mongodb://127.0.0.1:1/", 3, "majority"),
        ("mongodb://127.0.0.1:1/?replicaSet=shop&serverselectiontimeoutms=45000&w=2", 45, 2),
    ],
)
def test_the_uris_own_options_win(uri, seconds, w):
    with MongoClient(uri, connect=False, **mongo._defaults(uri)) as client:
        assert (client.options.server_selection_timeout, client.write_concern.document["w"]) == (seconds, w)
