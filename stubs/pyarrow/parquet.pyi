from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from pyarrow import Schema, Table

class ParquetFile(AbstractContextManager[ParquetFile]):
    metadata: Any
    schema_arrow: Schema
    def __init__(self, source: Path) -> None: ...
    def __exit__(self, *error: object) -> None: ...
    def read_row_groups(self, row_groups: Iterable[int], columns: list[str] | None = None) -> Table: ...

def __getattr__(name: str) -> Any: ...
