"""Turns a page into HTML, or its tables into a download."""

import gzip
import hashlib
import io
import math
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Self

from jinja2 import Environment, PackageLoader, StrictUndefined

from kembench_dashboard import assets, links, markup, wording
from kembench_dashboard.cells import SET_ASIDE
from kembench_dashboard.page import Link, Page, PageRequest
from kembench_dashboard.papers import VERDICTS
from kembench_results import render
from kembench_results.errors import UsageError, unknown
from kembench_results.render import fitting, tex
from kembench_results.render.table_data import Style
from kembench_results.tables import Table

AUTHOR = "The kembench project"
FORMATS = {"csv": "CSV", "latex": "LaTeX", "markdown": "Markdown", "json": "JSON"}

_templates = Environment(
    loader=PackageLoader("kembench_dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    asset=assets.url, draw=markup.draw, links=links, wording=wording, formats=FORMATS, verdicts=VERDICTS
)
_templates.filters["prose"] = markup.prose
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def compile_templates() -> None:
    for name in _templates.list_templates():
        _templates.get_template(name)


@dataclass(frozen=True)
class Document:
    """A finished answer, kept gzipped because nearly every client takes it so."""

    gzipped: bytes
    media_type: str
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, text: str | bytes, media_type: str, headers: Mapping[str, str] | None = None) -> Self:
        packed = gzip.compress(text.encode() if isinstance(text, str) else text, 4, mtime=0)
        tag = f'W/"{hashlib.sha256(packed).hexdigest()[:20]}"'
        return cls(packed, media_type, {"ETag": tag, "Cache-Control": "no-cache", **(headers or {})})


def html(page: Page, request: PageRequest, menu: Sequence[Link], origin: str) -> Document:
    """`origin` is the scheme and host that a citation names; a static site does not know them."""
    path = (request.static and request.static.same_as) or page.path or request.path
    pinned: dict[str, Any] = {**request.query, **(page.pinned or {})}

    def download(table: str, format: str) -> str:
        return links.url(path, **pinned, table=table, format=format)

    permalink = links.url(path, **pinned)
    text = _templates.get_template(page.template).render(
        **page.context,
        page=page,
        request=request,
        menu=menu,
        download=download,
        permalink=permalink,
        origin=origin,
        author=AUTHOR,
        citation_key=hashlib.sha256(permalink.encode()).hexdigest()[:8],
    )
    return Document.of(text, "text/html")


def export(page: Page, format: str, table: str) -> Document:
    """One of the page's tables or, without a name, all that hold figures."""
    if format not in (*FORMATS, "zip"):
        raise unknown("format", format, FORMATS)
    tables = [page_table.table for page_table in page.tables]
    if not tables:
        raise UsageError("this page has no table to export")
    chosen = [each for each in tables if (each.name == table if table else each.name != SET_ASIDE)]
    if not chosen:
        raise unknown("table", table, (each.name for each in tables))
    if format == "zip":
        return _archive(chosen, links.file_stem(page.title))
    name = links.file_stem(chosen[0].name if len(chosen) == 1 else page.title) + render.SUFFIXES[format]
    return Document.of(
        _rendered(chosen, format),
        render.MEDIA_TYPES[format],
        {"Content-Disposition": f'attachment; filename="{name}"'},
    )


def _rendered(tables: Sequence[Table], format: str) -> str:
    return render.render(list(map(_undivided, tables)) if format == "latex" else tables, format)


def _undivided(table: Table) -> Table:
    """Returns the table with a line that holds all its columns, so that LaTeX does not divide it."""
    for wide in (table.style.wide, True):
        width = tex.line_width(table.style.width, wide)
        (block,) = fitting.blocks(table, width, split=False)
        if fitting.total(block) <= width:
            return replace(table, style=table.style | Style(wide=wide))
    return replace(table, style=table.style | Style(wide=True, width=math.ceil(fitting.total(block))))


def _archive(tables: Sequence[Table], stem: str) -> Document:
    """Each table in each format."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for table, format in product(tables, FORMATS):
            member = zipfile.ZipInfo(re.sub(r"[^\w-]", "-", table.name) + render.SUFFIXES[format])
            archive.writestr(member, _rendered([table], format), zipfile.ZIP_DEFLATED)
    headers = {"Content-Disposition": f'attachment; filename="{stem}.zip"'}
    return Document.of(packed.getvalue(), "application/zip", headers)
