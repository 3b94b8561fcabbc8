"""The front page: which KEM to use on a featured machine, and what became of the papers' claims."""

from dataclasses import replace

from kembench_dashboard import links, papers
from kembench_dashboard.page import Link, Page, PageRequest, Route
from kembench_dashboard.pages import leaderboard

MAX_CARDS = 6
STANDARD = "ml-kem-768"


def home(request: PageRequest) -> Page:
    cached = request.cached
    kept = cached.runs(request.kept("runs"))
    keys = cached.keys(kept)
    if not keys:
        return Page("No results yet", "empty.html")
    featured = [key for key in keys if cached.boards[key].featured] or keys[:1]
    offered = keys if kept else featured
    if named := request.get("machine"):
        chosen = cached.choose(named, keys)
        request = replace(request, query={**request.query, "machine": chosen})
        offered = list(dict.fromkeys([*offered, chosen]))
    page = leaderboard.board(request, offered, "schemes")
    claimless = {name for name, suite in papers.shipped().items() if not suite.claims}
    suites = [] if request.get("runs") else [n for n in papers.names(cached, offered) if n not in claimless]
    measured = any(variant.name == STANDARD for variant in cached.variants)
    return replace(
        page,
        title="Which KEM should I use?",
        template="home.html",
        context={
            **page.context,
            # The verdicts follow the newest runs, so a pinned page leaves them to the papers' own links.
            "cards": [papers.card(cached, each, offered) for each in suites[:MAX_CARDS]],
            "more_machines": len(keys) - 1,
            "standard": Link("ML-KEM-768: every implementation and machine", links.variant(STANDARD))
            if measured
            else None,
        },
    )


ROUTES = [
    Route("/", home, leaderboard.PARAMETERS, static=replace(leaderboard.STATIC, same_as="/leaderboard"))
]
