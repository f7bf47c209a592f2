"""The DAG bundle of all schedules, and of the maps of chains.

Schedules are spread over a few files, and only a file whose schedules have changed is parsed again.
Every file has the same code, and reads its schedules from the JSON beside it, so parsing needs no store.
"""

import os
import zlib
from collections import defaultdict
from pathlib import Path

from airflow.dag_processing.bundles.base import BaseDagBundle
from airflow.sdk import get_parsing_context

from feedmill.control.cron.timing import Timing

FILES = 16
CODE = b'''"""Airflow DAGs of the schedules that are listed beside this file."""

from feedmill_airflow.schedule_dags import schedule_dags

globals().update(schedule_dags(__file__))
'''
CHAINS_FILE = "chains.py"
CHAINS_CODE = b'''"""Airflow DAGs that show the chains that are listed beside this file."""

from feedmill_airflow.chain_dags import chain_dags

globals().update(chain_dags(__file__))
'''


def _write(path: Path, content: bytes) -> None:
    """Whole or not at all, since other processes read it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}.draft")
    draft.write_bytes(content)
    draft.replace(path)


class ScheduleBundle(BaseDagBundle):
    """Writes the DAG files of the stored schedules, for Airflow's DAG processor to parse."""

    # What this process last wrote.
    _listed: dict[str, dict[str, Timing]] | None = None

    @property
    def path(self) -> Path:
        return self.base_dir

    def get_current_version(self) -> None:
        return None

    def initialize(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        # A worker may have a disk of its own.
        if (dag_id := get_parsing_context().dag_id) and not (file := self.path / _file(dag_id)).exists():
            _write(file, CODE)
        super().initialize()

    def refresh(self) -> None:
        """If MongoDB is down this raises, and the DAG processor keeps what it has."""
        # Every Airflow process loads this class, and only the DAG processor should pay for these.
        from feedmill.control.scheduling.schedules import timings
        from feedmill.stores.mongo.connection import mongo_errors
        from feedmill_airflow.orchestrator import AirflowOrchestrator
        from feedmill_airflow.schedule_dags import TIMINGS

        airflow = AirflowOrchestrator()
        known = airflow.timetables(self.name)
        with mongo_errors():
            wanted = timings()
        written = self.path.glob("schedules_*.py")
        files: dict[str, dict[str, Timing]] = defaultdict(dict, {file.name: {} for file in written})
        for dag_id, timing in wanted.items():
            files[_file(dag_id)][dag_id] = timing
        for name, listed in files.items():
            file = self.path / name
            changed = listed != (self._listed or {}).get(name)
            if changed:
                _write(file.with_suffix(".json"), TIMINGS.dump_json(listed))
            # Airflow parses a file that is newer than its last parse, so it misses a change during one.
            if changed or any(known.get(dag_id) != str(timing) for dag_id, timing in listed.items()):
                _write(file, CODE)
        self._listed = files
        airflow.retire(known.keys() - wanted.keys() - self._refresh_chains())

    def _refresh_chains(self) -> set[str]:
        """Returns the ids of the DAGs that show chains."""
        from feedmill.control.chains.assets import chain_maps
        from feedmill.stores.mongo.connection import mongo_errors
        from feedmill_airflow.chain_dags import CHAIN_MAPS, chain_dag_id, description
        from feedmill_airflow.orchestrator import AirflowOrchestrator

        with mongo_errors():
            maps = chain_maps()
        wanted = {chain_dag_id(tenant): description(jobs) for tenant, jobs in maps.items()}
        file = self.path / CHAINS_FILE
        parsed = AirflowOrchestrator().descriptions(self.name, CHAINS_FILE)
        if wanted != parsed or (maps and not file.exists()):
            _write(file.with_suffix(".json"), CHAIN_MAPS.dump_json(maps))
            _write(file, CHAINS_CODE)
        return set(wanted)


def _file(dag_id: str) -> str:
    return f"schedules_{zlib.crc32(dag_id.encode()) % FILES:02}.py"
