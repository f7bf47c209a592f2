"""Marks each test with what it needs, going by the fixtures that it uses."""

import pytest

# For each marker: what it means, and the fixtures that bring it.
NEEDS = {
    "databases": (
        "needs MongoDB or MySQL, even with --store=memory",
        {"servers", "own_mysql", "managed_mysql", "documents", "tables"},
    ),
    "stack": ("needs a running Airflow", {"stack", "own_stack"}),
    "browser": ("needs Chromium", {"browser"}),
    "programs": ("installs or starts other programs", {"programs", "moto", "bucket"}),
}


def pytest_addoption(parser):
    parser.addoption(
        "--store",
        choices=["real", "memory"],
        default="real",
        help="memory: keep catalogs in memory, and leave out the tests that need a server or another program",
    )


def pytest_configure(config):
    for marker, (meaning, _) in NEEDS.items():
        config.addinivalue_line("markers", f"{marker}: {meaning}")


def fixtures_of(item):
    """Also those that its parameters name, which `getfixturevalue` asks for only once the test runs."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    named = (parameters.get(name) for name in ("open_store", "sql_server", "server", "store"))
    # pytest lists plain parameters as fixtures too.
    return set(item.fixturenames) - set(parameters) | {name for name in named if isinstance(name, str)}


# Before `-m` selects by the markers.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    quick, others = [], []
    for item in items:
        used = fixtures_of(item)
        needs = [marker for marker, (_, fixtures) in NEEDS.items() if fixtures & used]
        for marker in needs:
            item.add_marker(marker)
        (others if needs else quick).append(item)
    if config.getoption("store") == "memory":
        config.hook.pytest_deselected(items=others)
        items[:] = quick
