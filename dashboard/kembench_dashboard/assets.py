"""Styles and scripts, Plotly's included. A page asks for nothing from any other host."""

import gzip
import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
PLOTLY = "plotly.min.js"


@cache
def files() -> dict[str, Path]:
    plotly = find_spec("plotly")
    assert plotly and plotly.origin
    own = {path.name: path for path in (Path(__file__).parent / "static").iterdir()}
    return own | {PLOTLY: Path(plotly.origin).parent / "package_data" / PLOTLY}


@cache
def url(name: str) -> str:
    """Returns a file's address, which changes with its content so that browsers may keep it for good."""
    return f"/static/{name}?v={hashlib.sha256(files()[name].read_bytes()).hexdigest()[:8]}"


@cache
def gzipped(name: str) -> bytes:
    return gzip.compress(files()[name].read_bytes(), 6, mtime=0)
