"""The DAG bundle of the feeds, for an Airflow whose DAGs folder is its owner's."""

from typing import Any

from airflow.dag_processing.bundles.local import LocalDagBundle

from feedmill.deployment import dags_folder


class FeedBundle(LocalDagBundle):
    """Finds the DAG file wherever each machine has installed the package."""

    def __init__(self, **options: Any) -> None:
        super().__init__(path=str(dags_folder()), **options)
