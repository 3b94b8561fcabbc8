"""Reviews a change: checks the builds that it affects, and times those that pass against the base."""

import platform
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kembench_harness import confinement
from kembench_harness.build import toolchain
from kembench_harness.catalog import Catalog, architectures
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.check.constant_time.exemptions import declared
from kembench_harness.host import system
from kembench_harness.job import Compiler, Job, Selection, Tree
from kembench_harness.pipeline import Outcome
from kembench_harness.progress import Progress
from kembench_results import owned
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import Build
from kembench_results.tables.view import RunView
from kembench_runners import execute
from kembench_runners.comparison import choosing, compare, revisions
from kembench_runners.places import LOCAL
from kembench_runners.review import alerts, changes, findings
from kembench_runners.review.findings import Alert, Gate, Review

ARM = "aarch64"
ARM_COMPILER = Compiler(cc="aarch64-linux-gnu-gcc")
ARM_PACKAGES = ("gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross", "qemu-user")


@dataclass(frozen=True)
class Reviewed:
    """The findings, the builds that the checks refused, and the run."""

    review: Review
    refused: list[Build]
    executed: execute.Executed | None


def review(
    job: Job, selectors: Sequence[str], base: str, progress: Progress, on: str, out: Path | None
) -> Reviewed:
    """Reviews the working tree against a revision. `job` says where the code is and how to measure."""
    reviewed = _Reviewer(job, selectors, base, progress, on).review()
    if out:
        run = {"run.json.gz": reviewed.executed.file.data} if reviewed.executed else {}
        owned.write_folder(out, {"review.json": reviewed.review.model_dump_json().encode(), **run}, "review")
    return reviewed


