"""The run: everything measured in one go on one machine. It describes itself, and holds no statistics."""

import hashlib
from datetime import UTC
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StringConstraints,
    WithJsonSchema,
    model_validator,
)

# Manifests use these types too, and listing them should not wait for NumPy.
if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Integers = NDArray[np.int64]
else:
    Integers = Any

FORMAT = 1
KEM_OPERATIONS = ("keygen", "encaps", "decaps")

MAX_ROWS = 10_000
MAX_SAMPLES = 1_000_000
MAX_LOG = 20_000
MAX_SAMPLED = 5000

Unit = Literal["cycles", "est-cycles", "ticks", "ns"]
Part = Literal["hashing", "sampling", "arithmetic", "packing", "mac", "other"]
Notion = Literal["IND-CCA", "IND-CPA", "OW-CPA", "unproven", "none"]
VectorCode = Literal["", "none", "SSE", "NEON", "AVX", "AVX2", "AVX-512"]
Purpose = Literal["", "compare", "review", "history"]
Status = Literal["ok", "noisy", "failed", "unsupported", "not measured"]


def _counts(value: Any) -> Integers:
    """Lists become arrays at once: a million Python integers take 36 MB."""
    import numpy as np

    if isinstance(value, np.ndarray):
        whole = value.ndim == 1 and (value.dtype.kind == "i" or value.size == 0)
    else:
        whole = isinstance(value, list | tuple) and set(map(type, value)) <= {int}
    if not whole:
        raise ValueError("must be a list of whole numbers")
    if len(value) > MAX_SAMPLES:
        raise ValueError(f"has more than {MAX_SAMPLES:,} values")
    try:
        array = np.asarray(value, dtype=np.int64)
    except OverflowError:
        raise ValueError("has a value that does not fit in 63 bits") from None
    if array.size and array.min() < 0:
        raise ValueError("has a negative value")
    array.flags.writeable = False
    return array


