"""The console's page and files. They hold no data, so anyone may fetch them."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles

from feedmill.stores.files import files
from feedmill_api.access import Server

router = APIRouter(include_in_schema=False)

FILES = StaticFiles(directory=Path(__file__).parents[1] / "console")
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self' {store}; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'self'; require-trusted-types-for 'script'"
)


async def _file(name: str, request: Request, store: str = "") -> Response:
    response = await FILES.get_response(name, request.scope)
    response.headers.update(
        {
            "Content-Security-Policy": POLICY.format(store=store),
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "same-origin",
            # Or modules of two versions could meet after an upgrade.
            "Cache-Control": "no-cache",
        }
    )
    return response


def _store(server: Server) -> str:
    """The origin of signed links, to which the browser uploads. That of a bucket is not ours."""
    link = urlsplit(files().link("console", 1, server))
    return f"{link.scheme}://{link.netloc}"


@router.get("/console")
async def console(request: Request, store: Annotated[str, Depends(_store)]) -> Response:
    return await _file("index.html", request, store)


@router.get("/console/{name:path}")
async def console_file(request: Request, name: str) -> Response:
    # The page names its files relative to /console, so that the server may sit below any path.
    return await _file(name, request) if name else RedirectResponse("../console")
