"""Feedmill: checked, previewed and undoable commerce feeds."""

from importlib.util import find_spec


def server_is_installed() -> bool:
    """False where only the client's own wheel is installed."""
    return find_spec("feedmill.local") is not None
