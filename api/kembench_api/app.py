"""Puts the service together: the API, then the dashboard's pages."""

from fastapi import FastAPI

from kembench_dashboard.app import create_dashboard
from kembench_results.store import Store


def create_app(store: Store | None = None) -> FastAPI:
    store = store or Store()
    app = FastAPI(title="kembench", docs_url=None, redoc_url=None)
    app.state.store = store

    @app.get("/healthz")
    def health() -> dict[str, str]:
        store.generation()
        return {"status": "ok"}

    app.mount("/", create_dashboard(store))
    return app
