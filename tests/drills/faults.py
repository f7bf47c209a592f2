"""What goes wrong. Each fault touches only the processes and files of the stack that it is given."""

import errno
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import psutil

from feedmill.local.service import LocalService
from feedmill.local.state import API_SERVER, SCHEDULER, SERVICES
from tests.drills.workloads import new_merchant
from tests.stack import Stack

DISK_MB = 1024
QUICK_SECONDS = 10


class TooLate(Exception):
    """The runs had ended before the fault came."""


@contextmanager
def small_disk(folder):
    """Mount a filesystem that can be filled without harm, which takes root."""
    folder.mkdir(parents=True)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_MB}m", "tmpfs", folder]
    mounted = subprocess.run(mount, capture_output=True).returncode == 0
    try:
        yield
    finally:
        if mounted:
            subprocess.run(["umount", folder], check=True)


def _kill(*processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@dataclass
class Faults:
    """Each method returns when the fault is over, and `feedmill up` has started what it killed."""

    stack: Stack
    chance: Random
    # How long each 503 took, in seconds.
    refusals: list[float] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)

    @property
    def files(self):
        return Path(self.stack.settings["FEEDMILL_FILES"])

    @property
    def can_fill(self):
        return self.files.is_mount() and shutil.disk_usage(self.files).total <= DISK_MB * 2**20

    def _process(self, name):
        process = LocalService(name, self.stack.home.path).process()
        assert process, f"{name} is not running"
        return process

    def _family(self, name):
        return [process := self._process(name), *process.children(recursive=True)]

    def _up(self):
        self.stack.cli("up", check=True)

    def _refused(self, ask=lambda api: api.get("/runs")):
        api, began = new_merchant(self.stack).api, time.monotonic()
        reply = ask(api)
        self.refusals.append(seconds := time.monotonic() - began)
        if reply.status_code != 503 or seconds > QUICK_SECONDS:
            self.broken.append(f"A {reply.status_code} after {seconds:.1f} s, while a store was down")

    def lane(self):
        """Tasks are the children of the scheduler's workers. Between two tasks, wait for the next."""
        scheduler, limit = self._process(SCHEDULER), time.monotonic() + 3
        while time.monotonic() < limit:
            with suppress(psutil.NoSuchProcess):
                workers = {worker.pid for worker in scheduler.children()}
                tasks = [each for each in scheduler.children(recursive=True) if each.ppid() in workers]
                if tasks := [each for each in tasks if each.status() != psutil.STATUS_ZOMBIE]:
                    return _kill(*self.chance.sample(tasks, self.chance.randint(1, len(tasks))))
            time.sleep(0.05)
        raise TooLate

    def scheduler(self):
        """Half of the time its workers outlive it."""
        _kill(*self._family(SCHEDULER)[: self.chance.choice([1, None])])
        self._up()

    def api_server(self):
        _kill(*self._family(API_SERVER))
        self._up()

    def mongodb(self):
        _kill(self._process("mongodb"))
        self._refused()
        self._up()

    def mysql(self):
        _kill(self._process("mysql"))
        time.sleep(self.chance.uniform(0, 2))
        self._up()

    def everything(self):
        _kill(*(process for name in reversed(SERVICES) for process in self._family(name)))
        self._up()

    def full_disk(self):
        assert self.can_fill
        ballast = self.files / "ballast"
        try:
            with ballast.open("wb", buffering=0) as file:
                self._top_up(file)
                self._refused(_upload)
                # Runs that fail give back the room of their drafts.
                for _ in range(self.chance.randint(20, 60)):
                    self._top_up(file)
                    time.sleep(0.1)
        finally:
            ballast.unlink()

    @staticmethod
    def _top_up(file):
        try:
            while True:
                file.write(bytes(2**22))
        except OSError as error:
            assert error.errno == errno.ENOSPC

    @contextmanager
    def _frozen(self, name):
        process = self._process(name)
        process.suspend()
        try:
            yield
        finally:
            process.resume()

    def _stutter(self, name):
        for _ in range(4):
            with self._frozen(name):
                time.sleep(self.chance.uniform(0.2, 1.5))
            time.sleep(0.1)

    def slow_mongodb(self):
        with self._frozen("mongodb"):
            self._refused()
        self._stutter("mongodb")

    def slow_mysql(self):
        with self._frozen("mysql"):
            time.sleep(self.chance.uniform(2, 8))
        self._stutter("mysql")


def _upload(api):
    content = bytes(2**25)
    made = api.post("/batch-uploads", json={"fileName": "late.csv", "fileSize": len(content)})
    return api.put(made.raise_for_status().json()["presignedUrl"], content=content)
