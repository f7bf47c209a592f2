import json
import subprocess
import sys
from pathlib import Path

from feedmill.local.service import unconfigured
from tests.production.topology import ROOT


def test_the_operator_defers_resumes_and_gives_each_task_one_run(programs, served, tmp_path):
    connection = {"conn_type": "feedmill", "host": served.url, "password": served.token}
    env = unconfigured() | {
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW_CONN_FEEDMILL_DEFAULT": json.dumps(connection),
        "PYTHONPATH": str(ROOT / "examples/own-dags"),
    }
    scenario = Path(__file__).with_name("operator_scenario.py")
    done = subprocess.run([sys.executable, scenario], env=env, capture_output=True, text=True, timeout=300)
    logged = done.stdout + done.stderr
    assert done.returncode == 0, logged
    assert "is AWAITING_APPROVAL" in logged
    assert not [private for private in ("SECRET", "token=", served.token) if private in logged]
