"""The client's own wheel, in a new environment."""

import json
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from feedmill.local.service import unconfigured
from tests.production.test_packages import wheel
from tests.production.topology import ROOT

UV = Path(sys.executable).with_name("uv")
LOOK = """
import importlib.util as util, feedmill.client
print(feedmill.client.__file__, *filter(util.find_spec, ["airflow", "pymongo", "pymysql", "pyarrow"]))
"""


def test_it_runs_the_docs_example_and_commands_and_yields_to_the_full_package(programs, served, tmp_path):
    env = unconfigured() | {"FEEDMILL_URL": served.url, "FEEDMILL_TOKEN": served.token}
    python, command = tmp_path / "env/bin/python", tmp_path / "env/bin/feedmill-client"

    def run(*arguments, code=0):
        done = subprocess.run(arguments, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert code in (None, done.returncode), done.stdout + done.stderr
        return done

    def install(*arguments):
        # As in the Makefile: uv is quicker, but only pip reads pip's settings, such as a private index.
        pinned = ["install", "-c", ROOT / "constraints.txt", *arguments]
        if run(UV, "pip", *pinned, "--python", python, code=None).returncode:
            run(sys.executable, "-m", "pip", "--python", python, *pinned)

    client, full = wheel(ROOT / "python-client", tmp_path), wheel(ROOT, tmp_path)
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    install(f"{client}[pandas]")
    assert run(python, "-c", LOOK).stdout.endswith("/feedmill_client/feedmill/client/__init__.py\n")

    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    printed = run(python, "-c", example).stdout
    promised = ["2 created, 1 rejected", "20.2", "['19.9', '0.3', '15.92', '19.9']"]
    assert printed.splitlines()[-3:] == promised
    assert all(f"# {line}\n" in example for line in promised)
    assert re.search(r"3 +skuId", printed)

    edited = run(command, "edit", "products", "--where", "TRUE", "--set", 'brand="A"')
    assert "To undo it: feedmill-client runs undo" in edited.stdout
    imported = run(command, "import", "catalog", "catalog.xlsx", "--json")
    assert json.loads(imported.stdout)["result"]["unchanged"] == 6
    refused = run(command, "template", "prices", "-o", "prices.xlsx", code=1)
    assert "needs the full feedmill package" in refused.stderr

    assert not set(zipfile.ZipFile(client).namelist()) & set(zipfile.ZipFile(full).namelist())
    install("--no-deps", full)
    assert run(python, "-c", LOOK).stdout.endswith("/site-packages/feedmill/client/__init__.py\n")


def test_it_has_the_version_and_requirements_of_the_full_package():
    client, full = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT / "python-client", ROOT)
    )
    assert client["version"] == full["version"]
    assert {*client["dependencies"], *client["optional-dependencies"]["pandas"]} <= set(full["dependencies"])
    assert not client["scripts"].keys() & full["scripts"].keys()
