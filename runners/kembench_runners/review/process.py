"""Reviews a change: checks the builds that it affects, and times those that pass against the base."""

from pathlib import Path

from kembench_harness.job import Job
from kembench_harness.progress import Progress
from kembench_results.atomic import replacing
from kembench_results.format.model import Build
from kembench_results.tables.view import RunView
from kembench_runners import execute
from kembench_runners.comparison import compare, revisions
from kembench_runners.jobs import make_job
from kembench_runners.review import changes, findings


def review(
    job: Job, base: str, progress: Progress, on: str, out: Path | None
) -> tuple[findings.Review, list[Build], execute.Executed | None]:
    """The findings, the builds that the checks refused, and the run. `job` says how to measure."""
    before, after = revisions.tree(base), revisions.tree(None)
    affected = changes.affected(before, after)
    names = [found.name for found in affected if found.default and not found.provider]
    strict = make_job(names, trees=(after,), sanitize=True, constant_time=True, timeout=job.timeout)
    outcomes = execute.check(strict, progress, on).outcomes if names else ()
    optional = (found.name for found in affected if found.name not in names)
    unbuilt = (findings.Gate(build=name, status="not built", detail="off by default") for name in optional)
    found, executed = findings.Review(gates=(*map(findings.gate, outcomes), *unbuilt)), None
    if passed := [gate.build for gate in found.gates if gate.status == "ok"]:
        plan = compare.of_trees(job, passed, before, after)
        executed = execute.execute(plan.job, progress, on, out=out / "run.json.gz" if out else None)
        view = RunView.of(executed.file)
        timings = tuple(map(findings.timing, compare.judge(view, plan)))
        found = findings.Review(gates=found.gates, timings=timings, notes=findings.notes(view))
    if out:
        with replacing(out / "review.json") as file:
            file.write(found.model_dump_json().encode())
    return found, [outcome.build for outcome in outcomes if outcome.status == "failed"], executed
