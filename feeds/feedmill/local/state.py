"""What a stack runs, and what it was started with. Quick to import, since every command reads it."""

import os
import sys

from feedmill.local.home import Home
from feedmill.local.service import LocalService
from feedmill.model.errors import FeedmillError

API_SERVER, SCHEDULER, DAG_PROCESSOR = "airflow-api-server", "airflow-scheduler", "airflow-dag-processor"
# In the order of stopping: each needs those after it.
SERVICES = (SCHEDULER, DAG_PROCESSOR, API_SERVER, "mongodb", "mysql")
# Only a stack with the user's own DAGs runs it, since Feedmill's tasks never defer.
TRIGGERER = "airflow-triggerer"

# For commands whose output is for people.
QUIET = {"AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR", "PYTHONWARNINGS": "ignore"}


def _with_airflow(module: str) -> tuple[str, ...]:
    # Airflow makes millions of lasting objects, and loads sooner if garbage is collected less often.
    script = f"import gc; gc.set_threshold(50_000); import {module} as m; m.main()"
    return sys.executable, "-P", "-c", script


AIRFLOW = _with_airflow("airflow.__main__")
USERS = _with_airflow("feedmill_airflow.users")
DOCTOR = _with_airflow("feedmill_airflow.doctor")


def pids(home: Home) -> dict[str, int]:
    names = (TRIGGERER, *SERVICES)
    return {name: process.pid for name in names if (process := LocalService(name, home.path).process())}


def started_with(home: Home) -> dict[str, str]:
    """The settings that the services were last given."""
    if saved := home.recall("environment"):
        return saved
    raise FeedmillError(f"No stack has been started in {home.path}. Run `feedmill up`")


def server_environment(home: Home) -> dict[str, str]:
    """The stack's settings, or on a server that Feedmill was installed into, that server's own."""
    installed = "FEEDMILL_SECRET_KEY" in os.environ and not home.recall("environment")
    return dict(os.environ) | ({} if installed else started_with(home))


def status(home: Home) -> dict[str, object]:
    env = home.recall("environment")
    return {
        "apiUrl": env.get("CALLBACK_BASE_URL"),
        "stage": env.get("STAGE"),
        "mongoUri": env.get("MONGODB_URI"),
        "mysqlUrl": env.get("FEEDMILL_MYSQL_URL"),
        "home": str(home.path),
        "pids": pids(home),
    }
