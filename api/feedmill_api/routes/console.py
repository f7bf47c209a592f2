"""The console's sign-in, and its page and files. Those hold no data, so anyone may fetch them."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles

from feedmill.stores.files import files
from feedmill_api.access import Bearer, Server, Unauthenticated, Who

router = APIRouter(include_in_schema=False)

# Airflow's name for it.
SESSION_COOKIE = "_token"
FILES = StaticFiles(directory=Path(__file__).parents[1] / "console")
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src {images}; "
    "connect-src 'self' {store}; base-uri 'none'; form-action 'none'; frame-ancestors 'self'; "
    "require-trusted-types-for 'script'"
)
# The console sets it when its user asks for product images, which load from any host.
IMAGES_COOKIE = "feedmill_images"


async def _file(name: str, request: Request, store: str = "") -> Response:
    response = await FILES.get_response(name, request.scope)
    images = "'self' https: http:" if request.cookies.get(IMAGES_COOKIE) == "on" else "'self'"
    response.headers.update(
        {
            "Content-Security-Policy": POLICY.format(store=store, images=images),
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "same-origin",
            # Otherwise a browser could mix cached and new modules after an upgrade.
            "Cache-Control": "no-cache",
        }
    )
    return response


def _store(server: Server) -> str:
    """The origin that the browser uploads to. With S3 it is the bucket's, not this server's."""
    link = urlsplit(files().link("console", 1, server))
    return f"{link.scheme}://{link.netloc}"


@router.get("/console")
async def console(request: Request, store: Annotated[str, Depends(_store)]) -> Response:
    return await _file("index.html", request, store)


@router.post("/console/session", status_code=204)
async def start_session(request: Request, response: Response, _: Who, bearer: Bearer) -> None:
    """Keep the caller's token as Airflow's login form would, so that Airflow's logout ends it too."""
    if not bearer:
        raise Unauthenticated
    response.set_cookie(
        SESSION_COOKIE,
        bearer.credentials,
        path=request.scope.get("root_path", "").removesuffix("/v1") + "/",
        # Behind a proxy, only the browser is sure to know the scheme.
        secure=request.headers.get("origin", str(request.url)).startswith("https:"),
        httponly=True,
        samesite="lax",
    )


@router.get("/console/{name:path}")
async def console_file(request: Request, name: str) -> Response:
    # The page names its files relative to /console, so that the server may sit below any path.
    return await _file(name, request) if name else RedirectResponse("../console")
