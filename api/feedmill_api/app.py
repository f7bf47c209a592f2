"""The /v1 app. Its host says who a caller is, and runs the DAGs."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi_offline import FastAPIOffline
from pydantic.alias_generators import to_camel

from feedmill.control.operations.reconciler import reconciling
from feedmill.control.orchestrator import Orchestrator
from feedmill_api.bodies import CheckedBodies
from feedmill_api.caller import Caller
from feedmill_api.errors import RESPONSES, handle_errors
from feedmill_api.routes import (
    about,
    batches,
    callbacks,
    channels,
    console,
    corrections,
    events,
    gdpr,
    journal,
    keys,
    monitoring,
    objects,
    overview,
    plans,
    profiles,
    records,
    runs,
    schedules,
    sources,
    suppliers,
    templates,
    uploads,
    webhooks,
)

# A request goes to the first route that matches it.
ROUTES = (
    about,
    batches,
    callbacks,
    channels,
    console,
    corrections,
    events,
    gdpr,
    journal,
    keys,
    monitoring,
    objects,
    overview,
    plans,
    profiles,
    records,
    runs,
    schedules,
    sources,
    suppliers,
    templates,
    uploads,
    webhooks,
)


def create_app(
    identify: Callable[[Request], Awaitable[Caller | None]],
    orchestrator: Orchestrator,
    find_account: Callable[[str], Caller | None] = lambda account: None,
) -> FastAPI:
    """`find_account` gives a user as they are now, by `Caller.account`, or None if they are gone."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with reconciling(orchestrator):
            yield

    app: FastAPI = FastAPIOffline(
        title="Feedmill",
        summary="Checked, previewed and undoable commerce feeds.",
        version=version("feedmill"),
        redoc_url=None,
        lifespan=lifespan,
        responses=RESPONSES,
        generate_unique_id_function=lambda route: to_camel(route.name),
        # Without this, the page would send the OpenAPI document to swagger.io for validation.
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.identify, app.state.orchestrator = identify, orchestrator
    app.state.find_account = find_account
    app.add_middleware(CheckedBodies)
    handle_errors(app)
    for module in ROUTES:
        app.include_router(module.router)
    return app
