"""What a pull request's checks and measurements found: a small file, and its Markdown.

A fork controls the job that writes the file. So it holds only data, every text in it is shown as
code, and the verdict is worked out again from its rows.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from kembench_harness.check.subject import EXEMPT
from kembench_harness.pipeline import Outcome
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import Amount, Build, Count, Line, Name, Record, Sizes, Unit, one_line
from kembench_results.tables import provenance
from kembench_results.tables.view import RunView
from kembench_results.textfile import explain, read_text
from kembench_runners.comparison import compare

MAX_BYTES = 4 << 20
MAX_ENTRIES = 5000
MAX_REMARKS = 100
FOLDED = ("unsupported", "no difference", "unchanged")
ORDER = ("failed", "slower", "faster", "new", "inconclusive", "not measured", *FOLDED)
GATE_HEAD = "| Build | Checks | Detail |\n|---|---|---|"
NEW_HEAD = (
    "| New build | Claims | Level | pk | sk | ct | ss | Stack | Code |\n|---|---|--:|--:|--:|--:|--:|--:|--:|"
)
EXEMPT_HEAD = "| Build | Not covered by its checks |\n|---|---|"
ROW_HEAD = "| Build | Operation | Verdict | Change (95%) | Base | Head |\n|---|---|---|--:|--:|--:|"


class Gate(Record):
    build: Name
    status: Literal["ok", "failed", "unsupported", "not built"]
    detail: Line = ""
    exempted: tuple[Line, ...] = Field((), max_length=MAX_REMARKS, description="What a pass does not cover")


class Newcomer(Record):
    """A build that the base lacks."""

    build: Name
    sizes: Sizes | None = None
    security: Line = ""
    level: Count | None = None
    stack_bytes: Count | None = Field(None, description="The most that one of its operations takes")
    code_bytes: Count | None = None


class Timing(Record):
    build: Name
    against: Name | None = Field(None, description="A new variant's baseline")
    operation: Name
    verdict: compare.Judgement
    reason: Line = ""
    unit: Unit
    base: Amount | None = None
    head: Amount | None = None
    ratio: tuple[Amount, Amount, Amount] | None = Field(None, description="Value, low and high")


class Review(Record):
    format: Literal[1] = 1
    gates: tuple[Gate, ...] = Field((), max_length=MAX_ENTRIES, fail_fast=True)
    timings: tuple[Timing, ...] = Field((), max_length=MAX_ENTRIES, fail_fast=True)
    newcomers: tuple[Newcomer, ...] = Field((), max_length=MAX_ENTRIES, fail_fast=True)
    notes: tuple[Line, ...] = Field((), max_length=500, fail_fast=True)
    problem: Line = Field("", description="Why the review says nothing about speed, if it should")

    @property
    def failures(self) -> int:
        gates = {gate.build for gate in self.gates if gate.status == "failed"}
        return len(gates | {timing.build for timing in self.timings if timing.verdict == "failed"})


def gate(outcome: Outcome) -> Gate:
    checks = (f"{c.name} (skipped)" if c.outcome == "skipped" else c.name for c in outcome.build.checks)
    detail = outcome.reason or one_line(", ".join(checks))
    exempted = () if outcome.reason else tuple(map(one_line, _exempted(outcome.build)))[:MAX_REMARKS]
    name = BuildKey.of(outcome.build).name
    return Gate(build=name, status=outcome.status, detail=detail, exempted=exempted)


def _exempted(build: Build) -> Iterator[str]:
    for check in build.checks:
        if check.outcome == "skipped":
            yield f"{check.name}: {check.detail}"
        elif exempt := check.detail.partition(EXEMPT)[2]:
            yield f"{check.name}: {exempt}"


def newcomer(view: RunView, build: Build) -> Newcomer:
    variant = view.run.variants[build.variant]
    return Newcomer(
        build=BuildKey.of(build).name,
        sizes=variant.sizes,
        security=variant.security,
        level=variant.level,
        stack_bytes=max(build.stack_bytes.values(), default=None),
        code_bytes=build.code_bytes,
    )


def timing(line: compare.Judged) -> Timing:
    name, ratio = BuildKey.of(line.head.build).name, line.ratio
    base = BuildKey.of(line.base.build).name if line.base else name
    base_reason = line.base and line.base.row.reason and f"base: {line.base.row.reason}"
    # That the base was broken is no fault of the change.
    mended = line.verdict == "failed" and not line.head.row.failure
    return Timing(
        build=name,
        against=None if base == name else base,
        operation=line.head.row.operation,
        verdict="new" if mended else line.verdict,
        reason=one_line(line.head.row.reason or base_reason or ""),
        unit=line.head.figures.unit,
        base=line.base.figures.median if line.base else None,
        head=line.head.figures.median,
        ratio=(ratio.value, ratio.low, ratio.high) if ratio and ratio.low and ratio.high else None,
    )


def notes(view: RunView) -> tuple[str, ...]:
    """The machine's facts, then each caveat and note once."""
    caveats: dict[str, list[str]] = {}
    for name, variant in view.run.variants.items():
        if variant.caveat:
            caveats.setdefault(variant.caveat, []).append(name)
    for build in view.run.builds:
        for note in build.notes:
            caveats.setdefault(note, []).append(BuildKey.of(build).name)
    named = (f"{_some(list(dict.fromkeys(names)))}: {text}" for text, names in caveats.items())
    facts = (f"{label}: {text}" for label, text in provenance.facts(view))
    return tuple(map(one_line, [*facts, *named]))[:500]


