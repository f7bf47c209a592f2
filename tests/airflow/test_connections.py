"""The plugin's lookups and AWS clients, on the installed Airflow, while its secrets backends fail."""

import json
import subprocess
import sys

import pytest

# In a process of its own, since importing Airflow reads settings and changes logging.
PROBE = """
import json, os
from types import SimpleNamespace

from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType
from airflow.sdk.execution_time import task_runner
from airflow.sdk.execution_time.comms import ErrorResponse
from botocore import UNSIGNED

from feedmill.model.errors import Transient
from feedmill.connectors import clients
from feedmill.connectors.connections import Connection
from feedmill_airflow.connections import find

def outcome():
    try:
        return find("shop")
    except Transient:
        return "transient"

def supervisor_fails(message):
    raise AirflowRuntimeError(ErrorResponse(error=ErrorType.API_SERVER_ERROR))

seen = {}
# An API server whose database has no tables, so that every query fails.
os.environ["_AIRFLOW_PROCESS_CONTEXT"] = "server"
seen["server, database fails"] = outcome()

extra = {"region_name": "eu-west-1", "endpoint_url": "http://127.0.0.1:9"}
client = clients.aws(Connection("shop", "aws", login="TENANT", password="secret", extra=extra), "s3")
seen["link"] = client.generate_presigned_url("get_object", {"Bucket": "b", "Key": "k"})
own = {"signature_version": "unsigned", "s3": {"addressing_style": "path"}, "retries": {"max_attempts": 9}}
config = clients.aws(Connection("shop", "aws", extra=extra | {"config_kwargs": own}), "s3").meta.config
seen["config"] = [config.signature_version is UNSIGNED, config.s3, config.retries["total_max_attempts"]]

missing = ErrorResponse(error=ErrorType.CONNECTION_NOT_FOUND)
task_runner.SUPERVISOR_COMMS = SimpleNamespace(send=lambda message: missing)
seen["task, missing"] = outcome()
task_runner.SUPERVISOR_COMMS = SimpleNamespace(send=supervisor_fails)
seen["task, API server fails"] = outcome()
print(json.dumps(seen))
"""


@pytest.fixture(scope="module")
def seen(programs, tmp_path_factory):
    env = {"AIRFLOW_HOME": str(tmp_path_factory.mktemp("airflow")), "AWS_EC2_METADATA_DISABLED": "true"}
    env |= {"AWS_ACCESS_KEY_ID": "WORKER", "AWS_SECRET_ACCESS_KEY": "testing"}
    done = subprocess.run([sys.executable, "-c", PROBE], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_a_lookup_that_fails_is_not_taken_for_a_missing_connection(seen):
    assert seen["server, database fails"] == seen["task, API server fails"] == "transient"
    assert seen["task, missing"] is None


def test_a_client_has_the_connections_credentials_though_airflow_cannot_look_it_up(seen):
    assert seen["link"].startswith("http://127.0.0.1:9/")
    assert "TENANT" in seen["link"] and "WORKER" not in seen["link"]


def test_a_connections_own_config_is_kept_except_for_retries(seen):
    assert seen["config"] == [True, {"addressing_style": "path"}, 1]
