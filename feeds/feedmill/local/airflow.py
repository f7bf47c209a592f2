"""Airflow on one machine: its settings, its set-up, and how to tell that each service is ready."""

import base64
import hashlib
import json
import sys
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.resources import files
from socket import gethostname
from typing import Any

import httpx
from sqlalchemy import DateTime, NullPool, bindparam, create_engine, text

from feedmill.deployment import FAB, SCHEDULE_BUNDLE, dags_folder
from feedmill.local.home import LOOPBACK, Home
from feedmill.local.service import LocalService
from feedmill.local.state import AIRFLOW, API_SERVER, DAG_PROCESSOR, SCHEDULER, TRIGGERER, USERS
from feedmill.model.errors import FeedmillError

METADATA = "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"
# The files that declare the roles and the privileges, by package.
ROLE_SOURCES = {"feedmill_airflow": "roles.py", "feedmill_api": "caller.py"}
COMMANDS = {
    # Behind a proxy on this machine, failed logins then count against each client and not against the proxy.
    API_SERVER: [*AIRFLOW, "api-server", "--proxy-headers"],
    # The log server would listen on every interface, and the API server reads the same folder anyway.
    SCHEDULER: [*AIRFLOW, "scheduler", "--skip-serve-logs"],
    DAG_PROCESSOR: [*AIRFLOW, "dag-processor"],
    TRIGGERER: [*AIRFLOW, "triggerer", "--skip-serve-logs"],
}

BUNDLES: list[dict[str, Any]] = [
    {"name": "dags-folder", "classpath": "airflow.dag_processing.bundles.local.LocalDagBundle", "kwargs": {}},
    SCHEDULE_BUNDLE,
]

TUNING: dict[str, dict[str, object]] = {
    "core": {
        "auth_manager": FAB,
        "executor": "feedmill_airflow.executor.WarmLocalExecutor",
        "mp_start_method": "fork",
        "hostname_callable": "socket.gethostname",
        "load_examples": False,
        "dags_are_paused_at_creation": False,
        "max_active_tasks_per_dag": 64,
        "killed_task_cleanup_time": 5,
        # Otherwise Airflow would drop a change to a schedule that comes soon after another.
        "min_serialized_dag_update_interval": 0,
    },
    "database": {"check_migrations": False},
    "scheduler": {
        # The executor does the waiting.
        "scheduler_idle_sleep_time": 0.01,
        "max_dagruns_per_loop_to_schedule": 100,
        "task_instance_heartbeat_timeout": 60,
        "task_queued_timeout": 60,
        "task_queued_timeout_check_interval": 15,
    },
    "workers": {
        "min_heartbeat_interval": 2,
        # Tasks ride out a busy or restarting API server.
        "execution_api_timeout": 30,
        "execution_api_retries": 15,
        "execution_api_retry_wait_max": 4,
    },
    "dag_processor": {
        "min_file_process_interval": 900,
        "print_stats_interval": 0,
        "dag_bundle_config_list": json.dumps(BUNDLES),
        "bundle_refresh_check_interval": 3,
    },
    "api": {"host": LOOPBACK, "instance_name": "Feedmill"},
    # A changed role or a removed user takes effect within this many seconds.
    "fab": {"cache_ttl": 3},
    # The access log would hold signed links, and the DAG processor would note each look for schedules.
    "logging": {
        "namespace_levels": "http.access=WARNING httpx=WARNING airflow.dag_processing.manager=WARNING",
        "colored_console_log": False,
    },
}


def environment(home: Home, port: int) -> dict[str, str]:
    folder = home.path / "airflow"
    tuning = {
        f"AIRFLOW__{section}__{name}".upper(): str(value)
        for section, options in TUNING.items()
        for name, value in options.items()
    }
    return tuning | {
        # A backfill that cannot get the lock deletes its DAG runs again, which kills the scheduler.
        METADATA: f"sqlite:///{folder}/airflow.db?timeout=60",
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__SECRET_KEY": home.secret("session_key"),
        "AIRFLOW__API_AUTH__JWT_SECRET": home.secret("jwt_key"),
        "AIRFLOW__CORE__FERNET_KEY": base64.urlsafe_b64encode(bytes.fromhex(home.secret("fernet"))).decode(),
        "AIRFLOW__CORE__DAGS_FOLDER": str(dags_folder()),
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://{LOOPBACK}:{port}/execution/",
        "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH": str(folder / "bundles"),
        # NumPy would start threads at import, before the scheduler forks.
        "OPENBLAS_NUM_THREADS": "1",
    }


