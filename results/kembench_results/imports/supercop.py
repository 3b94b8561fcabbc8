"""SUPERCOP's `data` file: each line is `version host abi date operation primitive keyword ...`."""

import re
import statistics
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np

from kembench_results.format import model
from kembench_results.format.model import Row, Run, one_line
from kembench_results.imports import common
from kembench_results.imports.common import UNKNOWN, BadLine, Given, Lines, Measured, name, runs, whole

SIGNATURE = re.compile(r"[0-9]{8}\s+\S+\s+\S+\s+[0-9]{8}\s+\S")

OPERATIONS = {"keypair": "keygen", "enc": "encaps", "dec": "decaps"}
SIZES = {"publickeybytes": "pk", "secretkeybytes": "sk", "ciphertextbytes": "ct", "outputbytes": "ss"}
DETAILS = ("cpuid", "cpucycles_implementation", "compiler")
SERIES = re.compile(rf"({'|'.join(OPERATIONS)})_(cycles|randombytes)")
DIFFERENCE = re.compile("[+-][0-9]{1,18}")
# SUPERCOP calls every counter's readings cycles. Only these count the core's; the others are timers.
CORE_COUNTER = re.compile("pmc|perf", re.IGNORECASE)
TIMER = "SUPERCOP calls these cycles, but they are readings of a timer"
MAX_KEPT_SAMPLES = 10_000_000

Attempt = tuple[str, str, str]  # Primitive, implementation and compiler.


@dataclass
class _Block:
    """One implementation's full measurement."""

    line: int
    primitive: str
    path: str
    details: dict[str, list[str]] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    random: dict[str, int] = field(default_factory=dict)
    passes: dict[str, list[tuple[int, list[int]]]] = field(default_factory=lambda: defaultdict(list))

    def detail(self, keyword: str, index: int = 0) -> str:
        values = self.details.get(keyword, [])
        return values[index] if index < len(values) and values[index] != "-" else ""


@dataclass
class _Host:
    date: datetime
    blocks: list[_Block] = field(default_factory=list)
    checks: dict[Attempt, dict[str, model.Check]] = field(default_factory=lambda: defaultdict(dict))
    failures: dict[Attempt, tuple[int, list[str]]] = field(default_factory=dict)


def read(lines: Lines, given: Given) -> list[Run]:
    hosts: dict[tuple[str, ...], _Host] = {}
    kept = 0
    for number, line in lines:
        fields = line.split(None, 5)
        if len(fields) < 5 or fields[4].lower() != "crypto_kem" or not fields[0][0].isdigit():
            continue
        fields = line.split()
        if len(fields) < 7:
            raise BadLine(number, "the line is cut short before its keyword")
        date = _date(fields[3], number)
        host = hosts.setdefault(tuple(fields[:3]), _Host(date))
        host.date = max(host.date, date)
        kept += _take(host, number, fields[5].partition("/")[0].lower(), fields[6].lower(), fields[7:])
        if kept > MAX_KEPT_SAMPLES:
            raise BadLine(number, f"the file has more than the limit of {MAX_KEPT_SAMPLES:,} KEM samples")
    return [run for key, host in hosts.items() for run in _runs(host, given, *key)]


def _date(text: str, number: int) -> datetime:
    try:
        if re.fullmatch("20[0-9]{6}", text):
            return datetime.strptime(text, "%Y%m%d").replace(tzinfo=UTC)
    except ValueError:
        pass
    raise BadLine(number, f"the date must be YYYYMMDD, not {text[:40]!r}")


def _take(host: _Host, number: int, primitive: str, keyword: str, values: list[str]) -> int:
    """Files one line, and returns how many samples it held. Unknown keywords are skipped."""

    def need(count: int) -> None:
        if len(values) < count:
            raise BadLine(number, f"{keyword} needs {count} more fields, but has {len(values)}")

    series = SERIES.fullmatch(keyword)
    if keyword == "implementation":
        need(1)
        host.blocks.append(_Block(number, primitive, values[0]))
    elif keyword == "try":
        need(7)
        subject, outcome = (primitive, values[5], values[6]), values[1].lower()
        if outcome in ("ok", "unknown"):
            host.checks[subject]["checksum"] = model.Check(
                name="checksum", outcome="passed" if outcome == "ok" else "skipped"
            )
        else:
            host.failures.setdefault(subject, (number, ["the checksum does not match"]))
    elif keyword == "tryfails":
        need(2)
        causes = host.failures.setdefault((primitive, values[0], values[1]), (number, []))[1]
        if len(causes) < 10:
            causes.append(" ".join(values[2:]))
    elif keyword in ("timecop_pass", "timecop_fail"):
        need(2)
        check = model.Check(name="timecop", outcome="passed" if keyword == "timecop_pass" else "failed")
        host.checks[primitive, values[0], values[1]]["timecop"] = check
    elif series or keyword in SIZES or keyword in DETAILS:
        if not host.blocks or host.blocks[-1].primitive != primitive:
            raise BadLine(number, f"{keyword} comes before the implementation line of {primitive}")
        need(2 if series else 1)
        block = host.blocks[-1]
        if series and series[2] == "cycles":
            summary = whole(values[1], number, "the summary")
            samples = _samples(summary, values[2:], number)
            block.passes[OPERATIONS[series[1]]].append((summary, samples))
            return len(samples) or 1
        if series:
            block.random[OPERATIONS[series[1]]] = whole(values[1], number, keyword)
        elif keyword in SIZES:
            block.sizes[SIZES[keyword]] = whole(values[0], number, keyword)
        else:
            block.details[keyword] = values
    return 0


