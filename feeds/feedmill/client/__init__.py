"""A client of Feedmill's /v1 API. It needs only httpx, and pandas for DataFrames."""

from feedmill.client.api import Resource, Transfer, job_route, route, run_route
from feedmill.client.client import ChangePage, Client
from feedmill.client.run import Run, RunFailed, RunHeld
from feedmill.model.errors import FeedmillError, Transient, UsageError

__all__ = [
    "ChangePage",
    "Client",
    "FeedmillError",
    "Resource",
    "Run",
    "RunFailed",
    "RunHeld",
    "Transfer",
    "Transient",
    "UsageError",
    "job_route",
    "route",
    "run_route",
]
