"""Shows the steps of a history: all of them as records, or those that matter as a table."""

from collections.abc import Sequence

from kembench_results.render.flat import Value, plain
from kembench_results.tables import Cell, Column, Section, Table
from kembench_runners.comparison.compare import TONES
from kembench_runners.comparison.history import MOVED, Step
from kembench_runners.comparison.revisions import SHORT


def records(steps: Sequence[Step]) -> list[dict[str, Value]]:
    return [
        {
            "commit": step.commit,
            "variant": step.build.variant,
            "backend": step.build.backend,
            "operation": step.operation,
            "ratio": plain(step.ratio.value) if step.ratio else None,
            "verdict": step.verdict,
            "low": plain(step.ratio.low) if step.ratio else None,
            "high": plain(step.ratio.high) if step.ratio else None,
            "toolchain": step.build.toolchain,
            "against": step.against,
            "subject": step.subject,
            "reason": step.reason,
        }
        for step in steps
    ]


def table(steps: Sequence[Step], facts: Sequence[tuple[str, str]]) -> Table:
    """Returns the steps that changed the speed, and the commits at which a build fails."""
    several = len({step.build.toolchain for step in steps}) > 1
    before = dict(zip(commits := list(dict.fromkeys(s.commit for s in steps)), ["", *commits], strict=False))
    sections: dict[str, dict[object, list[Cell]]] = {}
    for step in (step for step in steps if step.verdict in (*MOVED, "failed")):
        notes = [step.reason] if step.reason else []
        if step.verdict in MOVED and before[step.commit] not in ("", step.against):
            notes.append(
                f"Against {step.against[:SHORT]}, since the build fails at the commits between them."
            )
        bounds = (step.ratio.value, step.ratio.low, step.ratio.high) if step.ratio else (None,) * 3
        operation = step.operation if step.ratio else "all"
        sections.setdefault(f"{step.commit[:SHORT]} {step.subject}", {})[step.build, operation] = [
            Cell(f"{step.build.name} ({step.build.toolchain})" if several else step.build.name),
            Cell(operation),
            *(Cell(f"{value - 1:+.2%}", value=100 * (value - 1)) if value else Cell() for value in bounds),
            Cell(step.verdict, tone=TONES.get(step.verdict), notes=tuple(notes)),
        ]
    columns = [
        Column("Build"),
        Column("Operation"),
        *(Column(title, "Against the commit before", numeric=True) for title in ("Change", "Low", "High")),
        Column("Verdict"),
    ]
    drawn = [Section(list(rows.values()), Cell(title)) for title, rows in sections.items()]
    notes = ["The intervals hold together with 95% confidence."]
    return Table("History", columns, drawn, notes, list(facts), "history", "Commit")


def summary(steps: Sequence[Step], threshold: float) -> str:
    """Says in one sentence how many commits changed the speed, and what became of the others."""
    words = {
        "slower": f"changed the speed by {100 * threshold:g}% or more",
        "failed": "did not build or pass the checks",
        "inconclusive": "could not be judged (raise --effort, or stop other work)",
        "no difference": "made no difference",
        "new": "added a build",
        "unchanged": "left the binaries as they were",
        "not measured": "were not measured",
    }
    verdicts: dict[str, set[str]] = {}
    for step in steps:
        verdicts.setdefault(step.commit, set()).add("slower" if step.verdict in MOVED else step.verdict)
    chief = [next((word for word in words if word in own), "not measured") for own in verdicts.values()]
    counts = (f"{chief.count(word)} {text}" for word, text in words.items() if word in (*chief, "slower"))
    return f"Of {len(chief)} commit{'s' * (len(chief) != 1)}, {', '.join(counts)}."
