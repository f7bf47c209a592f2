import os
import uuid
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

from feedmill.local.databases import MongoDB, MySQL
from feedmill.local.home import Home
from feedmill.settings import settings
from feedmill.stores.memory import MemoryStore
from tests import profiles
from tests.stack import Stack

pytest_plugins = ["tests.needs", "tests.fixtures", "tests.parallel"]

# Read before any test changes the environment.
CONFIGURED = {kind.setting: os.environ.get(kind.setting) for kind in (MongoDB, MySQL)}

# No test may reach AWS, or look for credentials there.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
)


@contextmanager
def own_server(kind, folder, *options):
    home = Home(folder)
    with home.changing():
        server = kind(home)
        try:
            server.start(*options)
            yield server.url
        finally:
            server.service.stop()


@pytest.fixture(scope="session")
def own_mysql(tmp_path_factory):
    """The address of a MySQL or MariaDB that no other worker uses, so a test may freeze or reconfigure it."""
    with own_server(MySQL, tmp_path_factory.mktemp("mysql")) as url:
        yield url


@pytest.fixture(scope="session")
def servers(shared_server):
    """The addresses of a real MongoDB and a real MySQL, as settings. All workers share them.

    Unless it is a configured one, that MongoDB takes failpoints. Limit each to a namespace of your own.
    """
    options = {MongoDB: ["--setParameter=enableTestCommands=1"], MySQL: []}
    return {kind.setting: CONFIGURED[kind.setting] or shared_server(kind, *options[kind]) for kind in options}


@pytest.fixture(scope="session")
def stack_stage():
    """A stage of the stack's own, or its reconciler would end the runs that tests make in process."""
    return f"stack{uuid.uuid4().hex[:8]}"


@pytest.fixture(scope="session")
def stack(request, stack_stage, tmp_path_factory):
    """One real stack for the whole session. FEEDMILL_TEST_HOME names a running one to use and leave up."""
    if running := os.environ.get("FEEDMILL_TEST_HOME"):
        yield Stack(Path(running))
        return
    own = {"STAGE": stack_stage, "FEEDMILL_MAX_LANES": "4", "FEEDMILL_SOURCE_HOSTS": "127.0.0.1:*"}
    with Stack(tmp_path_factory.mktemp("stack"), request.getfixturevalue("servers") | own).up() as started:
        yield started


@pytest.fixture
def stack_stores(stack, monkeypatch):
    """Point this process at the stack's databases and files."""
    for name, value in stack.settings.items():
        monkeypatch.setenv(name, value)
    settings.cache_clear()
    yield
    settings.cache_clear()


@pytest.fixture(scope="session")
def stage():
    return f"test{uuid.uuid4().hex[:8]}"


@pytest.fixture
def own_files(stage, tmp_path, monkeypatch):
    """Settings with a folder of the test's own, and no database."""
    own = {"STAGE": stage, "FEEDMILL_FILES": str(tmp_path / "files"), "FEEDMILL_SECRET_KEY": uuid.uuid4().hex}
    for name, value in own.items():
        monkeypatch.setenv(name, value)
    for name in CONFIGURED:
        monkeypatch.delenv(name, raising=False)
    settings.cache_clear()
    yield
    settings.cache_clear()


@pytest.fixture
def stores(servers, own_files, monkeypatch):
    """Point this process at the servers. Tests share databases, and keep apart by tenant."""
    for name, value in servers.items():
        monkeypatch.setenv(name, value)
    settings.cache_clear()


@pytest.fixture
def catalog_store(request, own_files, monkeypatch):
    """As `stores`, but in memory with `--store=memory`. A test that needs MongoDB itself adds `stores`."""
    if request.config.getoption("store") == "real":
        request.getfixturevalue("stores")
        return
    in_memory = cache(lambda service, tenant, catalog: MemoryStore(f"{service}/{catalog}"))
    monkeypatch.setattr("feedmill.domains.catalog.entities.Documents", in_memory)
    profiles.keep_in_memory(monkeypatch)


@pytest.fixture(scope="session")
def programs():
    """Ask for this to install or start another program, such as LibreOffice. It only marks the test."""


@pytest.fixture
def tenant():
    return f"t-{uuid.uuid4().hex[:10]}"


@pytest.fixture(scope="session")
def samples():
    if not os.environ.get("FEEDMILL_SAMPLES"):
        pytest.skip("FEEDMILL_SAMPLES does not name a folder of public sample files")
    return Path(os.environ["FEEDMILL_SAMPLES"])
