"""List a run's bad cells, and import them corrected."""

from fastapi import APIRouter
from pydantic import ConfigDict, Field

from feedmill.control.paging import Listing
from feedmill.control.runs.commands import corrections
from feedmill.control.runs.queries.responses import ShownRun, shown
from feedmill.control.storage import Id, Record
from feedmill.engine.report.corrections import BadCell, Correction
from feedmill_api.access import Airflow, Paged, Server
from feedmill_api.paths import RUN
from feedmill_api.routes.runs import Executor, ToExecute, ToView, Viewer

router = APIRouter(tags=["Runs"])


class Corrections(Record):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"cells": [{"row": 7, "column": "amount", "value": "12.50"}]}]},
    )

    instance_id: Id | None = None
    cells: list[Correction] = Field(min_length=1, max_length=1000)
    dry_run: bool = False


@router.get(RUN + "/bad-cells")
def list_bad_cells(actor: Viewer, run: ToView, paging: Paged) -> Listing[BadCell]:
    """The errors of a completed import that can be corrected in place, each with its whole cell."""
    return paging.cut(corrections.bad_cells(actor, run))


@router.post(RUN + "/corrections", status_code=202)
def correct_cells(
    actor: Executor, run: ToExecute, airflow: Airflow, server: Server, body: Corrections
) -> ShownRun:
    """Start a run of this run's error file, with these cells changed. It also needs `uploadBatchFile`."""
    started = corrections.correct(airflow, actor, run, body.cells, server, dry_run=body.dry_run)
    return shown(actor, started, server)
