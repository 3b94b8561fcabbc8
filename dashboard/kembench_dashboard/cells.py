"""The cells that the dashboard's own tables share. Each leads to its evidence or carries its caveat."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from kembench_dashboard import links, schemes, wording
from kembench_results.analysis import Ratio, Statistics
from kembench_results.format.model import Commit, ConstantTime, Upstream
from kembench_results.format.work import work
from kembench_results.store import StoredResult, Timing
from kembench_results.tables import Cell, Column, Section, Table, Tone, cells
from kembench_results.tables.cells import MISSING, change, number
from kembench_results.tables.cells import relative_error as error
from kembench_results.tables.view import RunView
from kembench_results.values import changed

__all__ = ["CHECKS", "MISSING", "change", "error", "number"]

CHECKS = Column("Checks")
CONSTANT_TIME = Column("Timing leak")
# Our assessment, which need not be what the authors claim.
SECURITY = Column("Security", wraps=True)
EMPTY = "It costs no more than an empty call, so it is not ranked."
SAME_BINARY = "same binary"
SET_ASIDE, MAX_SET_ASIDE = "set-aside", 200


Timed = StoredResult | Timing


def evidence(result: Timed) -> str:
    return links.build(result.run, result.build)


def caveat(name: str, security: str, text: str) -> str:
    """Returns in one sentence what a reader of the variant's speed must know. Its page says the rest."""
    weak = {"IND-CPA": "It claims only IND-CPA security.", "unproven": f"Its security is {security}."}
    return schemes.brief(name, text) or weak.get(schemes.security_class(security), "")


def variant(name: str, security: str, text: str, implements: str = "") -> Cell:
    note = caveat(implements or name, security, text)
    return Cell(name, notes=(note,) if note else (), link=links.variant(name))


def status(scheme: schemes.Scheme) -> Cell:
    tones: dict[str, Tone] = {"standard": "good", "broken": "bad"}
    return Cell(scheme.status, tone=tones.get(scheme.status))


def set_aside(results: Sequence[tuple[StoredResult, str]]) -> list[Table]:
    """The builds that a board leaves out for a reason other than their age. No table if there is none."""
    builds = {(result.run, result.build, reason): result for result, reason in results}
    rows = [
        [
            Cell(result.variant),
            Cell(result.backend, link=evidence(result)),
            Cell(result.toolchain),
            run(result.run),
            Cell(wording.moment(result.created)),
            Cell(wording.sentence(reason.capitalize())),
        ]
        for (*_, reason), result in list(builds.items())[:MAX_SET_ASIDE]
    ]
    columns = [
        *map(Column, ("Variant", "Back end", "Toolchain", "Run", "Measured")),
        Column("Why", wraps=True),
    ]
    more = [f"These are the newest {MAX_SET_ASIDE}."] if len(builds) > len(rows) else []
    title = f"Set aside: {wording.count(len(builds), 'build')}"
    return [Table(title, columns, [Section(rows)], more, name=SET_ASIDE)] if rows else []


def names(result: StoredResult) -> tuple[Cell, Cell, Cell]:
    notes = {
        cells.VALIDATES: result.validates_inputs,
        f"This is {wording.origin(result.origin, result.source)}.": result.origin != "measured",
        f"Built from revision {result.revision}.": result.revision,
    }
    return (
        variant(result.variant, result.security, result.caveat, result.implements),
        Cell(result.backend, notes=tuple(note for note, holds in notes.items() if holds)),
        Cell(result.toolchain),
    )


def run(run_id: str) -> Cell:
    return Cell(links.short(run_id), link=links.run(run_id))


def commit(of: Commit) -> Cell:
    """Returns a commit's short name, linked to its page if its repository has an address."""
    link = f"{of.repository}/commit/{of.id}" if of.repository else ""
    return Cell(wording.commit(of.id + "-dirty" * of.dirty), link=link)


def source(checkout: Commit | None, upstream: Upstream | None) -> Cell:
    """Returns a build's repository and commit, as a link. A library's are its own, and not its manifest's."""
    if upstream and (upstream.repository or upstream.commit or not (checkout and checkout.repository)):
        repository, id = upstream.repository, upstream.commit
    elif checkout:
        repository, id = checkout.repository, checkout.id
    else:
        return Cell()
    dirty = "-dirty" * bool(checkout and checkout.dirty and checkout.id.startswith(id or "-"))
    text = f"{'/'.join(repository.split('/')[-2:])} {wording.commit(id + dirty, 7)}".strip()
    return Cell(text, link=f"{repository}/commit/{id}" if repository and id else repository)


def time(parts: Sequence[Timed | None]) -> Cell:
    """Returns a median, or the sum of several, linked to the build that it is of."""
    cell, found = cells.total(parts), next(filter(None, parts), None)
    if found is None or cell is MISSING:
        return cell
    return changed(cell, link=evidence(found), notes=(EMPTY,) * any(part and part.empty for part in parts))


