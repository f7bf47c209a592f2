"""Start and stop everything that Feedmill needs on one machine."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from feedmill.deployment import GATE, locked
from feedmill.local import airflow
from feedmill.local.databases import MongoDB, MySQL
from feedmill.local.home import LOOPBACK, Home, LocalSettings
from feedmill.local.service import SETTINGS, LocalService
from feedmill.local.state import API_SERVER, DAG_PROCESSOR, SCHEDULER, SERVICES, TRIGGERER, pids
from feedmill.model.errors import FeedmillError
from feedmill.settings import Settings

MIGRATE = (sys.executable, "-P", "-c", "from feedmill.control.operations.migrate import migrate; migrate()")
CLIENT_SETTINGS = ("FEEDMILL_URL", "FEEDMILL_TOKEN", "FEEDMILL_INSTANCE", "FEEDMILL_PASSWORD")


def up(home: Home) -> None:
    """Start what is not running, and return when all of it is ready."""
    with home.changing(), ThreadPoolExecutor() as pool:
        running = pids(home)
        chosen = _chosen(home, keep=any(name in running for name in airflow.COMMANDS))
        databases = [kind(home) for kind in (MongoDB, MySQL) if kind.setting not in chosen]
        starting = [pool.submit(database.start) for database in databases]
        port = home.port(API_SERVER, 8080, running=API_SERVER in running, wanted=LocalSettings().port)
        env = _defaults(home, int(chosen.get("AIRFLOW__API__PORT", port)))
        if own_dags := chosen.get("FEEDMILL_DAGS"):
            env |= airflow.own_dags_environment(own_dags)
        env |= {database.setting: database.url for database in databases} | chosen

        names = [name for name in airflow.COMMANDS if own_dags or name != TRIGGERER]
        services = {name: LocalService(name, home.path) for name in names}
        if env != home.recall("environment"):
            # A server has moved to another port, which the services that still run do not know.
            _stop(home, TRIGGERER, SCHEDULER, DAG_PROCESSOR, API_SERVER)
            home.remember("environment", env)

        airflow.set_up(home, env)
        if not services[SCHEDULER].process():
            airflow.release_tasks(env)
        # The scheduler loads meanwhile, but resumes no run until all that a task needs is there.
        with locked(gate := home.path / "gate"):
            for name, service in services.items():
                if not service.process():
                    service.start(airflow.COMMANDS[name], env | {GATE: str(gate)})
            serving = pool.submit(airflow.wait, services[API_SERVER], env)
            # Both at once, since each may name packages that the user has to install.
            if faults := [str(fault) for each in starting if (fault := each.exception())]:
                raise FeedmillError("\n".join(faults))
            LocalService("migration", home.path).run(MIGRATE, env)
            serving.result()
        for name in names:
            if name != API_SERVER:
                airflow.wait(services[name], env)


def down(home: Home) -> None:
    if home.path.exists():
        with home.changing():
            _stop(home, TRIGGERER, *SERVICES, "airflow-set-up", "migration")


def _stop(home: Home, *names: str) -> None:
    for name in names:
        # The scheduler would wait for its tasks. Those that are cut off resume at the next start.
        LocalService(name, home.path).stop(patience=10 if name in airflow.COMMANDS else 120)


def _chosen(home: Home, *, keep: bool) -> dict[str, str]:
    """The user's own settings. A service that joins running ones takes theirs, so that all agree."""
    wanted = {
        name: value
        for name, value in os.environ.items()
        if value and name.startswith(SETTINGS) and name not in CLIENT_SETTINGS
    } | {"FEEDMILL_HOME": str(home.path)}
    if "FEEDMILL_FILES" in wanted:
        wanted["FEEDMILL_FILES"] = str(Settings().files.expanduser().resolve())
    if "FEEDMILL_DAGS" in wanted:
        if not (folder := Path(wanted["FEEDMILL_DAGS"]).expanduser().resolve()).is_dir():
            raise FeedmillError(f"FEEDMILL_DAGS is '{folder}', which is not a folder")
        wanted["FEEDMILL_DAGS"] = str(folder)
    if not keep:
        home.remember("chosen", wanted)
    chosen = home.recall("chosen")
    if changed := sorted(name for name in wanted if wanted[name] != chosen.get(name)):
        print(f"The running stack keeps its {', '.join(changed)} until `feedmill down`", file=sys.stderr)
    return chosen


def _defaults(home: Home, port: int) -> dict[str, str]:
    return airflow.environment(home, port) | {
        "AIRFLOW_HOME": str(home.path / "airflow"),
        "CALLBACK_BASE_URL": f"http://{LOOPBACK}:{port}",
        "STAGE": Settings.model_fields["stage"].default,
        "FEEDMILL_FILES": str(home.path / "files"),
        "FEEDMILL_SECRET_KEY": home.secret("secret_key"),
        "FEEDMILL_MAX_LANES": str(min(max(os.cpu_count() or 2, 2), 20)),
    }
