"""The three installations that are drilled. Each has its own databases, so they can run side by side."""

import logging
import os
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import boto3
from moto.server import ThreadedMotoServer

from feedmill.local.databases import MongoDB, MySQL
from feedmill.local.home import LOOPBACK, Home, free_port
from feedmill.settings import settings
from tests.drills.faults import CeleryFaults, LocalFaults, NetworkFaults, small_disk
from tests.drills.network import Link
from tests.production.topology import Topology
from tests.stack import Stack

# A CSV file of more than twice this size is planned in partitions.
PARTITIONS = {"FEEDMILL_PARTITION_BYTES": "50000"}


def _use(variables):
    """Point this process at a site's stores."""
    os.environ.update(variables)
    settings.cache_clear()


@contextmanager
def _databases(folder):
    with ExitStack() as running:
        with (home := Home(folder)).changing():
            servers = [kind(home) for kind in (MongoDB, MySQL)]
            for server in servers:
                running.callback(server.service.stop)
                server.start()
        yield servers


@contextmanager
def local(folder):
    """What `feedmill up` starts. Like the others, it gives the stack and a maker of its faults."""
    # Away from the usual port, which another stack might take while this one's API server is dead.
    with free_port(21500) as port:
        own = PARTITIONS | {"FEEDMILL_PORT": str(port)}
    with small_disk(folder / "files"), Stack(folder, own).up() as stack:
        _use(stack.settings)
        yield stack, partial(LocalFaults, stack)


@contextmanager
def network(folder):
    """The same stack, with its files on moto's S3, and a link that can be cut before each store."""
    with ExitStack() as running:
        servers = running.enter_context(_databases(folder))
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        (s3 := ThreadedMotoServer(LOOPBACK, 0, verbose=False)).start()
        running.callback(s3.stop)
        ports = {server.name: server.port for server in servers} | {"s3": s3.get_host_and_port()[1]}
        links = {name: running.enter_context(Link(port)) for name, port in ports.items()}

        def addresses(port_of):
            found = {"AWS_ENDPOINT_URL_S3": f"http://{LOOPBACK}:{port_of['s3']}"}
            for each in servers:
                found[each.setting] = each.url.replace(f":{each.port}/", f":{port_of[each.name]}/")
            return found

        bucket = {
            "S3_BUCKET_NAME": "drills",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        _use(bucket | addresses(ports))
        boto3.client("s3").create_bucket(Bucket=bucket["S3_BUCKET_NAME"])
        linked = addresses({name: link.port for name, link in links.items()})
        stack = running.enter_context(Stack(folder, PARTITIONS | bucket | linked).up())
        # The checks read the stores directly.
        _use(stack.settings | addresses(ports))
        yield stack, partial(NetworkFaults, stack, links=links)


class RestartableTopology(Topology):
    def __init__(self, folder, databases):
        super().__init__(folder, databases)
        self._commands = {}

    def _start(self, name, command, env=None):
        self._commands[name] = command, env
        return super()._start(name, command, env)

    def restart(self, name):
        """As Compose does for a service that has died."""
        self.started[name].start(*self._commands[name])
        return self.started[name]


@contextmanager
def celery(folder):
    """The services of docker/compose.yaml, with two workers of two slots each."""
    with _databases(folder / "databases") as servers:
        own = {server.setting: server.url for server in servers} | PARTITIONS
        own |= {"AIRFLOW__CELERY__WORKER_CONCURRENCY": "2", "AIRFLOW__CORE__PARALLELISM": "4"}
        # A cluster is made anew each time, also in a folder that was kept.
        with RestartableTopology(Path(tempfile.mkdtemp(dir=folder)), own).up() as stack:
            _use({name: value for name, value in stack.settings.items() if name != "TMPDIR"})
            yield stack, partial(CeleryFaults, stack)


SITES = {"local": local, "network": network, "celery": celery}
