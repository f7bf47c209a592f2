"""`feedmill doctor`, which runs in a process of its own because it needs Airflow."""

import json
import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Any

import httpx
import typer
from pydantic import ValidationError
from sqlalchemy import create_engine, make_url, text

from feedmill.cli.options import Json
from feedmill.cli.output import print_json, run, table
from feedmill.control.operations import diagnosis, health
from feedmill.control.operations.diagnosis import Finding, Level, need
from feedmill.control.registry import TABLES
from feedmill.control.runs.commands.start import dag_id
from feedmill.deployment import FAB, SCHEDULE_BUNDLE
from feedmill.domains import feeds
from feedmill.model.errors import explain
from feedmill.settings import settings
from feedmill.stores.mongo.connection import database
from feedmill.stores.sql import migrations
from feedmill.stores.sql.connection import connected
from feedmill_airflow import roles

app = typer.Typer(add_completion=False)

MIGRATE = "Run `feedmill migrate`"
FEED_BUNDLE = {"name": "feedmill", "classpath": "feedmill_airflow.feed_bundle.FeedBundle", "kwargs": {}}
# Each is a section, an option, its bound, and what happens beyond that.
TUNING: list[tuple[str, str, Callable[[float, float], bool], float, Level, str]] = [
    ("core", "min_serialized_dag_update_interval", operator.le, 0, "error", "a change to a schedule is lost"),
    ("workers", "min_heartbeat_interval", operator.le, 10, "error", "a busy task is taken for dead"),
    ("core", "killed_task_cleanup_time", operator.le, 5, "warning", "a stopped task runs on"),
    ("scheduler", "scheduler_idle_sleep_time", operator.le, 0.1, "warning", "every task starts late"),
    ("scheduler", "task_instance_heartbeat_timeout", operator.le, 60, "warning", "a lost task resumes late"),
    ("scheduler", "task_queued_timeout", operator.le, 60, "warning", "a task lost in the queue starts late"),
    ("dag_processor", "bundle_refresh_check_interval", operator.le, 5, "warning", "schedules start late"),
    ("dag_processor", "min_file_process_interval", operator.ge, 300, "warning", "parsing wastes a core"),
]


def _conf() -> Any:
    from airflow.configuration import conf

    return conf


def _metadata(query: str) -> list[Any]:
    with create_engine(_conf().get("database", "sql_alchemy_conn")).connect() as connection:
        return list(connection.execute(text(query)))


def feedmill_settings() -> Iterator[Finding]:
    key = settings().secret_key.get_secret_value()
    yield need(len(key) >= 32, "FEEDMILL_SECRET_KEY", "Set 32 or more random characters, the same everywhere")
    address = settings().base_url.startswith(("http://", "https://"))
    yield need(address, "CALLBACK_BASE_URL", "Set it to the API server's http(s) address, without /v1")


def stores() -> Iterator[Finding]:
    faults = health.faults(20)
    yield from (need(not fault, name, fault or "") for name, fault in faults.items())
    if not faults["mongodb"]:
        version = database().client.server_info()["versionArray"][0]
        yield need(version >= 7, "mongodb version", f"It is {version}, and must be 7 or later")
        lacking = [
            each.name
            for each in TABLES
            if {index.document["name"] for index in each.indexes} - each().index_information().keys()
        ]
        yield need(not lacking, "mongodb indexes", f"{MIGRATE}, for {', '.join(lacking)}")
        yield from diagnosis.mongodb_elections()
    if not faults["mysql"]:
        yield from _mysql()
    if not faults["files"]:
        yield from diagnosis.signed_links()


def _mysql() -> Iterator[Finding]:
    from alembic.script import ScriptDirectory

    try:
        with connected() as connection:
            revision, bulk = connection.execute(
                text("SELECT version_num, @@local_infile FROM feedmill_version")
            ).one()
    except Exception:  # No database, no table or no row.
        yield Finding("error", "mysql tables", MIGRATE)
        return
    yield need(
        revision == ScriptDirectory(migrations.__path__[0]).get_current_head(), "mysql tables", MIGRATE
    )
    yield need(bulk, "mysql local_infile", "Switch it on, or new rows load several times slower", "warning")
    yield from diagnosis.mysql_tls()
    yield from diagnosis.mysql_temporary_table()


