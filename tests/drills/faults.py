"""What goes wrong. Each fault touches only the processes and files of the stack that it is given."""

import errno
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import psutil

from feedmill.control.runs.state import lease
from feedmill.local.service import LocalService
from feedmill.local.state import API_SERVER, SCHEDULER, SERVICES
from feedmill.stores.sql.connection import SILENCE_SECONDS
from tests.drills.workloads import DrilledMerchant
from tests.production.topology import WORKERS
from tests.stack import Stack

DISK_MB = 1024
QUICK_SECONDS = 10


class TooLate(Exception):
    """The runs had ended before the fault came."""


@contextmanager
def small_disk(folder):
    """Mount a filesystem that can be filled without harm, which takes root."""
    folder.mkdir(parents=True, exist_ok=True)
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


def _running_tasks(executors):
    """For each process, the tasks: the children of its workers. Between two tasks, wait for the next."""

    def tasks_of(executor):
        workers = {worker.pid for worker in executor.children()}
        tasks = [each for each in executor.children(recursive=True) if each.ppid() in workers]
        return [each for each in tasks if each.status() != psutil.STATUS_ZOMBIE]

    limit = time.monotonic() + 5
    while time.monotonic() < limit:
        with suppress(psutil.NoSuchProcess):
            if any(found := [tasks_of(executor) for executor in executors]):
                return found
        time.sleep(0.05)
    raise TooLate


@dataclass
class Faults:
    """Each public method of a subclass is a fault, and returns when that is over."""

    stack: Stack
    chance: Random
    # How long each 503 took, in seconds.
    refusals: list[float] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)

    def _refused(self, ask=lambda api: api.get("/runs")):
        api, began = DrilledMerchant(self.stack).api, time.monotonic()
        reply = ask(api)
        self.refusals.append(seconds := time.monotonic() - began)
        if reply.status_code != 503 or seconds > QUICK_SECONDS:
            self.broken.append(f"A {reply.status_code} after {seconds:.1f} s, while a store was down")


class LocalFaults(Faults):
    """`feedmill up` starts again what was killed."""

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

    def lane(self):
        [tasks] = _running_tasks([self._process(SCHEDULER)])
        _kill(*self.chance.sample(tasks, self.chance.randint(1, len(tasks))))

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
        for _ in range(3):
            with self._frozen(name):
                time.sleep(self.chance.uniform(0.2, 1.5))
            time.sleep(0.1)

    def mongodb_frozen(self):
        with self._frozen("mongodb"):
            self._refused()
        self._stutter("mongodb")

    def mysql_frozen(self):
        with self._frozen("mysql"):
            time.sleep(self.chance.uniform(2, 8))
        self._stutter("mysql")


@dataclass
class NetworkFaults(Faults):
    # By the name of its store.
    links: dict = field(default_factory=dict)

    def _cut(self, store, seconds):
        with self.links[store].silent():
            time.sleep(seconds)

    def _reset(self, store, meanwhile=None):
        with self.links[store].reset(unanswered_seconds=self.chance.uniform(0.3, 1.5)):
            if meanwhile:
                meanwhile()
            time.sleep(self.chance.uniform(1, 4))

    def mongodb_cut(self):
        with self.links["mongodb"].silent():
            self._refused()

    def mongodb_long_cut(self):
        """Every lease runs out while its holder is alive."""
        self._cut("mongodb", lease.SECONDS + 3)

    def mongodb_reset(self):
        self._reset("mongodb", self._refused)

    def mysql_cut(self):
        self._cut("mysql", self.chance.uniform(2, 6))

    def mysql_long_cut(self):
        """A lane gives up on its statement, which then reaches the server after all."""
        self._cut("mysql", SILENCE_SECONDS + 5)

    def mysql_reset(self):
        self._reset("mysql")

    def s3_cut(self):
        self._cut("s3", self.chance.uniform(2, 6))

    def s3_reset(self):
        self._reset("s3")


class CeleryFaults(Faults):
    def celery_worker(self):
        """A worker's machine dies with a task in hand, and is replaced."""
        tasks = _running_tasks([self.stack.started[name].process() for name in WORKERS])
        name = self.chance.choice([name for name, own in zip(WORKERS, tasks, strict=True) if own])
        self.stack.signal(name, signal.SIGKILL)
        worker = self.stack.restart(name)
        worker.wait(lambda: f"celery@{name} ready" in worker.log.read_text())

    def celery_broker(self):
        self.stack.signal("redis", signal.SIGKILL)
        time.sleep(self.chance.uniform(2, 6))
        broker = self.stack.restart("redis")
        broker.wait(lambda: "Ready to accept connections" in broker.log.read_text())


def _upload(api):
    content = bytes(2**25)
    made = api.post("/batch-uploads", json={"fileName": "late.csv", "fileSize": len(content)})
    return api.put(made.raise_for_status().json()["presignedUrl"], content=content)
