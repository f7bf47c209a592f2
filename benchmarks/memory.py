"""Peak memory, as Linux keeps it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


def high_water_mark(process: int | str) -> float:
    """In MB. `ru_maxrss` would not do, since a child inherits its parent's."""
    return int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


@contextmanager
def peak_memory(parent: int) -> Iterator[list[float]]:
    """Fills a list with the high-water marks of a process's descendants, in MB."""
    marks, done = [0.0], threading.Event()

    def sample() -> None:
        while not done.wait(0.25):
            for process in psutil.Process(parent).children(recursive=True):
                with suppress(OSError, IndexError):
                    marks.append(high_water_mark(process.pid))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield marks
    finally:
        done.set()
        sampler.join()