def _samples(summary: int, values: list[str], number: int) -> list[int]:
    """Reads samples: absolute values, or one token of differences from the summary, or none."""
    if len(values) != 1 or not values[0].startswith(("+", "-")):
        return [whole(value, number, "a sample") for value in values]
    differences = DIFFERENCE.findall(values[0])
    if "".join(differences) != values[0]:
        raise BadLine(number, "the samples must be signed differences, such as +29216-236+0")
    samples = [summary + int(difference) for difference in differences]
    if min(samples) < 0:
        raise BadLine(number, f"a difference makes a sample of {min(samples)}")
    return samples


def _runs(host: _Host, given: Given, version: str, label: str, abi: str) -> list[Run]:
    """Returns a run for each CPU and counter: two machines may share a host name."""
    found: dict[tuple[str, str], list[Measured]] = defaultdict(list)
    for block in host.blocks:
        for operation, passes in list(block.passes.items()):
            if not any(any(samples or [summary]) for summary, samples in passes):
                given.leave_out(block.line, f"{common.STOPPED} during {operation}")
                del block.passes[operation]
        if block.passes:
            machine = block.detail("cpuid").rstrip("_"), block.detail("cpucycles_implementation")
            found[machine].append(_measured(block, host))
    first = next(iter(found), ("", ""))
    for subject, (number, causes) in host.failures.items():
        reason = one_line("; ".join(causes))
        row = Row(build=0, operation="try", failure="failed", reason=reason, unit=_unit(first[1]))
        found[first].append(Measured(number, model.Variant(), _build(subject), [row]))
    return [
        run
        for (cpuid, counter), measured in found.items()
        for run in runs(
            measured,
            created=host.date,
            source=name(f"SUPERCOP {version}"),
            machine=model.Machine(
                cpu=name(given.cpu or cpuid),
                architecture=name({"amd64": "x86_64"}.get(abi.lower(), abi)),
                label=one_line(label),
            ),
            counter=model.Counter(kind=UNKNOWN, name=name(counter)),
        )
    ]


def _unit(counter: str) -> model.Unit:
    return "cycles" if CORE_COUNTER.search(counter) else "ticks"


def _build(subject: Attempt, version: str = "") -> model.Build:
    primitive, path, compiler = subject
    command = compiler.replace("_-", " -")
    build = model.Build(
        variant=name(primitive),
        backend=name(path.split("/", 2)[-1].replace("/", "-").lower()),
        toolchain=model.Compilation(
            name=name(command), version=one_line(version.replace("_", " ")), flags=one_line(command)
        ),
    )
    # Without any option, the line does not say how the code was built.
    return build if common.optimised(command, " -" not in command) else common.unoptimised(build)


def _measured(block: _Block, host: _Host) -> Measured:
    subject = block.primitive, block.path, block.detail("compiler")
    more = {"checks": tuple(host.checks[subject].values()), "random_bytes": block.random}
    build = _build(subject, block.detail("compiler", 1)).model_copy(update=more)
    sizes = model.Sizes(**block.sizes) if len(block.sizes) == len(SIZES) else None
    rows = [_row(block, operation) for operation in block.passes]
    return Measured(block.line, model.Variant(sizes=sizes), build, rows)


def _row(block: _Block, operation: str) -> Row:
    passes = block.passes[operation]
    unit = _unit(block.detail("cpucycles_implementation"))
    notes = [TIMER] if unit == "ticks" else []
    if not any(samples for _, samples in passes):
        # Quartiles or a mean of summaries would pass for those of samples.
        reported = model.Reported(
            median=statistics.median(summary for summary, _ in passes), count=len(passes)
        )
        notes.append("the median of the passes' summaries, as the file has no samples")
        return Row(build=0, operation=operation, unit=unit, reported=reported, note="; ".join(notes))
    observed = [samples or [summary] for summary, samples in passes]
    if sum(map(len, observed)) > model.MAX_SAMPLES:
        raise BadLine(block.line, f"{operation} has more than the limit of {model.MAX_SAMPLES:,} samples")
    # The passes share a process, so they are one launch and give no interval.
    return Row(
        build=0,
        operation=operation,
        unit=unit,
        note="; ".join(notes),
        samples=np.concatenate(observed),
        calls=np.array(list(map(len, observed))),
        launch=np.zeros(len(observed), dtype=np.int64),
    )
