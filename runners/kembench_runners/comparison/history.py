"""Finds the commits of a range that changed the speed.

A first run interleaves the commits whose binaries differ. In a long range it takes evenly spaced ones, and
later runs subdivide the spans that moved. A last run measures each suspected step again, so a commit is
named only on samples that had no part in choosing it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from kembench_harness.catalog import Catalog
from kembench_harness.host import provenance
from kembench_harness.job import Job, Selection, Tree
from kembench_harness.pipeline import Outcome
from kembench_results.analysis import Ratio
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import KEM_OPERATIONS, one_line
from kembench_results.tables.view import RunView
from kembench_runners.comparison import choosing, compare
from kembench_runners.comparison.revisions import SHORT, Project

# A run holds about this many commits at most.
COMMITS_IN_A_RUN = 40
# A step is measured again if its first estimate reaches this share of the threshold.
SUSPICION = 0.7
SUSPECT_PRECISION = 0.0025
MOVED = ("faster", "slower", "mixed")

# A build, without its revision, at some commits of the range in their order.
Probe = tuple[BuildKey, Sequence[int]]
Span = tuple[BuildKey, int, int]


@dataclass(frozen=True)
class Step:
    """One operation of one build at a commit, against the last commit before it at which the build works."""

    commit: str
    subject: str
    against: str
    build: BuildKey
    operation: str
    verdict: compare.Judgement
    ratio: Ratio | None = None
    reason: str = ""


class Search:
    """Searches one range. `build` compiles a job, `measure` times one, and `threshold` is a share."""

    def __init__(
        self,
        job: Job,
        revisions: str,
        selectors: Sequence[str],
        threshold: float,
        build: Callable[[Job], Sequence[Outcome]],
        measure: Callable[[Job], RunView],
        say: Callable[[str], None],
    ) -> None:
        self._job, self._threshold = job.model_copy(update={"purpose": "history"}), threshold
        self._build, self._measure, self._say = build, measure, say
        self._project = Project(job, selectors)
        self._branch, self.commits = _listed(self._project, revisions)
        self._trees: dict[int, Tree | None] = {}
        self._binaries: dict[tuple[BuildKey, int], str] = {}
        # Why a build has no figures at a commit.
        self._faults: dict[tuple[BuildKey, int], tuple[compare.Judgement, str]] = {}
        self._broken: dict[int, str] = {}
        self._found: dict[Span, list[compare.Judged]] = {}
        if not (newest := self._tree(last := len(self.commits) - 1)):
            raise KembenchError(self._broken[last])
        if job.paths and not newest.paths:
            raise UsageError(f"{self.commits[last][0][:SHORT]} does not have the code yet; commit it first")
        chosen = Catalog(newest.folder, job.paths_of(newest)).select(self._project.selectors)
        self._names = [found.name for found in chosen]

    def run(self) -> list[Step]:
        """Returns a step for each commit after the first, and for each build and operation."""
        points = _spaced(0, len(self.commits) - 1, COMMITS_IN_A_RUN)
        self._compile(dict.fromkeys(points, self._names))
        builds = list(dict.fromkeys(key for key, _ in (*self._binaries, *self._faults)))
        probes: list[Probe] = [(key, points) for key in builds]
        while probes:
            self._compare(probes, self._job)
            wide = [span for span in self._suspects() if self._untried(*span)]
            parts = max(2, COMMITS_IN_A_RUN // max(len({span[1:] for span in wide}), 1))
            probes = [(span[0], self._subdivided(span, parts)) for span in wide]
        if suspects := self._suspects():
            self._say(f"Measuring {len({end for _, _, end in suspects})} suspected steps again")
            effort = "default" if self._job.effort == "quick" else self._job.effort
            closer = {"effort": effort, "precision": min(self._job.precision or 1, SUSPECT_PRECISION)}
            self._compare([(key, ends) for key, *ends in suspects], self._job.model_copy(update=closer))
        steps = [step for key in builds for step in self._steps(key)]
        order = {commit: number for number, (commit, _) in enumerate(self.commits)}
        return sorted(steps, key=lambda step: order[step.commit])

    def _tree(self, at: int) -> Tree | None:
        if at not in self._trees:
            commit = self._project.commit(self.commits[at][0]).model_copy(update={"branch": self._branch})
            try:
                tree = self._project.tree(commit)
                Catalog(tree.folder, self._job.paths_of(tree))
                self._trees[at] = tree
            except KembenchError as error:
                self._trees[at], self._broken[at] = None, one_line(str(error))
        return self._trees[at]

    def _job_of(self, job: Job, wanted: dict[int, list[str]]) -> Job | None:
        """Returns the job for the named builds at each commit, or None if none of them exists."""
        trees: list[Tree] = []
        names: dict[str, None] = {}
        for at in sorted(wanted):
            if tree := self._tree(at):
                catalog = Catalog(tree.folder, job.paths_of(tree))
                if own := dict.fromkeys(name for name in wanted[at] if name in catalog):
                    trees.append(tree.model_copy(update={"builds": tuple(own)}))
                    names |= own
        selection = Selection(selectors=tuple(names), operations=job.selections[0].operations)
        return job.model_copy(update={"selections": (selection,), "trees": tuple(trees)}) if trees else None

    def _compile(self, wanted: dict[int, list[str]]) -> None:
        numbers = {self.commits[at][0][:SHORT]: at for at in wanted}
        job = self._job_of(self._job, wanted)
        for outcome in self._build(job) if job else ():
            key = BuildKey.of(outcome.build)
            place = (key._replace(revision=""), numbers[key.revision])
            if outcome.status == "ok":
                self._binaries[place] = outcome.build.binary_digest
            else:
                self._faults[place] = (outcome.status, outcome.reason)

    def _works(self, key: BuildKey, at: int) -> bool:
        return (key, at) in self._binaries and (key, at) not in self._faults

    def _tried(self, key: BuildKey, at: int) -> bool:
        return (key, at) in self._binaries or (key, at) in self._faults or at in self._broken

    def _untried(self, key: BuildKey, start: int, end: int) -> list[int]:
        return [at for at in range(start + 1, end) if not self._tried(key, at)]

    def _subdivided(self, span: Span, parts: int) -> list[int]:
        """Drops a span's comparison, and returns its ends with evenly spaced commits between them."""
        key, start, end = span
        del self._found[span]
        inner = [start, *self._untried(key, start, end), end]
        return [inner[number] for number in _spaced(0, len(inner) - 1, parts)]

    def _compare(self, probes: Sequence[Probe], job: Job) -> None:
        """Measures the probes in one run, and judges each commit against the one before it in its probe."""
        untried: dict[int, list[str]] = defaultdict(list)
        for key, at in ((key, at) for key, points in probes for at in points if not self._tried(key, at)):
            untried[at].append(key.name)
        self._compile(untried)
        for key, at in ((key, at) for key, points in probes for at in points if not self._tried(key, at)):
            self._faults[key, at] = ("not measured", "it does not have this build")
        # Of commits that follow one another with the same binary, the first is measured for all.
        measured_as: dict[tuple[BuildKey, int], int] = {}
        wanted: dict[int, list[str]] = defaultdict(list)
        for key, points in probes:
            for start, end in pairwise(at for at in points if self._works(key, at)):
                first = measured_as.setdefault((key, start), start)
                if self._binaries[key, start] == self._binaries[key, end]:
                    measured_as[key, end] = first
                else:
                    wanted[first].append(key.name)
                    wanted[end].append(key.name)
        planned = self._job_of(job, wanted)

        def side(key: BuildKey, at: int) -> BuildKey:
            return key._replace(revision=self.commits[measured_as.get((key, at), at)][0][:SHORT])

        steps = (
            (key, *ends)
            for key, points in probes
            for ends in pairwise(p for p in points if self._works(key, p))
        )
        pairs = tuple((side(key, a), side(key, b)) for key, a, b in steps if side(key, a) != side(key, b))
        view = self._measure(planned.model_copy(update={"pairs": pairs})) if planned else None
        failed = (
            {BuildKey.of(r.build): r.row.reason for r in view.results if r.row.failure == "failed"}
            if view
            else {}
        )
        spans: dict[tuple[BuildKey, BuildKey], Span] = {}
        for key, points in probes:
            self._faults |= {
                (key, at): ("failed", failed[side(key, at)]) for at in points if side(key, at) in failed
            }
            for start, end in pairwise(at for at in points if self._works(key, at)):
                self._found[key, start, end] = []
                if self._binaries[key, start] != self._binaries[key, end]:
                    spans[side(key, start), side(key, end)] = (key, start, end)
        if view and planned and spans:
            for line in compare.judge(view, choosing.Comparison(planned, tuple(spans))):
                if line.base:
                    self._found[spans[BuildKey.of(line.base.build), BuildKey.of(line.head.build)]].append(
                        line
                    )

    def _suspects(self) -> list[Span]:
        def suspect(line: compare.Judged) -> bool:
            return (ratio := _telling(line)) is not None and abs(
                ratio.value - 1
            ) >= SUSPICION * self._threshold

        return [span for span, lines in self._found.items() if any(map(suspect, lines))]

    def _steps(self, key: BuildKey) -> Iterator[Step]:
        found = {end: (start, lines) for (own, start, end), lines in self._found.items() if own == key}
        timed = dict.fromkeys(line.head.row.operation for _, lines in found.values() for line in lines)
        operations = timed or self._job.selections[0].operations or KEM_OPERATIONS
        for at, (commit, subject) in list(enumerate(self.commits))[1:]:
            start, lines = found.get(at, (at - 1, None))
            step = Step(commit, subject, self.commits[start][0], key, "", "not measured")
            if at in self._broken or (key, at) in self._faults:
                verdict, reason = self._faults.get((key, at)) or ("failed", self._broken[at])
                step = replace(step, verdict=verdict, reason=reason)
            elif lines is None and self._works(key, at):
                step = replace(step, verdict="new")
            elif lines is None or self._untried(key, start, at):
                step = replace(
                    step, against=self.commits[at - 1][0], reason="the span around it did not move"
                )
            elif lines:
                yield from (self._judged(step, line) for line in lines)
                continue
            else:
                step = replace(step, verdict="unchanged", ratio=Ratio(1, 1, 1))
            yield from (replace(step, operation=operation) for operation in operations)

    def _judged(self, step: Step, line: compare.Judged) -> Step:
        ratio = _telling(line)
        slight = line.verdict in MOVED and ratio and abs(ratio.value - 1) < self._threshold
        verdict = "no difference" if slight else line.verdict
        reason = "" if line.words == line.verdict else line.words
        return replace(step, operation=line.head.row.operation, verdict=verdict, ratio=ratio, reason=reason)


