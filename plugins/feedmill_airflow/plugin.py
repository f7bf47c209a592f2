"""What Airflow loads from the `airflow.plugins` entry point."""

from airflow.plugins_manager import AirflowPlugin
from fastapi import FastAPI


class FeedmillPlugin(AirflowPlugin):
    name = "feedmill"
    fastapi_apps = [{"app": FastAPI(), "url_prefix": "/v1", "name": "Feedmill"}]  # noqa: RUF012
