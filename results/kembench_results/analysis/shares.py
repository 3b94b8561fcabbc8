"""The shares of an operation's time, from the samples of a build's profile."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from kembench_results.analysis import statistics
from kembench_results.analysis.figures import CONFIDENCE
from kembench_results.format.model import Build, Part, Sampled

PARTS: tuple[Part, ...] = get_args(Part)
# Before `profile_failures`, this started the note of a build whose sampling failed.
NO_PROFILE = "No profile of"


@dataclass(frozen=True)
class Share:
    """From 0 to 1. `error` is half its 95% interval. A whole part has no `function`."""

    part: Part
    function: str
    value: float
    error: float


def operations(build: Build) -> list[str]:
    return list(dict.fromkeys(line.operation for line in build.profile))


def by_part(build: Build, operation: str) -> list[Share]:
    """All six parts in their usual order, or none if the operation has no profile. They add up to 1."""
    lines = [line for line in build.profile if line.operation == operation]
    return [_share(part, "", [one for one in lines if one.part == part], lines) for part in PARTS if lines]


def by_function(build: Build, operation: str) -> list[Share]:
    """The largest first. A function that several parts call has a share in each."""
    lines = [line for line in build.profile if line.operation == operation]
    found = [_share(line.part, line.function, [line], lines) for line in lines]
    return sorted(found, key=lambda share: -share.value)


def only_callers(build: Build, operation: str) -> list[Share]:
    """Returns an empty share for each function whose samples all fell in its callees."""
    lines = [line for line in build.profile if line.operation == operation]
    sampled = {line.function for line in lines}
    callers = (share for share in with_callees(build, operation) if share.function not in sampled)
    return [_share(share.part, share.function, [], lines) for share in callers]


def with_callees(build: Build, operation: str) -> list[Share]:
    """Returns each function's share with all that it calls, the largest first. These overlap."""
    lines = [line for line in build.profile if line.operation == operation]
    own = (line for line in build.profile_with_callees if line.operation == operation and lines)
    found = [_share(line.part, line.function, [line], lines) for line in own]
    return sorted(found, key=lambda share: -share.value)


def failures(build: Build) -> list[str]:
    """Returns a sentence for each operation whose sampling failed."""
    earlier = [note for note in build.notes if note.startswith(NO_PROFILE)]
    return [*earlier, *(f"{NO_PROFILE} {name}: {why}" for name, why in build.profile_failures.items())]


def _share(part: Part, function: str, own: Sequence[Sampled], lines: Sequence[Sampled]) -> Share:
    """Returns the share of `own` in `lines`. Its error is that of counting, or else the launches'."""
    totals = np.sum([line.samples for line in lines], axis=0, dtype=float)
    counts = np.sum([0 * totals, *(line.samples for line in own)], axis=0)
    whole, launches = totals.sum(), len(totals)
    value = counts.sum() / whole
    # Agresti and Coull's interval, which is not empty at a share of 0 or 1.
    adjusted = (min(counts.sum(), whole) + 2) / (whole + 4)
    error = 1.96 * math.sqrt(adjusted * (1 - adjusted) / (whole + 4))
    if launches > 1:
        spread = np.std(counts - value * totals, ddof=1) * math.sqrt(launches) / whole
        error = max(error, statistics.student(launches - 1, CONFIDENCE) * spread)
    return Share(part, function, float(value), min(float(error), 1))
