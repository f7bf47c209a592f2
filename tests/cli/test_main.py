import subprocess
import sys

import pytest
from typer.testing import CliRunner

from feedmill.cli.jobs import FIELDS
from feedmill.cli.main import application
from feedmill.cli.options import pairs
from feedmill.cli.output import plain
from feedmill.control.definitions.batches import NewJob
from feedmill.control.scheduling.schedules import NewSchedule
from feedmill.local.home import free_port
from tests.stack import Stack


def test_help_loads_no_slow_library():
    script = "import sys; from feedmill.cli.main import application; application(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    slow = {"airflow", "httpx", "numpy", "pandas", "pyarrow", "pydantic", "pymongo", "sqlalchemy"}
    assert not slow & set(loaded.stdout.split())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["no-such-file.csv"], "does not exist"),
        ([__file__, "-p", "mode"], "is not KEY=VALUE"),
        ([__file__, "-p", "syncScope={oops"], "not valid JSON"),
        ([__file__, "--errors", "no/such/folder.csv"], "'no/such' does not exist"),
        ([__file__, "--errors", __file__], "would replace the file that is imported"),
    ],
)
def test_wrong_usage_exits_with_2_before_a_server_is_asked(arguments, cause):
    done = CliRunner().invoke(application(), ["import", "catalog", *arguments])
    assert done.exit_code == 2
    assert cause in done.output


def test_an_unknown_field_is_refused_before_a_server_is_asked(tmp_path):
    done = Stack(tmp_path).cli("jobs", "create", "pim-catalog-import", "nightly", "--set", "dependsOn=x")
    assert (done.returncode, "dependsOn: No such field, so nothing was saved" in done.stderr) == (1, True)


def test_the_fields_that_may_be_set_are_the_servers():
    for kind, model in (("job", NewJob), ("schedule", NewSchedule)):
        assert set(FIELDS[kind]) == {field.alias or name for name, field in model.model_fields.items()}


def test_a_parameter_stays_as_typed_unless_it_is_a_boolean_list_or_object():
    given = ["id=0017", "n=5", "dryRun=true", 'sheets=["a"]', "filter=a=b", "blank="]
    assert pairs(given, catalogId=None, profile="p") == {
        **{"id": "0017", "n": "5", "dryRun": True, "sheets": ["a"]},
        **{"filter": "a=b", "blank": "", "profile": "p"},
    }


def test_control_characters_are_shown_and_not_sent_to_the_terminal():
    assert plain("[red]é\x1b[2J\r\n\x9b\u202e") == r"[red]é\x1b[2J\r\n\x9b\u202e"


def test_without_a_stack_a_command_says_how_to_start_one(tmp_path):
    stack = Stack(tmp_path / "never started")
    done = stack.cli("runs", "list")
    assert done.returncode == 1
    assert "Run `feedmill up`" in done.stderr
    assert stack.json("status")["pids"] == {}
    assert stack.cli("down").returncode == 0


def test_this_machines_token_is_never_sent_to_another_server(tmp_path):
    with free_port(21000) as port:
        done = Stack(tmp_path).cli("runs", "list", env={"FEEDMILL_URL": f"http://127.0.0.1:{port}"})
    assert done.returncode == 1
    assert "FEEDMILL_TOKEN must be too" in done.stderr
