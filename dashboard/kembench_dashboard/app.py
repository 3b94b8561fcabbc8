"""The dashboard as an ASGI application."""

import gzip
from collections.abc import Callable, Mapping
from http import HTTPStatus
from pathlib import PurePath

from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException

from kembench_dashboard import assets, rendering, schemes
from kembench_dashboard.library import Library, Memory
from kembench_dashboard.page import Link, Page, Route, Visit
from kembench_dashboard.pages import ROUTES
from kembench_dashboard.rendering import Document
from kembench_results.cache import Cache
from kembench_results.errors import KembenchError, UsageError
from kembench_results.store import DatabaseError, NotFound, Store

CACHE_BYTES = 16 << 20
MAX_VALUE = 2000


def create_dashboard(store: Store, *, static: bool = False) -> FastAPI:
    """With `static`, the pages offer only what works without a server."""
    store.catalog = schemes.catalog()
    site = _Site(store, static)
    app = FastAPI(openapi_url=None)
    for route in site.routes:
        app.add_route(route.path, site.endpoint(route))
    app.add_route("/runs/{run}/run.json.gz", site.run_file)
    app.add_route("/static/{name}", _asset)
    for kind in (HTTPException, KembenchError):
        app.add_exception_handler(kind, site.error)
    return app


class _Site:
    def __init__(self, store: Store, static: bool) -> None:
        self.store, self.static = store, static
        self.routes = [route for route in ROUTES if not (static and route.live)]
        self.memory = Memory()
        self.documents = Cache[Document](CACHE_BYTES, lambda document: len(document.gzipped) + MAX_VALUE)

    def endpoint(self, route: Route) -> Callable[[Request], Response]:
        def answer(request: Request) -> Response:
            given = _parameters(request, (*route.parameters, "format", "table"))
            format, table = given.pop("format", ""), given.pop("table", "")
            library = Library(self.store, self.memory, self.store.generation())
            segments = {**request.path_params, "format": format, "table": table}
            visit = Visit(library, request.url.path, segments, given, self.static)
            origin = "" if self.static else f"{request.url.scheme}://{request.url.netloc}"

            view = (library.generation, visit.path, *sorted(given.items()))

            def make() -> Document:
                page = route.view(visit)
                if format:
                    return rendering.export(page, format, table)
                return rendering.html(page, visit, self.menu(visit.path), origin)

            key = (view, origin, format, table)
            return _send(request, make() if route.live else self.documents.get(key, make))

        return answer

    def menu(self, path: str) -> list[Link]:
        section = "/" + path.split("/")[1]
        return [Link(route.menu, route.path, route.path == section) for route in self.routes if route.menu]

    def run_file(self, request: Request) -> Response:
        run = self.store.info(request.path_params["run"])
        headers = {"Content-Disposition": f'attachment; filename="{run.short_id}.json.gz"'}
        headers["Content-Length"] = str(run.file_bytes)
        return StreamingResponse(self.store.file_pieces(run), headers=headers, media_type="application/gzip")

    def error(self, request: Request, error: Exception) -> Response:
        headers = None
        if isinstance(error, HTTPException):
            status, headers = HTTPStatus(error.status_code), error.headers
            cause = "there is no page at this address" if status == 404 else status.description
        elif isinstance(error, DatabaseError):
            # The message names the database's host, which is not for the public.
            status, cause = HTTPStatus.SERVICE_UNAVAILABLE, "the database does not answer; try again shortly"
        elif isinstance(error, NotFound):
            status, cause = HTTPStatus.NOT_FOUND, str(error)
        elif isinstance(error, UsageError):
            status, cause = HTTPStatus.BAD_REQUEST, str(error)
        else:
            status, cause = HTTPStatus.UNPROCESSABLE_ENTITY, str(error)
        page = Page(status.phrase.capitalize(), "error.html", context={"cause": cause})
        visit = Visit(Library(self.store, self.memory, 0), "/", {}, {}, self.static)
        text = gzip.decompress(rendering.html(page, visit, self.menu("/"), "").gzipped)
        return Response(text, status, headers, "text/html")


def _parameters(request: Request, names: tuple[str, ...]) -> dict[str, str]:
    """Others, such as a mail program's trackers, are dropped, and so stay out of permalinks."""
    given = {name: value for name in names if (value := request.query_params.get(name, ""))}
    for name, value in given.items():
        if len(value) > MAX_VALUE:
            raise UsageError(f"{name} is longer than the limit of {MAX_VALUE:,} characters")
    return given


def _asset(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in assets.files():
        raise HTTPException(HTTPStatus.NOT_FOUND)
    lasting = assets.url(name) == f"{request.url.path}?{request.url.query}"
    headers: Mapping[str, str] = {"Cache-Control": "max-age=31536000, immutable" if lasting else "no-cache"}
    return _send(request, Document(assets.gzipped(name), assets.MEDIA_TYPES[PurePath(name).suffix], headers))


def _send(request: Request, document: Document) -> Response:
    headers = {**document.headers, "Vary": "Accept-Encoding"}
    if "ETag" in headers and request.headers.get("If-None-Match") == headers["ETag"]:
        return Response(status_code=HTTPStatus.NOT_MODIFIED, headers=headers)
    if "gzip" not in request.headers.get("Accept-Encoding", ""):
        return Response(gzip.decompress(document.gzipped), headers=headers, media_type=document.media_type)
    headers["Content-Encoding"] = "gzip"
    return Response(document.gzipped, headers=headers, media_type=document.media_type)
