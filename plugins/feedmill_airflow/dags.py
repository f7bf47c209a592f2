"""One DAG for each feed, one for housekeeping, and one that refreshes the search index."""

import logging
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from airflow.sdk import DAG, Param, TriggerRule, get_current_context, get_parsing_context, task
from airflow.sdk.exceptions import AirflowFailException
from structlog.contextvars import bind_contextvars

from feedmill.control.operations import housekeeping
from feedmill.control.runs.commands.start import dag_id, run_id_of
from feedmill.control.worker import tasks
from feedmill.domains import feeds
from feedmill.domains.catalog.entities import refresh_search
from feedmill.engine.feed import Feed
from feedmill.model.errors import FeedmillError, Transient

log = logging.getLogger(__name__)

# Every Feedmill DAG has this tag. Housekeeping deletes the expired DAG runs of tagged DAGs.
TAG = "feedmill"
HOUSEKEEPING = "feedmill_housekeeping"
SEARCH_INDEX = "feedmill_search_index"

HOW_IT_RUNS = """
`plan` decides all that the run will do, the lanes of `apply` do it, and `finalize` gives this DAG run the
state of the run. Of a large file, `plan` only makes partitions, which the lanes plan before they apply them.
A retry, an approval or a recovery goes on in a new DAG run.

To start a run here, trigger the DAG and name a tenant. It gets a history record like any other, and blank
fields take the job's values. To stop a run, mark its DAG run as failed.
"""


def _form(feed: Feed[Any]) -> dict[str, Param]:
    """Every field may be blank, since a run from /v1 has its parameters in its history record."""
    ids = {
        "instanceId": "The tenant. Required.",
        "batchId": f"By default, {feed.batch_id}.",
        "jobId": "By default, the batch's id.",
    }
    schema = feed.params.model_json_schema()
    fields: dict[str, Any] = {name: {"type": "string", "description": text} for name, text in ids.items()}
    # Airflow keeps the form for anyone to read, so what is personal or has `repr=False` stays off it.
    fields |= {
        field.alias: schema["properties"][field.alias]
        for field in feed.params.model_fields.values()
        if field.repr and field.alias and field.alias not in feed.personal
    }
    form = {}
    for name, field in fields.items():
        first = field.get("anyOf", [field])[0]
        choices: dict[str, Any] = {"enum": [*first["enum"], None]} if "enum" in first else {}
        choices |= {"pattern": first["pattern"]} if "pattern" in first else {}
        kinds = [one["type"] for one in field.get("anyOf", [field]) if one.get("type") not in (None, "null")]
        form[name] = Param(
            None,
            description=field.get("description"),
            type=[*dict.fromkeys(kinds or ["object", "string"]), "null"],
            **choices,
        )
    return form


def _ids() -> tuple[str, str]:
    """The ids of the run and of the DAG run that this task belongs to. Its log carries the first."""
    dag_run = get_current_context()["dag_run"]
    run_id = run_id_of(dag_run.dag_id, dag_run.run_id)
    bind_contextvars(runRequestId=run_id)
    log.info("Working on run %s", run_id)
    return run_id, dag_run.run_id


def feed_dag(feed: Feed[Any]) -> DAG:
    with DAG(
        dag_id(feed),
        description=feed.title,
        doc_md=f"## {feed.title}\n\n{feed.doc}\n{HOW_IT_RUNS}",
        tags=[TAG, feed.direction, feed.service_type],
        # A task needs no form, and would spend longer on checking it than on importing a small file.
        params={} if get_parsing_context().task_id else _form(feed),
        schedule=None,
        is_paused_upon_creation=False,
        max_active_runs=256,
        max_active_tasks=64,
        # For a worker that died. The job's retry policy is kept by the run, not by its tasks.
        default_args={"owner": "feedmill", "retries": 1, "retry_delay": timedelta(0)},
    ) as dag:

        @task
        def plan() -> list[int]:
            ids, dag_run = _ids(), get_current_context()["dag_run"]
            try:
                tasks.adopt(feed, dag_run.run_id, dag_run.conf or {}, dag_run.triggering_user_name)
            except Transient:
                raise
            except FeedmillError as error:
                raise AirflowFailException(error.message) from None
            return list(range(tasks.plan(*ids)))

        @task(max_active_tis_per_dagrun=feed.max_lanes, do_xcom_push=False)
        def apply(lane: int) -> None:
            tasks.apply(*_ids(), lane)

        # This is the only leaf task, so its state becomes the DAG run's state.
        @task(trigger_rule=TriggerRule.ALL_DONE, do_xcom_push=False)
        def finalize() -> None:
            if failure := tasks.finalize(*_ids()):
                raise AirflowFailException(failure)

        apply.expand(lane=plan()) >> finalize()
    return dag


def _upkeep_dag(name: str, schedule: str, description: str, doc: str) -> DAG:
    return DAG(
        name,
        description=description,
        doc_md=doc,
        tags=[TAG],
        schedule=schedule,
        catchup=False,
        is_paused_upon_creation=False,
        max_active_runs=1,
        default_args={"owner": "feedmill", "retries": 2},
    )


def housekeeping_dag() -> DAG:
    doc = "Removes the files, slices and DAG runs of expired runs, and old uploads and events."
    with _upkeep_dag(HOUSEKEEPING, "17 3 * * *", "Remove what has expired", doc) as dag:

        @task
        def sweep() -> dict[str, int]:
            return asdict(housekeeping.sweep())

        sweep()
    return dag


def search_index_dag() -> DAG:
    doc = "Indexes the words of all products anew. Feedmill's own writes are indexed as they are made."
    with _upkeep_dag(SEARCH_INDEX, "7,22,37,52 * * * *", "Index what other applications wrote", doc) as dag:

        @task
        def refresh() -> None:
            refresh_search()

        refresh()
    return dag


def all_dags() -> dict[str, DAG]:
    """Each task parses the file again, and needs only its own DAG."""
    wanted = get_parsing_context().dag_id
    found = [feed_dag(feed) for feed in feeds().values() if wanted in (None, dag_id(feed))]
    if wanted in (None, HOUSEKEEPING):
        found.append(housekeeping_dag())
    if wanted in (None, SEARCH_INDEX):
        found.append(search_index_dag())
    return {dag.dag_id: dag for dag in found}
