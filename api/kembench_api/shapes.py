"""The JSON that the API answers with. Fields may be added; none is removed or changes its meaning."""

from datetime import datetime
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from kembench_results.format.model import Commit, Sizes, Status, Unit, Upstream
from kembench_results.store import StoredResult

T = TypeVar("T")


class Shape(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Problem(Shape):
    detail: str = Field(description="The cause, in words")


def problems(**described: str) -> dict[int | str, dict[str, Any]]:
    """A route's errors for the OpenAPI document, from keywords such as `s404`."""
    return {int(key[1:]): {"model": Problem, "description": text} for key, text in described.items()}


class Page(Shape, Generic[T]):
    items: list[T]
    next: str | None = Field(description="The query string of the next page, or null on the last")


class Health(Shape):
    status: str


class Identity(Shape):
    name: str
    scopes: list[str]


class Retraction(Shape):
    time: datetime
    by: str
    reason: str


class RunSummary(Shape):
    id: str = Field(description="SHA-256 of the uncompressed file")
    created: datetime
    received: datetime
    sender: str | None = Field(description="The name of the token that sent it; null if stored directly")
    origin: str = Field(description="measured, imported or synthetic")
    source: str = Field(description="The tool that an imported run came from")
    machine: str
    cpu: str
    label: str
    counter: str
    unit: Unit
    commit: str
    measured: str = Field(description="Its first variants, in words")
    project: str = Field(description="The repository, branch and commit of their code, in words")
    purpose: str = Field(description="compare, review or history if it was made to judge a change")
    suite: str | None
    interrupted: bool
    rows: int
    noisy: int
    failed: int
    file_bytes: int
    retraction: Retraction | None


class Result(Shape):
    run: str
    position: int = Field(description="Index into the rows of the run's file")
    created: datetime
    sender: str | None = Field(description="As in the run's summary")
    board: str
    origin: str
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
    mean_low: float | None
    mean_high: float | None
    p99: float | None
    maximum: float | None
    calls_seen: int = Field(description="The calls behind mean, p99 and maximum; 0 in runs that have no p99")
    empty: bool = Field(description="It costs no more than an empty call, so it must not be ranked")
    ns_median: float | None = Field(description="The median of a KEM's operation, if it was timed by a timer")
    q1: float | None
    q3: float | None
    stq1: float | None
    stq2: float | None
    stq3: float | None
    ci_low: float | None
    ci_high: float | None
    samples: int
    checks: dict[str, str] = Field(description="passed, partial, failed or skipped, by check")
    constant_time: str = Field(description="none found, leak or not checked")
    constant_time_detail: str = Field(description="Where it leaks, or why it was not checked")
    validates_inputs: bool = Field(description="Whether it checks keys inside the timed calls")
    vector_code: str = Field(
        description="The widest that it executed, such as AVX2, or none; empty if that is not known"
    )
    project: Commit | None = Field(description="The state of the repository that held its code")
    upstream: Upstream | None = Field(description="Whose code it is, where that is another project's")
    parameter_set: str = Field(description="The catalog's variant that has its bytes, or else its own name")
    security: str
    caveat: str
    known_answers: str = Field(description="SHA-256 of the first known-answer record, if the run holds it")
    borrowed: bool = Field(description="It has the name of a variant in the catalog, but other bytes")

    @model_validator(mode="before")
    @classmethod
    def _with_figures(cls, result: Any) -> Any:
        """Adds the statistics that have no column of their own, which are unpacked once."""
        if not isinstance(result, StoredResult):
            return result
        figures = result.figures
        return {
            name: getattr(result if hasattr(result, name) else figures, name) for name in cls.model_fields
        }


class Board(Shape):
    key: str
    featured: bool
    runs: int
    newest: RunSummary = Field(description="Its newest run, which names its machine, sender and origin")


class FeaturedSenders(Shape):
    senders: list[str]


class Machine(Shape):
    key: str
    cpu: str
    architecture: str
    microarchitecture: str
    counter_kind: str
    features: list[str]
    label: str
    unit: Unit
    runs: int
    newest_run: str
    last_seen: datetime


class Variant(Shape):
    name: str
    title: str
    kind: str
    sizes: Sizes | None
    level: int | None
    baseline: str | None
    security: str
    caveat: str
    implements: str = Field(description="The catalog's variant whose bytes it gives under another name")
    backends: list[str]
    machines: list[str]


class Suite(Shape):
    name: str
    title: str
    citation: str
    shipped: bool = Field(description="False if it is known only from the runs that carry it")
    runs: dict[str, str] = Field(description="The id of the run that speaks for it, by machine")
