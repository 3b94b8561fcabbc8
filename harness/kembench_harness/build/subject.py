"""One implementation with one toolchain from one revision. Each stage returns it with its findings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from kembench_harness import kinds
from kembench_harness.build.graph import Step
from kembench_harness.build.toolchain import Toolchain
from kembench_harness.catalog import Catalog
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.worker import Binary, Fault, Worker
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import one_line

Failure = Literal["failed", "unsupported"]


@dataclass(frozen=True, eq=False)
class Subject:
    """Selected, and not yet built. Once it has a `failure`, later stages pass it on as it is."""

    implementation: Implementation
    toolchain: Toolchain
    revision: str = ""
    timeout: float = 120
    # Names or wildcards; an empty one stands for the usual operations.
    wanted: tuple[str, ...] = ()
    members: tuple["Subject", ...] = ()
    # For a stranger's job, the only folders that its compilers may read.
    within: tuple[Path, ...] | None = None
    # Where it was selected from, which also holds its other back ends.
    catalog: Catalog | None = None
    failure: Failure | None = None
    reason: str = ""
    log: str = ""

    @classmethod
    def of(cls, earlier: "Subject", **found: Any) -> Self:
        return cls(**vars(earlier) | found)

    @property
    def name(self) -> str:
        return self.implementation.name

    @property
    def key(self) -> BuildKey:
        return BuildKey(
            self.implementation.variant, self.implementation.backend, self.toolchain.name, self.revision
        )

    @property
    def kind(self) -> kinds.Kind:
        return kinds.of(self.implementation)

    def refused(self, failure: Failure, reason: str, log: str = "") -> Self:
        return replace(self, failure=failure, reason=one_line(reason), log=log)

    def unless_refused(self, members: Sequence["Subject"]) -> Self:
        """Returns it with the first failure of its members, if they have one."""
        for member in members:
            if member.failure and not self.failure:
                return self.refused(member.failure, f"member {member.name}: {member.reason}", member.log)
        return self


@dataclass(frozen=True, eq=False)
class Built(Subject):
    members: tuple["Built", ...] = ()
    link: Step | None = None
    binary: Binary | None = None
    worker_command: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    files: frozenset[Path] = frozenset()
    library: str = ""
    # Sentences that every output shows beside its figures.
    notes: tuple[str, ...] = ()
    source_digest: str = ""
    binary_digest: str = ""
    code_bytes: int | None = None

    def start(self, pass_fds: Sequence[int] = ()) -> Worker:
        """Starts a worker with this build loaded."""
        if self.binary is None:
            raise Fault(f"{self.name}: {self.reason or 'not built'}", self.log)
        return Worker(self.worker_command, self.binary, self.timeout, pass_fds)
