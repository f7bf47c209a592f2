from tests.control.rig import rig

__all__ = ["rig"]