def airflow_settings() -> Iterator[Finding]:
    from airflow.providers.fab.auth_manager.fab_auth_manager import FabAuthManager

    conf = _conf()
    fab = issubclass(conf.getimport("core", "auth_manager"), FabAuthManager)
    yield need(fab, "[core] auth_manager", f"Set it to {FAB}")
    yield need(
        conf.get("core", "fernet_key"), "[core] fernet_key", "Set it, or connections are kept in clear"
    )
    bundles = {each["classpath"]: each for each in conf.getjson("dag_processor", "dag_bundle_config_list")}
    listed = bundles.get(SCHEDULE_BUNDLE["classpath"], {}).get("kwargs") == SCHEDULE_BUNDLE["kwargs"]
    yield need(listed, "[dag_processor] dag_bundle_config_list", f"Add {json.dumps(SCHEDULE_BUNDLE)}")
    levels = conf.get("logging", "namespace_levels", fallback="").replace(",", " ").lower().split()
    yield need(
        all({f"{name}=warning", f"{name}=error"} & set(levels) for name in ("http.access", "httpx")),
        "[logging] namespace_levels",
        "Add `http.access=WARNING httpx=WARNING`, or signed links reach the logs",
    )
    for section, option, within, bound, level, otherwise in TUNING:
        value, side = conf.getfloat(section, option), "most" if within is operator.le else "least"
        advice = f"It is {value:g}. Set at {side} {bound:g}, or {otherwise}"
        yield need(within(value, bound), f"[{section}] {option}", advice, level)
    if "LocalExecutor" not in conf.get("core", "executor"):
        shared = settings().bucket or "files" in settings().model_fields_set
        yield need(shared, "S3_BUCKET_NAME", "Set it, or FEEDMILL_FILES to a folder that all workers mount")
        server = make_url(conf.get("database", "sql_alchemy_conn")).get_backend_name() != "sqlite"
        yield need(server, "[database] sql_alchemy_conn", "Use PostgreSQL: SQLite serves one machine")


def airflow_tables() -> Iterator[Finding]:
    found = {name for (name,) in _metadata("SELECT name FROM ab_role")}
    yield need({roles.PERSONA_PREFIX + name for name in roles.PERSONAS} <= found, "roles", MIGRATE)
    paused = dict(_metadata("SELECT dag_id, is_paused FROM dag WHERE NOT is_stale"))
    ours = [dag_id(feed) for feed in feeds().values()]
    absent = ", ".join(name for name in ours if name not in paused)
    advice = f"Not loaded: {absent}. Add {json.dumps(FEED_BUNDLE)} to [dag_processor] dag_bundle_config_list"
    yield need(not absent, "DAGs", f"{advice}, and see `airflow dags list-import-errors`")
    idle = ", ".join(name for name in ours if paused.get(name))
    yield need(not idle, "DAGs switched on", f"Runs wait until you unpause {idle}", "warning")


def services() -> Iterator[Finding]:
    from airflow.api.common.airflow_health import get_airflow_health

    states = get_airflow_health()
    for name in ("scheduler", "dag_processor"):
        command = name.replace("_", "-")
        yield need(states[name]["status"] == "healthy", command, f"Start `airflow {command}`")
    if "CeleryExecutor" in _conf().get("core", "executor"):
        from airflow.providers.celery.executors.celery_executor import app as celery

        yield need(celery.control.ping(timeout=10, limit=1), "workers", "Start `airflow celery worker`")


def api_server() -> Iterator[Finding]:
    if settings().base_url:
        try:
            answers = httpx.get(f"{settings().base_url.rstrip('/')}/v1/health", timeout=20).json()["status"]
        except (httpx.HTTPError, ValueError, KeyError):
            answers = None
        # Only a warning, since the clients' address need not work from this machine.
        advice = "/v1 does not answer at CALLBACK_BASE_URL. Restart the API server with Feedmill installed"
        yield need(answers == "ok", "api-server", advice, "warning")


CHECKS = {
    feedmill_settings: "Correct it",
    stores: "Check that the accounts may read their databases, and write and delete files",
    diagnosis.event_bus: "Check EVENT_BUS_NAME and AWS_REGION, and allow events:PutEvents",
    airflow_settings: "Run `airflow config lint`",
    airflow_tables: f"Check [database] sql_alchemy_conn. {MIGRATE}",
    services: "Check [database] sql_alchemy_conn and [celery] broker_url",
    api_server: "Check CALLBACK_BASE_URL",
}


def examine() -> Iterator[Finding]:
    """One check that cannot be made does not keep the others from being made."""
    for check, advice in CHECKS.items():
        try:
            yield from check()
        except Exception as error:
            cause = explain(error.errors()) if isinstance(error, ValidationError) else error
            yield Finding("error", check.__name__.replace("_", " "), f"{health.reason(cause)}. {advice}")


@app.command()
def doctor(as_json: Json = False) -> None:
    with redirect_stdout(sys.stderr):  # where Airflow logs
        findings = list(examine())
    if as_json:
        print_json([asdict(finding) for finding in findings])
    else:
        table([(finding.level, finding.check, finding.advice) for finding in findings])
    raise typer.Exit(int(any(finding.level == "error" for finding in findings)))


def main() -> None:
    run(app, "feedmill doctor")
