"""The services of docker/compose.yaml as plain processes on loopback, with its commands and settings."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest
import redis

from feedmill.local.home import LOOPBACK, free_port
from feedmill.local.programs import conda, debian
from feedmill.local.service import LocalService, unconfigured
from tests.stack import Stack

ROOT = Path(__file__).parents[2]
WORKERS = ("worker-1", "worker-2")
# The addresses in the Compose file, each of which becomes a free port.
ADDRESSES = {"postgres": 5432, "redis": 6379, "s3": 8333, "api-server": 8080}


def compose(env_file, *arguments, **variables):
    """Compose's own reading of the file, which needs no Docker engine."""
    program = conda("docker-compose")
    command = program.command("docker-compose", "-f", ROOT / "docker/compose.yaml", "--env-file", env_file)
    env = {"HOME": str(Path(env_file).parent)} | variables
    return subprocess.run([*command, "config", *arguments], env=env, capture_output=True, text=True)


def services(folder, **variables):
    subprocess.run([ROOT / "docker/new-env", folder / ".env"], check=True, capture_output=True)
    done = compose(folder / ".env", "--format=json", **variables)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def answers(ask, *errors):
    def ready():
        with suppress(*errors):
            return ask()
        return False

    return ready


def serves(url):
    return answers(lambda: httpx.get(url, trust_env=False).is_success, httpx.TransportError)


def postgres_programs(folder):
    if installed := sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")):
        return installed[-1].parent
    with pytest.MonkeyPatch.context() as patch:
        # The usual cache may be closed to the user that the server runs as.
        patch.setenv("FEEDMILL_CACHE", str(folder / "programs"))
        found = conda("postgresql")
    if not found.launcher:
        return found.prefix / "bin"
    # PostgreSQL starts its own programs, so it cannot be emulated.
    debian("postgresql", "pg_ctlcluster")
    return max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent


