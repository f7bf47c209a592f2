"""Keep emails that are typed into a trigger's raw conf out of Airflow's tables, which no erasure reaches.

In the DAGs of feeds that take personal parameters, no proper value has an @.
"""

import json
from typing import Any

from airflow.models import DagRun, Log
from airflow.utils.session import create_session
from airflow.utils.state import State
from sqlalchemy import Text, cast, event, update

from feedmill.control.runs.commands.start import dag_id
from feedmill.domains import feeds

LEFT_OUT = json.dumps({"note": "Left out, since it may name a person"})


def _dag_ids() -> list[str]:
    return [dag_id(feed) for feed in feeds().values() if feed.personal]


def refuse_emails() -> None:
    """For the API server. Airflow audits a request's body before it looks at it."""

    @event.listens_for(DagRun, "before_insert")
    def refuse(mapper: Any, connection: Any, dag_run: DagRun) -> None:
        if dag_run.dag_id in _dag_ids() and "@" in str(dag_run.conf):
            # Airflow answers this kind of error with a 400.
            raise ValueError("Airflow would keep this email. Give a userId, or start the run through /v1")

    @event.listens_for(Log, "before_insert")
    def leave_out(mapper: Any, connection: Any, entry: Log) -> None:
        if entry.dag_id in _dag_ids() and "@" in (entry.extra or ""):
            entry.extra = LEFT_OUT


def remove_emails() -> None:
    """Airflow's command line writes to its tables without the API server."""
    audited = update(Log).where(Log.dag_id.in_(_dag_ids()), Log.extra.contains("@"))
    ended = update(DagRun).where(DagRun.dag_id.in_(_dag_ids()), DagRun.state.in_(State.finished_dr_states))
    with create_session() as session:
        session.execute(audited.values(extra=LEFT_OUT))
        # Clear the whole conf. Rerun with only its email removed, one person's erasure could be a sweep.
        session.execute(ended.where(cast(DagRun.conf, Text).contains("@")).values(conf={}))
