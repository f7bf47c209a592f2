"""What Airflow loads from the `airflow.plugins` entry point."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from airflow.plugins_manager import AirflowPlugin
from fastapi import FastAPI

from feedmill_airflow import listener
from feedmill_airflow.timetable import ScheduleTimetable


@asynccontextmanager
async def _serving(shell: FastAPI) -> AsyncIterator[None]:
    # Every Airflow process loads the plugin, and only the API server should pay for the routes.
    from feedmill_airflow.auth import find_account, identify
    from feedmill_airflow.emails import refuse_emails
    from feedmill_airflow.orchestrator import AirflowOrchestrator, lock_before_savepoints
    from feedmill_api.app import create_app

    lock_before_savepoints()
    refuse_emails()
    app = create_app(identify, AirflowOrchestrator(), find_account)
    shell.mount("", app)
    async with app.router.lifespan_context(app):
        yield


class FeedmillPlugin(AirflowPlugin):
    name = "feedmill"
    listeners = [listener]  # noqa: RUF012
    timetables = [ScheduleTimetable]  # noqa: RUF012
    fastapi_apps = [  # noqa: RUF012
        {"app": FastAPI(lifespan=_serving, openapi_url=None), "url_prefix": "/v1", "name": "Feedmill"}
    ]