@contextmanager
def postgres(env, port):
    """It refuses to run as root, so it is no `Service`, and its folder is not one of pytest's."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        programs = postgres_programs(folder)
        (folder / "password").write_text(env["POSTGRES_PASSWORD"])
        if user:
            shutil.chown(folder, user)
            shutil.chown(folder / "password", user)

        def run(program, *arguments):
            done = subprocess.run(
                [programs / program, *arguments], cwd=folder, user=user, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr

        account = env["POSTGRES_USER"]
        run("initdb", "data", "-U", account, "--pwfile=password", "--auth=scram-sha-256", "-EUTF8", "-N")
        run("pg_ctl", "start", "-Ddata", "-llog", "-o", f"-h {LOOPBACK} -p {port} -k '' -F")
        try:
            url = f"postgresql://{account}:{env['POSTGRES_PASSWORD']}@{LOOPBACK}:{port}/postgres"
            with psycopg.connect(url, autocommit=True) as server:
                server.execute(f"CREATE DATABASE {account}")
            yield
        finally:
            run("pg_ctl", "stop", "-Ddata", "-mimmediate")


def redis_server(folder):
    if not shutil.which("apt-get"):
        return conda("redis-server").command("redis-server")
    # Debian's redis-server package is just this link, and a system service that we do not want.
    (folder / "redis-server").symlink_to(debian("redis-tools", "redis-check-rdb"))
    return [str(folder / "redis-server")]


class Topology(Stack):
    def __init__(self, folder, databases):
        """MongoDB and MySQL are the test session's own."""
        super().__init__(folder / "client")
        self.folder, self.databases, self.started = folder, databases, {}

    @property
    def settings(self):
        return self.env

    @contextmanager
    def up(self):
        with ExitStack() as self.running:
            self.ports = {name: self._port() for name in ADDRESSES}
            public = {
                "PUBLIC_URL": f"http://{LOOPBACK}:{self.ports['api-server']}",
                # Not the name that the services use, as behind a proxy.
                "S3_PUBLIC_URL": f"http://localhost:{self.ports['s3']}",
            }
            # With one slot each, two lanes are on two workers.
            found = json.dumps(
                services(self.folder, STAGE=f"celery{uuid.uuid4().hex[:8]}", WORKER_SLOTS="1", **public)
            )
            for name, port in ADDRESSES.items():
                found = found.replace(f"{name}:{port}", f"{LOOPBACK}:{self.ports[name]}")
            self.services = json.loads(found.replace("$$", "$"))
            self.env = self.environment("api-server")
            self._start_stores()
            migration = self.run("migrate", self.services["migrate"]["command"])
            assert migration.wait() == 0, migration.stdout.read()
            self._start_airflow()
            yield self

    def environment(self, name):
        """What Compose gives a service, with a disk of its own."""
        home = self.folder / name
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        own = {
            "AIRFLOW_HOME": str(home),
            "FEEDMILL_HOME": str(home / "feedmill"),
            "TMPDIR": str(home / "tmp"),
            "HOSTNAME": name,
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "AIRFLOW__API__HOST": LOOPBACK,
            "AIRFLOW__API__PORT": str(self.ports["api-server"]),
            "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        return self.described(name)["environment"] | self.databases | own

    def described(self, name):
        return self.services["worker" if name in WORKERS else name]

    def run(self, name, command):
        """Start a command as if in a service's container."""
        env = unconfigured() | self.environment(name)
        return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def signal(self, name, number):
        """To all of a service's processes, as when its machine stalls or dies."""
        parent = self.started[name].process()
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def _port(self):
        return self.running.enter_context(free_port(21000))

    def _start(self, name, command, env=None):
        service = self.started[name] = LocalService(name, self.folder)
        self.running.callback(service.stop, patience=0)
        service.start(command, env)
        return service

    def _start_stores(self):
        (data := self.folder / "s3").mkdir()
        # Of two values for a flag, the later counts.
        flags = [f"-dir={data}", f"-s3.ip.bind={LOOPBACK}", f"-s3.port={self.ports['s3']}"]
        flags += [f"-{part}.port={self._port()}" for part in ("master", "volume", "filer")]
        flags += [f"-{part}.port.grpc={self._port()}" for part in ("master", "volume", "filer", "s3")]
        flags += [f"-{part}.localSocket={part}.sock" for part in ("filer", "s3")]
        described = self.services["s3"]
        weed = conda("seaweedfs").command(*described["entrypoint"], *described["command"], *flags)
        s3 = self._start("s3", weed, described["environment"])

        options = ["--bind", LOOPBACK, "--port", str(self.ports["redis"]), "--set-proc-title", "no"]
        broker = self._start(
            "redis", [*redis_server(self.folder), *self.services["redis"]["command"][1:], *options]
        )
        self.running.enter_context(postgres(self.services["postgres"]["environment"], self.ports["postgres"]))
        with redis.from_url(self.env["AIRFLOW__CELERY__BROKER_URL"]) as client:
            broker.wait(answers(client.ping, redis.RedisError))
        s3.wait(serves(f"{self.env['AWS_ENDPOINT_URL_S3']}/healthz"))

    def _start_airflow(self):
        # A log server would listen on every interface.
        more = {"api-server": [], "dag-processor": [], "scheduler": ["--skip-serve-logs"]}
        more |= {name: ["--skip-serve-logs", "--celery-hostname", name] for name in WORKERS}
        for name, options in more.items():
            self._start(name, [*self.described(name)["command"], *options], self.environment(name))
        self.started["api-server"].wait(serves(f"{self.url}/v1/ready"))
        self.started["api-server"].wait(serves(f"{self.url}/execution/health"))
        for name in WORKERS:
            worker = self.started[name]
            worker.wait(lambda worker=worker: f"celery@{worker.name} ready" in worker.log.read_text())
        self.operator = self.login(password=self.services["migrate"]["environment"]["FEEDMILL_PASSWORD"])
        self.started["dag-processor"].wait(
            lambda: self.operator.get("/api/v2/dags/pim_catalog_import").is_success
        )