def _telling(line: compare.Judged) -> Ratio | None:
    """Returns the ratio of the medians, or that of the averages where only those have moved."""
    by_average = line.verdict in MOVED and line.ratio and line.ratio.verdict not in MOVED
    return line.mean_ratio if by_average else line.ratio


def _spaced(start: int, end: int, parts: int) -> list[int]:
    """Returns both ends, and the numbers that divide them most evenly into at most so many parts."""
    return sorted({start + round((end - start) * part / parts) for part in range(parts + 1)})


def _listed(project: Project, revisions: str) -> tuple[str, list[tuple[str, str]]]:
    """Returns the range's branch, and the id and subject of its commits, from the one before the first."""
    first, dots, last = revisions.partition("..")
    if not dots or not first or last.startswith("."):
        raise UsageError(f"{revisions!r} is not a range of commits; write it as v1.0..main or HEAD~20..")
    start, end = project.commit(first), project.commit(last or "HEAD")
    asked = ("rev-list", "--first-parent", "--reverse", "--format=%H %s", f"{start.id}..{end.id}")
    lines = (provenance.git(project.root, *asked) or "").split("\n")[1::2]
    if not lines:
        raise UsageError(f"{revisions} has no commits; the older revision comes first")
    commits = [(commit, one_line(subject)) for commit, _, subject in (line.partition(" ") for line in lines)]
    before = provenance.describe(project.root, f"{commits[0][0]}^") or start
    return end.branch, [(before.id, ""), *commits]
