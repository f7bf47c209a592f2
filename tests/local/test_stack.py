"""A stack with its own databases, as `make demo` starts it. These tests kill it, so none other shares it."""

import socket
import time
from contextlib import suppress
from urllib.parse import urlsplit

import psutil
import pymongo
import pymysql
import pytest
import sqlalchemy

from feedmill.local.service import LocalService
from feedmill.local.state import API_SERVER, DAG_PROCESSOR, SCHEDULER, SERVICES, TRIGGERER
from tests.production.topology import ROOT
from tests.stack import Stack


@pytest.fixture(scope="module")
def own_stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a home with spaces") / ("long" * 30)
    with Stack(folder, {"AIRFLOW__CORE__PARALLELISM": "3", "AIRFLOW__FAB__CACHE_TTL": "7"}).up() as stack:
        yield stack


def processes(stack):
    roots = [psutil.Process(pid) for pid in stack.json("status")["pids"].values()]
    return [process for root in roots for process in (root, *root.children(recursive=True))]


def sql(stack, *statements):
    engine = sqlalchemy.create_engine(stack.json("status")["mysqlUrl"], poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        return [connection.exec_driver_sql(statement) for statement in statements][-1].all()


def test_everything_listens_on_loopback_and_shows_no_secret_in_its_arguments(own_stack):
    hosts, arguments = [], ""
    for process in processes(own_stack):
        with suppress(psutil.NoSuchProcess):
            hosts += [found.laddr.ip for found in process.net_connections() if found.status == "LISTEN"]
            arguments += " ".join(process.cmdline())
    assert hosts == ["127.0.0.1"] * 3
    assert not any(secret in arguments for secret in own_stack.home.recall("secrets").values())


def test_the_databases_refuse_a_client_without_the_password(own_stack):
    status = own_stack.json("status")
    with (
        pymongo.MongoClient("127.0.0.1", urlsplit(status["mongoUri"]).port) as client,
        pytest.raises(pymongo.errors.OperationFailure),
    ):
        client.list_database_names()
    for user in ("root", "feedmill"):
        with pytest.raises(pymysql.OperationalError, match="denied"):
            pymysql.connect(host="127.0.0.1", port=urlsplit(status["mysqlUrl"]).port, user=user)


def test_the_environment_overrides_airflow_settings(own_stack):
    assert own_stack.cli("airflow", "config", "get-value", "fab", "cache_ttl").stdout.split()[-1] == "7"


def test_up_starts_only_what_is_not_running_and_with_the_settings_of_the_rest(own_stack):
    before = own_stack.json("status")
    psutil.Process(before["pids"].pop("airflow-dag-processor")).kill()

    done = own_stack.cli("up", env={"STAGE": "another", "MONGODB_DATABASE": "another"}, check=True)

    after = own_stack.json("status")
    given = psutil.Process(after["pids"].pop("airflow-dag-processor")).environ()
    assert (given["STAGE"], given.get("MONGODB_DATABASE")) == (before["stage"], None)
    assert after == before
    assert "keeps its MONGODB_DATABASE, STAGE" in done.stderr


def test_after_a_crash_up_keeps_data_and_tokens_and_replaces_a_taken_port(own_stack, tenant):
    before = own_stack.json("status")
    token = own_stack.cli("token", "--instance", tenant).stdout.strip()
    with pymongo.MongoClient(before["mongoUri"], journal=True) as client:
        client.kept.things.insert_one({"_id": 1})
    sql(own_stack, "CREATE DATABASE kept", "CREATE TABLE kept.things SELECT 1 AS id", "SELECT 1")
    old = processes(own_stack)
    for pid in before["pids"].values():
        psutil.Process(pid).kill()
    assert own_stack.json("status")["pids"] == {}

    with socket.create_server(("127.0.0.1", urlsplit(before["mongoUri"]).port)):
        own_stack.cli("up", check=True)

    after = own_stack.json("status")
    assert set(after["pids"]) == set(SERVICES)
    assert after["mongoUri"] != before["mongoUri"]
    assert all(not process.is_running() or process.status() == psutil.STATUS_ZOMBIE for process in old)
    with pymongo.MongoClient(after["mongoUri"]) as client:
        assert list(client.kept.things.find()) == [{"_id": 1}]
    assert sql(own_stack, "SELECT id FROM kept.things") == [(1,)]
    assert own_stack.cli("runs", "list", env={"FEEDMILL_TOKEN": token}).returncode == 0


def test_a_triggerer_runs_only_beside_the_users_own_dags(own_stack):
    assert TRIGGERER not in own_stack.json("status")["pids"]
    for name in (SCHEDULER, DAG_PROCESSOR, API_SERVER):
        LocalService(name, own_stack.home.path).stop(patience=10)
    assert "not a folder" in own_stack.cli("up", env={"FEEDMILL_DAGS": __file__}).stderr

    own_stack.cli("up", env={"FEEDMILL_DAGS": str(ROOT / "examples/own-dags")}, check=True)

    triggerer = psutil.Process(own_stack.json("status")["pids"][TRIGGERER])
    operator, deadline = own_stack.login(), time.monotonic() + 60
    while not operator.get("/api/v2/dags/nightly_prices").is_success:
        assert time.monotonic() < deadline
        time.sleep(0.5)
    own_stack.cli("down", check=True)
    assert not triggerer.is_running() or triggerer.status() == psutil.STATUS_ZOMBIE


def test_configured_servers_are_used_as_they_are(stack, servers):
    status = stack.json("status")
    assert {"mongodb", "mysql"}.isdisjoint(status["pids"])
    assert [status["mongoUri"], status["mysqlUrl"]] == list(servers.values())
