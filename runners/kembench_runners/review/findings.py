"""What a pull request's checks and measurements found, as a small file.

A fork controls the job that writes the file, so it holds only data, within limits.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from kembench_harness.pipeline import Outcome
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import Amount, Build, Count, Line, Name, Record, Sizes, Unit, one_line
from kembench_results.redaction import without_paths
from kembench_results.tables import provenance
from kembench_results.tables.view import RunView
from kembench_results.textfile import explain, read_text
from kembench_runners.comparison import compare

MAX_BYTES = 4 << 20
MAX_ENTRIES = 5000
MAX_REMARKS = 100
OFF = "off by default"

AlertKind = Literal["claim", "known answer", "size", "exemption", "build"]


class Alert(Record):
    """A change that passes the checks because it changes what they ask."""

    build: Name
    kind: AlertKind
    what: Line
    before: Line = ""
    after: Line = ""


class Gate(Record):
    build: Name
    target: Line = Field("", description="The architecture, if it was emulated")
    status: Literal["ok", "failed", "as at the base", "unsupported", "not built"]
    detail: Line = ""
    exempted: tuple[Line, ...] = Field((), max_length=MAX_REMARKS, description="What a pass does not cover")


class Footprint(Record):
    """The bytes of a build's code, or of one operation's stack."""

    build: Name
    what: Line
    base: Count
    head: Count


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
    alerts: tuple[Alert, ...] = Field((), max_length=MAX_ENTRIES, fail_fast=True)
    footprints: tuple[Footprint, ...] = Field((), max_length=2 * MAX_ENTRIES, fail_fast=True)
    gates: tuple[Gate, ...] = Field((), max_length=MAX_ENTRIES, fail_fast=True)
    timings: tuple[Timing, ...] = Field((), max_length=MAX_ENTRIES, fail_fast=True)
    newcomers: tuple[Newcomer, ...] = Field((), max_length=MAX_ENTRIES, fail_fast=True)
    notes: tuple[Line, ...] = Field((), max_length=500, fail_fast=True)
    problem: Line = Field("", description="Why the review says nothing about speed, if it should")

    @property
    def failures(self) -> int:
        gates = {gate.build for gate in self.gates if gate.status == "failed"}
        return len(gates | {timing.build for timing in self.timings if timing.verdict == "failed"})


def gate(outcome: Outcome, target: str = "") -> Gate:
    checks = (c.name if c.outcome == "passed" else f"{c.name} ({c.outcome})" for c in outcome.build.checks)
    detail = without_paths(outcome.reason) or ", ".join(checks)
    exempted = () if outcome.reason or target else tuple(map(one_line, _exempted(outcome.build)))
    name = BuildKey.of(outcome.build).name
    return Gate(
        build=name,
        target=target,
        status=outcome.status,
        detail=one_line(detail),
        exempted=exempted[:MAX_REMARKS],
    )


def _exempted(build: Build) -> Iterator[str]:
    for check in build.checks:
        if check.outcome in ("skipped", "partial"):
            yield f"{check.name}: {f'only {check.reached}' if check.reached else check.detail}"
        yield from (f"{check.name}: {text}" for text in check.exemptions)
    yield from (f"constant time: {exemption}" for exemption in build.exemptions)


def footprints(lines: Sequence[compare.Judged]) -> Iterator[Footprint]:
    """Yields the stack of each operation that was compared, and the code of each build."""
    coded = set()
    for base, head, operation in (
        (j.base.build, j.head.build, j.head.row.operation) for j in lines if j.base
    ):
        name = BuildKey.of(head).name
        if name not in coded and base.code_bytes is not None and head.code_bytes is not None:
            coded.add(name)
            yield Footprint(build=name, what="code", base=base.code_bytes, head=head.code_bytes)
        if operation in base.stack_bytes and operation in head.stack_bytes:
            before, after = base.stack_bytes[operation], head.stack_bytes[operation]
            yield Footprint(build=name, what=f"stack of {operation}", base=before, head=after)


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
        reason=one_line(
            line.head.row.reason or base_reason or (line.words if line.words != line.verdict else "")
        ),
        unit=line.head.figures.unit,
        base=line.base.figures.median if line.base else None,
        head=line.head.figures.median,
        ratio=(ratio.value, ratio.low, ratio.high) if ratio and ratio.low and ratio.high else None,
    )


def notes(view: RunView) -> tuple[str, ...]:
    """Returns the machine's facts, and then each caveat and note once."""
    caveats: dict[str, list[str]] = {}
    for name, variant in view.run.variants.items():
        if variant.caveat:
            caveats.setdefault(variant.caveat, []).append(name)
    for build in view.run.builds:
        for note in build.notes:
            caveats.setdefault(note, []).append(BuildKey.of(build).name)
    named = (f"{some(list(dict.fromkeys(names)))}: {text}" for text, names in caveats.items())
    facts = (f"{label}: {text}" for label, text in provenance.facts(view))
    return tuple(map(one_line, [*facts, *named]))[:500]


def some(names: Sequence[str]) -> str:
    return f"{names[0]} and {len(names) - 1} more" if names[1:] else names[0]


def read(path: Path) -> Review:
    try:
        return Review.model_validate_json(read_text(path, MAX_BYTES))
    except ValidationError as error:
        raise explain(error, str(path)) from None
