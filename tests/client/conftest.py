from tests.api.site import app
from tests.client.served import served
from tests.control.rig import rig

__all__ = ["app", "rig", "served"]
