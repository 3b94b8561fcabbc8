"""Makes the document that an address asks for. It needs no request, so another process can do it."""

from functools import cache
from typing import NamedTuple

from kembench_dashboard import documents, schemes
from kembench_dashboard.cached_store import CachedStore, SharedCaches
from kembench_dashboard.documents import Document
from kembench_dashboard.page import Link, Page, PageRequest
from kembench_dashboard.pages import ROUTES
from kembench_results.store import Store


class PageKey(NamedTuple):
    """All that a document depends on. `origin` is the scheme and host that its citation names."""

    route: str
    path: str
    segments: tuple[tuple[str, str], ...]
    query: tuple[tuple[str, str], ...]
    origin: str
    generation: int
    fleet: bool = False  # Whether the menu leads to it.


class PageRenderer:
    """Draws the pages of a store. With `static`, they offer only what works without a server."""

    def __init__(self, store: Store, static: bool = False) -> None:
        self.store = store if store.catalog else Store(store.database, catalog=schemes.catalog())
        self.static, self._caches = static, SharedCaches()
        self.routes = {route.path: route for route in ROUTES if not (static and route.live)}

    def draw(self, key: PageKey) -> Document:
        route, request = self.routes[key.route], self._request(key)
        page = route.view(request)
        if format := request.get("format"):
            return documents.export(page, format, request.get("table"))
        return documents.html(page, request, self._menu(key.path, key.fleet), key.origin)

    def error_page(self, title: str, cause: str) -> Document:
        page = Page(title, "error.html", context={"cause": cause})
        return documents.html(
            page, self._request(PageKey("/", "/", (), (), "", 0)), self._menu("/", False), ""
        )

    def _request(self, key: PageKey) -> PageRequest:
        cached = CachedStore(self.store, self._caches, key.generation)
        static = self.routes[key.route].static if self.static else None
        return PageRequest(cached, key.path, dict(key.segments), dict(key.query), static)

    def _menu(self, path: str, fleet: bool) -> list[Link]:
        section = "/" + path.split("/")[1]
        return [
            Link(route.menu, own, own == section)
            for own, route in self.routes.items()
            if route.menu and (fleet or not route.live)
        ]


_renderer_of = cache(PageRenderer)


def draw(store: Store, key: PageKey) -> Document:
    """Returns a document, for a process that keeps one store all its life."""
    return _renderer_of(store).draw(key)
