"""What a planner may ask about the other runs that write to the same store."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from feedmill.engine.feed import Run, Slice


@dataclass(frozen=True)
class PastRun:
    """An earlier run, and how each of its slices went."""

    run: "Run[Any]"
    slices: Sequence["Slice"]
    # The import itself, or the one at the start of its chain of undos.
    original_id: str


class History:
    """Questions about other runs. This base class knows of none; `control` gives real runs a subclass."""

    def newer_files(self) -> Iterable["Run[Any]"]:
        """The applied runs of the same job whose data is newer than this run's, newest first."""
        return ()

    def files_of_source(self) -> Iterable["Run[Any]"]:
        """If this run fetched its file: the latest runs of its job that fetched and imported one."""
        return ()

    def writers_since(self, moment: datetime) -> Iterable[PastRun]:
        """The other runs that may have written since that moment."""
        return ()

    def deleters_since(self, moment: datetime, entity: str) -> Iterable[tuple["Run[Any]", bool]]:
        """The imports that deleted such records and are not undone, oldest first, and which were approved."""
        return ()
