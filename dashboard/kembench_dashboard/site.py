"""The static site: a crawl of the application, with every link made relative."""

import asyncio
import base64
import gzip
import hashlib
import heapq
import html
import math
import posixpath
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

import httpx

from kembench_dashboard.app import create_dashboard
from kembench_dashboard.cells import SET_ASIDE
from kembench_dashboard.editions import WRITER, Editions
from kembench_dashboard.pages import ROUTES
from kembench_results import owned
from kembench_results.errors import KembenchError
from kembench_results.store import Store

# Users' text cannot match: in markup its quotes are entities, and in JSON they follow a backslash.
_LINK = re.compile(r'\b(href|src)="(/[^"#]*)(#[^"]*)?"')
_PERMALINK = re.compile(r'<a id="permalink" href="(/[^"]*)"')
# HTML needs neither these end tags nor the quotes around a plain value, and they are a seventh of a table.
_IMPLIED = re.compile(r'</t[dhr]>|(=)"([\w./-]+)"(?=[ >])')
# What only a script reads need not be plain, and on a leaderboard that is nine tenths of the page.
_FOR_SCRIPTS = re.compile(r"(?<=<div id=packed hidden>).*?(?=</div>)", re.S)
_FORWARD = (
    '<!doctype html>\n<html lang="en">\n<meta http-equiv="refresh" content="0; url={0}">\n'
    '<script>location.replace("{0}" + location.search)</script>\n'
    '<title>kembench</title>\n<a href="{0}">Continue to the page</a>\n</html>\n'
)


class Written(NamedTuple):
    """How many files are of the present, and how many of earlier sites were kept, or dropped for room."""

    files: int
    kept: int
    dropped: int


def write_site(
    store: Store, folder: Path, progress: Callable[[int], None] = lambda _: None, keep: float = math.inf
) -> Written:
    """Writes the site whole or not at all. Up to `keep` megabytes of earlier pages stay."""
    runs = store.runs(retracted=True, limit=None)
    editions = Editions(folder)

    def files() -> Iterator[tuple[str, owned.Content]]:
        present = []
        for name, content in _crawl(store):
            present.append(name)
            progress(len(present))
            yield name, content
        yield ".nojekyll", b""
        yield from editions.carried_over(present, runs, keep * 10**6)

    owned.write_folder(folder, files(), WRITER)
    return Written(editions.present, editions.kept, editions.dropped)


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


def _packed(markup: re.Match[str]) -> str:
    return base64.b64encode(gzip.compress(markup[0].encode(), mtime=0)).decode()


def _crawl(store: Store) -> Iterator[tuple[str, bytes]]:
    """Yields the name and content of each file that the front page leads to."""
    # In the order of their addresses, so that one run's pages follow each other and find it in the cache.
    waiting, seen = ["/"], {file_of("/")}
    menu = {file_of(route.path) for route in ROUTES}

    def follow(link: str, here: str) -> str:
        target = file_of(address := html.unescape(link))
        if target not in seen:
            seen.add(target)
            heapq.heappush(waiting, address)
        return posixpath.relpath(f"/{target}", posixpath.dirname(f"/{here}"))

    def relink(text: str, here: str) -> str:
        return _LINK.sub(lambda link: f'{link[1]}="{follow(link[2], here)}{link[3] or ""}"', text)

    def page(text: str, address: str, here: str) -> str:
        """Returns a page's file. A view is written under its permanent link, and other addresses lead there.

        The menu's pages get a copy. So does a board or a variant that lists what is set aside, which no
        permanent link does.
        """
        cited, parts = _PERMALINK.search(text), urlsplit(address)
        plain = parts.path != "/" and parse_qs(parts.query).keys() <= {"machine"}
        copied = here in menu or (plain and f'id="{SET_ASIDE}"' in text)
        if cited and not copied and file_of(html.unescape(cited[1])) != here:
            return _FORWARD.format(follow(cited[1], here))
        return _FOR_SCRIPTS.sub(_packed, _IMPLIED.sub(r"\1\2", relink(text, here)))

    transport = httpx.ASGITransport(create_dashboard(store, static=True))
    client = httpx.AsyncClient(transport=transport, base_url="http://site.invalid")
    with asyncio.Runner() as loop:
        while waiting:
            address = heapq.heappop(waiting)
            response, name = loop.run(client.get(address)), file_of(address)
            # A link to a suite that cannot be read keeps the page that says so.
            if response.status_code not in (200, 422):
                raise KembenchError(
                    f"{address} answered {response.status_code}; did the runs change meanwhile?"
                )
            yield (
                name,
                page(response.text, address, name).encode() if name.endswith(".html") else response.content,
            )
