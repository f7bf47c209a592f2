"""What Airflow's configuration and the plugin must agree on, on a server or on the one-machine stack."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FAB = "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager"
SCHEDULE_BUNDLE = {
    "name": "feedmill-schedules",
    "classpath": "feedmill_airflow.bundle.ScheduleBundle",
    "kwargs": {"refresh_interval": 0},
}
# This variable names a lock file. The executor starts no task until `feedmill up` has released it.
GATE = "FEEDMILL_GATE"


def dags_folder() -> Path:
    """Beside this package in a wheel, and one level up in a checkout."""
    root = Path(__file__).parents[1]
    return root / "feedmill_dags" if (root / "feedmill_dags").exists() else root.parent / "dags"


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold an exclusive lock on a file. The system releases it if this process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