class _Reviewer:
    def __init__(self, job: Job, selectors: Sequence[str], base: str, progress: Progress, on: str) -> None:
        self._job = job.model_copy(update={"sanitize": True, "constant_time": True, "purpose": "review"})
        project = revisions.Project(job, selectors)
        self._selectors, self._progress, self._on = project.selectors, progress, on
        self._base, head = project.tree(base), project.tree(None)
        proposed = head.commit and head.commit.model_copy(update={"pull_request": True})
        self._head = head.model_copy(update={"commit": proposed})
        self._before, self._after = (Catalog(t.folder, job.paths_of(t)) for t in (self._base, self._head))
        # Where nothing confines it, a job for a container must not be compiled here.
        self._compiles = platform.system() == "Linux" and (on == LOCAL or not confinement.missing())
        self._refused: list[Build] = []

    def review(self) -> Reviewed:
        chosen, machine = self._chosen(self._after), platform.machine()
        native = [found for found in chosen if architectures.of(found.features) in (None, machine)]
        affected = self._affected(native, self._job.compilers[0])
        if self._on == LOCAL and any(map(_is_usual, affected)) and not shutil.which("valgrind"):
            system.require_linux()
            raise KembenchError(f"a review needs Valgrind, or --docker: {system.install('valgrind')}")
        checked, earlier = self._checked(self._job, affected)
        gates = [self._gate(found, checked, earlier) for found in affected]
        others = [found for found in chosen if found not in native]
        if machine != ARM:
            portable = [found for found in native if not architectures.of(found.features)]
            arm, arm_gates = self._on_arm([*portable, *others])
        else:
            arm = self._affected(others, None)
            arm_gates = [
                Gate(build=f.name, status="not built", detail="for another architecture") for f in arm
            ]

        executed, lines, new = None, [], {}
        if passed := [gate.build for gate in gates if gate.status in ("ok", "as at the base")]:
            # A change that mends the base's leak must still be compared with it.
            lenient = any(gate.status == "as at the base" for gate in gates)
            base = self._base.model_copy(update={"usual_checks_only": True})
            head = self._head.model_copy(update={"usual_checks_only": lenient})
            plan = choosing.of_trees(self._job, passed, base, head)
            [executed] = execute.execute(plan.job, lambda _: self._progress, [self._on])
            view = RunView.of(executed.file)
            lines = compare.judge(view, plan)
            new = {head.name: base for base, head in plan.pairs if not base or base.name != head.name}
        builds = {(BuildKey.of(b).name, b.revision): b for b in executed.file.run.builds} if executed else {}
        baselines = {name: builds.get((base.name, base.revision)) for name, base in new.items() if base}
        changed = list({found.name: found for found in (*affected, *arm)}.values())
        found = Review(
            alerts=(*self._alerts(changed, checked, earlier, baselines), *self._removed())[
                : findings.MAX_ENTRIES
            ],
            gates=(*gates, *arm_gates),
            timings=tuple(map(findings.timing, lines)),
            footprints=tuple(findings.footprints(lines)),
            newcomers=tuple(findings.newcomer(view, builds[name, self._head.revision]) for name in new),
            notes=findings.notes(view) if executed else (),
            problem=compare.nothing_compared(lines) if executed else "",
        )
        tried = [gate for gate in found.gates if gate.detail != findings.OFF]
        if tried and all(gate.status in ("unsupported", "not built") for gate in tried):
            problem = (
                f"nothing was compared: this machine can run none of the affected builds ({tried[0].detail})"
            )
            found = found.model_copy(update={"problem": problem})
        return Reviewed(found, self._refused, executed)

    def _chosen(self, catalog: Catalog) -> list[Implementation]:
        if not self._selectors:
            return catalog.everything()
        return list({f.name: f for selector in self._selectors for f in catalog.matching(selector)}.values())

    def _affected(self, builds: Sequence[Implementation], compiler: Compiler | None) -> list[Implementation]:
        here = compiler and self._compiles and (not compiler.cc or shutil.which(compiler.cc.split()[0]))
        chain = toolchain.resolve(compiler) if compiler and here else None
        return changes.affected(self._before, self._after, builds, chain)

    def _outcomes(self, job: Job, tree: Tree, names: Iterable[str]) -> dict[str, Outcome]:
        catalog = self._after if tree is self._head else self._before
        if not (present := tuple(name for name in names if name in catalog)):
            return {}
        job = job.model_copy(update={"selections": (Selection(selectors=present),), "trees": (tree,)})
        found = execute.outcomes("check", job, self._progress, self._on)
        # With several compilers, a failure under any is the build's outcome.
        return {BuildKey.of(o.build).name: o for o in sorted(found, key=lambda o: o.status == "failed")}

    def _checked(
        self, job: Job, builds: Sequence[Implementation]
    ) -> tuple[dict[str, Outcome], dict[str, Outcome]]:
        """Checks the builds that are on by default, in the working tree and at the base."""
        names = [found.name for found in builds if _is_usual(found)]
        return self._outcomes(job, self._head, names), self._outcomes(job, self._base, names)

    def _gate(
        self,
        found: Implementation,
        checked: dict[str, Outcome],
        earlier: dict[str, Outcome],
        target: str = "",
    ) -> Gate:
        if not (outcome := checked.get(found.name)):
            return Gate(build=found.name, target=target, status="not built", detail=findings.OFF)
        gate = findings.gate(outcome, target)
        if outcome.status != "failed":
            return gate
        # A project may never have passed the strict checks, or built for Arm. The change is not to blame.
        before = earlier.get(found.name)
        unclaimed = bool(target) and not architectures.of(found.features)
        if before and before.status == "failed" and _failed_check(before) == _failed_check(outcome):
            if self._job.paths and (unclaimed or _failed_check(outcome) in ("sanitizers", "constant time")):
                return gate.model_copy(update={"status": "as at the base"})
        elif unclaimed and found.origin and not before:
            return gate.model_copy(update={"status": "unsupported"})
        self._refused.append(outcome.build)
        return gate

    def _on_arm(self, builds: Sequence[Implementation]) -> tuple[list[Implementation], list[Gate]]:
        """Builds and checks for AArch64, under emulation, what the change affects there."""
        affected = self._affected(builds, ARM_COMPILER)
        if self._on == LOCAL and not all(map(shutil.which, (str(ARM_COMPILER.cc), f"qemu-{ARM}"))):
            why = system.install(*ARM_PACKAGES)
            return affected, [
                Gate(build=f.name, target=ARM, status="not built", detail=why) for f in affected
            ]
        plain = {"compilers": (ARM_COMPILER,), "sanitize": False, "constant_time": False}
        job = self._job.model_copy(update=plain)
        checked = self._outcomes(job, self._head, (f.name for f in affected if _is_usual(f)))
        earlier = self._outcomes(job, self._base, (n for n, o in checked.items() if o.status == "failed"))
        return affected, [self._gate(found, checked, earlier, ARM) for found in affected]

    def _alerts(
        self,
        changed: Sequence[Implementation],
        checked: dict[str, Outcome],
        earlier: dict[str, Outcome],
        baselines: dict[str, Build | None],
    ) -> Iterator[Alert]:
        for found in changed:
            before = self._before.matching(found.name)[0] if found.name in self._before else None
            base = self._state(before, earlier) if before else None
            yield from alerts.of(base, self._state(found, checked), baselines.get(found.name))

    def _state(self, found: Implementation, outcomes: dict[str, Outcome]) -> alerts.State:
        outcome = outcomes.get(found.name)
        if outcome and (outcome.status == "ok" or outcome.build.exemptions):
            return alerts.State(found, outcome, outcome.build.exemptions)
        return alerts.State(found, outcome, declared(found) if self._compiles else ())

    def _removed(self) -> list[Alert]:
        try:
            # Without paths of its own, the base has none of the project's builds.
            had = self._chosen(self._before) if self._base.paths or not self._job.paths else []
        except UsageError:
            had = []
        return [Alert(build=f.name, kind="build", what="removed") for f in had if f.name not in self._after]


def _is_usual(found: Implementation) -> bool:
    return found.default and not found.provider


def _failed_check(outcome: Outcome) -> str:
    return next((check.name for check in outcome.build.checks if check.outcome == "failed"), "")
