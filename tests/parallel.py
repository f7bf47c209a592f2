"""What pytest-xdist's workers share, and which tests stay together in one worker."""

import shutil
import tempfile
import uuid
from pathlib import Path

import pytest

from feedmill.local.databases import MongoDB, MySQL
from feedmill.local.home import Home
from feedmill.local.service import LocalService
from tests.needs import fixtures_of

# A test joins the first group whose fixtures it uses, or else stays with its file. These take longest
# and mostly wait, so they start first.
GROUPS = {
    "session-stack": {"stack_stage"},
    # One after the other, since two cores cannot start them all at once.
    "own-clusters": {"stack", "own_stack", "members"},
    "own-sql": {"other_sql", "own_mysql"},
}
SHARED_HOME = pytest.StashKey[Path]()


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        config.stash[SHARED_HOME] = Path(config.workerinput["shared_home"])
    else:
        home = Path(tempfile.gettempdir(), f"feedmill-tests-{uuid.uuid4().hex[:8]}").resolve()
        config.stash[SHARED_HOME] = home
        config.add_cleanup(lambda: remove(home))


def pytest_configure_node(node):
    node.workerinput["shared_home"] = str(node.config.stash[SHARED_HOME])


@pytest.fixture(scope="session")
def shared_server(pytestconfig):
    """Gives a server's address. The first worker to ask starts it, and it stops when all have ended."""

    def address(kind, *options):
        home = Home(pytestconfig.stash[SHARED_HOME])
        with home.changing():
            server = kind(home)
            server.start(*options)
            return server.url

    return address


def remove(home):
    if home.exists():
        for kind in (MongoDB, MySQL):
            LocalService(kind.name, home).stop()
        shutil.rmtree(home)


def group_of(item):
    used = fixtures_of(item)
    return next((name for name, fixtures in GROUPS.items() if fixtures & used), item.module.__name__)


# A wrapper, to come before xdist reads the markers.
@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        for item in items:
            item.add_marker(pytest.mark.xdist_group(group_of(item)))
        ranks = {name: rank for rank, name in enumerate(GROUPS)}
        items.sort(key=lambda item: ranks.get(group_of(item), len(ranks)))
    return (yield)
