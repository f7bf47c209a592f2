"""A named pipe through which the API server tells a scheduler on the same machine of a new run.

It only saves time. Where the pipe is missing, the scheduler finds the run at its next look.
"""

import os
import select
from contextlib import suppress
from pathlib import Path

from airflow.configuration import AIRFLOW_HOME

PIPE = Path(AIRFLOW_HOME, "feedmill-wakeup")


def wake_scheduler() -> None:
    with suppress(OSError), os.fdopen(os.open(PIPE, os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0) as pipe:
        pipe.write(b".")


class Sleeper:
    """The scheduler's end of the pipe."""

    def __init__(self) -> None:
        self.pipes: list[int] = []
        with suppress(OSError):
            with suppress(FileExistsError):
                os.mkfifo(PIPE, 0o600)
            # Also open for writing, or the pipe would read as ended once a writer has left.
            self.pipes = [os.open(PIPE, os.O_RDWR | os.O_NONBLOCK)] if PIPE.is_fifo() else []

    def sleep(self, seconds: float) -> None:
        """Ends early after `wake_scheduler`."""
        for pipe in select.select(self.pipes, [], [], seconds)[0]:
            with suppress(BlockingIOError):
                os.read(pipe, 4096)
