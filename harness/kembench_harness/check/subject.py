"""A build with what the gates found, and its record in a run."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from kembench_harness.build.subject import Built
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.worker import Description, Fault
from kembench_results.format import model

VALIDATION = "key validation"
# What follows this in a check's detail is what its pass does not speak for.
EXEMPT = "; exempt: "


class Skipped(Exception):
    """The check does not apply, for the reason given."""


@dataclass(frozen=True, eq=False)
class Checked(Built):
    description: Description = field(default_factory=Description)
    checks: tuple[model.Check, ...] = ()
    # The tree's variant whose first record someone else's folder gives.
    twin: Implementation | None = None

    def noting(self, name: str, outcome: Literal["passed", "failed", "skipped"], detail: str) -> Self:
        check = model.Check(name=name, outcome=outcome, detail=model.as_log(detail))
        return replace(self, checks=(*self.checks, check))

    def remarking(self, note: str) -> Self:
        """With a sentence that every output shows beside its figures."""
        return replace(self, notes=(*self.notes, note))

    def failing(self, name: str, fault: Fault) -> Self:
        return self.noting(name, "failed", str(fault)).refused("failed", f"{name}: {fault}", fault.log)

    def after(self, name: str, check: Callable[[], str | None]) -> Self:
        """Runs a check, which returns what it covered or raises `Fault` or `Skipped`. None adds nothing."""
        try:
            covered = check()
            return self if covered is None else self.noting(name, "passed", covered)
        except Skipped as why:
            return self.noting(name, "skipped", str(why))
        except Fault as fault:
            return self.failing(name, fault)

    def passed(self, name: str) -> bool:
        return any(check.name == name and check.outcome == "passed" for check in self.checks)

    def variant(self) -> model.Variant:
        """The manifest's description, with the sizes that the build reports where it gives none."""
        described = self.implementation.describe()
        if described.sizes is None and self.description.sizes:
            return described.model_copy(update={"sizes": model.Sizes(**self.description.sizes)})
        return described

    def record(self) -> model.Build:
        return model.Build(
            variant=self.implementation.variant,
            backend=self.implementation.backend,
            toolchain=model.Compilation(
                name=self.toolchain.name,
                version=self.toolchain.version,
                flags=model.one_line(" ".join(self.flags)),
            ),
            revision=self.revision,
            source_digest=self.source_digest,
            binary_digest=self.binary_digest,
            validates_inputs=self.passed(VALIDATION),
            timed_work=model.one_line(
                ": ".join(filter(None, (self.library, self.implementation.timed_work)))
            ),
            notes=tuple(map(model.one_line, self.notes)),
            members=tuple(member.name for member in self.members),
            checks=self.checks,
            log=model.as_log(self.log),
            code_bytes=self.code_bytes,
            facts=self.description.facts,
        )
