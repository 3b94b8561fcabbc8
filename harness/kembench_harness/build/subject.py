"""One implementation with one toolchain from one revision, on its way from source to samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from kembench_harness.build.toolchain import Toolchain
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.worker import Binary, Description, Fault, Worker
from kembench_results.format import model


@dataclass(eq=False)
class Subject:
    implementation: Implementation
    toolchain: Toolchain
    revision: str = ""
    timeout: float = 120
    # Names or wildcards; an empty one stands for the usual operations.
    wanted: list[str] = field(default_factory=list)
    members: list["Subject"] = field(default_factory=list)

    failure: Literal["failed", "unsupported"] | None = None
    reason: str = ""
    log: str = ""

    binary: Binary | None = None
    worker_command: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    files: frozenset[Path] = frozenset()
    library: str = ""
    source_digest: str = ""
    binary_digest: str = ""
    code_bytes: int | None = None

    description: Description = field(default_factory=Description)
    checks: list[model.Check] = field(default_factory=list)
    stack_bytes: dict[str, int] = field(default_factory=dict)
    random_bytes: dict[str, int] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.implementation.name

    def give_up(self, failure: Literal["failed", "unsupported"], reason: str, log: str = "") -> None:
        self.failure, self.reason, self.log = failure, model.one_line(reason), log

    def start(self, pass_fds: Sequence[int] = ()) -> Worker:
        """A fresh process with this build loaded."""
        if self.binary is None:
            raise Fault(f"{self.name}: {self.reason or 'not built'}", self.log)
        return Worker(self.worker_command, self.binary, self.timeout, pass_fds)

    def variant(self) -> model.Variant:
        """The manifest's description, with the sizes that the build reports where it gives none."""
        described = self.implementation.describe()
        if described.sizes is None and self.description.sizes:
            return described.model_copy(update={"sizes": model.Sizes(**self.description.sizes)})
        return described

    def record(self) -> model.Build:
        work = self.implementation.timed_work
        return model.Build(
            variant=self.implementation.variant,
            backend=self.implementation.backend,
            toolchain=model.Toolchain(
                name=self.toolchain.name,
                version=self.toolchain.version,
                flags=model.one_line(" ".join(self.flags)),
            ),
            revision=self.revision,
            source_digest=self.source_digest,
            binary_digest=self.binary_digest,
            validates_inputs=self.implementation.validates_inputs,
            timed_work=model.one_line(
                f"{self.library}: {work}" if self.library and work else work or self.library
            ),
            members=tuple(member.name for member in self.members),
            checks=tuple(self.checks),
            log=self.log.replace("\0", "")[: model.MAX_LOG],
            code_bytes=self.code_bytes,
            stack_bytes=self.stack_bytes,
            random_bytes=self.random_bytes,
            facts=self.description.facts,
        )