Counts = Annotated[
    Integers,
    PlainValidator(_counts),
    PlainSerializer(lambda array: array.tolist()),
    WithJsonSchema({"type": "array", "items": {"type": "integer", "minimum": 0}, "maxItems": MAX_SAMPLES}),
]
Name = Annotated[str, StringConstraints(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$")]
Line = Annotated[str, StringConstraints(max_length=2000, pattern=r"^[^\x00-\x1f\x7f]*$")]
Text = Annotated[str, StringConstraints(max_length=MAX_LOG, pattern=r"^[^\x00]*$")]
WebAddress = Annotated[Line, StringConstraints(pattern=r"^(https://[\w.-]+(/[\w.~+-]+)+)?$")]
Count = Annotated[int, Field(ge=0, lt=2**63, strict=True)]
Amount = Annotated[float, Field(ge=0, le=1e19)]
Positive = Annotated[float, Field(ge=1e-9, le=1e19)]
Share = Annotated[float, Field(ge=0, le=1)]


def _none() -> Integers:
    return _counts([])


def printable(text: str, keep: str = "") -> str:
    """With a space for each character that could steer a terminal, except those to `keep`."""
    return text if text.isprintable() else "".join(c if c.isprintable() or c in keep else " " for c in text)


def one_line(text: str, limit: int = 2000) -> str:
    """Any text, made fit for a `Line`."""
    return " ".join(printable(text).split())[:limit]


def as_log(text: str) -> str:
    """Any text, made fit for a `Text`."""
    return printable(text[:MAX_LOG], keep="\n\t")


class Record(BaseModel):
    """A command needs few of the records, so each gets its validator when it is first used."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Counter(Record):
    """What the samples count. `unknown` is for imports that do not say."""

    kind: Literal["perf", "timer", "clock", "unknown"]
    name: Name
    hertz: Positive | None = Field(None, description="Rate of a fixed-rate timer")
    step: Amount = Field(0, description="Smallest difference seen between two readings")
    overhead: Amount = Field(0, description="Cost of an empty timing, subtracted from samples and probes")
    chain_cycles: Positive | None = Field(None, description="Core cycles of the chain probe, where known")


class Machine(Record):
    cpu: Name
    architecture: Name
    microarchitecture: Line = ""
    features: tuple[Name, ...] = Field((), max_length=1000, fail_fast=True)
    label: Line = Field("", description="A name that the user chose to give")
    conditions: dict[Name, Line] = Field(
        default_factory=dict, max_length=50, description="Turbo, SMT, governor, hypervisor and the like"
    )


class Environment(Record):
    kembench: Line = ""
    system: Line = ""
    openssl: Line = ""
    commit: Line = ""
    image: Line = Field("", description="Id of the container image, if the run was made in one")


class Method(Record):
    """The parameters of the analysis, so that every later release derives the same figures."""

    analysis: Literal[1, 2, 3] = 1
    quiet_level: Positive | None = Field(None, description="Wide probe over chain probe on an idle core")
    quiet_confirmed: bool = Field(True, description="False if that level may be a steady neighbour's")
    contention: Share = Field(0.02, description="How far that quotient may be from its quiet level")
    drift: Share = Field(0.01, description="How far the chain probe may move across a slice")
    off_cpu: Share = Field(0.02, description="Share of a slice that the worker may be descheduled")
    allowance: Share = Field(0.003, description="Relative error that a run cannot see, added to intervals")
    widest: Share = Field(0.015, description="A screened row with a wider half-interval is noisy")
    min_launches: Count = 5
    min_slices: Count = 15
    agreement: Share = Field(0.01, description="How close the two lowest readings of a long call must be")
    widest_long: Share = Field(0.03, description="A long call with a larger error of measuring is noisy")
    control_ns: Amount = Field(50e6, description="A control lasts as long as its call, but at most this")
    effort: Line = ""
    precision: Share | None = None
    budget_seconds: Amount | None = None


class Sizes(Record):
    pk: Count
    sk: Count
    ct: Count
    ss: Count


class Variant(Record):
    title: Line = ""
    kind: Literal["kem", "primitive", "stateful"] = "kem"
    sizes: Sizes | None = None
    level: Annotated[int, Field(ge=0, le=5)] | None = None
    baseline: Name | None = None
    security: Line = ""
    notion: Notion | None = Field(None, description="What `security` claims; earlier runs have only the text")
    claimed: Line = Field("", description="What its authors claim, where `security` assesses it otherwise")
    caveat: Line = ""
    estimates: dict[Name, Annotated[float, Field(ge=-1e12, le=1e12)]] = Field(
        default_factory=dict, max_length=50, description="Declared or computed, such as `failure_log2`"
    )
    known_answers: Line = Field(
        "", description="SHA-256 of its first record; variants of one name can differ"
    )


class Compilation(Record):
    name: Name = Field(description="Compiler and flags as tables show them, such as `gcc -O3`")
    version: Line = ""
    flags: Line = Field("", description="All flags, those that the back end adds included")


class Check(Record):
    name: Name
    outcome: Literal["passed", "partial", "failed", "skipped"] = Field(
        description="A partial check found no fault, but ran out of time"
    )
    detail: Text = ""
    reached: Line = Field("", description="How far a partial check got, such as `312 of 2,432 changes`")
    exemptions: tuple[Line, ...] = Field(
        (), max_length=200, fail_fast=True, description="What the outcome does not speak for"
    )


class SourceLine(Record):
    """A place in a build's code. Code without line tables has only a function, and its line is 0."""

    file: Line = ""
    line: Count = 0
    function: Line = ""

    def __str__(self) -> str:
        at = f"at {self.file}:{self.line}" if self.line else f"in {self.file}" if self.file else ""
        return f"{at} in {self.function}".strip() if self.function else at


class ConstantTime(Record):
    """What the constant-time check found in one operation."""

    operation: Name
    outcome: Literal["none found", "leak", "not checked"]
    reason: Line = Field("", description="What leaks, or why it was not checked")
    place: SourceLine = Field(SourceLine(), description="Where it leaks")
    sets: Count = Field(0, description="Sets of secrets that were compared")

    def __str__(self) -> str:
        if self.outcome == "none found":
            return f"no leak found in {self.operation} {self.reason}".strip()
        return (
            f"{self.operation}{' not checked' * (self.outcome != 'leak')}: {self.reason} {self.place}".strip()
        )


class Exemption(Record):
    """Something that the constant-time check does not speak for."""

    what: Line = Field(description="Such as `crypto_declassify` or `key generation`; it holds no line number")
    place: SourceLine = SourceLine()

    def __str__(self) -> str:
        return f"{self.what} {self.place}".strip()


NamedCounts = Annotated[dict[Name, Count], Field(max_length=500)]


class Sampled(Record):
    """How often a profile found an operation in one function, on behalf of one part of the scheme."""

    operation: Name
    part: Part
    function: Name
    samples: Annotated[tuple[Count, ...], BeforeValidator(lambda value: _counts(value).tolist())] = Field(
        min_length=1, max_length=100, fail_fast=True, description="By launch"
    )


class Commit(Record):
    """The state of the git repository that holds a build's code."""

    id: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40,64}$")]
    dirty: bool = Field(False, description="Whether the code differed from the commit")
    branch: Line = ""
    pull_request: bool = Field(False, description="Whether it is a proposal, and not yet of the branch")
    committed: AwareDatetime
    depth: Count = Field(0, description="Commits on its line of first parents; orders those of one second")
    repository: WebAddress = Field("", description="Its web address, if it has a remote")


class Upstream(Record):
    """Whose code a build is, where that is another project's."""

    name: Line = Field("", description="As its authors write it, such as `mlkem-native`")
    version: Line = ""
    licence: Line = Field("", description="An SPDX expression")
    repository: WebAddress = ""
    commit: Annotated[str, StringConstraints(pattern=r"^([0-9a-f]{7,64})?$")] = Field(
        "", description="For code that came as a package; that of a checkout is the build's `commit`"
    )

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()


class Build(Record):
    variant: Name
    backend: Name
    toolchain: Compilation
    revision: Line = ""
    commit: Commit | None = None
    upstream: Upstream | None = None
    source_digest: Line = ""
    binary_digest: Line = ""
    validates_inputs: bool = False
    vector_code: VectorCode = Field(
        "", description="The widest that it executed when traced; empty if unknown"
    )
    timed_work: Line = ""
    notes: tuple[Line, ...] = Field((), max_length=50, fail_fast=True, description="Shown beside its figures")
    members: tuple[Name, ...] = Field((), max_length=256, fail_fast=True)
    libraries: tuple[Name, ...] = Field(
        (), max_length=100, fail_fast=True, description="Shared libraries that it links, such as `crypto`"
    )
    checks: tuple[Check, ...] = Field((), max_length=50, fail_fast=True)
    constant_time: tuple[ConstantTime, ...] = Field((), max_length=500, fail_fast=True)
    exemptions: tuple[Exemption, ...] = Field((), max_length=5000, fail_fast=True)
    log: Text = ""
    code_bytes: Count | None = None
    stack_bytes: NamedCounts = Field(default_factory=dict, description="Peak stack, by operation")
    random_bytes: NamedCounts = Field(default_factory=dict, description="Randomness drawn, by operation")
    facts: NamedCounts = Field(default_factory=dict)
    profile: tuple[Sampled, ...] = Field((), max_length=MAX_SAMPLED, fail_fast=True)
    profile_with_callees: tuple[Sampled, ...] = Field(
        (),
        max_length=MAX_SAMPLED,
        fail_fast=True,
        description="Samples with the function anywhere on the stack",
    )
    profile_failures: dict[Name, Line] = Field(
        default_factory=dict, max_length=500, description="Why an operation has no profile"
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        launches: dict[str, int] = {}
        for line in (*self.profile, *self.profile_with_callees):
            if launches.setdefault(line.operation, len(line.samples)) != len(line.samples):
                raise ValueError(f"the profile of {line.operation} must have one count for each launch")
            if not any(line.samples):
                raise ValueError(f"the profile has no sample of {line.function}")
        return self

    def constant_time_of(self, *operations: str) -> ConstantTime:
        """The worst outcome among these operations, or among all that were traced if none is named."""
        traced = {found.operation: found for found in self.constant_time}
        why = "only a build's usual operations are traced" if traced else "the run holds no outcome"
        outcomes = [
            traced.get(name) or ConstantTime(operation=name, outcome="not checked", reason=why)
            for name in operations or traced or ["constant time"]
        ]
        return min(outcomes, key=lambda found: ("leak", "not checked", "none found").index(found.outcome))


class Reported(Record):
    """What another tool printed. Figures that it did not give stay empty."""

    median: Amount | None = None
    mean: Amount | None = None
    stq2: Amount | None = None
    deviation: Amount | None = None
    count: Count | None = None


class Tail(Record):
    """The dear calls among many further ones. Several launches made each call, and the lowest counts."""

    calls: Annotated[int, Field(ge=1, le=MAX_SAMPLES)]
    keys: Annotated[int, Field(ge=1, le=MAX_SAMPLES)] = Field(description="The calls rotate over this many")
    quiet_calls: Count = Field(description="Calls that two launches made on a quiet core")
    position: Counts = Field(default_factory=_none, description="Of each dear call, from 0")
    cost: Counts = Field(default_factory=_none, description="In thousandths of the row's median")
    quiet: Counts = Field(default_factory=_none, description="1 if it is one of `quiet_calls`")
    unrepeated: Amount = Field(0, description="Time that did not come back, in medians for each call")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not len(self.position) == len(self.cost) == len(self.quiet) <= self.calls:
            raise ValueError("position, cost and quiet must have one entry per dear call")
        if not (self.quiet != 0).sum() <= self.quiet_calls <= self.calls:
            raise ValueError("quiet_calls must lie between the quiet dear calls and all calls")
        return self


class Row(Record):
    """One operation of one build. `samples` holds the slices one after another.

    Every other list has one entry per slice. The probes are empty where none ran, as for round
    trips and imports.
    """

    build: Count = Field(description="Index into the run's builds")
    operation: Name
    failure: Literal["failed", "unsupported", "not measured"] | None = None
    reason: Line = ""
    unit: Unit | None = Field(None, description="Set where the samples are not readings of the run's counter")
    batch: Annotated[int, Field(ge=1, le=2**31)] = Field(1, description="Calls in each sample")
    screened: bool = Field(True, description="False if a call is longer than a slice")
    call_ns: Amount = Field(0, description="Rough length of a call, by which the slices were planned")
    uses: Literal["threads", "waiting"] | None = Field(None, description="What a call does besides computing")
    note: Line = ""
    empty_call: Count | None = Field(None, description="A sample of an operation that does nothing")
    timed_as: Count | None = Field(None, description="The build with the same code, whose samples these are")
    tail: Tail | None = None
    reported: Reported | None = None
    samples: Counts = Field(default_factory=_none)
    launch: Counts = Field(default_factory=_none)
    calls: Counts = Field(default_factory=_none, description="Samples in the slice")
    chain_before: Counts = Field(default_factory=_none)
    chain_after: Counts = Field(default_factory=_none)
    wide_before: Counts = Field(default_factory=_none)
    wide_after: Counts = Field(default_factory=_none)
    off_cpu: Counts = Field(default_factory=_none, description="Thousandths of the slice spent descheduled")
    first_input: Counts = Field(default_factory=_none, description="The slice's inputs count up from this")
    control: Counts = Field(
        default_factory=_none, description="Mean of the wide probe, repeated after a long call; 0 if not run"
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        slices = len(self.launch)
        if len(self.calls) != slices:
            raise ValueError("launch and calls must have one entry per slice")
        if slices and not 1 <= self.calls.min() <= self.calls.max() <= MAX_SAMPLES:
            raise ValueError(f"a slice holds 1 to {MAX_SAMPLES:,} samples")
        if self.calls.sum() != len(self.samples):
            raise ValueError("calls must add up to the number of samples")
        probes = (self.chain_before, self.chain_after, self.wide_before, self.wide_after, self.off_cpu)
        if {len(probe) for probe in probes} not in ({0}, {slices}):
            raise ValueError("the probes must have one entry per slice, or all be empty")
        if {len(self.first_input), len(self.control)} - {0, len(self.chain_before)}:
            raise ValueError("first_input and control must have one entry per probed slice, or be empty")
        if self.failure and (slices or self.reported):
            raise ValueError(f"a row that is {self.failure} has no figures")
        if not (self.failure or slices or self.reported):
            raise ValueError("a row needs samples, reported figures or a failure")
        return self


class SuiteCopy(Record):
    name: Name
    toml: Annotated[str, StringConstraints(max_length=1 << 20, pattern=r"^[^\x00]*$")]


class Run(Record):
    """Format 1. Fields may be added with defaults; any other change needs a new format."""

    format: Literal[1] = 1
    created: AwareDatetime
    origin: Literal["measured", "imported", "synthetic"] = "measured"
    source: Line = Field("", description="The tool that an imported run came from")
    purpose: Purpose = Field("", description="The command that made it, if that was to judge a change")
    interrupted: bool = False
    resumes: Line = Field("", description="Id of the run that this one continues, and whose samples it holds")
    machine: Machine
    counter: Counter
    environment: Environment = Environment()
    method: Method = Method()
    suite: SuiteCopy | None = None
    variants: dict[Name, Variant] = Field(max_length=MAX_ROWS)
    builds: tuple[Build, ...] = Field(max_length=MAX_ROWS, fail_fast=True)
    rows: tuple[Row, ...] = Field(min_length=1, max_length=MAX_ROWS, fail_fast=True)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not 1970 <= self.created.year <= 9000:
            raise ValueError(f"created is in the year {self.created.year}")
        for build in self.builds:
            if build.variant not in self.variants:
                raise ValueError(f"variant {build.variant!r} is built but not described")
        seen = set()
        for row in self.rows:
            if row.build >= len(self.builds):
                raise ValueError(f"a row names build {row.build}, but there are {len(self.builds)}")
            build = self.builds[row.build]
            key = (build.variant, build.backend, build.toolchain.name, build.revision, row.operation)
            if key in seen:
                raise ValueError(f"two rows for {' '.join(filter(None, key))}")
            seen.add(key)
        return self

    def __repr__(self) -> str:
        counts = f"{len(self.builds)} builds, {len(self.rows)} rows"
        return f"<Run of {self.created.astimezone(UTC):%Y-%m-%d %H:%M} UTC on {self.machine.cpu}: {counts}>"

    __str__ = __repr__

    @property
    def machine_key(self) -> str:
        return machine_key(self.machine, self.counter)


def machine_key(machine: Machine, counter: Counter) -> str:
    """Names a kind of machine by what does not change on reboot."""
    parts = [machine.architecture, machine.cpu, " ".join(sorted(machine.features)), counter.kind]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:12]
