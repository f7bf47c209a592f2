from tests.api.site import anyone, api, app
from tests.control.importer import importer
from tests.control.rig import rig

__all__ = ["anyone", "api", "app", "importer", "rig"]
