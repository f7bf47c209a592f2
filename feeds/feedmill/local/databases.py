"""The stack's own MongoDB and MySQL: on loopback, each with one account and a generated password."""

import getpass
import os
import platform
import shutil
from abc import ABC, abstractmethod
from contextlib import suppress

import pymysql
from pymongo import MongoClient
from pymongo.errors import OperationFailure, PyMongoError

from feedmill.local.home import LOOPBACK, Home, LocalSettings
from feedmill.local.programs import conda, debian
from feedmill.local.service import LocalService
from feedmill.model.errors import FeedmillError

USER = "feedmill"
# The server's install script runs a program from the client's package.
MARIADB = "mariadb-server-core mariadb-client-core"


class Database(ABC):
    """Made and started inside `home.changing()`."""

    name: str
    # The variable that holds its address.
    setting: str
    first_port: int

    def __init__(self, home: Home) -> None:
        self.home = home
        self.service = LocalService(self.name, home.path)
        self.password = home.secret(f"{self.name}_password")
        self.port = home.port(self.name, self.first_port, running=bool(self.service.process()))

    def start(self, *options: str) -> None:
        """Install and start it if need be, and return when it answers."""
        if not self.service.process():
            self.service.start([*self.prepare(), *options])
        self.service.wait(self.ready)

    @property
    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def prepare(self) -> list[str]:
        """Install the server and make its data folder. Returns the command that runs it."""

    @abstractmethod
    def ready(self) -> bool: ...


class MongoDB(Database):
    name = "mongodb"
    setting = "MONGODB_URI"
    first_port = 27217

    @property
    def url(self) -> str:
        return f"mongodb://{USER}:{self.password}@{LOOPBACK}:{self.port}/?authSource=admin"

    def prepare(self) -> list[str]:
        data = self.home.path / "mongodb"
        data.mkdir(exist_ok=True)
        return conda("mongodb=7.0").command(
            "mongod",
            f"--dbpath={data}",
            f"--bind_ip={LOOPBACK}",
            f"--port={self.port}",
            "--auth",
            "--nounixsocket",
            "--quiet",
            # A slow query is logged with its values, which are tenants' data.
            "--slowOpSampleRate=0",
            "--setParameter=diagnosticDataCollectionEnabled=false",
        )

    def ready(self) -> bool:
        with suppress(PyMongoError):
            try:
                self._ask(self.url, {"ping": 1})
            except OperationFailure:
                # A server without accounts lets a local client create the first.
                account = {"createUser": USER, "pwd": self.password, "roles": ["root"]}
                self._ask(f"mongodb://{LOOPBACK}:{self.port}", account | {"writeConcern": {"j": True}})
            return True
        return False

    @staticmethod
    def _ask(url: str, command: dict[str, object]) -> None:
        client: MongoClient[dict[str, object]]
        with MongoClient(url, serverSelectionTimeoutMS=1000) as client:
            client.admin.command(command)


class MySQL(Database):
    """MySQL or MariaDB."""

    name = "mysql"
    setting = "FEEDMILL_MYSQL_URL"
    first_port = 3506

    @property
    def url(self) -> str:
        return f"mysql+pymysql://{USER}:{self.password}@{LOOPBACK}:{self.port}/"

    def prepare(self) -> list[str]:
        kind = self._kind()
        common = ["--no-defaults", *([f"--user={getpass.getuser()}"] if os.geteuid() == 0 else [])]
        if kind == "mariadb":
            server = [debian(MARIADB, "mariadbd"), *common]
            debian(MARIADB, "my_print_defaults")
            # Given --user, this script fails on a path with a space.
            initialise = [debian(MARIADB, "mariadb-install-db"), "--no-defaults"]
            # Without --force, it fails where the machine's own name does not resolve.
            initialise += ["--skip-test-db", "--skip-name-resolve", "--force"]
        else:
            installed = conda("mysql-server=9")
            server = installed.command("mysqld", *common, f"--basedir={installed.prefix}")
            # QEMU has no asynchronous I/O, and the X protocol would listen on every interface.
            server += ["--innodb-use-native-aio=0", "--loose-mysqlx=OFF", "--skip-log-bin"]
            initialise = [*server, "--initialize-insecure"]
        data = self.home.path / kind
        if not data.exists():
            draft = data.with_suffix(".draft")
            self.service.stop()
            shutil.rmtree(draft, ignore_errors=True)
            self.service.run([*initialise, f"--datadir={draft}"])
            draft.rename(data)
        # The server runs these before it takes a connection.
        account = f"'{USER}'@'{LOOPBACK}'"
        accounts = self.home.write(
            "accounts.sql",
            f"CREATE USER IF NOT EXISTS {account} IDENTIFIED BY '{self.password}';\n"
            f"GRANT ALL ON *.* TO {account} WITH GRANT OPTION;\n"
            "ALTER USER 'root'@'localhost' ACCOUNT LOCK;\n",
        )
        return [
            *server,
            f"--datadir={data}",
            f"--init-file={accounts}",
            f"--bind-address={LOOPBACK}",
            f"--port={self.port}",
            # Relative to the data folder, since a socket's path holds only about 100 bytes.
            "--socket=mysql.sock",
            "--skip-name-resolve",
            "--local-infile=1",
            "--character-set-server=utf8mb4",
            "--innodb-buffer-pool-size=512M",
            "--max-allowed-packet=64M",
        ]

    def ready(self) -> bool:
        with suppress(pymysql.MySQLError):
            pymysql.connect(
                host=LOOPBACK, port=self.port, user=USER, password=self.password, read_timeout=5
            ).close()
            return True
        return False

    def _kind(self) -> str:
        chosen = LocalSettings().sql_server
        for kind in ("mysql", "mariadb"):
            if (self.home.path / kind).exists():
                if chosen not in (None, kind):
                    raise FeedmillError(
                        f"FEEDMILL_SQL_SERVER is {chosen}, but {self.home.path} holds the data of {kind}. "
                        "Unset it, or choose another FEEDMILL_HOME"
                    )
                return kind
        # Where MySQL may have to be emulated, Debian's native MariaDB is many times faster.
        emulated = LocalSettings().emulate or platform.machine() == "aarch64"
        return chosen or ("mariadb" if emulated and shutil.which("apt-get") else "mysql")
