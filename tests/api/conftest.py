from tests.api.site import anyone, api, app
from tests.control.rig import rig

__all__ = ["anyone", "api", "app", "rig"]