def statistics(figures: Statistics, *values: float | None) -> list[Cell]:
    """Returns a row's further statistics, unmarked: the median beside them bears the mark."""
    return [Cell() if value is None else changed(cells.figure(figures, value), mark=None) for value in values]


def outcome(word: str, link: str = "") -> Cell:
    tones: dict[str, Tone] = {"passed": "good", "failed": "bad", "leak": "bad"}
    return Cell(word, tone=tones.get(word, "muted"), link=link)


def constant_time(outcomes: Iterable[tuple[str, str]], link: str = "") -> Cell:
    """Returns the outcome for the operations of one row, each given by its word and its sentence."""
    found = list(outcomes)
    words = {word for word, _ in found}
    word = "leak" if "leak" in words else "partly checked" if len(words) > 1 else next(iter(words), "")
    told = "leak" if word == "leak" else "not checked" if word == "partly checked" else None
    notes = dict.fromkeys(wording.sentence(text) for each, text in found if each == told)
    return changed(outcome(word, link if word == "leak" else ""), notes=tuple(notes))


def timing_leak(parts: Iterable[Timed | None]) -> Cell:
    found = [part for part in parts if part]
    outcomes = ((part.constant_time, part.constant_time_detail) for part in found)
    return constant_time(outcomes, evidence(found[0]) if found else "")


def traced(found: ConstantTime, link: str = "") -> Cell:
    return constant_time([(found.outcome, str(found))], link)


def checks(outcomes: Iterable[tuple[str, str]], link: str = "") -> Cell:
    return changed(cells.checks(outcomes), link=link)


def trimmed(table: Table, *blanks: str) -> Table:
    """Drops the columns that hold nothing, or nothing but `blanks`."""
    texts = ({row[index].text for row in table.rows} for index in range(len(table.columns)))
    return table.with_columns([index for index, own in enumerate(texts) if not own or own - {"", *blanks}])


def with_evidence(table: Table, view: RunView) -> Table:
    """Returns a table of one run with its numbers linked to their builds, and their checks beside them."""
    if all(cell.row is None for cell in table.cells()):
        return table
    made: dict[tuple[int, ...], Cell] = {}

    def checked(row: Sequence[Cell]) -> Cell:
        builds = tuple(dict.fromkeys(view.run.rows[cell.row].build for cell in row if cell.row is not None))
        if builds and builds not in made:
            pairs = [
                (check.name, check.outcome) for index in builds for check in view.run.builds[index].checks
            ]
            made[builds] = checks(pairs, links.build(view.id, builds[0]) if len(builds) == 1 else "")
        return made[builds] if builds else Cell()

    linked = table.linked(lambda row: links.build(view.id, view.run.rows[row].build))
    sections = [replace(part, rows=[[*row, checked(row)] for row in part.rows]) for part in linked.sections]
    return replace(linked, columns=[*table.columns, CHECKS], sections=sections)


ACROSS_RUNS = (
    "Changes here compare two runs, which were not interleaved: the machine may have moved between them. "
    "One counts only if the two 95% intervals do not overlap. `kembench compare` measures a pair in one run."
)


_MOVES: dict[str, Tone] = {**cells.TONES, "broken": "bad", "mended": "good"}


def _across_runs(head: Timed, base: Timed) -> Ratio | None:
    """Returns the ratio of two runs' medians. A table that shows it must carry `ACROSS_RUNS`."""
    if (head.board, head.unit) != (base.board, base.unit) or head.median is None or not base.median:
        return None
    if "noisy" in (head.status, base.status):
        return Ratio(head.median / base.median, None, None, noisy=True)
    low = head.ci_low / base.ci_high if head.ci_low and base.ci_high else None
    high = head.ci_high / base.ci_low if head.ci_high and base.ci_low else None
    return Ratio(head.median / base.median, low, high)


class Move(NamedTuple):
    """A change from one run to another. Only a move that `counts` is coloured."""

    ratio: Ratio | None = None
    verdict: str = ""

    @property
    def counts(self) -> bool:
        return self.verdict in _MOVES

    @property
    def label(self) -> str:
        """What a chart writes beside its point."""
        return str(change(self.ratio)) if self.counts else ""

    def cells(self) -> tuple[Cell, Cell]:
        """The change, and the verdict in words."""
        tone, cell = _MOVES.get(self.verdict), change(self.ratio)
        words = Cell(self.verdict, tone=tone or "muted") if self.verdict else Cell()
        return cell if tone else changed(cell, tone=None), words


def move(head: Timed, base: Timed) -> Move:
    if head.board == base.board and (head.status == "failed") != (base.status == "failed"):
        broken = head.status == "failed"
        if broken or head.median is not None:
            return Move(None, "broken" if broken else "mended")
    if work(head.operation, head.validates_inputs) != work(base.operation, base.validates_inputs):
        return Move(None, cells.OTHER_WORK.text)
    ratio = _across_runs(head, base)
    if ratio is None:
        return Move()
    same = head.binary_digest and head.binary_digest == base.binary_digest
    return Move(ratio, SAME_BINARY if same else ratio.verdict)
