import json

from tests.stack import Stack


def examine(server):
    done = server.cli("doctor", "--json")
    assert done.returncode == 1, done.stderr
    return {each["check"]: each["advice"] for each in json.loads(done.stdout) if each["level"] != "ok"}


def test_in_a_plain_airflow_the_doctor_names_each_missing_setting(programs, tmp_path):
    settings = {
        "AIRFLOW_HOME": str(tmp_path),
        "HOME": str(tmp_path),
        "AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL": "45",
    }
    found = examine(Stack(tmp_path / "no stack", settings))
    assert found.keys() >= {
        *("FEEDMILL_SECRET_KEY", "CALLBACK_BASE_URL", "[core] auth_manager", "[logging] namespace_levels"),
        *("[core] min_serialized_dag_update_interval", "[scheduler] scheduler_idle_sleep_time", "scheduler"),
        *("[scheduler] task_instance_heartbeat_timeout", "[scheduler] task_queued_timeout"),
    }
    assert (found["mongodb"], found["mysql"]) == ("MONGODB_URI is not set", "FEEDMILL_MYSQL_URL is not set")
    assert "ScheduleBundle" in found["[dag_processor] dag_bundle_config_list"]
    assert found["[workers] min_heartbeat_interval"].startswith("It is 45. Set at most 10")
    assert "feedmill migrate" in found["airflow tables"]


def test_stores_that_were_never_migrated_and_workers_without_shared_files_are_named(
    servers, tenant, tmp_path
):
    settings = {
        "AIRFLOW_HOME": str(tmp_path),
        "HOME": str(tmp_path),
        "STAGE": tenant,
        "AIRFLOW__CORE__EXECUTOR": "KubernetesExecutor",
    }
    found = examine(Stack(tmp_path / "no stack", servers | settings))
    assert all("feedmill migrate" in found[name] for name in ("mongodb indexes", "mysql tables"))
    assert {"S3_BUCKET_NAME", "[database] sql_alchemy_conn"} <= found.keys()


def test_migrate_changes_nothing_while_a_store_is_missing(programs, tmp_path):
    done = Stack(
        tmp_path / "no stack", {"AIRFLOW_HOME": str(tmp_path / "airflow"), "HOME": str(tmp_path)}
    ).cli("migrate")
    assert (done.returncode, (tmp_path / "airflow").exists()) == (1, False)
    assert "MONGODB_URI is not set" in done.stderr
