"""The addresses of the pages. One view has one spelling, so that caches and the static site agree."""

import re
from functools import lru_cache
from urllib.parse import quote

from kembench_results.format.runfile import SHORT_ID

# Safe as a folder's name on every file system. Other names travel in the query.
_PLAIN = re.compile(r"[a-z0-9][a-z0-9_-]{0,99}")

Value = str | int | None


def url(path: str, /, **query: Value) -> str:
    pairs = [_pair(name, str(value)) for name, value in sorted(query.items()) if value not in (None, "")]
    return f"{path}?{'&'.join(pairs)}" if pairs else path


@lru_cache(maxsize=1024)
def _pair(name: str, value: str) -> str:
    return f"{name}={quote(value, safe=',/')}"


def short(run_id: str) -> str:
    return run_id[:SHORT_ID]


def _named(folder: str, name: str, query: dict[str, Value]) -> str:
    return url(f"{folder}/{name}", **query) if _PLAIN.fullmatch(name) else url(folder, name=name, **query)


def variant(name: str, /, **query: Value) -> str:
    return _named("/variants", name, query)


def suite(name: str, /, **query: Value) -> str:
    return _named("/suites", name, query)


def run(run_id: str) -> str:
    return f"/runs/{short(run_id)}"


def run_file(run_id: str) -> str:
    return f"{run(run_id)}/run.json.gz"


def build(run_id: str, index: int) -> str:
    return f"{run(run_id)}/builds/{index}"


def file_stem(title: str) -> str:
    return "-".join(["kembench", *re.findall("[a-z0-9]+", title.lower())])[:80]
