"""What queries return. None of it holds samples: those are only in the run's file."""

import json
import struct
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic_core import from_json

from kembench_results.analysis import Statistics
from kembench_results.errors import UsageError
from kembench_results.format.model import Commit, Method, Sizes, Status, Unit, Upstream
from kembench_results.format.runfile import SHORT_ID
from kembench_results.store.schema import FIGURES

LAUNCH_MEDIAN = struct.Struct("<qd")
_TUPLES = {field.name for field in fields(Statistics) if field.default == ()}
_commit = lru_cache(256)(Commit.model_validate_json)
_upstream = lru_cache(256)(Upstream.model_validate_json)


def more_figures(figures: Statistics) -> str:
    """Returns as JSON the figures that have no column, so that a new one needs no migration."""
    names = vars(figures).keys() - {*FIGURES, "launch_medians"}
    return json.dumps({name: getattr(figures, name) for name in sorted(names)})


def read_figures(values: Iterable[Any], more: str, launch_medians: bytes) -> Statistics:
    """Returns a row's statistics, given the `values` of the columns FIGURES."""
    named = from_json(more, cache_strings="keys")
    for name in _TUPLES & named.keys():
        named[name] = tuple(named[name])
    named.update(zip(FIGURES, values, strict=True))
    return Statistics(**named, launch_medians=dict(LAUNCH_MEDIAN.iter_unpack(launch_medians)))


def read_sketch(packed: bytes) -> Sequence[float]:
    return array("f", struct.unpack(f"<{len(packed) // 4}f", packed))


class NotFound(UsageError):
    """No stored run, machine or token has that name."""


class TooHeavy(Exception):
    """A light store was asked for something that takes much memory."""


@dataclass(frozen=True)
class Retraction:
    time: datetime
    by: str
    reason: str


@dataclass(frozen=True)
class RunInfo:
    """A stored run. `sender` names the token that sent it, and is None if it was stored directly."""

    id: str
    created: datetime
    received: datetime
    sender: str | None
    origin: str
    source: str
    machine: str
    cpu: str
    label: str
    counter: str
    units: tuple[Unit, ...]
    commit: str
    suite: str | None
    interrupted: bool
    rows: int
    noisy: int
    failed: int
    file_bytes: int
    method: Method
    number: int  # Rises in the order of storing.
    board: str
    microarchitecture: str
    measured: str  # Its first variants, in words.
    project: str  # The repository, branch and commit of their code, in words.
    purpose: str
    dated: datetime  # The earlier of `created` and `received`.
    retraction: Retraction | None

    @property
    def unit(self) -> Unit:
        """The best of the units that the run can be shown in, and that of its stored results."""
        return self.units[0]

    @property
    def remarks(self) -> list[str]:
        """What sets the run apart from a complete, clean measurement."""
        said = {
            "retracted": self.retraction,
            f"{self.origin} from {self.source}" if self.source else self.origin: self.origin != "measured",
            f"for {self.purpose}": self.purpose,
            "interrupted": self.interrupted,
            f"{self.failed} failed": self.failed,
            f"{self.noisy} noisy": self.noisy,
        }
        return [remark for remark, holds in said.items() if holds]

    @property
    def short_id(self) -> str:
        return self.id[:SHORT_ID]


@dataclass(frozen=True)
class MachineInfo:
    """A kind of machine. Its first board gives `label`, `unit` and `microarchitecture`."""

    key: str
    cpu: str
    architecture: str
    microarchitecture: str
    counter_kind: str
    features: list[str]
    runs: int
    newest_run: str
    last_seen: datetime
    label: str
    origin: str
    unit: Unit


@dataclass(frozen=True)
class Board:
    """The runs of one sender, of one origin, on one kind of machine."""

    key: str
    featured: bool
    runs: int
    architecture: str
    newest: RunInfo


@dataclass(frozen=True)
class VariantInfo:
    """A variant as the catalog or else its first board describes it, and where it was measured."""

    name: str
    title: str
    kind: str
    sizes: Sizes | None
    level: int | None
    baseline: str | None
    security: str
    caveat: str
    implements: str  # The catalog's variant whose bytes it gives under another name.
    backends: list[str]
    machines: list[str]


class Timing(NamedTuple):
    """As little of a StoredResult as it takes to show its median and to set it against another run's."""

    run: str
    board: str
    build: int
    variant: str
    backend: str
    toolchain: str
    revision: str
    operation: str
    unit: Unit
    status: Status
    median: float | None
    ci_low: float | None
    ci_high: float | None
    empty: bool
    constant_time: str
    constant_time_detail: str
    validates_inputs: bool
    binary_digest: str
    packed_checks: str

    @property
    def checks(self) -> dict[str, str]:
        outcomes: dict[str, str] = from_json(self.packed_checks)
        return outcomes


class StoredResult(NamedTuple):
    """Row `position` of run `run`. A tuple, since a page may need thousands."""

    run: str
    position: int
    build: int
    created: datetime
    origin: str
    source: str
    commit: str
    machine: str
    variant: str
    backend: str
    toolchain: str
    revision: str
    operation: str
    unit: Unit
    status: Status
    note: str
    median: float | None
    mean: float | None
    q1: float | None
    q3: float | None
    stq1: float | None
    stq2: float | None
    stq3: float | None
    ci_low: float | None
    ci_high: float | None
    samples: int
    slices: int
    quiet_slices: int
    empty: bool
    ns_median: float | None
    ns_low: float | None
    ns_high: float | None
    constant_time: str
    constant_time_detail: str
    vector_code: str
    packed_commit: str
    packed_upstream: str
    purpose: str
    title: str
    kind: str
    level: int | None
    baseline: str | None
    security: str
    caveat: str
    pk: int | None
    sk: int | None
    ct: int | None
    ss: int | None
    toolchain_version: str
    source_digest: str
    binary_digest: str
    validates_inputs: bool
    code_bytes: int | None
    stack_bytes: int | None
    known_answers: str
    sender: str | None
    board: str
    number: int
    dated: datetime
    merit: int
    more_figures: str
    packed_checks: str
    packed_launch_medians: bytes
    packed_sketch: bytes
    founded: bool  # No other result of its board is better founded.
    borrowed: bool = False  # It has the name of a variant in the catalog, but other bytes.
    implements: str = ""  # The catalog's variant whose bytes it gives under another name.

    @property
    def parameter_set(self) -> str:
        return self.implements or self.variant

    @property
    def project(self) -> Commit | None:
        """The state of the repository that held its code."""
        return _commit(self.packed_commit) if self.packed_commit else None

    @property
    def upstream(self) -> Upstream | None:
        return _upstream(self.packed_upstream) if self.packed_upstream else None

    @property
    def sizes(self) -> tuple[int | None, ...]:
        return self.pk, self.sk, self.ct, self.ss

    @property
    def sketch(self) -> Sequence[float]:
        """41 evenly spaced quantiles of the kept samples, least to greatest. Empty without samples."""
        return read_sketch(self.packed_sketch)

    @property
    def checks(self) -> dict[str, str]:
        """The outcome of each check of the build: passed, partial, failed or skipped."""
        outcomes: dict[str, str] = from_json(self.packed_checks)
        return outcomes

    @property
    def figures(self) -> Statistics:
        """Equal to what `analyse` gives for this row, so `ratio` works on two results of one run."""
        return read_figures(
            (getattr(self, name) for name in FIGURES), self.more_figures, self.packed_launch_medians
        )
