"""Chooses the result that the leaderboard shows for each build. Results compete only within a board.

A board is the runs of one sender, of one origin, on one kind of machine.
"""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from kembench_results.analysis import Result
from kembench_results.format.model import KEM_OPERATIONS, Run
from kembench_results.format.work import PLAIN
from kembench_results.store.records import StoredResult
from kembench_results.store.schema import results, runs

Rule = Literal["newest", "founded"]

OWN_TREE = 10_000

_RECENT = (runs.c.dated.desc(), results.c.run.desc())
_ORDERS: dict[Rule, tuple[Any, tuple[Any, ...]]] = {
    "newest": (results.c.series, (*_RECENT, results.c.merit.desc())),
    "founded": (results.c.contest, (results.c.merit.desc(), *_RECENT)),
}


class Ranking(NamedTuple):
    shown: list[StoredResult]
    set_aside: list[tuple[StoredResult, str]]  # Each with the reason.


def digest(*names: object) -> str:
    """Returns a short key for several names, which together can outgrow an index."""
    return hashlib.sha256("\n".join(map(str, names)).encode()).hexdigest()[:32]


def board_key(machine: str, sender: str | None, origin: str) -> str:
    """Returns a board's key. That of the operator's own measurements is the machine's."""
    return machine if (sender, origin) == (None, "measured") else digest(machine, sender or "", origin)[:12]


def group(operation: str) -> tuple[str, ...]:
    """Returns the operations that a board takes from one run with this one, so that they can be added."""
    return KEM_OPERATIONS if operation in (*KEM_OPERATIONS, *PLAIN) else (operation,)


def merit(run: Run, together: Sequence[Result]) -> int:
    """Returns how well founded a build's rows of one group are. Each digit outweighs all that follow it."""
    build = together[0].build
    counted = {PLAIN.get(r.row.operation, r.row.operation): r for r in reversed(together)}.values()
    own_tree = not (build.revision or run.purpose or (build.commit and build.commit.pull_request))
    timed = [result.figures for result in counted if result.figures.samples or result.figures.status == "ok"]
    clean = [figures for figures in timed if figures.status == "ok"]
    digits = (own_tree, bool(timed), not run.interrupted, len(timed), len(clean))
    return int("".join(str(int(digit)) for digit in digits))


def leaders(rule: Rule, *among: sa.ColumnElement[bool]) -> sa.Select[Any]:
    """The run and position of each result that no other `among` them beats."""
    key, order = _ORDERS[rule]
    place = sa.func.rank().over(
        partition_by=(results.c.board, key), order_by=(*order, results.c.build.desc())
    )
    ranked = sa.select(results.c.run, results.c.position, place.label("place")).join(runs).where(*among)
    listed = ranked.subquery()
    return sa.select(listed.c.run, listed.c.position).where(listed.c.place == 1)


def mark(connection: sa.Connection, board: str, added: int | None = None) -> None:
    """Flags a board's leaders, so that pages need not rank its history. A new run meets only the leaders."""
    where = sa.tuple_(results.c.run, results.c.position)
    for rule in _ORDERS:
        held = (results.c.board == board) & (results.c[rule] == sa.true())
        rivals = results.c.board == board if added is None else held | (results.c.run == added)
        won = leaders(rule, rivals)
        connection.execute(results.update().where(where.in_(won), ~results.c[rule]).values({rule: True}))
        connection.execute(results.update().where(held, where.not_in(won)).values({rule: False}))


def settle(founded: Sequence[StoredResult], newest: Iterable[StoredResult] = ()) -> Ranking:
    """Chooses among the leaders that share a name but not their bytes, and says what else lost and why.

    The catalog says which bytes a name means. For any other name, the board's newest run does.
    """
    genuine = [result for result in founded if not result.borrowed]
    meant: dict[tuple[str, str], StoredResult] = {}
    for result in sorted(genuine, key=lambda r: (r.merit >= OWN_TREE, r.dated, r.number)):
        meant[result.board, result.variant] = result

    def other_bytes(result: StoredResult) -> str:
        if result.borrowed:
            return "its known answers or sizes are not those of the catalog's variant"
        newer = meant.get((result.board, result.variant), result)
        answers = {result.known_answers, newer.known_answers} - {""}
        changed = len(answers) > 1 or result.sizes != newer.sizes
        return "the variant's bytes have changed since" if changed else ""

    def place(result: StoredResult) -> tuple[object, ...]:
        build = (result.variant, result.backend, result.toolchain)
        return (result.board, result.source, *build, group(result.operation))

    best: dict[tuple[object, ...], StoredResult] = {}
    for result in sorted(genuine, key=lambda r: (r.merit, bool(r.known_answers), r.dated, r.number)):
        if not other_bytes(result):
            best[place(result)] = result

    ranking = Ranking([], [])
    for result in {(r.run, r.position): r for r in (*founded, *newest)}.values():
        winner = best.get(place(result), result)
        if reason := other_bytes(result):
            ranking.set_aside.append((result, reason))
        elif (winner.run, winner.build) == (result.run, result.build):
            ranking.shown.append(result)
        elif (result.dated, result.number) > (winner.dated, winner.number):
            ranking.set_aside.append((result, _weakness(result.merit, winner.merit)))
    return ranking


def _weakness(own: int, better: int) -> str:
    reasons = (
        "it was built from another revision, or to judge a change",
        "it gave no figure",
        "its run was interrupted",
        "it has fewer of the operations",
        "it is noisier",
    )
    lost = (reason for reason, a, b in zip(reasons, f"{own:05}", f"{better:05}", strict=True) if a < b)
    return next(lost, "its run does not record its known answers")
