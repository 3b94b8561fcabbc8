"""Routes for the leaderboards, and for whose machines the front page features."""

from fastapi import APIRouter

from kembench_api import shapes
from kembench_api.access import Admin, Stored, Workers
from kembench_api.paging import Window
from kembench_api.runs import NO_TOKEN
from kembench_api.shapes import problems
from kembench_results.errors import unknown
from kembench_results.store import NotFound, Store, StoredResult

router = APIRouter(tags=["boards"])

NO_SENDER = problems(s404="No such sender") | NO_TOKEN


@router.get("/boards", response_model=shapes.Page[shapes.Board])
def list_boards(store: Stored, window: Window) -> object:
    """A board is the runs of one sender, of one origin, on one kind of machine. The featured come first."""
    return window.page_of(store.boards())


@router.get(
    "/boards/{key}/results",
    response_model=shapes.Page[shapes.Result],
    responses=problems(s404="No such board"),
)
def list_board_results(store: Stored, children: Workers, window: Window, key: str) -> object:
    """What its leaderboard shows: the best-founded result of each build."""
    if key not in (known := [board.key for board in store.boards()]):
        raise NotFound(str(unknown("board", key[:200], known)))
    return window.page(children.read(_shown, key, window.query))


def _shown(store: Store, key: str, part: dict[str, int]) -> list[StoredResult]:
    return store.ranking(key).shown[part["offset"] :][: part["limit"]]


@router.put("/featured/{sender}", responses=NO_SENDER)
def feature_sender(store: Stored, _: Admin, sender: str) -> shapes.FeaturedSenders:
    """Puts the sender's machines on the front page. For an admin."""
    store.feature(sender)
    return shapes.FeaturedSenders(senders=store.featured())


@router.delete("/featured/{sender}", responses=NO_SENDER)
def unfeature_sender(store: Stored, _: Admin, sender: str) -> shapes.FeaturedSenders:
    """Takes them off again. For an admin."""
    store.feature(sender, wanted=False)
    return shapes.FeaturedSenders(senders=store.featured())
