"""What the modules of this package declare, so that a new one plugs in without an edit elsewhere.

| list      | of                   | used for                                  |
|-----------|----------------------|-------------------------------------------|
| TABLES    | records.Table        | indexes, and the relay of pending events  |
| KINDS     | definitions.Kind     | cascading deletes                         |
| PERIODIC  | reconciler.Periodic  | work that the API server repeats          |
| CONSUMERS | events.Consumer      | delivery of every event, at least once    |
"""

import pkgutil
from functools import cache
from importlib import import_module
from typing import Any, Literal

from feedmill import control


@cache
def declared(name: Literal["TABLES", "KINDS", "PERIODIC", "CONSUMERS"]) -> list[Any]:
    found = pkgutil.walk_packages(control.__path__, f"{control.__name__}.")
    return [item for module in found for item in getattr(import_module(module.name), name, ())]
