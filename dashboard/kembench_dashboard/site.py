"""The static site: a crawl of the application, with every link made relative."""

import asyncio
import hashlib
import heapq
import html
import posixpath
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import httpx

from kembench_dashboard.app import create_dashboard
from kembench_dashboard.cells import SET_ASIDE
from kembench_dashboard.pages import ROUTES
from kembench_results.errors import KembenchError, UsageError
from kembench_results.store import Store

MARKER = ".kembench-site"

# Users' text cannot match: in markup its quotes are entities, and in JSON they follow a backslash.
_LINK = re.compile(r'\b(href|src)="(/[^"#]*)(#[^"]*)?"')
_PERMALINK = re.compile(r'<a id="permalink" href="(/[^"]*)"')
# HTML needs neither these end tags nor the quotes around a plain value, and they are a seventh of a table.
_IMPLIED = re.compile(r'</t[dhr]>|(=)"([\w./-]+)"(?=[ >])')
_FORWARD = (
    '<!doctype html>\n<html lang="en">\n<meta http-equiv="refresh" content="0; url={0}">\n'
    '<title>kembench</title>\n<a href="{0}">Continue to the page</a>\n</html>\n'
)


def write_site(store: Store, folder: Path, progress: Callable[[int], None] = lambda _: None) -> int:
    """Returns the number of files. Nothing is deleted, so the permanent links of earlier builds stay."""
    try:
        if folder.exists() and not (folder / MARKER).exists():
            if not folder.is_dir():
                raise UsageError(f"{folder} is not a folder")
            if any(not path.name.startswith(".") and path.name != "CNAME" for path in folder.iterdir()):
                raise UsageError(
                    f"{folder} holds files that `kembench site` did not write; name an empty folder"
                )
        store.generation()  # A database that is down gives its own message here.
        folder.mkdir(parents=True, exist_ok=True)
        for name in (MARKER, ".nojekyll"):
            (folder / name).touch()
        return asyncio.run(_crawl(store, folder, progress))
    except OSError as error:
        raise KembenchError(f"cannot write {error.filename or folder}: {error.strerror}") from None


def file_of(address: str) -> str:
    """The file for an address. Paths hold only plain names (see `links`), and queries are hashed."""
    parts = urlsplit(address)
    path = parts.path.strip("/")
    if path.startswith("static/"):  # Under its version, since the pages of earlier builds need theirs.
        return posixpath.join("static", parse_qs(parts.query)["v"][0], posixpath.basename(path))
    if "." in posixpath.basename(path):
        return path
    if not parts.query:
        return posixpath.join(path, "index.html")
    suffix = ".zip" if "format" in parse_qs(parts.query) else ".html"
    return posixpath.join(path, hashlib.sha256(parts.query.encode()).hexdigest()[:16] + suffix)


async def _crawl(store: Store, folder: Path, progress: Callable[[int], None]) -> int:
    # In the order of their addresses, so that one run's pages follow each other and find it in the cache.
    waiting, seen = ["/"], {file_of("/")}
    menu = {file_of(route.path) for route in ROUTES}

    def follow(link: str, here: str) -> str:
        target = file_of(address := html.unescape(link))
        if target not in seen:
            seen.add(target)
            heapq.heappush(waiting, address)
        return "../" * here.count("/") + target

    def relink(text: str, here: str) -> str:
        return _LINK.sub(lambda link: f'{link[1]}="{follow(link[2], here)}{link[3] or ""}"', text)

    def page(text: str, here: str) -> str:
        """A view is written once, under its permanent link. Other addresses of it lead there.

        The menu's pages get a copy. So does one that lists what is set aside, which no permanent link does.
        """
        cited = _PERMALINK.search(text)
        copied = here in menu or f'id="{SET_ASIDE}"' in text
        if cited and not copied and file_of(html.unescape(cited[1])) != here:
            return _FORWARD.format(follow(cited[1], here))
        return _IMPLIED.sub(r"\1\2", relink(text, here))

    transport = httpx.ASGITransport(create_dashboard(store, static=True))
    async with httpx.AsyncClient(transport=transport, base_url="http://site.invalid") as client:
        while waiting:
            address = heapq.heappop(waiting)
            response, name = await client.get(address), file_of(address)
            # A link to a suite that cannot be read keeps the page that says so.
            if response.status_code not in (200, 422):
                raise KembenchError(
                    f"{address} answered {response.status_code}; did the runs change meanwhile?"
                )
            content = page(response.text, name).encode() if name.endswith(".html") else response.content
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
            progress(len(seen) - len(waiting))
    return len(seen)
