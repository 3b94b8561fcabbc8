"""Makes the document that an address asks for. It needs no request, so another process can do it."""

from typing import NamedTuple

from kembench_dashboard import rendering, schemes
from kembench_dashboard.cached_store import CachedStore, SharedCaches
from kembench_dashboard.page import Link, Page, PageRequest
from kembench_dashboard.pages import ROUTES
from kembench_dashboard.rendering import Document
from kembench_results.store import Store


class PageKey(NamedTuple):
    """All that a document depends on. `origin` is the scheme and host that its citation names."""

    route: str
    path: str
    segments: tuple[tuple[str, str], ...]
    query: tuple[tuple[str, str], ...]
    origin: str
    generation: int


class PageRenderer:
    """With `static`, the pages offer only what works without a server."""

    def __init__(self, store: Store, static: bool = False) -> None:
        store.catalog = schemes.catalog()
        self.store, self.static, self._caches = store, static, SharedCaches()
        self.routes = {route.path: route for route in ROUTES if not (static and route.live)}

    def draw(self, key: PageKey) -> Document:
        route, request = self.routes[key.route], self._request(key)
        page = route.view(request)
        if format := request.get("format"):
            return rendering.export(page, format, request.get("table"))
        return rendering.html(page, request, self._menu(key.path), key.origin)

    def error_page(self, title: str, cause: str) -> Document:
        page = Page(title, "error.html", context={"cause": cause})
        return rendering.html(page, self._request(PageKey("/", "/", (), (), "", 0)), self._menu("/"), "")

    def _request(self, key: PageKey) -> PageRequest:
        cached = CachedStore(self.store, self._caches, key.generation)
        static = self.routes[key.route].static if self.static else None
        return PageRequest(cached, key.path, dict(key.segments), dict(key.query), static)

    def _menu(self, path: str) -> list[Link]:
        section = "/" + path.split("/")[1]
        return [Link(route.menu, own, own == section) for own, route in self.routes.items() if route.menu]
