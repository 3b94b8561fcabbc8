"""The tables that `kembench check` prints. Internal."""

from collections.abc import Iterator

from kembench.listing import EXAMPLES, by_cause
from kembench_harness.pipeline import Outcomes
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import Build
from kembench_results.tables import Cell, Column, Section, Table

# Without these a pass says less than a reader would think, so the short line names them if they are skipped.
WORTH_NAMING = ("known answers", "parent's claim", "key validation")


def table(report: Outcomes, details: bool = False) -> Table:
    """Returns a line for each build, or with `details` also one for each of its checks."""
    several = len({outcome.build.toolchain.name for outcome in report.outcomes}) > 1
    rows = []
    for outcome in report.outcomes:
        build = outcome.build
        names = [Cell(BuildKey.of(build).name), *([Cell(build.toolchain.name)] if several else [])]
        status = (
            Cell("ok", tone="good") if outcome.status == "ok" else Cell(outcome.status, mark=outcome.status)
        )
        rows.append([*names, status, Cell(outcome.reason or "; ".join(_summary(build)))])
        for name, word, text in _details(build) if details else ():
            label = Cell(f"{BuildKey.of(build).name}: {name}")
            rows.append([label, *names[1:], Cell(word, tone="muted"), Cell(text)])
    columns = [Column("Build"), *([Column("Toolchain")] if several else []), Column("Status")]
    statuses = [outcome.status for outcome in report.outcomes]
    notes = [", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses)) + "."]
    notes += by_cause((BuildKey.of(one.build).name, one.status, one.reason) for one in report.outcomes)
    if any(check.outcome == "partial" for one in report.outcomes for check in one.build.checks):
        notes.append(
            "A partial check found no fault, but got only as far as the brackets say; "
            "`--effort thorough` gives it more time."
        )
    if not details:
        notes[0] += " `--details` lists every check."
    return Table("Checks", [*columns, Column("Detail", wraps=True)], [Section(rows)], notes)


def _summary(build: Build) -> Iterator[str]:
    """Yields how many checks passed, and then only what a reader should not miss."""
    passed = sum(check.outcome == "passed" for check in build.checks)
    reached = [check.reached for check in build.checks if check.outcome == "partial"]
    partial = f", {len(reached)} partial ({reached[0]}{', ...' * (len(reached) > 1)})" if reached else ""
    yield f"{passed} passed{partial}"
    for check in build.checks:
        if check.name == "constant time":
            yield "constant time: " * (check.outcome in ("failed", "skipped")) + check.detail.splitlines()[0]
        elif check.outcome == "failed" or (check.outcome == "skipped" and check.name in WORTH_NAMING):
            yield f"{check.outcome} {check.name}: {check.detail}"
        elif check.name == "known answers":
            yield from check.exemptions[:EXAMPLES]
    yield from (note.rstrip(".") for note in build.notes)


def _details(build: Build) -> Iterator[tuple[str, str, str]]:
    """Yields each check's name, outcome and whole text, and then what is exempt from constant time."""
    for check in build.checks:
        reached = [f"reached {check.reached}"] * bool(check.reached)
        exempt = [f"exempt: {', '.join(check.exemptions)}"] * bool(check.exemptions)
        yield check.name, check.outcome, "; ".join([check.detail, *reached, *exempt])
    for exemption in build.exemptions:
        yield "constant time", "exempt", str(exemption)
