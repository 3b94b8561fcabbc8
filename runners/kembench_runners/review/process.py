"""Reviews a change: checks the builds that it affects, and times those that pass against the base."""

from pathlib import Path

from kembench_harness.catalog.architectures import without_foreign
from kembench_harness.job import Job, Selection
from kembench_harness.progress import Progress
from kembench_results.atomic import replacing
from kembench_results.format.model import Build
from kembench_results.tables.view import RunView
from kembench_runners import execute
from kembench_runners.comparison import compare, revisions
from kembench_runners.review import changes, findings


def review(
    job: Job, base: str, progress: Progress, on: str, out: Path | None
) -> tuple[findings.Review, list[Build], execute.Executed | None]:
    """The findings, the builds that the checks refused, and the run. `job` says how to measure."""
    # A change that mends the base's leak must still be compared with it.
    before, after = revisions.tree(base).model_copy(update={"usual_checks_only": True}), revisions.tree(None)
    job = job.model_copy(update={"sanitize": True, "constant_time": True})
    affected = changes.affected(before, after)
    native = without_foreign(affected)
    names = [found.name for found in native if found.default and not found.provider]
    checking = job.model_copy(update={"selections": (Selection(selectors=tuple(names)),), "trees": (after,)})
    outcomes = execute.check(checking, lambda _: progress, [on])[""].outcomes if names else ()  # type: ignore[union-attr]
    gates = [findings.gate(outcome) for outcome in outcomes]
    for one in (one for one in affected if one.name not in names):
        why = "off by default" if one in native else "for another architecture"
        gates.append(findings.Gate(build=one.name, status="not built", detail=why))
    found, executed = findings.Review(gates=tuple(gates)), None

    if passed := [gate.build for gate in gates if gate.status == "ok"]:
        plan = compare.of_trees(job, passed, before, after)
        delivery = execute.Delivery(out and out / "run.json.gz")
        [executed] = execute.execute(plan.job, lambda _: progress, [on], delivery)
        view = RunView.of(executed.file)
        lines = compare.judge(view, plan)
        new = {head for base, head in plan.pairs if not base or base.name != head.name}
        found = findings.Review(
            gates=found.gates,
            timings=tuple(map(findings.timing, lines)),
            newcomers=tuple(findings.newcomer(view, b) for b in view.run.builds if compare.Side.of(b) in new),
            notes=findings.notes(view),
            problem=compare.nothing_compared(lines),
        )
    elif outcomes and not found.failures:
        problem = "nothing was compared: this machine can run none of the affected builds"
        found = found.model_copy(update={"problem": problem})
    if out:
        with replacing(out / "review.json") as file:
            file.write(found.model_dump_json().encode())
    return found, [outcome.build for outcome in outcomes if outcome.status == "failed"], executed
