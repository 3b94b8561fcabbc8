"""What a page is given, and what it gives back."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from kembench_dashboard import links
from kembench_dashboard.cached_store import CachedStore
from kembench_results.errors import UsageError, unknown
from kembench_results.tables import Table

# More options than this make a menu in place of a row of links.
MAX_LINKS = 6
# A static site searches and sorts within a page, so its pages are long.
STATIC_ROWS = 2000


class Link(NamedTuple):
    text: str
    url: str
    current: bool = False


@dataclass(frozen=True)
class Static:
    """What the static site keeps of a route. It writes a file for every link, so it cannot offer them all."""

    omits: Collection[str] = ()  # Parameters, or `name=value`, that only a server lets a reader choose.
    scripted: Collection[str] = ()  # Parameters that the browser applies, so that one file serves them all.
    downloads: bool = True  # False leaves them to the pages of the runs.
    same_as: str = ""  # The route whose files hold this route's permanent links.


@dataclass(frozen=True)
class PageRequest:
    """One request. `static` is its route's policy while the static site is written, and else None."""

    cached: CachedStore
    path: str
    segments: Mapping[str, str]  # Of the path, and a download's `format` and `table`: links do not keep them.
    query: Mapping[str, str]
    static: Static | None = None

    def get(self, name: str) -> str:
        return self.segments.get(name) or self.query.get(name, "")

    def offers(self, name: str, value: str = "") -> bool:
        """Returns whether a link may set the parameter. On a static site only permalinks name `runs`."""
        return self.static is None or not {name, f"{name}={value}"} & {"runs", *self.static.omits}

    def kept(self, name: str) -> str:
        """Returns the parameter's value if links to other views keep it, and else nothing."""
        return self.get(name) if self.offers(name) else ""

    def one_of(self, name: str, options: Iterable[str], default: str = "") -> str:
        value, known = self.get(name), list(options)
        if value and value not in known:
            raise unknown(name, value, known)
        return value or default

    def number(self, name: str, default: int, low: int, high: int) -> int:
        text = self.get(name) or str(default)
        if not (text.isascii() and text.isdigit() and len(text) < 10 and low <= int(text) <= high):
            raise UsageError(f"{name} must be a whole number from {low} to {high}, not {text!r}")
        return int(text)

    def url(self, **changes: links.Value) -> str:
        """Returns the first page of this view, with some parameters changed or, given None, dropped."""
        if self.static and changes.keys() <= set(self.static.scripted):
            return links.url("", **changes) or "?"
        return links.url(self.path, **{**self.query, "page": None, **changes})


@dataclass(frozen=True)
class Choice:
    """A parameter with a few values: links, or a menu in the page's form. `options` maps value to text."""

    name: str
    label: str
    options: Mapping[str, str]
    value: str
    address: Callable[[str], str] | None = None  # Without one it is always a menu, which needs a server.
    links_only: bool = False  # For one whose change must also reset other parameters.
    more: bool = False  # It is seldom needed, so it waits behind "More".
    keeps: bool = False  # Its links lead to another page, to which static/board.js carries the filters.
    essential: bool = False  # The static site offers it even though its route omits it.
    live: Collection[str] = ()  # The values that static/board.js sets without a new page.

    def offered(self, request: PageRequest) -> "Choice":
        """Returns the choice without the options that the request's site does not have."""
        kept = {k: v for k, v in self.options.items() if self.essential or request.offers(self.name, k)}
        return replace(self, options=kept)

    @property
    def short(self) -> bool:
        return self.address is not None and (len(self.options) <= MAX_LINKS or bool(self.live))

    @property
    def links(self) -> list[Link]:
        assert self.address
        return [Link(text, self.address(value), value == self.value) for value, text in self.options.items()]


@dataclass(frozen=True)
class PageTable:
    """A table on a page. Sorting and actions are navigation, so they are no part of the Table."""

    table: Table
    sorts: Mapping[int, tuple[str, str]] = field(default_factory=dict)  # By column: order's name, address.
    sorted_by: tuple[int, str] | None = None  # A column, and "ascending" or "descending".
    actions: Sequence[Link] | None = None  # One for each row.
    lettered: bool = False  # Its notes go below it, as in a paper, and not beside their cells.
    searched: bool = False  # Its rows begin with a variant and a back end, which `q` matches.


@dataclass(frozen=True)
class Chart:
    title: str
    plot: Mapping[str, Any]  # A Plotly figure, without the colours of the page.
    detail: str = ""


@dataclass(frozen=True)
class Pager:
    """The part of a long list that one page shows."""

    number: int
    size: int
    total: int
    request: PageRequest

    @classmethod
    def of(cls, request: PageRequest, total: int, size: int) -> "Pager":
        size = max(size, STATIC_ROWS) if request.static else size
        return cls(request.number("page", 1, 1, max(1, -(-total // size))), size, total, request)

    @property
    def part(self) -> slice:
        return slice((self.number - 1) * self.size, min(self.number * self.size, self.total))

    @property
    def notes(self) -> list[str]:
        """Goes under the table, so that an export of one page does not pass for the whole."""
        whole = self.total <= self.size
        return [] if whole else [f"Rows {self.part.start + 1:,} to {self.part.stop:,} of {self.total:,}."]

    @property
    def links(self) -> list[Link]:
        steps = {"Previous": self.number - 1, "Next": self.number + 1}
        return [
            Link(f"{text} page", self.request.url(page=number if number > 1 else None))
            for text, number in steps.items()
            if 0 <= (number - 1) * self.size < self.total
        ]


@dataclass(frozen=True)
class Page:
    """What a template shows. `pinned` holds the parameters that keep the view as it is after later runs."""

    title: str
    template: str = "page.html"
    lead: str = ""
    tables: Sequence[PageTable] = ()
    charts: Sequence[Chart] = ()
    choices: Sequence[Choice] = ()
    search: bool = False  # Offers the parameter `q`.
    pager: Pager | None = None
    carried: Mapping[str, str] = field(default_factory=dict)  # Sent with the form, as the query is.
    path: str = ""  # Of the permalink, if the request's may be ambiguous later.
    pinned: Mapping[str, links.Value] | None = None  # None: the view is not one to cite.
    year: int | None = None  # Of the newest measurement shown, for the citation.
    context: Mapping[str, Any] = field(default_factory=dict)

    def controls(self, request: PageRequest) -> tuple[list[Choice], list[Choice]]:
        """Returns the choices that have other options: those shown as links, and those shown as menus."""
        choices, static = (choice.offered(request) for choice in self.choices), request.static
        offered = [choice for choice in choices if set(choice.options) - {choice.value}]
        linked = [c for c in offered if c.address and (c.short or c.links_only or static)]
        return linked, [] if static else [choice for choice in offered if choice not in linked]


@dataclass(frozen=True)
class Route:
    """An address and its page. A `live` page shows more than the runs, so it is not cached or made static."""

    path: str
    view: Callable[[PageRequest], Page]
    parameters: Sequence[str] = ()
    menu: str = ""
    live: bool = False
    static: Static = field(default_factory=Static)
