"""The static site: a crawl of the application, with every link made relative."""

import asyncio
import hashlib
import html
import posixpath
import re
from collections import deque
from collections.abc import Callable
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import httpx

from kembench_dashboard.app import create_dashboard
from kembench_results.errors import KembenchError, UsageError
from kembench_results.store import Store

MARKER = ".kembench-site"

# Users' text cannot match: in markup its quotes are entities, and in JSON they follow a backslash.
_LINK = re.compile(r'\b(href|src)="(/[^"#]*)(#[^"]*)?"')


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
    waiting, seen = deque(["/"]), {file_of("/")}

    def relink(text: str, here: str) -> str:
        def relative(link: re.Match[str]) -> str:
            address = html.unescape(link[2])
            target = file_of(address)
            if target not in seen:
                seen.add(target)
                waiting.append(address)
            return f'{link[1]}="{"../" * here.count("/")}{target}{link[3] or ""}"'

        return _LINK.sub(relative, text)

    transport = httpx.ASGITransport(create_dashboard(store, static=True))
    async with httpx.AsyncClient(transport=transport, base_url="http://site.invalid") as client:
        while waiting:
            address = waiting.popleft()
            response, name = await client.get(address), file_of(address)
            # A link to a suite that cannot be read keeps the page that says so.
            if response.status_code not in (200, 422):
                raise KembenchError(
                    f"{address} answered {response.status_code}; did the runs change meanwhile?"
                )
            content = relink(response.text, name).encode() if name.endswith(".html") else response.content
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
            progress(len(seen) - len(waiting))
    return len(seen)
