"""What is built from this repository: Feedmill's wheel, and the example of another package's feed."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from tests.production.topology import ROOT

# In a process of its own, since feeds are looked for once, and importing Airflow changes logging.
USE = """
import json, sys
from feedmill.stores.mongo.connection import database
from feedmill_airflow.dags import all_dags
from tests.shop import Shop

done = Shop(sys.argv[1]).send(sys.argv[2], feed="STORE_IMPORT", threshold=50)
found = database("retail")["stores"].find({"instanceId": sys.argv[1]})
stored = [(one["storeCode"], one["country"]) for one in found]
print(json.dumps([list(all_dags()), done["failedRecords"], stored]))
"""


def wheel(project, folder):
    return next(WheelBuilder(str(project)).build(directory=str(folder), versions=["standard"]))


def test_the_wheel_holds_every_file_of_the_packages_and_the_dags(programs, tmp_path):
    places = {"feeds": "", "api": "", "plugins": "", "dags": "feedmill_dags"}
    wanted = {
        str(Path(place, file.relative_to(ROOT / source)))
        for source, place in places.items()
        for file in (ROOT / source).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    with zipfile.ZipFile(wheel(ROOT, tmp_path)) as built:
        held = {name for name in built.namelist() if ".dist-info/" not in name and "__pycache__" not in name}
    assert held == wanted
    assert {"feedmill_dags/feedmill_feeds.py", "feedmill/samples/catalog/products.csv"} <= held


def test_installing_the_example_adds_a_dag_and_a_feed_that_imports(stores, tenant, tmp_path):
    site, built = tmp_path / "site", wheel(ROOT / "examples/stores-feed", tmp_path)
    subprocess.run([sys.executable, "-m", "installer", "--destdir", site, built], check=True)
    [module] = site.rglob("feedmill_stores.py")
    env = os.environ | {"PYTHONPATH": str(module.parent), "AIRFLOW_HOME": str(tmp_path / "airflow")}
    file = "Store Code;Name;Country\n007;Lyon;fr\n008;;DE\n"
    done = subprocess.run(
        [sys.executable, "-c", USE, tenant, file], cwd=ROOT, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    dags, failed, stored = json.loads(done.stdout.splitlines()[-1])
    assert ("store_import" in dags, failed, stored) == (True, 1, [["007", "FR"]])
