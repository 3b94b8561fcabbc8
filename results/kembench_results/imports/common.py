"""What the readers of other tools' output share."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Final

from kembench_results.format.model import MAX_ROWS, Build, Row, Run, Variant, one_line

Lines = Iterator[tuple[int, str]]

# The date of a log that gives none. The file's own date would change the run's id with every copy.
UNDATED = datetime(1970, 1, 1, tzinfo=UTC)
UNKNOWN: Final = "unknown"
MAX_RUNS = 200
TOO_MANY_RUNS = f"the file holds more than the limit of {MAX_RUNS} runs"
STOPPED = "the counter stood still"
SIGNATURES = "these are the figures of a signature scheme"
NO_KEM = "these figures are of no key generation, encapsulation or decapsulation"
UNOPTIMISED = "It was built without optimisation, so its figures are far too high."


class BadLine(Exception):
    def __init__(self, number: int, cause: str) -> None:
        self.number, self.cause = number, cause


@dataclass(frozen=True)
class Given:
    """What the user knows and the log does not say."""

    cpu: str
    variant: str
    # Is told of each line that looks like a result and is not stored, and why.
    leave_out: Callable[[int, str], None]


@dataclass(frozen=True)
class Measured:
    """One build's part of a log, which began at `line`. Its rows all name build 0."""

    line: int
    variant: Variant
    build: Build
    rows: Sequence[Row]


@dataclass
class _Part:
    variants: dict[str, Variant] = field(default_factory=dict)
    builds: dict[tuple[str, str, str], Build] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)


def name(text: str) -> str:
    return one_line(text, 200) or UNKNOWN


def whole(text: str, number: int, what: str) -> int:
    """Reads a whole number. Separators are refused, since 1.234 and 1,234 mean different things."""
    if not re.fullmatch("[0-9]{1,18}", text):
        raise BadLine(number, f"{what} must be a whole number of at most 18 plain digits, not {text[:40]!r}")
    return int(text)


def optimised(flags: str, by_default: bool = False) -> bool:
    """Whether a compiler's last -O option optimises. `by_default` is the answer where there is none."""
    levels = re.findall(r"(?<!\S)[-/]O([0-9]|s|z|g|d|x|fast|)(?!\S)", flags)
    return levels[-1] not in ("0", "g", "d") if levels else by_default


def unoptimised(build: Build) -> Build:
    """Returns the build with a note, and under a toolchain's name that sets it apart from all others."""
    toolchain = build.toolchain.model_copy(update={"name": f"{build.toolchain.name[:180]} (unoptimised)"})
    return build.model_copy(update={"toolchain": toolchain, "notes": (UNOPTIMISED,)})


def runs(found: Sequence[Measured], **header: Any) -> list[Run]:
    """Packs the builds into runs. One that the log measures again goes into a further run."""
    parts: list[_Part] = []
    for item in found:
        key = item.build.variant, item.build.backend, item.build.toolchain.name
        free = (p for p in parts if key not in p.builds and len(p.rows) + len(item.rows) <= MAX_ROWS)
        part = next(free, None)
        if part is None:
            if len(parts) == MAX_RUNS:
                raise BadLine(item.line, TOO_MANY_RUNS)
            parts.append(part := _Part())
        part.rows += [row.model_copy(update={"build": len(part.builds)}) for row in item.rows]
        part.builds[key] = item.build
        if item.variant.sizes or key[0] not in part.variants:
            part.variants[key[0]] = item.variant
    return [
        Run(
            origin="imported",
            variants=p.variants,
            builds=tuple(p.builds.values()),
            rows=tuple(p.rows),
            **header,
        )
        for p in parts
    ]
