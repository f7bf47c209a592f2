"""One DAG for each tenant that has chains. It never runs: it is there for Airflow's UI to draw them."""

import re
import zlib
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, Asset, BaseOperator
from airflow.sdk.exceptions import AirflowSkipException
from pydantic import TypeAdapter

from feedmill.control.chains.assets import MappedJob
from feedmill_airflow.dags import TAG

CHAIN_MAPS = TypeAdapter(dict[str, list[MappedJob]])

DOC = """
## A tenant's chains in Feedmill

Each task stands for a job, and each arrow for a job's `after`. This DAG does no work. Feedmill starts the
jobs, whose runs are in their feeds' DAGs, and updates the assets as they complete.

To start a DAG of your own when one of these assets is updated, give it `schedule=[Asset(uri)]`.
"""


class ChainedJob(BaseOperator):
    """Skips if someone triggers the DAG, since a success would count as an update of its assets."""

    def execute(self, context: Any) -> None:
        raise AirflowSkipException("This DAG only shows the chains. Start a job in Feedmill instead")


def _as_id(name: str) -> str:
    """Airflow's ids may hold less than ours. A name that has to change gets a checksum, to stay unique."""
    plain = re.sub(r"[^\w-]", "_", name)
    return name if plain == name else f"{plain}_{zlib.crc32(name.encode()):08x}"


def chain_dag_id(tenant: str) -> str:
    return f"chains_{_as_id(tenant)}"


def description(jobs: list[MappedJob]) -> str:
    """Its checksum tells the bundle whether Airflow has parsed the latest map."""
    return f"Shows which jobs run after which (revision {zlib.crc32(repr(jobs).encode()):08x})"


def chain_dag(tenant: str, jobs: list[MappedJob]) -> DAG:
    with DAG(
        chain_dag_id(tenant),
        description=description(jobs),
        doc_md=DOC,
        tags=[TAG, "chains"],
        schedule=None,
        default_args={"owner": "feedmill"},
    ) as dag:
        tasks = {
            job.path: ChainedJob(
                task_id=_as_id(job.path),
                task_display_name=job.path,
                inlets=[Asset(uri) for uri in job.inlets],
                outlets=[Asset(uri) for uri in job.outlets],
            )
            for job in jobs
        }
    for job in jobs:
        if job.after in tasks:
            tasks[job.after] >> tasks[job.path]
    return dag


def chain_dags(file: str) -> dict[str, DAG]:
    """The DAGs of the maps that are listed next to this bundle file."""
    maps = CHAIN_MAPS.validate_json(Path(file).with_suffix(".json").read_bytes())
    return {chain_dag_id(tenant): chain_dag(tenant, jobs) for tenant, jobs in maps.items()}