def read(path: Path) -> Review:
    try:
        return Review.model_validate_json(read_text(path, MAX_BYTES))
    except ValidationError as error:
        raise explain(error, str(path)) from None


def _code(text: str, limit: int = 400) -> str:
    """Inside a code span, GitHub makes no links, mentions or markup."""
    plain = one_line(text, limit).replace("`", "'").replace("|", "\N{BROKEN BAR}").replace("\\", "/")
    return f"`{plain.replace('<', chr(0x2039))}`" if plain else ""


def headline(review: Review) -> str:
    if not review.gates and not review.timings:
        return "no variant is affected"
    if review.problem and not review.failures:
        return "nothing was compared"
    verdicts = [timing.verdict for timing in review.timings]
    counts = [f"{verdicts.count(verdict)} {verdict}" for verdict in ORDER[1:] if verdict in verdicts]
    passed = sum(gate.status == "ok" for gate in review.gates)
    builds, outcome = (review.failures, "failed") if review.failures else (passed, "passed the checks")
    checks = f"1 build {outcome}" if builds == 1 else f"{builds} builds {outcome}"
    return checks + (f"; rows: {', '.join(counts)}" if counts else "")


def _gate_row(gate: Gate) -> str:
    return f"| {_code(gate.build)} | {gate.status} | {_code(gate.detail)} |"


def _new_row(new: Newcomer) -> str:
    sizes = new.sizes.model_dump().values() if new.sizes else [None] * 4
    counts = (new.level, *sizes, new.stack_bytes, new.code_bytes)
    figures = " | ".join("" if count is None else f"{count:,}" for count in counts)
    return f"| {_code(new.build)} | {_code(new.security) or 'nothing'} | {figures} |"


def _exempt_rows(gates: Sequence[Gate]) -> list[str]:
    """Each exemption once, since shared code gives many builds the same."""
    builds: dict[str, list[str]] = {}
    for gate in gates:
        for text in gate.exempted:
            builds.setdefault(text, []).append(gate.build)
    return [f"| {_code(_some(names))} | {_code(text, 1000)} |" for text, names in builds.items()]


def _some(names: Sequence[str]) -> str:
    return f"{names[0]} and {len(names) - 1} more" if names[1:] else names[0]


def _timing_row(row: Timing) -> str:
    build = _code(row.build) + (f" against {_code(row.against)}" if row.against else "")
    change = "{:+.1%} ({:+.1%} to {:+.1%})".format(*(value - 1 for value in row.ratio)) if row.ratio else ""
    medians = " | ".join(
        "" if value is None else f"{value:,.0f} {row.unit}" for value in (row.base, row.head)
    )
    verdict = f"**{row.verdict}**" if row.verdict in ORDER[:3] else row.verdict
    return f"| {build} | {_code(row.operation)} | {verdict} {_code(row.reason)} | {change} | {medians} |"


def markdown(review: Review, limit: int, footer: str = "") -> str:
    """At most `limit` bytes. Whole rows are dropped, the least telling first."""
    timings = sorted(review.timings, key=lambda row: ORDER.index(row.verdict))
    blocks = [
        ("", GATE_HEAD, [_gate_row(gate) for gate in review.gates if gate.status == "failed"]),
        ("", "", [_code(review.problem)] if review.problem else []),
        ("", NEW_HEAD, [_new_row(new) for new in review.newcomers]),
        ("", ROW_HEAD, [_timing_row(row) for row in timings if row.verdict not in FOLDED]),
        ("", EXEMPT_HEAD, _exempt_rows(review.gates)),
        ("", "", [f"- {_code(note, 1000)}" for note in review.notes]),
        ("Checks", GATE_HEAD, [_gate_row(gate) for gate in review.gates if gate.status != "failed"]),
        ("Rows that did not move", ROW_HEAD, [_timing_row(row) for row in timings if row.verdict in FOLDED]),
    ]
    parts = [f"## kembench: {headline(review)}"]
    # The reserve is for the folds and the line on what was dropped.
    room, dropped = limit - len(parts[0]) - len(footer.encode()) - 400, 0
    for fold, head, rows in blocks:
        kept: list[str] = []
        room -= len(head) + 3
        for row in rows:
            room -= len(row.encode()) + 1
            if room >= 0:
                kept.append(row)
        dropped += len(rows) - len(kept)
        if kept:
            body = "\n".join([head, *kept]).strip()
            parts.append(
                f"<details><summary>{fold} ({len(rows)})</summary>\n\n{body}\n\n</details>" if fold else body
            )
    if dropped:
        parts.append(f"{dropped} more lines are left out; the job's artifact has them all.")
    return "\n\n".join([*parts, *filter(None, [footer])]) + "\n"
