import pkgutil
from importlib import import_module

import pytest

from feedmill import cli, control
from feedmill.cli.main import application
from feedmill.control import registry
from feedmill.control.definitions.crud import DefinitionKind
from feedmill.control.storage import MongoCollection
from feedmill_api import routes
from feedmill_api.app import ROUTES


def modules_of(package):
    found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    return [import_module(module.name) for module in found]


@pytest.mark.parametrize(
    "kind, listed", [(MongoCollection, registry.TABLES), (DefinitionKind, registry.KINDS)]
)
def test_the_registry_lists_all_that_control_declares(kind, listed):
    declared = [one for module in modules_of(control) for one in vars(module).values() if type(one) is kind]
    assert declared
    assert [one for one in declared if one not in listed] == []


def test_every_module_of_routes_or_commands_is_listed():
    assert set(ROUTES) == set(modules_of(routes))
    apps = {module.app for module in modules_of(cli) if hasattr(module, "app")}
    assert {group.typer_instance for group in application().registered_groups} == apps
