"""The dashboard as an ASGI application."""

import gzip
import io
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from http import HTTPStatus
from pathlib import PurePath

from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException

from kembench_dashboard import assets
from kembench_dashboard.documents import Document
from kembench_dashboard.page import Route
from kembench_dashboard.renderer import PageKey, PageRenderer
from kembench_results.cache import Cache
from kembench_results.errors import KembenchError, UsageError
from kembench_results.store import DatabaseError, NotFound, Store

CACHE_BYTES = 16 << 20
PIECE_BYTES = 256 << 10
MAX_VALUE = 2000

Draw = Callable[[PageKey], Document]


def create_dashboard(store: Store, *, static: bool = False, draw: Draw | None = None) -> FastAPI:
    """Returns the dashboard. `draw` makes its pages elsewhere; `static` ones work without a server."""
    site = _Site(PageRenderer(store, static), draw)
    app = FastAPI(openapi_url=None)
    for route in site.renderer.routes.values():
        app.add_route(route.path, site.endpoint(route))
    app.add_route("/runs/{run}/run.json.gz", site.run_file)
    app.add_route("/static/{name}", _asset)
    for kind in (HTTPException, KembenchError):
        app.add_exception_handler(kind, site.error)
    return app


class _Site:
    def __init__(self, renderer: PageRenderer, draw: Draw | None) -> None:
        self.renderer, self.store, self.draw = renderer, renderer.store, draw or renderer.draw
        self._fleet = False
        self.documents = Cache[Document](CACHE_BYTES, lambda document: len(document.gzipped) + MAX_VALUE)

    def endpoint(self, route: Route) -> Callable[[Request], Response]:
        def answer(request: Request) -> Response:
            segments = {**request.path_params, **_parameters(request, ("format", "table"))}
            key = PageKey(
                route.path,
                request.url.path,
                tuple(segments.items()),
                tuple(_parameters(request, route.parameters).items()),
                "" if self.renderer.static else f"{request.url.scheme}://{request.url.netloc}",
                self.store.generation(),
                self._has_fleet(),
            )
            if route.live:
                return send(request, self.renderer.draw(key))
            return send(request, self.documents.get(key, lambda: self.draw(key)))

        return answer

    def _has_fleet(self) -> bool:
        self._fleet = self._fleet or (not self.renderer.static and self.store.has_fleet())
        return self._fleet

    def run_file(self, request: Request) -> Response:
        return run_file_response(self.store, request.path_params["run"])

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
        text = gzip.decompress(self.renderer.error_page(status.phrase.capitalize(), cause).gzipped)
        return Response(text, status, headers, "text/html")


def _parameters(request: Request, names: Sequence[str]) -> dict[str, str]:
    """Returns those of `names` that the query has. Others, such as trackers, stay out of permalinks."""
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
    return send(request, Document(assets.gzipped(name), assets.MEDIA_TYPES[PurePath(name).suffix], headers))


def run_file_response(store: Store, reference: str) -> Response:
    """Returns a download of a run's file, which is never in memory whole."""
    run = store.info(reference)
    headers = {"Content-Disposition": f'attachment; filename="{run.short_id}.json.gz"'}
    headers["Content-Length"] = str(run.file_bytes)
    return StreamingResponse(store.file_pieces(run), headers=headers, media_type="application/gzip")


def send(request: Request, document: Document) -> Response:
    """Returns the document in the encoding that the client takes, or 304 if the client has it."""
    headers = {**document.headers, "Vary": "Accept-Encoding"}
    if "ETag" in headers and request.headers.get("If-None-Match") == headers["ETag"]:
        return Response(status_code=HTTPStatus.NOT_MODIFIED, headers=headers)
    packed = "gzip" in request.headers.get("Accept-Encoding", "")
    headers |= {"Content-Encoding": "gzip"} if packed else {}
    if packed and len(document.gzipped) <= PIECE_BYTES:
        return Response(document.gzipped, headers=headers, media_type=document.media_type)
    # Sent whole, a large answer would be copied for each client, and stay until that client has read it.
    data = io.BytesIO(document.gzipped)
    pieces = iter(partial((data if packed else gzip.GzipFile(fileobj=data)).read, PIECE_BYTES), b"")
    return StreamingResponse(pieces, headers=headers, media_type=document.media_type)
