"""What a planner may ask about the other runs that write to the same store."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from feedmill.engine.feed import Run, Slice


@dataclass(frozen=True)
class PastRun:
    run: "Run[Any]"
    slices: Sequence["Slice"]
    # The import itself, or the one at the start of its chain of undos.
    original_id: str


class History:
    """The answers for a run that is alone in its store. `control` gives each real run its own."""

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
