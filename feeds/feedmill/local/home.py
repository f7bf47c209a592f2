"""The private folder that holds one stack's data, logs, ports and passwords."""

import json
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import Field

from feedmill.deployment import locked
from feedmill.model.errors import FeedmillError
from feedmill.settings import Environment

LOOPBACK = "127.0.0.1"


class LocalSettings(Environment):
    home: Path = Path("~/.feedmill")
    # Downloaded programs, which all homes share.
    cache: Path = Field(
        default_factory=lambda: Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "feedmill")
    )
    # The API server's. By default the one that it had last time, and 8080 at first.
    port: int | None = Field(default=None, ge=1, le=65535)
    # Run the x86-64 builds under QEMU even where native ones exist.
    emulate: bool = False
    sql_server: Literal["mysql", "mariadb"] | None = None


@contextmanager
def free_port(first: int) -> Iterator[int]:
    """The first free port from this one on, kept from other stacks while its server starts."""
    for port in range(first, 65536):
        # A server binds many seconds later. Until then, the UDP port of that number marks it as spoken for.
        with socket.socket(type=socket.SOCK_DGRAM) as claim:
            try:
                claim.bind((LOOPBACK, port))
                socket.create_server((LOOPBACK, port)).close()
            except OSError:
                continue
            yield port
            return
    raise FeedmillError(f"No port from {first} on is free")


class Home:
    """The stack's folder, `~/.feedmill` by default."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = (path or LocalSettings().home).expanduser().resolve()
        self._claims = ExitStack()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold this while starting or stopping services."""
        self.path.mkdir(parents=True, exist_ok=True)
        self.path.chmod(0o700)
        with locked(self.path / "lock"), self._claims:
            yield

    def write(self, name: str, text: str) -> Path:
        """Replace a file, whole or not at all, with one that only its owner can read."""
        draft = self.path / f"{name}.draft"
        draft.touch(0o600)
        with draft.open("w") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        return draft.replace(self.path / name)

    def recall(self, name: str) -> dict[str, str]:
        with suppress(FileNotFoundError):
            return dict(json.loads((self.path / f"{name}.json").read_text()))
        return {}

    def remember(self, name: str, values: dict[str, str]) -> None:
        self.write(f"{name}.json", json.dumps(values, indent=2))

    def secret(self, name: str) -> str:
        known = self.recall("secrets")
        if name not in known:
            known[name] = secrets.token_hex(12 if name.endswith("password") else 32)
            self.remember("secrets", known)
        return known[name]

    def port(self, name: str, first: int, *, running: bool, wanted: int | None = None) -> int:
        """A service keeps its port from one start to the next, unless something else has taken it."""
        known = self.recall("ports")
        if not running:
            known[name] = str(self._claims.enter_context(free_port(wanted or int(known.get(name, first)))))
            self.remember("ports", known)
        return int(known[name])