def own_dags_environment(folder: str) -> dict[str, str]:
    """The settings that load the user's own DAGs from a folder, and let their operators defer."""
    own = BUNDLES[0] | {"name": "own-dags", "kwargs": {"path": folder, "refresh_interval": 30}}
    return {
        "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps([*BUNDLES, own]),
        "AIRFLOW__OPERATORS__DEFAULT_DEFERRABLE": "True",
    }


def set_up(home: Home, env: dict[str, str]) -> None:
    """Make or upgrade Airflow's tables, the roles and the first user, unless that is done."""
    packages = [version(name) for name in ("apache-airflow", "apache-airflow-providers-fab", "feedmill")]
    # A checkout's roles and privileges can change while its version stays the same.
    roles = [(files(package) / name).read_text("utf-8") for package, name in ROLE_SOURCES.items()]
    stamp = hashlib.sha256(repr((packages, roles, env[METADATA])).encode()).hexdigest()
    done = home.path / "airflow" / f"set-up-{stamp[:16]}"
    if done.exists():
        return
    print("Setting up Airflow", file=sys.stderr)
    step = LocalService("airflow-set-up", home.path)
    step.run([*AIRFLOW, "db", "migrate"], env)
    step.run([*USERS, "set-up"], env | {"FEEDMILL_PASSWORD": home.secret("admin_password")})
    done.touch()


def release_tasks(env: dict[str, str]) -> None:
    """Record that this machine's last scheduler is gone, so that the next one takes its tasks at once.

    Airflow would wait for its heartbeat to age. A shorter wait makes a busy scheduler give up its own tasks.
    """
    gone = "job_type = 'SchedulerJob' AND state = 'running' AND hostname = :host"
    with create_engine(env[METADATA], poolclass=NullPool).begin() as connection:
        connection.execute(text(f"UPDATE job SET state = 'failed' WHERE {gone}"), {"host": gethostname()})


def wait(service: LocalService, env: dict[str, str]) -> None:
    process = service.process() or service.fail("stopped while it was starting")
    # Ignore the heartbeats that an earlier process left in the tables.
    since = bindparam("since", datetime.fromtimestamp(process.create_time(), UTC), DateTime(timezone=True))
    engine = create_engine(env[METADATA], poolclass=NullPool)

    def first(query: str) -> object:
        with engine.connect() as connection:
            return connection.scalar(text(query).bindparams(since))

    def serving() -> bool:
        with suppress(httpx.TransportError):
            # The first request to the tasks' API takes seconds, which the first run would otherwise pay.
            url = f"http://{LOOPBACK}:{env['AIRFLOW__API__PORT']}/execution/health"
            return client.get(url).is_success
        return False

    def working() -> object:
        job = "TriggererJob" if service.name == TRIGGERER else "SchedulerJob"
        return first(
            f"SELECT 1 FROM job WHERE job_type = '{job}' AND state = 'running' AND start_date >= :since"
        )

    def parsed() -> object:
        ours = "bundle_name = 'dags-folder'"
        if first(f"SELECT 1 FROM dag WHERE {ours} AND NOT is_stale AND last_parsed_time >= :since"):
            return True
        if trace := first(f"SELECT stacktrace FROM import_error WHERE {ours} AND timestamp >= :since"):
            raise FeedmillError(f"{service.name} could not load the DAGs:\n{trace}")
        return False

    with httpx.Client(trust_env=False, timeout=60) as client:
        service.wait({API_SERVER: serving, DAG_PROCESSOR: parsed}.get(service.name, working))
