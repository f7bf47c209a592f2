from tests.control.importer import importer
from tests.control.rig import rig
from tests.remote_servers import sftp

__all__ = ["importer", "rig", "sftp"]
