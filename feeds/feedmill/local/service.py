"""A program that runs in the background, and outlives the command that started it."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import psutil

from feedmill.model.errors import FeedmillError

# Every process of a service inherits this variable. It tells them from a stranger with a reused
# process id, and finds the children of a service that was killed.
MARK = "FEEDMILL_SERVICE"
# How the names of our settings and Airflow's begin.
SETTINGS = (
    "AIRFLOW__",
    "FEEDMILL_",
    "MONGODB_",
    "STAGE",
    "CALLBACK_BASE_URL",
    "S3_BUCKET",
    "BATCH_",
    "GDPR_",
    "EVENT_BUS_NAME",
    "ENABLE_EVENT_BRIDGE",
    "SKIP_LAMBDA_INVOCATION",
)


def unconfigured() -> dict[str, str]:
    """This process's variables without its settings, which may not be those of the rest of a stack."""
    return {name: value for name, value in os.environ.items() if not name.startswith(SETTINGS)}


@dataclass(frozen=True)
class LocalService:
    """One background process of the stack, such as MongoDB or Airflow's scheduler."""

    name: str
    folder: Path

    @property
    def log(self) -> Path:
        return self.folder / "logs" / f"{self.name}.log"

    @property
    def _pid_file(self) -> Path:
        return self.folder / "pids" / self.name

    def process(self) -> psutil.Process | None:
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            process = psutil.Process(int(self._pid_file.read_text()))
            if self._owns(process):
                return process
        return None

    def start(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        child = self._spawn(command, env)
        self._pid_file.parent.mkdir(exist_ok=True)
        self._pid_file.write_text(str(child.pid))
        # A new process shows its environment only once it has loaded.
        while child.poll() is None and not self.process():
            time.sleep(0.01)
        child.returncode = 0  # or Python warns that it is left running

    def run(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        """Run a step of setting up to its end."""
        if self._spawn(command, env).wait():
            self.fail("could not be set up")

    def wait(self, ready: Callable[[], object], seconds: float = 300) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            if not self.process():
                self.fail("stopped while it was starting")
            if time.monotonic() > deadline:
                self.fail(f"was not ready after {seconds:g} seconds")
            time.sleep(0.2)

    def stop(self, patience: float = 60) -> None:
        """Ask the service to end, then kill whatever is left of it."""
        if process := self.process():
            with suppress(psutil.NoSuchProcess):
                process.terminate()
            _wait_for_end([process], patience)
        while left := [process for process in psutil.process_iter() if self._owns(process)]:
            for process in left:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            _wait_for_end(left, 10)
        self._pid_file.unlink(missing_ok=True)

    @contextmanager
    def running(
        self, command: Sequence[str], ready: Callable[[], object], env: Mapping[str, str] | None = None
    ) -> Iterator[None]:
        try:
            self.start(command, env)
            self.wait(ready)
            yield
        finally:
            self.stop()

    def fail(self, what: str) -> NoReturn:
        with self.log.open("rb") as log:
            log.seek(max(self.log.stat().st_size - 4000, 0))
            end = "\n".join(log.read().decode(errors="replace").splitlines()[-25:])
        raise FeedmillError(f"{self.name} {what}. The end of {self.log}:\n{end}")

    def _spawn(self, command: Sequence[str], env: Mapping[str, str] | None) -> subprocess.Popen[bytes]:
        self.stop()
        self.log.parent.mkdir(parents=True, exist_ok=True)
        if self.log.exists():
            self.log.replace(self.log.with_suffix(".previous.log"))
        # Without SPT_NOENV, Airflow's process titles overwrite the environment that others can see.
        marks = {MARK: str(self._pid_file), "SPT_NOENV": "1"}
        with self.log.open("ab") as log:
            return subprocess.Popen(
                command,
                env={**unconfigured(), **(env or {}), **marks},
                cwd=self.log.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _owns(self, process: psutil.Process) -> bool:
        with suppress(psutil.Error, OSError):
            return bool(process.environ().get(MARK) == str(self._pid_file))
        return False


def _wait_for_end(processes: Sequence[psutil.Process], seconds: float) -> None:
    # psutil would wait for zombies too, which nothing reaps in many containers.
    def alive(process: psutil.Process) -> bool:
        with suppress(psutil.NoSuchProcess):
            ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
            return bool(process.is_running()) and not ended
        return False

    deadline = time.monotonic() + seconds
    while any(map(alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
