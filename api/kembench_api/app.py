"""Puts the service together: the API, and the dashboard for every other address."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import partial
from importlib.metadata import version

from fastapi import FastAPI, HTTPException
from pydantic import ValidationError
from starlette.types import Receive, Scope, Send

from kembench_api import boards, docs, fleet, results, runs, shapes, tables
from kembench_api.access import Stored
from kembench_api.children import Children
from kembench_api.errors import handle_errors
from kembench_api.guard import Guard, Hosts
from kembench_api.intake import Intake, Limits
from kembench_api.shapes import problems
from kembench_dashboard import renderer, schemes
from kembench_dashboard.app import create_dashboard
from kembench_results.cache import Cache
from kembench_results.errors import UsageError
from kembench_results.store import Store

PREFIX = "/api/v1"
ROUTERS = [runs.router, results.router, boards.router, tables.router, fleet.router]


def create_app(store: Store | None = None, *, children: bool = False, loopback: bool = False) -> FastAPI:
    """Returns the service. With `children`, other processes draw the pages. For `loopback`, see Hosts."""
    store, limits = Store(store.database if store else None, catalog=schemes.catalog()), _limits()
    workers = Children(store, limits.page_processes if children else 0)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(workers):
            yield

    app = FastAPI(
        title="kembench",
        summary="Benchmarks of key encapsulation mechanisms. Reading is public; every write needs a token.",
        version=version("kembench"),
        openapi_url=f"{PREFIX}/openapi.json",
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        responses=problems(
            s422="A parameter is wrong", s503="The database does not answer, or a process was lost"
        ),
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.children = workers
    app.state.store = store
    app.state.answers = Cache(64)
    app.state.tables = tables.table_cache()
    dashboard = create_dashboard(store, draw=partial(workers.read, renderer.draw) if children else None)
    app.state.intake = Intake(workers, limits)
    app.add_middleware(Guard, Hosts.of(limits.hosts, loopback))
    handle_errors(app)
    for router in ROUTERS:
        app.include_router(router, prefix=PREFIX)
    app.include_router(docs.router)
    app.get("/healthz", tags=["health"])(health)
    app.head("/healthz", include_in_schema=False)(health)

    # Not a mount, which would also take the API's wrong addresses and methods and answer them in HTML.
    async def elsewhere(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith("/api/"):
            raise HTTPException(404, "no such route; /api/docs lists them")
        await dashboard(scope, receive, send)

    app.router.default = elsewhere
    return app


def health(store: Stored) -> shapes.Health:
    """Succeeds if the database answers."""
    store.generation()
    return shapes.Health(status="ok")


def _limits() -> Limits:
    try:
        return Limits()
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0]).upper()
        raise UsageError(f"KEMBENCH_{name} must be a whole number above 0") from None
