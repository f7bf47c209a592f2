"""Uploads, plans and results, by key: `imports/<tenant>/<upload>/…` and `results/<tenant>/<run>/…`."""

import os
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from feedmill.model.errors import NotFound
from feedmill.settings import settings


class Files(ABC):
    @abstractmethod
    def reading(self, key: str) -> AbstractContextManager[Path]:
        """The file as a local path, for as long as the context lasts. Raises NotFound."""

    @abstractmethod
    def writing(self, key: str) -> AbstractContextManager[Path]:
        """A local path to fill. The file appears whole when the context ends, or not at all."""

    @abstractmethod
    def size(self, key: str) -> int | None:
        """None if there is no such file."""

    @abstractmethod
    def delete(self, folder: str) -> None:
        """Remove every file below this folder."""

    def read(self, key: str) -> bytes:
        with self.reading(key) as path:
            return path.read_bytes()

    def write(self, key: str, data: bytes) -> None:
        with self.writing(key) as path:
            path.write_bytes(data)


class Folder(Files):
    def __init__(self, root: Path) -> None:
        self.root = root

    @contextmanager
    def reading(self, key: str) -> Iterator[Path]:
        if self.size(key) is None:
            raise NotFound(f"The file '{Path(key).name}' does not exist")
        yield self.root / key

    @contextmanager
    def writing(self, key: str) -> Iterator[Path]:
        path = self.root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
        try:
            yield draft
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def size(self, key: str) -> int | None:
        path = self.root / key
        return path.stat().st_size if path.is_file() else None

    def delete(self, folder: str) -> None:
        if (self.root / folder).exists():
            shutil.rmtree(self.root / folder)


def files() -> Files:
    return Folder(settings().files)
