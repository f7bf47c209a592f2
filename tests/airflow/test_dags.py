import json
import subprocess
import sys
from pathlib import Path

import pytest

from feedmill.control.runs.commands.start import dag_id
from feedmill.domains import feeds

# In a process of its own, since importing Airflow reads settings and changes logging.
LOAD = """
import json, runpy, sys, threading
found = runpy.run_path(sys.argv[1])
dags = {name: dag for name, dag in found.items() if hasattr(dag, "task_dict")}
print(json.dumps({"threads": threading.active_count(), "dags": {
    name: {
        "tasks": [task.task_id for task in dag.topological_sort()],
        "lanes": getattr(dag.task_dict.get("apply"), "max_active_tis_per_dagrun", None),
        "form": {key: dag.params.get_param(key).schema for key in dag.params},
        "tags": list(dag.tags),
        "doc": dag.doc_md,
    } for name, dag in dags.items()}}))
"""


@pytest.fixture(scope="module")
def loaded(programs, tmp_path_factory):
    file = Path(__file__).parents[2] / "dags" / "feedmill_feeds.py"
    # No store is configured, so a read at parse time would fail.
    env = {"AIRFLOW_HOME": str(tmp_path_factory.mktemp("airflow"))}
    done = subprocess.run([sys.executable, "-c", LOAD, file], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_loading_starts_no_thread(loaded):
    assert loaded["threads"] == 1


@pytest.mark.parametrize("feed", feeds().values(), ids=list(feeds()))
def test_each_feed_has_a_documented_dag_with_capped_lanes_and_a_form(loaded, feed):
    dag = loaded["dags"][dag_id(feed)]
    assert (dag["tasks"], dag["lanes"]) == (["plan", "apply", "finalize"], feed.max_lanes)
    assert feed.doc in dag["doc"]
    assert {"feedmill", feed.direction} <= set(dag["tags"])
    assert dag["form"]["chunkSize"]["type"] == ["integer", "null"]
    assert "instanceId" in dag["form"]


# Workers are forked from the executor, and a thread that it had started would be missing in them.
EXECUTOR = """
import os, psutil
from importlib import import_module
from feedmill_airflow import executor, wakeup
threads = psutil.Process().num_threads()
list(map(import_module, executor.PRELOADED))
executor._fill_caches()
assert psutil.Process().num_threads() == threads
wakeup.wake_scheduler()  # with no pipe
sleeper = wakeup.Sleeper()
wakeup.wake_scheduler()
sleeper.sleep(3600)
os.close(*sleeper.pipes)
wakeup.wake_scheduler()  # with no scheduler
"""


def test_the_executor_warms_up_without_threads_and_is_woken_by_a_new_run(programs, tmp_path):
    env = {"AIRFLOW_HOME": str(tmp_path), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-c", EXECUTOR], env=env, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()


def test_housekeeping_and_the_search_index_have_a_dag_each(loaded):
    tasks = [loaded["dags"][name]["tasks"] for name in ("feedmill_housekeeping", "feedmill_search_index")]
    assert tasks == [["sweep"], ["refresh"]]
